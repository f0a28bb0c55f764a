// r = b − Ax in f64 over one segment of rows, with the sums of `src/verdict/squares.rs`. The host
// computes the rows that wells perforate: here they are copied from `perforated`, and not summed.
//
// LANES threads share a row, as in `block_product.wgsl`.

struct Params {
    stop: u32,
    // The scalar that keeps the squares in range.
    scale: u32,
    first_row: u32,
    rows: u32,
    first_group: u32,
    first_sum: u32,
    has_wells: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage> scalars: array<Real>;
@group(0) @binding(2) var<storage> structure: array<u32>;
@group(0) @binding(3) var<storage> values: array<Real>;
@group(0) @binding(4) var<storage> perforated: array<Real>;
@group(0) @binding(5) var<storage> x: array<Real>;
@group(0) @binding(6) var<storage> rhs: array<Real>;
@group(0) @binding(7) var<storage, read_write> r: array<Real>;
// Three pairs for each workgroup.
@group(0) @binding(8) var<storage, read_write> sums: array<vec2<Real>>;

const UNIT_ROUNDOFF = 1.1102230246251565e-16lf;

// The lanes' shares of one scalar row: the product, its terms' magnitudes, and the largest entry.
var<workgroup> shares: array<array<Real, 3>, GROUP>;

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    if is_stopped() {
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
    var own_rhs: array<Real, FINISHED>;
    for (var k = 0u; k < FINISHED; k++) { // unrolled
        own_rhs[k] = rhs[first_unknown + min(lane + k * LANES, B - 1u)];
    }
    var own: array<vec3<Real>, B>;
    for (var first = start + lane; first < end; first += LANES * UNROLL) {
        for (var k = 0u; k < UNROLL; k++) { // unrolled
            // Past the end a block is read twice and meets zeros, so that no load waits on a branch.
            let counts = first + k * LANES < end;
            let entry = select(first, first + k * LANES, counts);
            let column = structure[2u * (params.rows + 1u) + entry];
            for (var c = 0u; c < B; c++) { // unrolled
                let unknown = select(Real(0), x[column * B + c], counts);
                for (var i = 0u; i < B; i++) { // unrolled
                    let value = values[entry * AREA + i * B + c];
                    own[i] = vec3(own[i].x + value * unknown, own[i].y + abs(value) * abs(unknown), max(own[i].z, abs(value)));
                }
            }
        }
    }
    var whole: array<vec3<Real>, FINISHED>;
    for (var i = 0u; i < B; i++) { // unrolled
        shares[thread][0] = own[i].x;
        shares[thread][1] = own[i].y;
        shares[thread][2] = own[i].z;
        workgroupBarrier();
        if lane == i % LANES {
            for (var other = 0u; other < LANES; other++) { // unrolled
                let at = thread - lane + other;
                let so_far = whole[i / LANES];
                whole[i / LANES] = vec3(so_far.x + shares[at][0], so_far.y + shares[at][1], max(so_far.z, shares[at][2]));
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
                let residual = own_rhs[k] - whole[k].x;
                r[first_unknown + i] = residual;
                let error = Real((end - start) * B + LANES + 1u) * UNIT_ROUNDOFF * (abs(own_rhs[k]) + whole[k].y);
                let weight = select(Real(0), scalars[params.scale] / whole[k].z, whole[k].z > Real(0));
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
