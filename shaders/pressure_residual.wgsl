// out = r − (A − Σ CᵀD⁻¹B) p over one segment of rows. A workgroup owns a span of scalar rows.

struct Params {
    guard: u32,
    length: u32,
    span: u32,
    first_row: u32,
    first_entry: u32,
    has_wells: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage> scalars: array<Wide>;
// As in `block_product.wgsl`.
@group(0) @binding(2) var<storage> structure: array<u32>;
// Each block's pressure column, and the row sums in place of the diagonal block's.
@group(0) @binding(3) var<storage> columns: array<Real>;
@group(0) @binding(4) var<storage> well_terms: array<Real>;
@group(0) @binding(5) var<storage> p: array<Real>;
@group(0) @binding(6) var<storage> r: array<Real>;
@group(0) @binding(7) var<storage, read_write> out: array<Real>;

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    if is_guarded() {
        return;
    }
    let rows = params.length / B;
    for (var i = span_start(group, thread); i < span_end(group); i += GROUP) {
        let row = i / B;
        let cell = params.first_row + row;
        let own = p[cell];
        let end = structure[row + 1u];
        var rest = r[params.first_row * B + i];
        for (var first = structure[row]; first < end; first += 8u) {
            for (var k = 0u; k < 8u; k++) { // unrolled
                let entry = min(first + k, end - 1u);
                let column = structure[2u * (rows + 1u) + entry];
                let difference = p[column] - select(own, Real(0), column == cell);
                rest -= select(Real(0), columns[(params.first_entry + entry) * B + i % B] * difference, first + k < end);
            }
        }
        if params.has_wells == 1u {
            for (var term = structure[rows + 1u + row]; term < structure[rows + 2u + row]; term++) {
                rest += well_terms[term * B + i % B];
            }
        }
        out[params.first_row * B + i] = rest;
    }
}
