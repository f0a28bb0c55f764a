// Stages of the cycle in `src/plan/cycle.rs`. A large level takes a dispatch for each.
//
// The small levels run in one workgroup, and not in the cycle but before it: workgroup j takes
// all their stages on the j-th unit vector. Such probing gives them as a dense matrix, so that each
// of the cycle's many visits to them is a single short dispatch. KIND is the kind of the first stage.

struct Stage {
    kind: u32,
    // The rows that it writes.
    start: u32,
    end: u32,
    // The threads that share each of them: a multiple of 4.
    lanes: u32,
    // In DOWN, those of them that share each member.
    entry_lanes: u32,
    // On the coarse correction.
    factor: f32,
    // Where row 0 would lie in `work`: of the right-hand sides, the solution that it reads, the next
    // level's solution, and the solution that it writes.
    rhs: u32,
    x: u32,
    coarse_x: u32,
    out: u32,
    // The workgroups. When probing, `start` and `end` are stages in the list.
    count: u32,
    // From one unit vector's part of `work` to the next.
    probe_stride: u32,
}

struct Params {
    at: Layout,
    stage: Stage,
    stop: u32,
}

// Restricts the weighted residual of the cells.
const CELLS = 0u;
const DOWN = 1u;
const UP = 2u;
const DENSE = 3u;
// Multiplies by the probed matrix, which is at `x`.
const SMALL = 4u;
const UNIT_VECTOR = 5u;

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage> scalars: array<Wide>;
@group(0) @binding(2) var<storage> probe_stages: array<Stage>;
@group(0) @binding(3) var<storage> structure: array<u32>;
@group(0) @binding(4) var<storage> values: array<Real>;
@group(0) @binding(5) var<storage> weights: array<Real>;
@group(0) @binding(6) var<storage> r: array<Real>;
@group(0) @binding(7) @coherent var<storage, read_write> work: array<Real>;

var<workgroup> shares: array<Real, GROUP>;

fn solution(stage: Stage, row: u32, corrected: bool) -> Real {
    if corrected {
        return work[stage.x + row] + Real(stage.factor) * work[stage.coarse_x + structure[params.at.aggregate + row]];
    }
    return work[stage.x + row];
}

// The share of every `lanes`-th entry in (A x)[row].
fn product(stage: Stage, row: u32, lane: u32, lanes: u32, corrected: bool) -> Real {
    let own = solution(stage, row, corrected);
    let end = structure[row + 1u];
    var sum = Real(0);
    for (var first = structure[row] + lane; first < end; first += 4u * lanes) {
        for (var k = 0u; k < 4u; k++) { // unrolled
            let counts = first + k * lanes < end;
            let entry = select(first, first + k * lanes, counts);
            let column = structure[params.at.columns + entry];
            let term = values[entry] * (solution(stage, column, corrected) - select(own, Real(0), column == row));
            sum += select(Real(0), term, counts);
        }
    }
    return sum;
}

fn restricted_share(stage: Stage, row: u32, lane: u32) -> Real {
    var share = Real(0);
    let offsets = params.at.member_offsets + row;
    let end = structure[offsets + 1u];
    for (var at = structure[offsets] + lane / stage.entry_lanes; at < end; at += stage.lanes / stage.entry_lanes) {
        let member = structure[params.at.members + at];
        if KIND == CELLS {
            for (var c = 0u; c < B; c++) { // unrolled
                share += weights[member * B + c] * r[member * B + c];
            }
        } else {
            let entry_lane = lane % stage.entry_lanes;
            share += select(Real(0), work[stage.rhs + member], entry_lane == 0u);
            share -= product(stage, member, entry_lane, stage.entry_lanes, false);
        }
    }
    return share;
}

fn dense_share(stage: Stage, kind: u32, row: u32, lane: u32) -> Real {
    let n = stage.end - stage.start;
    var share = Real(0);
    for (var first = lane; first < n; first += 8u * stage.lanes) {
        for (var k = 0u; k < 8u; k++) { // unrolled
            let j = min(first + k * stage.lanes, n - 1u);
            var entry: Real;
            if kind == DENSE {
                entry = values[params.at.dense_inverse + (row - stage.start) * n + j];
            } else {
                entry = work[stage.x + j * stage.probe_stride + row];
            }
            share += select(Real(0), entry * work[stage.rhs + stage.start + j], first + k * stage.lanes < n);
        }
    }
    return share;
}

// Writes the rows from `first` on that one workgroup takes at once.
fn take_rows(stage: Stage, kind: u32, first: u32, thread: u32, unit_row: u32) {
    let row = min(first + thread / stage.lanes, stage.end - 1u);
    let lane = thread % stage.lanes;
    let smoother = values[params.at.smoother + row];
    var smoothed = Real(0);
    var share = Real(0);
    if kind == UP {
        smoothed = solution(stage, row, true) + smoother * work[stage.rhs + row];
        share = product(stage, row, lane, stage.lanes, true);
    } else if kind == DENSE || kind == SMALL {
        share = dense_share(stage, kind, row, lane);
    } else if kind == UNIT_VECTOR {
        share = select(Real(0), Real(1), row == unit_row && lane == 0u);
    } else {
        share = restricted_share(stage, row, lane);
    }
    shares[thread] = share;
    workgroupBarrier();
    if lane == 0u && first + thread / stage.lanes < stage.end {
        var sum = Real(0);
        for (var at = thread; at < thread + stage.lanes; at += 4u) {
            sum += (shares[at] + shares[at + 1u]) + (shares[at + 2u] + shares[at + 3u]);
        }
        if kind == UP {
            work[stage.out + row] = smoothed - smoother * sum;
        } else if kind == DENSE || kind == SMALL {
            work[stage.out + row] = sum;
        } else {
            work[stage.rhs + row] = sum;
            work[stage.out + row] = smoother * sum;
        }
    }
    workgroupBarrier();
}

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    if KIND == UNIT_VECTOR {
        let own = group.x * params.stage.probe_stride;
        for (var index = params.stage.start; index < params.stage.end; index++) {
            var stage = probe_stages[index];
            stage.rhs += own;
            stage.x += own;
            stage.coarse_x += own;
            stage.out += own;
            for (var first = stage.start; first < stage.end; first += GROUP / stage.lanes) {
                take_rows(stage, stage.kind, first, thread, stage.start + group.x);
            }
            storageBarrier();
        }
    } else if !is_stopped() {
        let at_once = GROUP / params.stage.lanes;
        for (var first = params.stage.start + group.x * at_once; first < params.stage.end; first += params.stage.count * at_once) {
            take_rows(params.stage, KIND, first, thread, 0u);
        }
    }
}
