// Inverts a small matrix in difference form, in one workgroup: see `src/device/cpu/dense.rs`.

struct Params {
    rows: u32,
    // The rounding unit of Real.
    epsilon: f32,
}

@group(0) @binding(0) var<uniform> params: Params;
// As in `jacobi.wgsl`.
@group(0) @binding(1) var<storage> structure: array<u32>;
@group(0) @binding(2) var<storage> values: array<Real>;
@group(0) @binding(3) var<storage, read_write> inverse: array<Real>;

const N = DENSE_ROWS;

var<workgroup> m: array<Real, N * N>;
var<workgroup> row_sums: array<Real, N>;
var<workgroup> magnitudes: array<Real, N>;
var<workgroup> pivot_row: array<Real, N>;
var<workgroup> pivot_column: array<Real, N>;

@compute @workgroup_size(GROUP)
fn main(@builtin(local_invocation_index) thread: u32) {
    let n = params.rows;
    for (var at = thread; at < N * N; at += GROUP) {
        m[at] = Real(0);
    }
    workgroupBarrier();
    if thread < n {
        var magnitude = Real(0);
        for (var entry = structure[thread] + 1u; entry < structure[thread + 1u]; entry++) {
            m[thread * N + structure[n + 1u + entry]] = values[entry];
            magnitude += abs(values[entry]);
        }
        row_sums[thread] = values[structure[thread]];
        magnitudes[thread] = magnitude;
    }
    for (var k = 0u; k < n; k++) {
        workgroupBarrier();
        if thread < n {
            var pivot = row_sums[k];
            for (var j = 1u; j < DENSE_ROWS; j++) { // unrolled
                pivot -= select(Real(0), m[k * N + j], j > k);
            }
            let reciprocal = select(Real(0), Real(1) / pivot, abs(pivot) > Real(params.epsilon) * magnitudes[k]);
            pivot_row[thread] = select(m[k * N + thread], Real(1), thread == k) * reciprocal;
            pivot_column[thread] = m[thread * N + k];
            if thread > k {
                row_sums[thread] -= m[thread * N + k] * select(row_sums[k] * reciprocal, Real(1), reciprocal == Real(0));
            }
        }
        workgroupBarrier();
        for (var at = thread; at < n * N; at += GROUP) {
            let i = at / N;
            let j = at % N;
            if j < n {
                let eliminated = select(m[at], Real(0), j == k) - pivot_column[i] * pivot_row[j];
                m[at] = select(eliminated, pivot_row[j], i == k);
            }
        }
    }
    workgroupBarrier();
    for (var at = thread; at < n * n; at += GROUP) {
        inverse[at] = m[at / n * N + at % n];
    }
}
