// Block ILU0, DILU or Jacobi in place, as the plan's updates have it. A workgroup owns a tile and a
// thread a row.
//
// One dispatch applies the updates whose pivot rows lie in one buffer. If that is `values` itself,
// the tile goes level by level. Otherwise it is an earlier segment, or Chow–Patel's previous sweep,
// and all rows go at once.
//
// A row's tasks are its updates, its inversion, and the scaling of each block of U and then of L.
// A dispatch takes a window of the levels and of each row's tasks, so that none runs for long.

struct Params {
    first_tile: u32,
    // The slots of the pivots' buffer, counted over all segments.
    first_pivot: u32,
    end_pivot: u32,
    pivots_are_own: u32,
    // These pivots are the last for these tiles, so the tasks go beyond the updates.
    finish: u32,
    first_level: u32,
    end_level: u32,
    first_task: u32,
    end_task: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage> tiles: array<Tile>;
@group(0) @binding(2) var<storage> rows: array<vec4u>;
// Each row's offset into this same array, and then the triples (target, left, right).
@group(0) @binding(3) var<storage> updates: array<u32>;
@group(0) @binding(4) var<storage> pivots: array<Real>;
@group(0) @binding(5) @coherent var<storage, read_write> values: array<Real>;

fn store_block(slot: u32, block: Block) {
    for (var k = 0u; k < AREA; k++) { // unrolled
        values[slot * AREA + k] = block[k];
    }
}

fn pivot_block(slot: u32) -> Block {
    if params.pivots_are_own == 1u {
        return load_block(slot);
    }
    var block: Block;
    for (var k = 0u; k < AREA; k++) { // unrolled
        block[k] = pivots[slot * AREA + k];
    }
    return block;
}

// Those of `items` that fall in the window, where the first is the row's task number `task`.
fn in_window(items: vec2u, task: u32) -> vec2u {
    let window = vec2(params.first_task, params.end_task);
    return items.x + min(max(window, vec2(task)) - task, vec2(items.y - items.x));
}

fn scale_blocks(slots: vec2u, inverse: Block) {
    for (var slot = slots.x; slot < slots.y; slot++) {
        store_block(slot, multiply(inverse, load_block(slot)));
    }
}

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let tile = tiles[params.first_tile + group.x];
    let row = row_of(tile, thread);
    let has_row = thread < tile.rows && row.level >= params.first_level && row.level < params.end_level;
    let in_levels = params.pivots_are_own == 1u;
    let own = tile.first_row + min(thread, tile.rows - 1u);
    let first_update = updates[own];
    let update_count = (updates[own + 1u] - first_update) / 3u;
    let own_updates = first_update + 3u * in_window(vec2(0u, update_count), 0u);
    let inverts = update_count >= params.first_task && update_count < params.end_task;
    var diagonal = load_block(row.diagonal);
    let end_level = select(params.first_level + 1u, min(tile.levels, params.end_level), in_levels);
    for (var level = params.first_level; level < end_level; level++) {
        if has_row && (row.level == level || !in_levels) {
            for (var at = own_updates.x; at < own_updates.y; at += 3u) {
                let slot = updates[at];
                let left = updates[at + 1u];
                let right = updates[at + 2u];
                if right >= params.first_pivot && right < params.end_pivot {
                    let product = multiply(load_block(left), pivot_block(right - params.first_pivot));
                    for (var k = 0u; k < AREA; k++) { // unrolled
                        if slot == row.diagonal {
                            diagonal[k] -= product[k];
                        } else {
                            values[slot * AREA + k] -= product[k];
                        }
                    }
                }
            }
            if params.finish == 1u {
                if inverts {
                    diagonal = invert(diagonal);
                }
                scale_blocks(in_window(row.upper, update_count + 1u), diagonal);
            }
        }
        storageBarrier();
    }
    if has_row {
        store_block(row.diagonal, diagonal);
        if params.finish == 1u {
            scale_blocks(in_window(row.lower, update_count + 1u + row.upper.y - row.upper.x), diagonal);
        }
    }
}
