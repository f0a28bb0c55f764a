// The end of either half of BiCGStab in one pass: x += a z and r −= a v, with the sums r·r and w·r.
// The best iterate is saved before the α half, the only one that can make it worse.
// A workgroup owns a span.

@group(0) @binding(2) var<storage> z: array<Real>;
@group(0) @binding(3) var<storage> v: array<Real>;
@group(0) @binding(4) var<storage> w: array<Real>;
@group(0) @binding(5) var<storage, read_write> r: array<Real>;
@group(0) @binding(6) var<storage, read_write> x: array<Wide>;
@group(0) @binding(7) var<storage, read_write> saved: array<Wide>;
@group(0) @binding(8) var<storage, read_write> sums: array<vec2<Wide>>;

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    if state.stop != RUNNING {
        return;
    }
    let a = Real(state.scalars[params.first]);
    let step = Wide(a) * state.scalars[SOLUTION_SCALE];
    let save = params.first == ALPHA && state.best_step == state.steps;
    var sum = vec2<Real>();
    for (var i = span_start(group, thread); i < span_end(group); i += GROUP) {
        let before = x[i];
        let after = before + step * Wide(z[i]);
        let residual = r[i] - a * v[i];
        sum += residual * vec2(residual, w[i]);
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
