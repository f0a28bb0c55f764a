// y = (y + a u) b + v. A workgroup owns a span.

struct Params {
    guard: u32,
    length: u32,
    span: u32,
    a: u32,
    b: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage> scalars: array<Wide>;
@group(0) @binding(2) var<storage> u: array<Real>;
@group(0) @binding(3) var<storage> v: array<Real>;
@group(0) @binding(4) var<storage, read_write> y: array<Real>;

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    if is_guarded() {
        return;
    }
    let a = Real(coefficient(params.a));
    let b = Real(coefficient(params.b));
    let end = span_end(group);
    for (var first = span_start(group, thread); first < end; first += 4u * GROUP) {
        // All loads before any store, which they would wait for.
        var next: array<Real, 4>;
        for (var k = 0u; k < 4u; k++) { // unrolled
            let i = select(first, first + k * GROUP, first + k * GROUP < end);
            next[k] = (y[i] + a * u[i]) * b + v[i];
        }
        for (var k = 0u; k < 4u; k++) { // unrolled
            if first + k * GROUP < end {
                y[first + k * GROUP] = next[k];
            }
        }
    }
}
