// y = M x, over one segment of the rows of M. Unless B is zero, x first becomes each cell's weighted sum.

struct Params {
    guard: u32,
    rows: u32,
    columns: u32,
    lanes: u32,
    first_group: u32,
    first_row: u32,
    first_entry: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage> scalars: array<Wide>;
@group(0) @binding(2) var<storage> offsets: array<u32>;
// The column, and the bits of the value.
@group(0) @binding(3) var<storage> entries: array<vec2u>;
@group(0) @binding(4) var<storage> weights: array<Real>;
@group(0) @binding(5) var<storage> x: array<Real>;
@group(0) @binding(6) var<storage, read_write> y: array<Real>;

alias Share = Real;

fn x_at(index: u32) -> Real {
    if B == 0u {
        return x[index];
    }
    var sum = Real(0);
    for (var c = 0u; c < B; c++) { // unrolled
        sum += weights[index * B + c] * x[index * B + c];
    }
    return sum;
}

fn lane_share(row: u32, column: u32, lane: u32) -> Share {
    var sum = Real(0);
    let end = offsets[row + 1u] - params.first_entry;
    for (var first = offsets[row] - params.first_entry + lane; first < end; first += IN_FLIGHT * params.lanes) {
        for (var k = 0u; k < IN_FLIGHT; k++) { // unrolled
            // Past the end an entry is read twice and not counted, so that no load waits on a branch.
            let counts = first + k * params.lanes < end;
            let entry = entries[select(first, first + k * params.lanes, counts)];
            sum += select(Real(0), Real(bitcast<f32>(entry.y)) * x_at(entry.x * params.columns + column), counts);
        }
    }
    return sum;
}

fn finish(row: u32, column: u32, total: Share) {
    y[(params.first_row + row) * params.columns + column] = total;
}
