// The kernels on scalar matrices. `params.lanes` threads, a power of two, share each of the result's
// `params.rows` × `params.columns` entries. The shader declares the type Share and these functions:
//
//     fn lane_share(row: u32, column: u32, lane: u32) -> Share
//     fn finish(row: u32, column: u32, total: Share)

var<workgroup> shares: array<Share, GROUP>;

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    if is_guarded() {
        return;
    }
    let lane = thread & (params.lanes - 1u);
    let item = (params.first_group + group.x) * (GROUP / params.lanes) + thread / params.lanes;
    let row = item / params.columns;
    let column = item % params.columns;
    var total = Share();
    if row < params.rows {
        total = lane_share(row, column, lane);
    }
    if params.lanes > 1u {
        shares[thread] = total;
        workgroupBarrier();
        if lane == 0u {
            for (var other = 1u; other < params.lanes; other++) {
                total += shares[thread + other];
            }
        }
    }
    if row < params.rows && lane == 0u {
        finish(row, column, total);
    }
}
