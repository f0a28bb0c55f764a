// x += a z and r −= a v in one pass, with the sums w·r and r·r. If the scalar `save` is other than
// zero, x is copied to `saved` first. A workgroup owns a span.

struct Params {
    guard: u32,
    length: u32,
    span: u32,
    a: u32,
    save: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage> scalars: array<Wide>;
@group(0) @binding(2) var<storage> z: array<Real>;
@group(0) @binding(3) var<storage> v: array<Real>;
@group(0) @binding(4) var<storage> w: array<Real>;
@group(0) @binding(5) var<storage, read_write> r: array<Real>;
@group(0) @binding(6) var<storage, read_write> x: array<Wide>;
@group(0) @binding(7) var<storage, read_write> saved: array<Wide>;
@group(0) @binding(8) var<storage, read_write> sums: array<vec2<Wide>>;

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    if is_guarded() {
        return;
    }
    let a = Real(scalars[params.a]);
    let save = scalars[params.save] != Wide(0);
    var sum = vec2<Real>();
    for (var i = span_start(group, thread); i < span_end(group); i += GROUP) {
        let before = x[i];
        let after = before + Wide(a) * Wide(z[i]);
        let residual = r[i] - a * v[i];
        sum += residual * vec2(w[i], residual);
        x[i] = after;
        r[i] = residual;
        if save {
            saved[i] = before;
        }
    }
    let total = group_sum(thread, sum);
    if thread == 0u {
        sums[group.x] = vec2<Wide>(total);
    }
}
