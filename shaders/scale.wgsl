// Multiplies y entry by entry. A workgroup owns a span.

struct Params {
    guard: u32,
    length: u32,
    span: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage> scalars: array<Wide>;
@group(0) @binding(2) var<storage> by: array<Real>;
@group(0) @binding(3) var<storage, read_write> y: array<Real>;

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    if is_guarded() {
        return;
    }
    for (var i = span_start(group, thread); i < span_end(group); i += GROUP) {
        y[i] *= by[i];
    }
}
