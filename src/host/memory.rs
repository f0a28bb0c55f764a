//! Large arrays in host memory.

use bytemuck::Zeroable;

/// Unwinds from an allocation that has failed, up to the solver's interface.
pub(crate) struct OutOfMemory;

pub(crate) fn out_of_memory() -> ! {
    std::panic::resume_unwind(Box::new(OutOfMemory))
}

pub(crate) fn zeros<T: Zeroable>(length: usize) -> Vec<T> {
    on_huge_pages(bytemuck::allocation::try_zeroed_vec(length).unwrap_or_else(|()| out_of_memory()))
}

/// Asks Linux for huge pages under a new array, as NumPy does. That saves most of its page faults.
pub(crate) fn on_huge_pages<T>(array: Vec<T>) -> Vec<T> {
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let memory = array.as_ptr_range();
        let (start, end) = (memory.start.addr().next_multiple_of(HUGE_PAGE), memory.end.addr() / HUGE_PAGE * HUGE_PAGE);
        if start < end {
            // SAFETY: the pages lie inside the array, and this advice changes no content. A kernel
            // that refuses it only leaves them small.
            unsafe { libc::madvise(memory.start.with_addr(start) as *mut _, end - start, libc::MADV_HUGEPAGE) };
        }
    }
    array
}
