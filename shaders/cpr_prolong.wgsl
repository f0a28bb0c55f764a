// Adds the first level's solution to its cells' pressures in z. A thread owns a cell.

struct Params {
    stop: u32,
    cells: u32,
    groups: u32,
    // Where the solution lies in `work`.
    x: u32,
    pressure: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage> scalars: array<Wide>;
@group(0) @binding(2) var<storage> aggregate: array<u32>;
@group(0) @binding(3) var<storage> work: array<Real>;
@group(0) @binding(4) var<storage, read_write> z: array<Real>;

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    if is_stopped() {
        return;
    }
    for (var cell = group.x * GROUP + thread; cell < params.cells; cell += params.groups * GROUP) {
        z[cell * B + params.pressure] += Real(OVER_CORRECTION) * work[params.x + aggregate[cell]];
    }
}
