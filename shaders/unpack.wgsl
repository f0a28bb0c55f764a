// Restores the zeros that the host left out of an upload: see `src/device/gpu/packing.rs`.
// SHARES workgroups own a parcel, and a thread every (SHARES · GROUP)-th value of it.

@group(0) @binding(1) var<storage> words: array<u32>;
// The bits of each f32.
@group(0) @binding(2) var<storage, read_write> values: array<u32>;

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let header = 4u * (group.x / SHARES);
    let first = words[header];
    let count = words[header + 1u];
    let masks = words[header + 2u];
    let packed = words[header + 3u];
    for (var i = group.x % SHARES * GROUP + thread; i < count; i += SHARES * GROUP) {
        // Which of 32 values are there, and how many came before them.
        let mask = words[masks + i / 32u * 2u];
        let before = words[masks + i / 32u * 2u + 1u];
        let bit = 1u << (i % 32u);
        var value = 0u;
        if (mask & bit) != 0u {
            value = words[packed + before + countOneBits(mask & (bit - 1u))];
        }
        values[first + i] = value;
    }
}
