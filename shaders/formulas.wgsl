// Finishes the pair of sums that the last kernel left, if any, and runs formulas on the scalars. One
// workgroup adds and copies, and one thread does the rest. `src/device/gpu/formulas.rs` writes the
// function `formulas`.

struct Params {
    stop: u32,
    groups: u32,
    // The scalars that take the sums.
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
    let total = total_of_pair(thread, 0u, 1u, params.groups);
    if thread == 0u && s[params.stop] == Wide(0) {
        s[params.first] = total.x;
        s[params.second] = total.y;
        formulas();
    }
    workgroupBarrier();
    for (var i = thread; i < params.extent; i += GROUP) {
        scalars[i] = s[i];
    }
}
