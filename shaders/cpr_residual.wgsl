// out = r − A p, where p is the first level's solution, spread over its cells' pressures. A thread
// owns a scalar row.

struct Params {
    stop: u32,
    cells: u32,
    groups: u32,
    // Where the solution lies in `work`.
    x: u32,
    // The column of the entries that hold row sums. Its solution is zero.
    diagonal: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage> scalars: array<Wide>;
// Each cell's aggregate, the row offsets, and the aggregate of each entry's column.
@group(0) @binding(2) var<storage> structure: array<u32>;
@group(0) @binding(3) var<storage> pressure_columns: array<Real>;
@group(0) @binding(4) var<storage> work: array<Real>;
@group(0) @binding(5) var<storage> r: array<Real>;
@group(0) @binding(6) var<storage, read_write> out: array<Real>;

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    if is_stopped() {
        return;
    }
    for (var row = group.x * GROUP + thread; row < params.cells * B; row += params.groups * GROUP) {
        let cell = row / B;
        let own = work[params.x + structure[cell]];
        let end = structure[params.cells + cell + 1u];
        let residual = r[row];
        var sum = Real(0);
        for (var first = structure[params.cells + cell]; first < end; first += 8u) {
            for (var k = 0u; k < 8u; k++) { // unrolled
                let entry = min(first + k, end - 1u);
                let column = structure[2u * params.cells + 1u + entry];
                let difference = work[params.x + column] - select(own, -own, column == params.diagonal);
                sum += select(Real(0), pressure_columns[entry * B + row % B] * difference, first + k < end);
            }
        }
        out[row] = residual - Real(OVER_CORRECTION) * sum;
    }
}
