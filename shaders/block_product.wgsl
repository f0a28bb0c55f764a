// y = (A − Σ CᵀD⁻¹B) x over one segment of rows, with the sums w·y and y·y.
//
// The blocks lie as the caller gave them. LANES threads share a row, so that neighbours read
// neighbouring memory and a long row holds nobody up. The unknown `pressure`, if below B, is taken in
// difference form: see `src/matrix/rounding.rs`. Each lane then finishes FINISHED scalar rows.

struct Params {
    guard: u32,
    first_row: u32,
    rows: u32,
    // A workgroup owns GROUP / LANES rows. Giving it more costs a tenth of the bandwidth.
    first_group: u32,
    first_sum: u32,
    // Where the row sums follow the blocks in `values`.
    row_sums: u32,
    has_wells: u32,
    pressure: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage> scalars: array<Wide>;
// rows + 1 offsets of blocks, rows + 1 offsets of well terms, and each block's column.
@group(0) @binding(2) var<storage> structure: array<u32>;
@group(0) @binding(3) var<storage> values: array<Stored>;
@group(0) @binding(4) var<storage> well_terms: array<Real>;
@group(0) @binding(5) var<storage> x: array<Real>;
@group(0) @binding(6) var<storage> w: array<Real>;
@group(0) @binding(7) var<storage, read_write> y: array<Real>;
@group(0) @binding(8) var<storage, read_write> sums: array<vec2<Wide>>;

var<workgroup> shares: array<Real, GROUP * B>;

fn lane_share(row: u32, lane: u32, own_pressure: Real) -> Cell {
    var share: Cell;
    let columns = 2u * (params.rows + 1u);
    let end = structure[row + 1u];
    for (var first = structure[row] + lane; first < end; first += LANES * UNROLL) {
        for (var k = 0u; k < UNROLL; k++) { // unrolled
            // Past the end a block is read twice and not counted, so that no load waits on a branch.
            let counts = first + k * LANES < end;
            let entry = select(first, first + k * LANES, counts);
            let column = structure[columns + entry];
            var unknowns: Cell;
            for (var c = 0u; c < B; c++) { // unrolled
                unknowns[c] = x[column * B + c] - select(Real(0), own_pressure, c == params.pressure);
            }
            share = add_product(share, select(Real(0), Real(1), counts), load_block(entry), unknowns);
        }
    }
    if params.has_wells == 1u {
        let offsets = params.rows + 1u + row;
        for (var term = structure[offsets] + lane; term < structure[offsets + 1u]; term += LANES) {
            for (var r = 0u; r < B; r++) { // unrolled
                share[r] -= well_terms[term * B + r];
            }
        }
    }
    return share;
}

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    if is_guarded() {
        return;
    }
    let lane = thread % LANES;
    let row = (params.first_group + group.x) * (GROUP / LANES) + thread / LANES;
    let first = (params.first_row + row) * B;
    var product: array<Real, FINISHED>;
    var weight: array<Real, FINISHED>;
    if row < params.rows {
        var own_pressure = Real(0);
        if params.pressure < B {
            own_pressure = x[first + params.pressure];
        }
        for (var k = 0u; k < FINISHED; k++) { // unrolled
            let r = min(lane + k * LANES, B - 1u);
            weight[k] = w[first + r];
            if params.pressure < B {
                product[k] = Real(values[params.row_sums + row * B + r]) * own_pressure;
            }
        }
        let share = lane_share(row, lane, own_pressure);
        for (var r = 0u; r < B; r++) { // unrolled
            shares[thread * B + r] = share[r];
        }
    }
    workgroupBarrier();
    var sum = vec2<Real>();
    for (var k = 0u; k < FINISHED; k++) { // unrolled
        let r = lane + k * LANES;
        if row < params.rows && r < B {
            var value = product[k];
            for (var other = 0u; other < LANES; other++) { // unrolled
                value += shares[(thread - lane + other) * B + r];
            }
            y[first + r] = value;
            sum += value * vec2(weight[k], value);
        }
    }
    let total = group_sum(thread, sum);
    if thread == 0u {
        sums[params.first_sum + group.x] = vec2<Wide>(total);
    }
}
