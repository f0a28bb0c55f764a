// The multigrid levels as one matrix in difference form: see `src/plan/hierarchy.rs`. The shader
// declares `structure` and `values`.

struct Layout {
    // The rows of all levels together. As an aggregate, this number means none.
    rows: u32,
    // In `structure`, after the row offsets.
    columns: u32,
    aggregate: u32,
    member_offsets: u32,
    members: u32,
    // In `values`, after the entries.
    smoother: u32,
    dense_inverse: u32,
    // The first row of the last level.
    last_level: u32,
}
