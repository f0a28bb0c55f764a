// Adds up two numbers over a workgroup, in a fixed order, so that runs repeat bit for bit.

var<workgroup> summands: array<vec2<Real>, GROUP + 16u>;

// The result is valid in thread 0 alone.
fn group_sum(thread: u32, value: vec2<Real>) -> vec2<Real> {
    summands[thread] = value;
    workgroupBarrier();
    if thread < 16u {
        var sum = summands[thread];
        for (var k = 1u; k < 16u; k++) { // unrolled
            sum += summands[thread + 16u * k];
        }
        summands[GROUP + thread] = sum;
    }
    workgroupBarrier();
    var total = vec2<Real>();
    if thread == 0u {
        for (var k = 0u; k < 16u; k++) { // unrolled
            total += summands[GROUP + k];
        }
    }
    return total;
}
