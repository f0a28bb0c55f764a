// Each row's Jacobi factor, a thread to a row. Workgroup 0 also inverts the last level, by
// Gauss–Jordan elimination without pivoting: the matrix is close to diagonally dominant.

struct Params {
    at: Layout,
    groups: u32,
    // Zero if the last level is too large.
    dense_rows: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage> structure: array<u32>;
@group(0) @binding(2) var<storage, read_write> values: array<Real>;

var<workgroup> dense: array<Real, DENSE_ROWS * DENSE_ROWS>;
var<workgroup> diagonals: array<Real, DENSE_ROWS>;
var<workgroup> pivot_row: array<Real, DENSE_ROWS>;
var<workgroup> pivot_column: array<Real, DENSE_ROWS>;

// A row's diagonal entry, and the summed magnitude of its others.
fn diagonal_and_others(row: u32) -> vec2<Real> {
    var sums = vec2<Real>();
    for (var entry = structure[row]; entry < structure[row + 1u]; entry++) {
        let value = values[entry];
        sums += select(vec2(-value, abs(value)), vec2(value, Real(0)), structure[params.at.columns + entry] == row);
    }
    return sums;
}

fn invert_last_level(thread: u32) {
    let n = params.dense_rows;
    if thread < n {
        let row = params.at.last_level + thread;
        for (var j = 0u; j < n; j++) {
            dense[thread * n + j] = Real(0);
        }
        for (var entry = structure[row]; entry < structure[row + 1u]; entry++) {
            dense[thread * n + structure[params.at.columns + entry] - params.at.last_level] = values[entry];
        }
        diagonals[thread] = diagonal_and_others(row).x;
        dense[thread * n + thread] = diagonals[thread];
    }
    for (var k = 0u; k < n; k++) {
        workgroupBarrier();
        if thread < n {
            let found = dense[k * n + k];
            let pivot = select(diagonals[k], found, abs(found) > Real(SINGULAR_PIVOT) * abs(diagonals[k]));
            let reciprocal = select(Real(1) / pivot, Real(0), pivot == Real(0));
            pivot_row[thread] = select(dense[k * n + thread], Real(1), thread == k) * reciprocal;
            pivot_column[thread] = dense[thread * n + k];
        }
        workgroupBarrier();
        for (var at = thread; at < n * n; at += GROUP) {
            let i = at / n;
            let j = at % n;
            let eliminated = select(dense[at], Real(0), j == k) - pivot_column[i] * pivot_row[j];
            dense[at] = select(eliminated, pivot_row[j], i == k);
        }
    }
    for (var at = thread; at < n * n; at += GROUP) {
        values[params.at.dense_inverse + at] = dense[at];
    }
}

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    for (var row = group.x * GROUP + thread; row < params.at.rows; row += params.groups * GROUP) {
        let sums = diagonal_and_others(row);
        // Half the row's magnitude where that is more, which keeps Jacobi from diverging.
        let size = max(abs(sums.x), (abs(sums.x) + sums.y) / Real(2));
        values[params.at.smoother + row] = select(Real(0), Real(DAMPING) / select(size, -size, sums.x < Real(0)), size > Real(0));
    }
    if group.x == 0u {
        invert_last_level(thread);
    }
}
