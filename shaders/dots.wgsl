// w·y and y·y. A workgroup leaves the sums over its span.

struct Params {
    guard: u32,
    length: u32,
    span: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage> scalars: array<Wide>;
@group(0) @binding(2) var<storage> w: array<Real>;
@group(0) @binding(3) var<storage> y: array<Real>;
@group(0) @binding(4) var<storage, read_write> sums: array<vec2<Wide>>;

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    if is_guarded() {
        return;
    }
    var sum = vec2<Real>();
    for (var i = span_start(group, thread); i < span_end(group); i += GROUP) {
        sum += y[i] * vec2(w[i], y[i]);
    }
    let total = group_sum(thread, sum);
    if thread == 0u {
        sums[group.x] = vec2<Wide>(total);
    }
}
