// y = a x + b y, where x is of the type Stored and y of the type Real. A vector whose coefficient is
// the scalar ZERO is not read, and nothing is done unless `condition` is other than zero. A workgroup
// owns a span.

struct Params {
    guard: u32,
    length: u32,
    span: u32,
    condition: u32,
    a: u32,
    b: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage> scalars: array<Wide>;
@group(0) @binding(2) var<storage> x: array<Stored>;
@group(0) @binding(3) var<storage, read_write> y: array<Real>;

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    if is_guarded() || coefficient(params.condition) == Wide(0) {
        return;
    }
    let a = Wide(Stored(coefficient(params.a)));
    let b = Real(coefficient(params.b));
    for (var i = span_start(group, thread); i < span_end(group); i += GROUP) {
        var value = Real(0);
        if params.a != ZERO {
            value = Real(a * Wide(x[i]));
        }
        if params.b != ZERO {
            value += b * y[i];
        }
        y[i] = value;
    }
}
