// Copies one segment of the matrix to the factors' slots. A workgroup owns a span of values.

struct Params {
    length: u32,
    span: u32,
    // The matrix entries in `matrix`.
    first_entry: u32,
    end_entry: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage> sources: array<u32>;
@group(0) @binding(2) var<storage> matrix: array<Real>;
@group(0) @binding(3) var<storage, read_write> factors: array<Real>;

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    for (var i = span_start(group, thread); i < span_end(group); i += GROUP) {
        let entry = sources[i / (B * B)];
        if entry >= params.first_entry && entry < params.end_entry {
            factors[i] = matrix[(entry - params.first_entry) * B * B + i % (B * B)];
        }
    }
}
