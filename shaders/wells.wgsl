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
@group(0) @binding(3) var<storage> values: array<Real>;
@group(0) @binding(4) var<storage> x: array<Real>;
// Every well's own unknowns.
@group(0) @binding(5) @coherent var<storage, read_write> t: array<Real>;
@group(0) @binding(6) var<storage, read_write> terms: array<Real>;

const HEADER = 8u;
// Every well's unknowns fit in `own_t`, and this dispatch has all phases. FXC needs to know that before it runs.
const ARE_SHORT = SHORT_WELL > 1u;

struct Well {
    equations: u32,
    segments: u32,
    perforations: u32,
    levels: u32,
    first_unknown: u32,
    // In `values`: the blocks of B and of C, the row sums, and the blocks of the links.
    first_value: u32,
    // In `words`: (segment, cell, term) for each perforation, and each segment's first perforation.
    perforation_list: u32,
    // In `words`: each level's first task. A task is (target, first link, end link, first source).
    level_list: u32,
}

var<workgroup> shares: array<Real, GROUP>;
var<workgroup> own_t: array<Real, SHORT_WELL>;

fn load_t(well: Well, unknown: u32) -> Real {
    var value: Real;
    if ARE_SHORT {
        value = own_t[unknown];
    } else {
        value = t[well.first_unknown + unknown];
    }
    return value;
}

fn store_t(well: Well, unknown: u32, value: Real) {
    if ARE_SHORT {
        own_t[unknown] = value;
    } else {
        t[well.first_unknown + unknown] = value;
    }
}

fn share_t() {
    if ARE_SHORT {
        workgroupBarrier();
    } else {
        storageBarrier();
    }
}

// Σ values[first + k · stride] t[segment, k] for two such lines, in a way that lets their loads overlap.
fn strided_dots(well: Well, first: vec2u, stride: u32, segments: vec2u) -> vec2<Real> {
    var sums = vec2<Real>();
    for (var start = 0u; start < well.equations; start += 4u) {
        var entries: array<vec2<Real>, 4>;
        for (var k = 0u; k < 4u; k++) { // unrolled
            let at = first + min(start + k, well.equations - 1u) * stride;
            entries[k] = vec2(values[at.x], values[at.y]);
        }
        for (var k = 0u; k < 4u; k++) { // unrolled
            let at = segments * well.equations + min(start + k, well.equations - 1u);
            sums += select(vec2<Real>(), entries[k] * vec2(load_t(well, at.x), load_t(well, at.y)), start + k < well.equations);
        }
    }
    return sums;
}

fn pressure_in(cell: u32) -> Real {
    let at = select(cell * B + min(params.pressure, B - 1u), cell, params.is_pressure == 1u);
    return select(Real(0), x[at], params.pressure < B);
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
            store_t(well, unknown, share);
        }
        workgroupBarrier();
    }
}

// Each level waits for a chain of loads. One look at all that they need brings it into the nearest cache.
fn warm_cache(well: Well, thread: u32, link_values: u32) {
    let last_task = words[well.level_list + well.levels] - 4u;
    var seen = Real(0);
    for (var at = well.perforation_list + 8u * thread; at < well.level_list; at += 8u * GROUP) {
        seen += Real(words[at]);
    }
    for (var at = 8u * thread; at < words[last_task + 2u] * well.equations * well.equations; at += 8u * GROUP) {
        seen += values[link_values + at];
    }
    shares[thread] = seen;
}

// The triangular solves over the segments.
fn solve(well: Well, thread: u32) {
    let size = well.equations;
    let link_values = well.first_value + well.perforations * (2u * size + 1u) * B;
    if ARE_SHORT && well.levels > 0u {
        warm_cache(well, thread, link_values);
    }
    for (var level = max(params.first_phase, 1u) - 1u; level < min(well.levels, params.end_phase - 1u); level++) {
        let first = words[well.level_list + level];
        let tasks = (words[well.level_list + level + 1u] - first) / 4u;
        for (var item = thread; item < tasks * size; item += GROUP) {
            let task = first + item / size * 4u;
            let unknown = words[task] * size + item % size;
            let end = words[task + 2u];
            var sum = Real(0);
            // In a chain, a task has two links.
            for (var link = words[task + 1u]; link < end; link += 2u) {
                let pair = vec2(link, min(link + 1u, end - 1u));
                let sources = vec2(words[words[task + 3u] + pair.x], words[words[task + 3u] + pair.y]);
                let dots = strided_dots(well, link_values + (pair * size + item % size) * size, 1u, sources);
                sum += dots.x + select(Real(0), dots.y, link + 1u < end);
            }
            store_t(well, unknown, load_t(well, unknown) - sum);
        }
        share_t();
    }
}

// Cᵀ t.
fn scatter(well: Well, thread: u32, datum: Real) {
    for (var item = thread; item < well.perforations * B; item += GROUP) {
        let at = item / B;
        let entry = well.perforation_list + 3u * at;
        let block = well.first_value + (well.perforations + at) * well.equations * B;
        let term = words[entry + 2u] * B + item % B;
        var lumped = Real(0);
        if params.pressure < B {
            lumped = values[well.first_value + 2u * well.perforations * well.equations * B + item] * (pressure_in(words[entry + 1u]) - datum);
        }
        terms[term] = strided_dots(well, vec2(block + item % B), B, vec2(words[entry])).x - lumped;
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
        share_t();
    }
    solve(well, thread);
    if params.end_phase > params.last_phase {
        scatter(well, thread, datum);
    }
}
