// DILU of tiles that do not read each other: Dᵢ = Aᵢᵢ − Σ Aᵢₖ Dₖ⁻¹ Aₖᵢ. A workgroup owns a tile and a
// thread a row.
//
// It gives what `ilu_gather.wgsl` and `ilu_factorise.wgsl` would. But the Dₖ⁻¹ lie in workgroup memory
// and a row's first blocks in registers, so that a level does not wait for the device's memory.

struct Params {
    first_tile: u32,
    // Of the segment, counted over all.
    first_slot: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage> tiles: array<Tile>;
@group(0) @binding(2) var<storage> rows: array<vec4u>;
// As in `ilu_apply.wgsl`, `ilu_factorise.wgsl` and `ilu_gather.wgsl`.
@group(0) @binding(3) var<storage> columns: array<u32>;
@group(0) @binding(4) var<storage> updates: array<u32>;
@group(0) @binding(5) var<storage> sources: array<u32>;
// The matrix, all in one segment.
@group(0) @binding(6) var<storage> values: array<Real>;
@group(0) @binding(7) var<storage, read_write> factors: array<Real>;

// Entry by entry, so that neighbouring threads use different banks.
var<workgroup> inverses: array<Real, GROUP * AREA>;

fn eliminated(diagonal: Block, left: Block, pivot: u32, right: Block) -> Block {
    var inverse: Block;
    for (var k = 0u; k < AREA; k++) { // unrolled
        inverse[k] = inverses[k * GROUP + pivot];
    }
    var result = multiply(left, multiply(inverse, right));
    for (var k = 0u; k < AREA; k++) { // unrolled
        result[k] = diagonal[k] - result[k];
    }
    return result;
}

fn source_block(slot: u32) -> Block {
    return load_block(sources[slot]);
}

fn store_block(slot: u32, block: Block) {
    for (var k = 0u; k < AREA; k++) { // unrolled
        factors[slot * AREA + k] = block[k];
    }
}

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let tile = tiles[params.first_tile + group.x];
    let row = row_of(tile, thread);
    let own = tile.first_row + min(thread, tile.rows - 1u);
    let first = updates[own];
    let end = updates[own + 1u];
    var diagonal = source_block(row.diagonal);
    var lefts: array<Block, 3>;
    var rights: array<Block, 3>;
    var pivots: array<u32, 3>;
    for (var k = 0u; k < 3u; k++) { // unrolled
        let at = first + 3u * k;
        if at < end {
            pivots[k] = columns[updates[at + 1u]];
            lefts[k] = source_block(updates[at + 1u]);
            rights[k] = source_block(updates[at + 2u] - params.first_slot);
        }
    }
    for (var level = 0u; level < tile.levels; level++) {
        if row.level == level {
            for (var k = 0u; k < 3u; k++) { // unrolled
                if first + 3u * k < end {
                    diagonal = eliminated(diagonal, lefts[k], pivots[k], rights[k]);
                }
            }
            for (var at = first + 9u; at < end; at += 3u) {
                let left = updates[at + 1u];
                diagonal = eliminated(diagonal, source_block(left), columns[left], source_block(updates[at + 2u] - params.first_slot));
            }
            diagonal = invert(diagonal);
            for (var k = 0u; k < AREA; k++) { // unrolled
                inverses[k * GROUP + thread] = diagonal[k];
            }
        }
        workgroupBarrier();
    }
    if thread < tile.rows {
        store_block(row.diagonal, diagonal);
        let lower = row.lower.y - row.lower.x;
        for (var at = 0u; at < lower + row.upper.y - row.upper.x; at++) {
            let slot = select(row.upper.x + at - lower, row.lower.x + at, at < lower);
            store_block(slot, multiply(diagonal, source_block(slot)));
        }
    }
}
