// Adds p to one unknown of each cell. A workgroup owns a span of cells.

struct Params {
    guard: u32,
    length: u32,
    span: u32,
    block_size: u32,
    unknown: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage> scalars: array<Wide>;
@group(0) @binding(2) var<storage> p: array<Real>;
@group(0) @binding(3) var<storage, read_write> z: array<Real>;

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    if is_guarded() {
        return;
    }
    for (var cell = span_start(group, thread); cell < span_end(group); cell += GROUP) {
        z[cell * params.block_size + params.unknown] += p[cell];
    }
}
