// Finishes sums that no formulas follow. Workgroup k owns the k-th pair.

struct Params {
    stop: u32,
    groups: u32,
    pairs: u32,
    // The scalars that take the first pair. Each further pair goes two further on.
    first: u32,
    second: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage> sums: array<vec2<Wide>>;
@group(0) @binding(2) var<storage, read_write> scalars: array<Wide>;

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let total = total_of_pair(thread, group.x, params.pairs, params.groups);
    if thread == 0u && !is_stopped() {
        scalars[params.first + 2u * group.x] = total.x;
        scalars[params.second + 2u * group.x] = total.y;
    }
}
