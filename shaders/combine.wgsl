// y = Σ cᵢ vᵢ + b y, where the basis is of the type Stored and y of the type Real. A workgroup owns a span.

struct Params {
    guard: u32,
    length: u32,
    span: u32,
    count: u32,
    stride: u32,
    coefficients: u32,
    b: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage> scalars: array<Wide>;
// It is only read, but y may lie in the same buffer.
@group(0) @binding(2) var<storage, read_write> basis: array<Stored>;
@group(0) @binding(3) var<storage, read_write> y: array<Real>;

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    if is_guarded() {
        return;
    }
    let b = Real(coefficient(params.b));
    for (var i = span_start(group, thread); i < span_end(group); i += GROUP) {
        var sum = Real(0);
        if params.b != ZERO {
            sum = b * y[i];
        }
        for (var first = 0u; first < params.count; first += 4u) {
            for (var k = 0u; k < 4u; k++) { // unrolled
                // A vector that does not count reads the first again, which is in the cache.
                let c = scalars[params.coefficients + min(first + k, params.count - 1u)];
                let counts = first + k < params.count && c != Wide(0);
                sum += select(Real(0), Real(c) * Real(basis[select(0u, first + k, counts) * params.stride + i]), counts);
            }
        }
        y[i] = sum;
    }
}
