// y = Σ cᵢ vᵢ, or y plus that, as pairs of `f32` whose sums have about 36 bits. A workgroup owns a span.
//
// Fast math would undo the usual compensated sums. Here the leading halves of both factors give an exact
// product, and its whole multiples of one quantum are summed as integers.

struct Params {
    guard: u32,
    length: u32,
    span: u32,
    count: u32,
    stride: u32,
    coefficients: u32,
    adds: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage> scalars: array<Wide>;
@group(0) @binding(2) var<storage> basis: array<f32>;
@group(0) @binding(3) var<storage, read_write> y: array<vec2<f32>>;

fn leading_half(value: f32) -> f32 {
    return bitcast<f32>(bitcast<u32>(value) & 0xfffff000u);
}

// A vector whose coefficient is zero is not read.
fn entry(vector: u32, i: u32) -> f32 {
    if scalars[params.coefficients + vector] == 0.0 {
        return 0.0;
    }
    return basis[vector * params.stride + i];
}

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    if is_guarded() {
        return;
    }
    for (var i = span_start(group, thread); i < span_end(group); i += GROUP) {
        var old = vec2(0.0);
        if params.adds == 1u {
            old = y[i];
        }
        var magnitude = abs(old.x);
        for (var k = 0u; k < params.count; k++) {
            magnitude += abs(scalars[params.coefficients + k] * entry(k, i));
        }
        let exponent = clamp(bitcast<u32>(magnitude) >> 23u, 23u, 254u) - 22u;
        let quantum = bitcast<f32>(exponent << 23u);
        let reciprocal = bitcast<f32>((254u - exponent) << 23u);
        var quanta = i32(old.x * reciprocal);
        var rest = (old.x - f32(quanta) * quantum) + old.y;
        for (var k = 0u; k < params.count; k++) {
            let c = scalars[params.coefficients + k];
            let v = entry(k, i);
            let exact = leading_half(c) * leading_half(v);
            let whole = i32(exact * reciprocal);
            quanta += whole;
            rest += (exact - f32(whole) * quantum) + (leading_half(c) * (v - leading_half(v)) + (c - leading_half(c)) * v);
        }
        y[i] = vec2(f32(quanta) * quantum, rest);
    }
}
