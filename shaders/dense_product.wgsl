// y = M x, with a square M stored row by row.

struct Params {
    guard: u32,
    rows: u32,
    columns: u32,
    lanes: u32,
    first_group: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage> scalars: array<Wide>;
@group(0) @binding(2) var<storage> matrix: array<Real>;
@group(0) @binding(3) var<storage> x: array<Real>;
@group(0) @binding(4) var<storage, read_write> y: array<Real>;

alias Share = Real;

fn lane_share(row: u32, column: u32, lane: u32) -> Share {
    var sum = Real(0);
    for (var first = lane; first < params.rows; first += 8u * params.lanes) {
        for (var k = 0u; k < 8u; k++) { // unrolled
            let at = min(first + k * params.lanes, params.rows - 1u);
            let term = matrix[row * params.rows + at] * x[at * params.columns + column];
            sum += select(Real(0), term, first + k * params.lanes < params.rows);
        }
    }
    return sum;
}

fn finish(row: u32, column: u32, total: Share) {
    y[row * params.columns + column] = total;
}
