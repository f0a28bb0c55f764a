// The vector kernels: a workgroup owns `span` consecutive entries, and a thread every GROUP-th of them.

struct Params {
    length: u32,
    span: u32,
    // Indices into the state's scalars.
    first: u32,
    second: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage> state: State;

fn span_start(group: vec3u, thread: u32) -> u32 {
    return group.x * params.span + thread;
}

fn span_end(group: vec3u) -> u32 {
    return min((group.x + 1u) * params.span, params.length);
}
