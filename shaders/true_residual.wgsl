// r = b − Ax in f64 over one segment of rows, with the sums of `src/verdict/squares.rs`. The host
// computes the rows that wells perforate: here they are copied from `perforated`, and not summed.
//
// LANES threads share a row, which is taken in difference form, as in `block_product.wgsl`. The error
// bound covers what the stored values lack of the caller's.

struct Params {
    guard: u32,
    // The scalar that keeps the squares in range.
    scale: u32,
    // The scalar that takes the stored values back to the caller's units.
    unscale: u32,
    first_row: u32,
    rows: u32,
    first_group: u32,
    first_sum: u32,
    row_sums: u32,
    // Where the remainders follow in `values`, or zero.
    remainders: u32,
    has_wells: u32,
    pressure: u32,
    // The relative error of a stored value.
    value_error: f32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage> scalars: array<Real>;
@group(0) @binding(2) var<storage> structure: array<u32>;
@group(0) @binding(3) var<storage> values: array<Stored>;
@group(0) @binding(4) var<storage> perforated: array<Real>;
@group(0) @binding(5) var<storage> x: array<Real>;
@group(0) @binding(6) var<storage> rhs: array<Real>;
@group(0) @binding(7) var<storage, read_write> r: array<Real>;
// Three pairs for each workgroup.
@group(0) @binding(8) var<storage, read_write> sums: array<vec2<Real>>;

const UNIT_ROUNDOFF = 1.1102230246251565e-16lf;
// A value in f32 may have lost this much to underflow.
const UNDERFLOW = 2.4e-38lf;

// The lanes' shares of one scalar row: the product, its terms' magnitudes, those of the pressure's
// entries, and the largest entry.
var<workgroup> shares: array<vec4<Real>, GROUP>;

fn value_at(index: u32) -> Real {
    var value = Real(values[index]);
    if params.remainders != 0u {
        value += Real(values[params.remainders + index]);
    }
    return value;
}

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    if is_guarded() {
        return;
    }
    let lane = thread % LANES;
    let own_row = (params.first_group + group.x) * (GROUP / LANES) + thread / LANES;
    let row = min(own_row, params.rows - 1u);
    let start = structure[row];
    let end = structure[row + 1u];
    var terms = vec2u();
    if params.has_wells == 1u {
        terms = vec2(structure[params.rows + 1u + row], structure[params.rows + 2u + row]);
    }
    let first_unknown = (params.first_row + row) * B;
    var own_pressure = Real(0);
    if params.pressure < B {
        own_pressure = x[first_unknown + params.pressure];
    }
    // With this added to a value's magnitude, its relative error covers underflow too.
    let margin = select(Real(0), UNDERFLOW / Real(params.value_error), params.value_error > 0.0);
    var own_rhs: array<Real, FINISHED>;
    var whole: array<vec4<Real>, FINISHED>;
    for (var k = 0u; k < FINISHED; k++) { // unrolled
        let i = min(lane + k * LANES, B - 1u);
        own_rhs[k] = rhs[first_unknown + i];
        let row_sum = select(Real(0), value_at(params.row_sums + row * B + i), params.pressure < B);
        whole[k] = vec4(row_sum * own_pressure, (abs(row_sum) + margin) * abs(own_pressure), Real(0), Real(0));
    }
    var own: array<vec4<Real>, B>;
    for (var first = start + lane; first < end; first += LANES * UNROLL) {
        for (var k = 0u; k < UNROLL; k++) { // unrolled
            // Past the end a block is read twice and meets zeros, so that no load waits on a branch.
            let counts = first + k * LANES < end;
            let entry = select(first, first + k * LANES, counts);
            let column = structure[2u * (params.rows + 1u) + entry];
            for (var c = 0u; c < B; c++) { // unrolled
                let is_pressure = c == params.pressure && counts;
                let unknown = select(Real(0), x[column * B + c] - select(Real(0), own_pressure, is_pressure), counts);
                for (var i = 0u; i < B; i++) { // unrolled
                    let value = value_at(entry * AREA + i * B + c);
                    let added = vec3(value * unknown, (abs(value) + margin) * abs(unknown), select(Real(0), abs(value), is_pressure));
                    own[i] = vec4(own[i].xyz + added, max(own[i].w, abs(value)));
                }
            }
        }
    }
    for (var i = 0u; i < B; i++) { // unrolled
        shares[thread] = own[i];
        workgroupBarrier();
        if lane == i % LANES {
            for (var other = 0u; other < LANES; other++) { // unrolled
                let theirs = shares[thread - lane + other];
                whole[i / LANES] = vec4(whole[i / LANES].xyz + theirs.xyz, max(whole[i / LANES].w, theirs.w));
            }
        }
        workgroupBarrier();
    }
    var squares: array<vec2<Real>, 3>;
    for (var k = 0u; k < FINISHED; k++) { // unrolled
        let i = lane + k * LANES;
        if own_row < params.rows && i < B {
            if terms.x < terms.y {
                r[first_unknown + i] = perforated[terms.x * B + i];
            } else {
                let found = scalars[params.unscale] * whole[k];
                let residual = own_rhs[k] - found.x;
                r[first_unknown + i] = residual;
                // The row sum has a rounding error of its own.
                let magnitude = abs(own_rhs[k]) + found.y + found.z * abs(own_pressure);
                var error = Real((end - start) * B + LANES + 4u) * UNIT_ROUNDOFF * magnitude + Real(params.value_error) * found.y;
                // A row that may have underflowed as a whole has no known size, and leaves the verdict to the host.
                error = select(error, WIDE_MAX, whole[k].w < margin);
                let weight = select(Real(0), scalars[params.scale] / found.w, found.w > Real(0));
                let plain = scalars[params.scale] * vec2(residual, error);
                let equilibrated = weight * vec3(residual, error, own_rhs[k]);
                squares[0] += plain * plain;
                squares[1] += equilibrated.xy * equilibrated.xy;
                squares[2].x += equilibrated.z * equilibrated.z;
            }
        }
    }
    for (var pair = 0u; pair < 3u; pair++) { // unrolled
        let total = group_sum(thread, squares[pair]);
        if thread == 0u {
            sums[3u * (params.first_sum + group.x) + pair] = total;
        }
    }
}
