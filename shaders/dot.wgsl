// a·b. A workgroup leaves the sum over its span for `scalars.wgsl` to finish.

@group(0) @binding(2) var<storage> a: array<Real>;
@group(0) @binding(3) var<storage> b: array<Real>;
@group(0) @binding(4) var<storage, read_write> sums: array<vec2<Wide>>;

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    if state.stop != RUNNING {
        return;
    }
    var sum = Real(0);
    for (var i = span_start(group, thread); i < span_end(group); i += GROUP) {
        sum += a[i] * b[i];
    }
    let total = group_sum(thread, vec2(sum, Real(0)));
    if thread == 0u {
        sums[group.x] = vec2<Wide>(total);
    }
}
