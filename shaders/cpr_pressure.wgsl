// From one segment of the matrix: each cell's weights, its blocks' pressure columns, and their
// weighted sums, which are the pressure matrix. A workgroup takes GROUP cells at a time. A thread
// finds one cell's weights, and then LANES threads share each row, which keeps their loads contiguous.

struct Params {
    first_row: u32,
    rows: u32,
    groups: u32,
    first_entry: u32,
    // Where the segment's entries go in `pressure_matrix`.
    first_value: u32,
    weights_are_given: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
// As in `block_product.wgsl`.
@group(0) @binding(1) var<storage> structure: array<u32>;
@group(0) @binding(2) var<storage> values: array<Stored>;
// They take the place of the diagonal block's pressure column.
@group(0) @binding(3) var<storage> row_sums: array<Real>;
@group(0) @binding(4) var<storage, read_write> all_weights: array<Real>;
@group(0) @binding(5) var<storage, read_write> pressure_columns: array<Real>;
@group(0) @binding(6) var<storage, read_write> pressure_matrix: array<Real>;

const LANES = 8u;

var<workgroup> found_weights: array<Cell, GROUP>;

fn column_of(entry: u32) -> u32 {
    return structure[2u * (params.rows + 1u) + entry];
}

// See `src/matrix/weights.rs`.
fn weights(cell: u32, diagonal: Block) -> Cell {
    let inverse = invert(diagonal);
    let are_given = params.weights_are_given == 1u;
    var found: Cell;
    var size = Real(0);
    var own = Real(0);
    for (var r = 0u; r < B; r++) { // unrolled
        found[r] = select(inverse[PRESSURE * B + r], all_weights[cell * B + r], are_given);
        size += abs(found[r]);
        own += found[r] * diagonal[r * B + PRESSURE];
    }
    let scale = select(Real(1), Real(-1), own < Real(0)) / select(Real(1), size, size > Real(0) && !are_given);
    for (var r = 0u; r < B; r++) { // unrolled
        found[r] *= scale;
        all_weights[cell * B + r] = found[r];
    }
    return found;
}

fn weigh_entry(cell: u32, entry: u32, w: Cell) {
    let is_diagonal = column_of(entry) == cell;
    var column: Cell;
    for (var r = 0u; r < B; r++) { // unrolled
        column[r] = select(Real(values[entry * AREA + r * B + PRESSURE]), row_sums[cell * B + r], is_diagonal);
    }
    var weighted = Real(0);
    for (var r = 0u; r < B; r++) { // unrolled
        pressure_columns[(params.first_entry + entry) * B + r] = column[r];
        weighted += w[r] * column[r];
    }
    pressure_matrix[params.first_value + entry] = weighted;
}

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    for (var first = group.x * GROUP; first < params.rows; first += params.groups * GROUP) {
        if first + thread < params.rows {
            let cell = params.first_row + first + thread;
            var diagonal = structure[first + thread];
            for (var left = structure[first + thread + 1u] - diagonal; left > 1u; left -= left / 2u) {
                diagonal += select(0u, left / 2u, column_of(diagonal + left / 2u) <= cell);
            }
            found_weights[thread] = weights(cell, load_block(diagonal));
        }
        workgroupBarrier();
        for (var at = thread / LANES; at < min(GROUP, params.rows - first); at += GROUP / LANES) {
            let end = structure[first + at + 1u];
            for (var entry = structure[first + at] + thread % LANES; entry < end; entry += LANES) {
                weigh_entry(params.first_row + first + at, entry, found_weights[at]);
            }
        }
        workgroupBarrier();
    }
}
