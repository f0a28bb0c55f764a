// Ends each submission. The count travels with everything that the host reads, and shows if the device
// has dropped work without a word, as Metal does with a command buffer that fails. One thread runs it.

@group(0) @binding(1) var<storage, read_write> submissions: u32;

@compute @workgroup_size(GROUP)
fn main(@builtin(local_invocation_index) thread: u32) {
    if thread == 0u {
        submissions += 1u;
    }
}
