// Adds up what the workgroups of another kernel left. The shader declares `sums`, and Real is Wide.

// Each of `groups` left `pairs` pairs. The result is valid in thread 0 alone.
fn total_of_pair(thread: u32, pair: u32, pairs: u32, groups: u32) -> vec2<Real> {
    var share = vec2<Real>();
    for (var first = thread; first < groups; first += 8u * GROUP) {
        for (var k = 0u; k < 8u; k++) { // unrolled
            let at = first + k * GROUP;
            share += select(vec2<Real>(), sums[min(at, groups - 1u) * pairs + pair], at < groups);
        }
    }
    return group_sum(thread, share);
}
