// The layout of the factors, as in `src/plan/factors.rs`. The shader declares `tiles` and `rows`.
// Rows and slots are counted in the segment.

struct Tile {
    first_row: u32,
    rows: u32,
    levels: u32,
    // The diagonal blocks start here, and the lower part follows them.
    first_slot: u32,
    first_upper: u32,
    end_slot: u32,
}

struct Row {
    cell: u32,
    // For a thread without a row, a level that never comes.
    level: u32,
    diagonal: u32,
    // Start and end.
    lower: vec2u,
    upper: vec2u,
}

fn row_of(tile: Tile, thread: u32) -> Row {
    if thread >= tile.rows {
        return Row(0u, tile.levels, tile.first_slot, vec2u(), vec2u());
    }
    // Cell, level, first lower slot, first upper slot. The upper part is stored last row first.
    let at = tile.first_row + thread;
    let own = rows[at];
    let is_last = thread + 1u == tile.rows;
    let lower_end = select(rows[select(at + 1u, at, is_last)].z, tile.first_upper, is_last);
    let upper_end = select(rows[select(at - 1u, at, thread == 0u)].w, tile.end_slot, thread == 0u);
    return Row(own.x, own.y, tile.first_slot + thread, vec2(own.z, lower_end), vec2(own.w, upper_end));
}
