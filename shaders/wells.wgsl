// CᵀD⁻¹B x for each perforation. A workgroup owns a well. `block_product.wgsl` subtracts the terms
// cell by cell, so wells that share a cell do not race.
//
// See `src/matrix/wells/form.rs` for the form, `lumped.rs` there for the pressure, and
// `src/device/gpu/wells.rs` for the layout.

struct Params {
    guard: u32,
    first_well: u32,
    // Phase 0 gathers, each level of the solve is one, and the last scatters.
    first_phase: u32,
    end_phase: u32,
    last_phase: u32,
    // If below B, this unknown is taken as its difference from the one in the well's first cell.
    pressure: u32,
    // x holds nothing else.
    is_pressure: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage> scalars: array<Wide>;
@group(0) @binding(2) var<storage> words: array<u32>;
// The row sums of each term come first.
@group(0) @binding(3) var<storage> values: array<Real>;
@group(0) @binding(4) var<storage> x: array<Real>;
// Every well's own unknowns.
@group(0) @binding(5) @coherent var<storage, read_write> t: array<Real>;
@group(0) @binding(6) var<storage, read_write> terms: array<Real>;

const HEADER = 8u;

struct Well {
    equations: u32,
    segments: u32,
    perforations: u32,
    levels: u32,
    first_unknown: u32,
    // In `values`: the blocks of B, of C, and of the links.
    first_value: u32,
    // In `words`: (segment, cell, term) for each perforation, and each segment's first perforation.
    perforation_list: u32,
    // In `words`: each level's first task. A task is (target, first link, end link, first source).
    level_list: u32,
}

var<workgroup> shares: array<Real, GROUP>;

// Σ values[first + k · stride] t[unknown + k], four terms at a time so that their loads overlap.
fn strided_dot(first: u32, stride: u32, unknown: u32, length: u32) -> Real {
    var sum = Real(0);
    for (var start = 0u; start < length; start += 4u) {
        for (var k = 0u; k < 4u; k++) { // unrolled
            let at = min(start + k, length - 1u);
            sum += select(Real(0), values[first + at * stride] * t[unknown + at], start + k < length);
        }
    }
    return sum;
}

fn pressure_in(cell: u32) -> Real {
    if params.pressure >= B {
        return Real(0);
    }
    return x[select(cell * B + params.pressure, cell, params.is_pressure == 1u)];
}

// t = B x. Where the well has few unknowns, several threads share each.
fn gather(well: Well, thread: u32, datum: Real) {
    let unknowns = well.segments * well.equations;
    let lanes = clamp(GROUP / unknowns, 1u, 32u);
    let segment_list = well.perforation_list + 3u * well.perforations;
    for (var first = 0u; first < unknowns; first += GROUP) {
        let unknown = first + thread / lanes;
        var share = Real(0);
        if unknown < unknowns {
            var range = vec2(0u, well.perforations);
            if well.segments > 1u {
                let segment = segment_list + unknown / well.equations;
                range = vec2(words[segment], words[segment + 1u]);
            }
            for (var at = range.x + thread % lanes; at < range.y; at += lanes) {
                let cell = words[well.perforation_list + 3u * at + 1u];
                let line = well.first_value + (at * well.equations + unknown % well.equations) * B;
                if params.is_pressure == 1u {
                    share += values[line + params.pressure] * (x[cell] - datum);
                } else {
                    for (var c = 0u; c < B; c++) { // unrolled
                        share += values[line + c] * (x[cell * B + c] - select(Real(0), datum, c == params.pressure));
                    }
                }
            }
        }
        shares[thread] = share;
        workgroupBarrier();
        if unknown < unknowns && thread % lanes == 0u {
            for (var lane = 1u; lane < 32u; lane++) { // unrolled
                share += select(Real(0), shares[min(thread + lane, GROUP - 1u)], lane < lanes);
            }
            t[well.first_unknown + unknown] = share;
        }
        workgroupBarrier();
    }
}

// The triangular solves over the segments.
fn solve(well: Well, thread: u32) {
    let size = well.equations;
    let link_values = well.first_value + 2u * well.perforations * size * B;
    for (var level = max(params.first_phase, 1u) - 1u; level < min(well.levels, params.end_phase - 1u); level++) {
        let first = words[well.level_list + level];
        let tasks = (words[well.level_list + level + 1u] - first) / 4u;
        for (var item = thread; item < tasks * size; item += GROUP) {
            let task = first + item / size * 4u;
            var sum = Real(0);
            for (var link = words[task + 1u]; link < words[task + 2u]; link++) {
                let source = well.first_unknown + words[words[task + 3u] + link] * size;
                sum += strided_dot(link_values + (link * size + item % size) * size, 1u, source, size);
            }
            t[well.first_unknown + words[task] * size + item % size] -= sum;
        }
        storageBarrier();
    }
}

// Cᵀ t.
fn scatter(well: Well, thread: u32, datum: Real) {
    for (var item = thread; item < well.perforations * B; item += GROUP) {
        let at = item / B;
        let entry = well.perforation_list + 3u * at;
        let block = well.first_value + (well.perforations + at) * well.equations * B;
        let own = well.first_unknown + words[entry] * well.equations;
        let term = words[entry + 2u] * B + item % B;
        var lumped = Real(0);
        if params.pressure < B {
            lumped = values[term] * (pressure_in(words[entry + 1u]) - datum);
        }
        terms[term] = strided_dot(block + item % B, B, own, well.equations) - lumped;
    }
}

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    if is_guarded() {
        return;
    }
    let h = (params.first_well + group.x) * HEADER;
    let well = Well(words[h], words[h + 1u], words[h + 2u], words[h + 3u], words[h + 4u], words[h + 5u], words[h + 6u], words[h + 7u]);
    let datum = pressure_in(words[well.perforation_list + 1u]);
    if params.first_phase == 0u {
        gather(well, thread, datum);
        storageBarrier();
    }
    solve(well, thread);
    if params.end_phase > params.last_phase {
        scatter(well, thread, datum);
    }
}
