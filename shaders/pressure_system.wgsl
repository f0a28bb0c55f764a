// `Op::PressureSystem` over one segment of the matrix. A workgroup takes GROUP cells at a time. A thread
// finds one cell's weights and diagonal entry, and then LANES threads share each row, which keeps their
// loads contiguous.

struct Params {
    first_row: u32,
    rows: u32,
    groups: u32,
    first_entry: u32,
    // Where the row sums follow the blocks in `values`.
    row_sums: u32,
    // Where the wells' shares follow the entries in `system`.
    well_shares: u32,
    has_wells: u32,
    weights_are_given: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
// As in `block_product.wgsl`.
@group(0) @binding(1) var<storage> structure: array<u32>;
@group(0) @binding(2) var<storage> values: array<Stored>;
@group(0) @binding(3) var<storage, read_write> all_weights: array<Real>;
@group(0) @binding(4) var<storage, read_write> columns: array<Real>;
@group(0) @binding(5) var<storage, read_write> system: array<Real>;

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

fn take_diagonal(row: u32, entry: u32) -> Cell {
    let cell = params.first_row + row;
    let diagonal = load_block(entry);
    let w = weights(cell, diagonal);
    var sum = Real(0);
    var size = Real(0);
    for (var r = 0u; r < B; r++) { // unrolled
        let row_sum = Real(values[params.row_sums + row * B + r]);
        columns[(params.first_entry + entry) * B + r] = row_sum;
        sum += w[r] * row_sum;
        size += abs(w[r] * diagonal[r * B + PRESSURE]);
    }
    // The wells have added what the row sum has beyond the row.
    var wells = Real(0);
    if params.has_wells == 1u && structure[params.rows + 1u + row] < structure[params.rows + 2u + row] {
        wells = sum;
        for (var other = structure[row]; other < structure[row + 1u]; other++) {
            for (var r = 0u; r < B; r++) { // unrolled
                wells -= w[r] * Real(values[other * AREA + r * B + PRESSURE]);
            }
        }
    }
    system[params.first_entry + entry] = select(sum, Real(0), abs(sum) <= Real(ROW_SUM_NOISE) * size);
    system[params.well_shares + cell] = wells;
    return w;
}

fn take_other(entry: u32, w: Cell) {
    var weighted = Real(0);
    for (var r = 0u; r < B; r++) { // unrolled
        let value = Real(values[entry * AREA + r * B + PRESSURE]);
        columns[(params.first_entry + entry) * B + r] = value;
        weighted += w[r] * value;
    }
    system[params.first_entry + entry] = weighted;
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
            found_weights[thread] = take_diagonal(first + thread, diagonal);
        }
        workgroupBarrier();
        for (var at = thread / LANES; at < min(GROUP, params.rows - first); at += GROUP / LANES) {
            let end = structure[first + at + 1u];
            for (var entry = structure[first + at] + thread % LANES; entry < end; entry += LANES) {
                if column_of(entry) != params.first_row + first + at {
                    take_other(entry, found_weights[at]);
                }
            }
        }
        workgroupBarrier();
    }
}
