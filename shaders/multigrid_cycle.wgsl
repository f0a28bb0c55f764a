// Stages of the cycle in `src/preconditioner/multigrid.rs`. A large level takes a dispatch for each
// stage. The small ones follow each other in a single workgroup.

struct Params {
    at: Layout,
    first_stage: u32,
    end_stage: u32,
    groups: u32,
}

struct Stage {
    kind: u32,
    // The rows that it writes.
    start: u32,
    end: u32,
    // The threads that share each of them.
    lanes: u32,
    // In `work`: the solution that it reads, the next level's, and the one that it writes.
    x: u32,
    coarse_x: u32,
    out: u32,
}

// Restricts the weighted residual of the cells.
const CELLS = 0u;
const DOWN = 1u;
const UP = 2u;
const DENSE = 3u;

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage> state: State;
@group(0) @binding(2) var<storage> stages: array<Stage>;
@group(0) @binding(3) var<storage> structure: array<u32>;
@group(0) @binding(4) var<storage> values: array<Real>;
@group(0) @binding(5) var<storage> weights: array<Real>;
@group(0) @binding(6) var<storage> r: array<Real>;
// Both copies of the solution, each followed by two zeros, and then the right-hand sides.
@group(0) @binding(7) var<storage, read_write> work: array<Real>;

var<workgroup> shares: array<Real, GROUP>;

fn rhs_at(row: u32) -> u32 {
    return 2u * (params.at.rows + 2u) + row;
}

fn solution(stage: Stage, row: u32, corrected: bool) -> Real {
    if corrected {
        return work[stage.x + row] + Real(OVER_CORRECTION) * work[stage.coarse_x + structure[params.at.aggregate + row]];
    }
    return work[stage.x + row];
}

// The share of every `lanes`-th entry in (A x)[row].
fn product(stage: Stage, row: u32, lane: u32, lanes: u32, corrected: bool) -> Real {
    let own = solution(stage, row, corrected);
    let end = structure[row + 1u];
    var sum = Real(0);
    for (var first = structure[row] + lane; first < end; first += UNROLL * lanes) {
        for (var k = 0u; k < UNROLL; k++) {
            let counts = first + k * lanes < end;
            let entry = select(first, first + k * lanes, counts);
            let column = structure[params.at.columns + entry];
            let term = values[entry] * (solution(stage, column, corrected) - select(own, Real(0), column == row));
            sum += select(Real(0), term, counts);
        }
    }
    return sum;
}

fn share_of(stage: Stage, row: u32, lane: u32) -> Real {
    var share = Real(0);
    if stage.kind == UP {
        share = product(stage, row, lane, stage.lanes, true);
    } else if stage.kind == DENSE {
        let n = stage.end - stage.start;
        for (var j = lane; j < n; j += stage.lanes) {
            share += values[params.at.dense_inverse + (row - stage.start) * n + j] * work[rhs_at(stage.start + j)];
        }
    } else {
        let end = structure[params.at.member_offsets + row + 1u];
        for (var at = structure[params.at.member_offsets + row] + lane; at < end; at += stage.lanes) {
            let member = structure[params.at.members + at];
            if stage.kind == DOWN {
                share += work[rhs_at(member)] - product(stage, member, 0u, 1u, false);
            } else {
                for (var c = 0u; c < B; c++) {
                    share += weights[member * B + c] * r[member * B + c];
                }
            }
        }
    }
    return share;
}

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    if state.stop != RUNNING {
        return;
    }
    for (var index = params.first_stage; index < params.end_stage; index++) {
        let stage = stages[index];
        let at_once = GROUP / stage.lanes;
        for (var first = stage.start + group.x * at_once; first < stage.end; first += params.groups * at_once) {
            let row = min(first + thread / stage.lanes, stage.end - 1u);
            let smoother = values[params.at.smoother + row];
            var smoothed = Real(0);
            if stage.kind == UP {
                smoothed = solution(stage, row, true) + smoother * work[rhs_at(row)];
            }
            var sum = share_of(stage, row, thread % stage.lanes);
            shares[thread] = sum;
            workgroupBarrier();
            if thread % stage.lanes == 0u && first + thread / stage.lanes < stage.end {
                for (var lane = 1u; lane < MOST_LANES; lane++) {
                    if lane < stage.lanes {
                        sum += shares[thread + lane];
                    }
                }
                if stage.kind == UP {
                    work[stage.out + row] = smoothed - smoother * sum;
                } else if stage.kind == DENSE {
                    work[row] = sum;
                } else {
                    work[rhs_at(row)] = sum;
                    work[row] = smoother * sum;
                }
            }
            workgroupBarrier();
        }
        if index + 1u < params.end_stage {
            storageBarrier();
        }
    }
}
