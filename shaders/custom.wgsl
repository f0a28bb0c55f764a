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
    let end = span_end(group);
    for (var first = span_start(group, thread); first < end; first += 4u * GROUP) {
        // All loads before any store, which they would wait for.
        var next: array<Real, 4>;
        for (var k = 0u; k < 4u; k++) { // unrolled
            let i = select(first, first + k * GROUP, first + k * GROUP < end);
            next[k] = (p[i] - omega * v[i]) * beta + r[i];
        }
        for (var k = 0u; k < 4u; k++) { // unrolled
            if first + k * GROUP < end {
                p[first + k * GROUP] = next[k];
            }
        }
    }
}
