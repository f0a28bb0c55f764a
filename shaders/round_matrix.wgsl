// Scales and rounds freshly uploaded rows, and forms their pressure row sums before rounding.
// A workgroup takes GROUP / B rows at a time.

struct Params {
    // The rows to round, counted in the segment.
    start: u32,
    end: u32,
    row_sums: u32,
    pressure: u32,
    groups: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage> scale: Wide;
@group(0) @binding(2) var<storage> offsets: array<u32>;
@group(0) @binding(3) var<storage> exact: array<Wide>;
@group(0) @binding(4) var<storage, read_write> rounded: array<Real>;

const ROWS = GROUP / B;

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    for (var first = params.start + group.x * ROWS; first < params.end; first += params.groups * ROWS) {
        let last = min(first + ROWS, params.end);
        let end = offsets[last] * B * B;
        for (var i = offsets[first] * B * B + thread; i < end; i += GROUP) {
            rounded[i] = Real(scale * exact[i]);
        }
        let row = first + thread / B;
        if row < last {
            var sum = Wide(0);
            let column = thread % B * B + params.pressure;
            let row_end = offsets[row + 1u];
            for (var entry = offsets[row]; entry < row_end; entry += 8u) {
                for (var k = 0u; k < 8u; k++) { // unrolled
                    sum += select(Wide(0), exact[min(entry + k, row_end - 1u) * B * B + column], entry + k < row_end);
                }
            }
            rounded[params.row_sums + first * B + thread] = Real(scale * sum);
        }
    }
}
