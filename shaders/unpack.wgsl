// Restores the zeros that the host left out of an upload: see `src/device/gpu/packing.rs`.
// SHARES workgroups own a parcel, and a thread every (SHARES · GROUP)-th value of it.

@group(0) @binding(1) var<storage> words: array<vec2u>;
// The same buffer.
@group(0) @binding(2) var<storage> packed: array<Wide>;
@group(0) @binding(3) var<storage, read_write> values: array<Wide>;

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let parcel = group.x / SHARES;
    // The first value and their number; then where the masks and the packed values start.
    let range = words[2u * parcel];
    let starts = words[2u * parcel + 1u];
    for (var i = group.x % SHARES * GROUP + thread; i < range.y; i += SHARES * GROUP) {
        // Which of 32 values are there, and how many came before them.
        let run = words[starts.x + i / 32u];
        let bit = 1u << (i % 32u);
        var value = Wide(0);
        if (run.x & bit) != 0u {
            value = packed[starts.y + run.y + countOneBits(run.x & (bit - 1u))];
        }
        values[range.x + i] = value;
    }
}
