// One level's matrix, summed from the level before. A thread owns an entry.

struct Params {
    start: u32,
    end: u32,
    groups: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage> offsets: array<u32>;
@group(0) @binding(2) var<storage> sources: array<u32>;
@group(0) @binding(3) var<storage, read_write> values: array<Real>;

const SUBTRACTED = 1u << 31u;

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    for (var entry = params.start + group.x * GROUP + thread; entry < params.end; entry += params.groups * GROUP) {
        var sum = Real(0);
        let end = offsets[entry + 1u];
        for (var first = offsets[entry]; first < end; first += 4u) {
            for (var k = 0u; k < 4u; k++) { // unrolled
                let source = sources[min(first + k, end - 1u)];
                let value = values[source & ~SUBTRACTED];
                sum += select(Real(0), select(value, -value, source >= SUBTRACTED), first + k < end);
            }
        }
        values[entry] = sum;
    }
}
