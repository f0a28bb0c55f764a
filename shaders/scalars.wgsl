// Finishes the sums that the last kernel left, and does the method's scalar work with them: its
// coefficients, its stop test and its breakdown tests. One workgroup adds, and one thread does the
// rest. Here Real is Wide. Twin of `src/backend/cpu/scalars.rs`.

struct Params {
    phase: u32,
    sums: u32,
    // The scalar that PROJECT writes.
    index: u32,
    // That of an f32. Given a constant, a compiler with fast math would take every number for finite.
    exponent_mask: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage> sums: array<vec2<Wide>>;
@group(0) @binding(2) var<storage, read_write> state: State;

// Thread 0 loads what it may need while the sums are added, since each load from memory would
// otherwise wait for the store before it.
var<private> stop_reason: u32;
var<private> steps: u32;
var<private> min_steps: u32;
var<private> max_steps: u32;
var<private> patience: u32;
var<private> best_step: u32;
var<private> before: array<Wide, BETA>;

fn is_finite(value: Wide) -> bool {
    if WIDE_BYTES == 4u {
        return (bitcast<u32>(f32(value)) & params.exponent_mask) != params.exponent_mask;
    }
    return abs(value) <= WIDE_MAX;
}

fn stop(why: u32) {
    if stop_reason == RUNNING {
        stop_reason = why;
        state.stop = why;
    }
}

fn set_coefficient(index: u32, value: Wide) {
    if is_finite(value) && value != Wide(0) {
        state.scalars[index] = value;
    } else {
        stop(BREAKDOWN);
    }
}

fn finish_step(norm: Wide) {
    steps += 1u;
    state.steps = steps;
    state.scalars[NORM] = norm;
    state.scalars[HISTORY + steps % HISTORY_LENGTH] = norm;
    let diverged = !is_finite(norm) || norm * before[EPSILON] > before[BEST_NORM];
    let vanished = norm <= before[START_NORM] * before[EPSILON];
    if diverged {
        stop(BREAKDOWN);
    } else if norm <= before[TARGET] && (steps >= min_steps || vanished) {
        stop(REACHED);
    } else if steps >= max_steps {
        stop(LIMIT);
    }
}

fn whole_step(norm: Wide, rho: Wide) {
    finish_step(norm);
    if is_finite(norm) && norm < before[BEST_NORM] {
        best_step = steps;
        state.best_step = steps;
        state.scalars[BEST_NORM] = norm;
    }
    if steps - best_step > max(patience, best_step) {
        stop(STALLED);
    }
    if abs(rho) < Wide(LOST_SHADOW) * before[EPSILON] * norm * before[START_NORM] {
        stop(BREAKDOWN);
    }
    state.scalars[RHO] = rho;
    set_coefficient(BETA, rho / before[RHO] * (before[ALPHA] / before[OMEGA]));
}

// Brings the newest column of the Hessenberg matrix to triangular form by Givens rotations.
fn rotate(below: Wide) {
    let j = steps;
    let column = HESSENBERG + j * RESTART;
    var carried = -state.scalars[column];
    for (var i = 0u; i < j; i++) {
        let cosine = state.scalars[COSINES + i];
        let sine = state.scalars[SINES + i];
        let next = -state.scalars[column + i + 1u];
        state.scalars[column + i] = cosine * carried + sine * next;
        carried = cosine * next - sine * carried;
    }
    let length = sqrt(carried * carried + below * below);
    if !is_finite(length) || length == Wide(0) {
        stop(BREAKDOWN);
        return;
    }
    let projected = state.scalars[PROJECTION + j];
    let left = -below / length * projected;
    state.scalars[COSINES + j] = carried / length;
    state.scalars[SINES + j] = below / length;
    state.scalars[column + j] = length;
    state.scalars[PROJECTION + j] = projected * (carried / length);
    state.scalars[PROJECTION + j + 1u] = left;
    finish_step(abs(left));
    set_coefficient(BETA, Wide(1) / below);
}

fn combine() {
    for (var left = steps; left > 0u; left--) {
        let i = left - 1u;
        var value = state.scalars[PROJECTION + i];
        for (var j = left; j < steps; j++) {
            value -= state.scalars[HESSENBERG + j * RESTART + i] * state.scalars[COMBINATION + j];
        }
        state.scalars[COMBINATION + i] = value / state.scalars[HESSENBERG + i * RESTART + i];
    }
}

@compute @workgroup_size(GROUP)
fn main(@builtin(local_invocation_index) thread: u32) {
    if thread == 0u {
        stop_reason = state.stop;
        steps = state.steps;
        min_steps = state.min_steps;
        max_steps = state.max_steps;
        patience = state.patience;
        best_step = state.best_step;
        for (var index = 0u; index < BETA; index++) { // unrolled
            before[index] = state.scalars[index];
        }
    }
    var share = vec2<Wide>();
    for (var first = thread; first < params.sums; first += 8u * GROUP) {
        for (var k = 0u; k < 8u; k++) { // unrolled
            let at = first + k * GROUP;
            share += select(vec2<Wide>(), sums[min(at, params.sums - 1u)], at < params.sums);
        }
    }
    let sum = group_sum(thread, share);
    if thread != 0u || stop_reason != RUNNING {
        return;
    }
    switch params.phase {
        case PHASE_START: {
            let norm = sqrt(sum.x);
            state.scalars[RHO] = sum.x;
            state.scalars[NORM] = norm;
            state.scalars[BEST_NORM] = norm;
            state.scalars[START_NORM] = norm;
            state.scalars[PROJECTION] = norm;
            set_coefficient(BETA, Wide(1) / norm);
        }
        case PHASE_ALPHA: {
            set_coefficient(ALPHA, before[RHO] / sum.x);
        }
        case PHASE_HALF_STEP: {
            finish_step(sqrt(sum.x));
        }
        case PHASE_OMEGA: {
            set_coefficient(OMEGA, sum.x / sum.y);
        }
        case PHASE_WHOLE_STEP: {
            whole_step(sqrt(sum.x), sum.y);
        }
        case PHASE_PROJECT: {
            state.scalars[params.index] = -sum.x;
        }
        case PHASE_ROTATE: {
            rotate(sqrt(sum.x));
        }
        case PHASE_COMBINE, default: {
            combine();
        }
    }
}
