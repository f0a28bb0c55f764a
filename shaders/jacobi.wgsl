// A sweep of damped Jacobi on a matrix in difference form: see `Op::Jacobi`.

struct Params {
    guard: u32,
    rows: u32,
    columns: u32,
    lanes: u32,
    first_group: u32,
    damping: f32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage> scalars: array<Wide>;
// The row offsets, and then each entry's column. A row's first entry is its sum.
@group(0) @binding(2) var<storage> structure: array<u32>;
@group(0) @binding(3) var<storage> values: array<Real>;
@group(0) @binding(4) var<storage> b: array<Real>;
@group(0) @binding(5) var<storage> x: array<Real>;
@group(0) @binding(6) var<storage, read_write> y: array<Real>;

// Of the residual, of the diagonal entry, and of the other entries' magnitudes.
alias Share = vec3<Real>;

fn lane_share(row: u32, column: u32, lane: u32) -> Share {
    let start = structure[row];
    let end = structure[row + 1u];
    let own = x[row * params.columns + column];
    let row_sum = values[start];
    var share = select(Share(), vec3(b[row * params.columns + column] - row_sum * own, row_sum, Real(0)), lane == 0u);
    for (var first = start + 1u + lane; first < end; first += IN_FLIGHT * params.lanes) {
        for (var k = 0u; k < IN_FLIGHT; k++) { // unrolled
            let counts = first + k * params.lanes < end;
            let entry = select(first, first + k * params.lanes, counts);
            let value = select(Real(0), values[entry], counts);
            let other = x[structure[params.rows + 1u + entry] * params.columns + column];
            share += vec3(value * (own - other), Real(0) - value, abs(value));
        }
    }
    return share;
}

fn finish(row: u32, column: u32, total: Share) {
    let size = max(abs(total.y), (abs(total.y) + total.z) / Real(2));
    let step = select(Real(0), total.x / select(size, -size, total.y < Real(0)), size > Real(0));
    y[row * params.columns + column] = x[row * params.columns + column] + Real(params.damping) * step;
}
