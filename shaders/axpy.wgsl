// y = a x + y, or y = a x without ACCUMULATE, where a is the product of two scalars. It also
// converts: x is of the type Stored, and y of the type Real. A workgroup owns a span.

@group(0) @binding(2) var<storage> x: array<Stored>;
@group(0) @binding(3) var<storage, read_write> y: array<Real>;

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    if state.stop != RUNNING {
        return;
    }
    let a = state.scalars[params.first] * state.scalars[params.second];
    for (var i = span_start(group, thread); i < span_end(group); i += GROUP) {
        var value = Real(a * Wide(x[i]));
        if ACCUMULATE == 1u {
            value += y[i];
        }
        y[i] = value;
    }
}
