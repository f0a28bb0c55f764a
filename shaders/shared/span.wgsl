// The vector kernels: a workgroup owns `params.span` consecutive entries of `params.length`, and a
// thread every GROUP-th of them.

fn span_start(group: vec3u, thread: u32) -> u32 {
    return group.x * params.span + thread;
}

fn span_end(group: vec3u) -> u32 {
    return min((group.x + 1u) * params.span, params.length);
}
