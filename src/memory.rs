//! Large arrays in host memory.

use bytemuck::Zeroable;

/// `length` zeros. On Linux a large array asks for huge pages, as NumPy's do: it is then touched
/// for the first time several times faster, and streamed a tenth faster.
pub(crate) fn zeros<T: Zeroable>(length: usize) -> Vec<T> {
    let zeros: Vec<T> = bytemuck::zeroed_vec(length);
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let memory = zeros.as_ptr_range();
        let (start, end) = (memory.start.addr().next_multiple_of(HUGE_PAGE), memory.end.addr() / HUGE_PAGE * HUGE_PAGE);
        if start < end {
            // SAFETY: the pages lie inside the array, and this advice changes no content. A kernel
            // that refuses it only leaves them small.
            unsafe { libc::madvise(memory.start.with_addr(start) as *mut _, end - start, libc::MADV_HUGEPAGE) };
        }
    }
    zeros
}
