// vᵢ·y0 and vᵢ·y1 for each vector of a basis. A workgroup leaves the sums of AT_ONCE of them over its span.

struct Params {
    guard: u32,
    length: u32,
    span: u32,
    count: u32,
    stride: u32,
    // These are `count` of the pairs that each span leaves.
    first_pair: u32,
    pairs: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage> scalars: array<Wide>;
@group(0) @binding(2) var<storage> basis: array<Real>;
@group(0) @binding(3) var<storage> y0: array<Real>;
@group(0) @binding(4) var<storage> y1: array<Real>;
@group(0) @binding(5) var<storage, read_write> sums: array<vec2<Wide>>;

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    if is_guarded() {
        return;
    }
    // Workgroups that read the same span of y run together.
    let sets = (params.count + AT_ONCE - 1u) / AT_ONCE;
    let span = vec3(group.x / sets, 0u, 0u);
    let first = group.x % sets * AT_ONCE;
    var own: array<vec2<Real>, AT_ONCE>;
    for (var i = span_start(span, thread); i < span_end(span); i += GROUP) {
        let y = vec2(y0[i], y1[i]);
        for (var k = 0u; k < AT_ONCE; k++) { // unrolled
            own[k] += basis[min(first + k, params.count - 1u) * params.stride + i] * y;
        }
    }
    for (var k = 0u; k < AT_ONCE; k++) { // unrolled
        let total = group_sum(thread, own[k]);
        if thread == 0u && first + k < params.count {
            sums[span.x * params.pairs + params.first_pair + first + k] = vec2<Wide>(total);
        }
    }
}
