// Adds the wells' terms to their cells. A workgroup owns a span of terms, and a cell's first term adds them all.

struct Params {
    guard: u32,
    length: u32,
    span: u32,
    block_size: u32,
    // Where the cell of each term is in `words`.
    cells: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage> scalars: array<Wide>;
@group(0) @binding(2) var<storage> words: array<u32>;
@group(0) @binding(3) var<storage> terms: array<Real>;
@group(0) @binding(4) var<storage, read_write> y: array<Real>;

fn cell_of(i: u32) -> u32 {
    return words[params.cells + i / params.block_size];
}

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    if is_guarded() {
        return;
    }
    let size = params.block_size;
    for (var i = span_start(group, thread); i < span_end(group); i += GROUP) {
        let cell = cell_of(i);
        if i < size || cell_of(i - size) != cell {
            var sum = Real(0);
            for (var term = i; term < params.length && cell_of(term) == cell; term += size) {
                sum += terms[term];
            }
            y[cell * size + i % size] += sum;
        }
    }
}
