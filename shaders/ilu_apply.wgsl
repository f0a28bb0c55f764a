// z = (I + U)⁻¹ (I + L)⁻¹ D⁻¹ r. A workgroup owns a tile and a thread a row.
//
// A thread first loads up to HELD of its blocks into registers, so that a level of the sweep waits
// for workgroup memory alone. Uncoupled tiles take both sweeps in one dispatch. COUPLED ones take
// one sweep for each wavefront, and read other tiles' results from z. Where wavefronts have one tile, one
// workgroup takes the tiles of many in turn.

struct Params {
    guard: u32,
    first_tile: u32,
    forward: u32,
    in_turn: u32,
    // If below B, p is added to this unknown.
    pressure: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage> scalars: array<Wide>;
@group(0) @binding(2) var<storage> tiles: array<Tile>;
@group(0) @binding(3) var<storage> rows: array<vec4u>;
// A row of the tile, or OUTSIDE plus a cell. The outside ones come first in each row.
@group(0) @binding(4) var<storage> columns: array<u32>;
@group(0) @binding(5) var<storage> values: array<Stored>;
@group(0) @binding(6) var<storage> r: array<Real>;
@group(0) @binding(7) var<storage> p: array<Real>;
@group(0) @binding(8) @coherent var<storage, read_write> z: array<Real>;

const OUTSIDE = 1u << 31u;

// The last cell stays zero, for the registers that hold no block.
var<workgroup> swept: array<Real, (GROUP + 1u) * B>;

fn swept_at(row: u32) -> Cell {
    var unknowns: Cell;
    for (var c = 0u; c < B; c++) { // unrolled
        unknowns[c] = swept[row * B + c];
    }
    return unknowns;
}

fn z_at(cell: u32) -> Cell {
    var unknowns: Cell;
    for (var c = 0u; c < B; c++) { // unrolled
        unknowns[c] = z[cell * B + c];
    }
    return unknowns;
}

// The row's turn comes at step `turn` of `steps`.
fn sweep(thread: u32, cell: u32, unswept: Cell, slots: vec2u, turn: u32, steps: u32) -> Cell {
    var y = unswept;
    var first = slots.x;
    if COUPLED == 1u {
        // HELD at a time, so that their loads overlap.
        for (var start = first; start == first && start < slots.y; start += HELD) {
            for (var k = 0u; k < HELD; k++) { // unrolled
                let slot = min(start + k, slots.y - 1u);
                let column = columns[slot];
                let counts = start + k < slots.y && column >= OUTSIDE;
                let subtracted = add_product(y, Real(-1), load_block(slot), z_at(select(cell, column - OUTSIDE, counts)));
                if counts {
                    y = subtracted;
                    first++;
                }
            }
        }
    }
    var blocks: array<Block, HELD>;
    var known: array<u32, HELD>;
    for (var k = 0u; k < HELD; k++) { // unrolled
        known[k] = GROUP;
        if first + k < slots.y {
            known[k] = columns[first + k];
            blocks[k] = load_block(first + k);
        }
    }
    for (var step = 0u; step < steps; step++) {
        if step == turn {
            for (var k = 0u; k < HELD; k++) { // unrolled
                y = add_product(y, Real(-1), blocks[k], swept_at(known[k]));
            }
            for (var slot = first + HELD; slot < slots.y; slot++) {
                y = add_product(y, Real(-1), load_block(slot), swept_at(columns[slot]));
            }
            for (var c = 0u; c < B; c++) { // unrolled
                swept[thread * B + c] = y[c];
            }
        }
        workgroupBarrier();
    }
    return y;
}

fn take_tile(tile: Tile, thread: u32) {
    let row = row_of(tile, thread);
    if thread < B {
        swept[GROUP * B + thread] = Real(0);
    }
    workgroupBarrier();
    var added = Real(0);
    if params.pressure < B {
        added = p[row.cell];
    }
    var y: Cell;
    if COUPLED == 0u || params.forward == 1u {
        var residual: Cell;
        for (var c = 0u; c < B; c++) { // unrolled
            residual[c] = r[row.cell * B + c];
        }
        y = add_product(y, Real(1), load_block(row.diagonal), residual);
        y = sweep(thread, row.cell, y, row.lower, row.level, tile.levels);
    } else if thread < tile.rows {
        y = z_at(row.cell);
    }
    if COUPLED == 0u || params.forward == 0u {
        y = sweep(thread, row.cell, y, row.upper, tile.levels - 1u - row.level, tile.levels);
    }
    if thread < tile.rows {
        for (var c = 0u; c < B; c++) { // unrolled
            z[row.cell * B + c] = y[c] + select(Real(0), added, c == params.pressure);
        }
    }
}

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    if is_guarded() {
        return;
    }
    if COUPLED == 0u {
        take_tile(tiles[params.first_tile + group.x], thread);
    } else {
        for (var turn = 0u; turn < params.in_turn; turn++) {
            let tile = group.x + select(params.in_turn - 1u - turn, turn, params.forward == 1u);
            take_tile(tiles[params.first_tile + tile], thread);
            storageBarrier();
        }
    }
}
