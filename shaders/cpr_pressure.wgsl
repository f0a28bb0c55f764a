// From one segment of the matrix: each cell's weights, its blocks' pressure columns, and their
// weighted sums, which are the pressure matrix. A thread owns a cell.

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
// As in `spmv_blocked.wgsl`.
@group(0) @binding(1) var<storage> structure: array<u32>;
@group(0) @binding(2) var<storage> values: array<Stored>;
// They take the place of the diagonal block's pressure column.
@group(0) @binding(3) var<storage> row_sums: array<Real>;
@group(0) @binding(4) var<storage, read_write> all_weights: array<Real>;
@group(0) @binding(5) var<storage, read_write> pressure_columns: array<Real>;
@group(0) @binding(6) var<storage, read_write> pressure_matrix: array<Real>;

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

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    for (var row = group.x * GROUP + thread; row < params.rows; row += params.groups * GROUP) {
        let cell = params.first_row + row;
        let start = structure[row];
        let end = structure[row + 1u];
        var diagonal = start;
        for (var entry = start; entry < end; entry++) {
            diagonal += u32(structure[2u * (params.rows + 1u) + entry] < cell);
        }
        let w = weights(cell, load_block(diagonal));
        for (var entry = start; entry < end; entry++) {
            var column: Cell;
            for (var r = 0u; r < B; r++) { // unrolled
                column[r] = select(Real(values[entry * AREA + r * B + PRESSURE]), row_sums[cell * B + r], entry == diagonal);
            }
            var weighted = Real(0);
            for (var r = 0u; r < B; r++) { // unrolled
                pressure_columns[(params.first_entry + entry) * B + r] = column[r];
                weighted += w[r] * column[r];
            }
            pressure_matrix[params.first_value + entry] = weighted;
        }
    }
}
