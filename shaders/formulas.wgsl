// Finishes the pairs of sums that the last kernel left, if any, and runs formulas on the scalars. One
// workgroup adds and copies, and one thread does the rest. `src/device/gpu/formulas.rs` writes the
// function `formulas`.

struct Params {
    guard: u32,
    groups: u32,
    pairs: u32,
    // The scalars that take the first pair. Each further pair goes two further on.
    first: u32,
    second: u32,
    // The formulas name no scalar from here on.
    extent: u32,
    // That of an f32. Given a constant, a compiler with fast math would take every number for finite.
    exponent_mask: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage> sums: array<vec2<Wide>>;
@group(0) @binding(2) var<storage, read_write> scalars: array<Wide>;

// A copy of the scalars. In memory each load would wait for the store before it.
var<workgroup> s: array<Wide, SCALARS>;
var<workgroup> shares: array<vec2<Wide>, GROUP>;

fn is_finite(value: Wide) -> bool {
    if WIDE_BYTES == 4u {
        return (bitcast<u32>(f32(value)) & params.exponent_mask) != params.exponent_mask;
    }
    return abs(value) <= WIDE_MAX;
}

@compute @workgroup_size(GROUP)
fn main(@builtin(local_invocation_index) thread: u32) {
    for (var k = 0u; k < SCALARS_FOR_A_THREAD; k++) { // unrolled
        if thread + k * GROUP < params.extent {
            s[thread + k * GROUP] = scalars[thread + k * GROUP];
        }
    }
    // Each pair gets the same number of threads, a power of two. They add in a fixed order.
    let lanes = 1u << firstLeadingBit(GROUP / params.pairs);
    let width = lanes * params.pairs;
    let end = select(0u, params.groups * params.pairs, thread < width);
    var share = vec2<Wide>();
    for (var first = thread; first < end; first += 8u * width) {
        for (var k = 0u; k < 8u; k++) { // unrolled
            share += select(vec2<Wide>(), sums[min(first + k * width, end - 1u)], first + k * width < end);
        }
    }
    shares[thread] = share;
    workgroupBarrier();
    let is_running = s[params.guard] == Wide(0);
    for (var gap = select(0u, width / 2u, params.groups > 0u); gap >= params.pairs; gap /= 2u) {
        if thread < gap {
            shares[thread] += shares[thread + gap];
        }
        workgroupBarrier();
    }
    if thread < params.pairs && is_running {
        s[params.first + 2u * thread] = shares[thread].x;
        s[params.second + 2u * thread] = shares[thread].y;
    }
    workgroupBarrier();
    if thread == 0u && is_running {
        formulas();
    }
    workgroupBarrier();
    for (var i = thread; i < params.extent; i += GROUP) {
        scalars[i] = s[i];
    }
}
