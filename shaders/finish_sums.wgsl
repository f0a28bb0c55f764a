// Adds up the pairs of sums that the workgroups of another kernel left. Workgroup k owns the k-th pair of each.

struct Params {
    groups: u32,
    pairs: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage> sums: array<vec2<Real>>;
@group(0) @binding(2) var<storage, read_write> totals: array<vec2<Real>>;

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    var share = vec2<Real>();
    for (var first = thread; first < params.groups; first += 8u * GROUP) {
        for (var k = 0u; k < 8u; k++) { // unrolled
            let at = first + k * GROUP;
            share += select(vec2<Real>(), sums[min(at, params.groups - 1u) * params.pairs + group.x], at < params.groups);
        }
    }
    let total = group_sum(thread, share);
    if thread == 0u {
        totals[group.x] = total;
    }
}
