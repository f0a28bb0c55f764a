// BiCGStab's new direction, p = (p − ωv)β + r. A workgroup owns a span.

@group(0) @binding(2) var<storage> v: array<Real>;
@group(0) @binding(3) var<storage> r: array<Real>;
@group(0) @binding(4) var<storage, read_write> p: array<Real>;

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    if state.stop != RUNNING {
        return;
    }
    let omega = Real(state.scalars[OMEGA]);
    let beta = Real(state.scalars[BETA]);
    for (var i = span_start(group, thread); i < span_end(group); i += GROUP) {
        p[i] = (p[i] - omega * v[i]) * beta + r[i];
    }
}
