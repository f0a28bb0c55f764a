//! Large arrays in host memory, and running out of it.
//!
//! Rust's collections abort the process when they cannot grow. So work that allocates in proportion to its input
//! first makes sure of [`headroom`] for that, and unwinds to the solver's interface if there is none.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::Zeroable;

/// Less than this is not worth asking for. The margin covers it.
const SMALL: usize = 1 << 17;
const MARGIN: usize = 1 << 22;
/// Linux refuses a single request for more than it has, even if that is never touched.
const LARGEST_REQUEST: usize = 1 << 28;

/// What the work in progress on all threads may still take.
static PROMISED: AtomicUsize = AtomicUsize::new(0);

/// What unwinds.
pub(crate) struct OutOfMemory;

/// Counts as taken until it is dropped.
#[must_use]
pub(crate) struct Headroom(usize);

/// `bytes` must bound what the caller allocates while it keeps the result, but for its [`zeros`].
pub(crate) fn headroom(bytes: usize) -> Headroom {
    let room = Headroom(if bytes < SMALL { 0 } else { bytes });
    if room.0 > 0 {
        try_out(PROMISED.fetch_add(bytes, Relaxed).saturating_add(bytes));
    }
    room
}

impl Drop for Headroom {
    fn drop(&mut self) {
        if self.0 > 0 {
            PROMISED.fetch_sub(self.0, Relaxed);
        }
    }
}

/// It takes only addresses, and touches no page.
fn try_out(bytes: usize) {
    // A browser's memory never shrinks, and nothing unwinds there.
    let requests =
        (0..bytes.saturating_add(MARGIN)).step_by(LARGEST_REQUEST).filter(|_| cfg!(not(target_family = "wasm")));
    let request = |first: usize| {
        let mut memory = Vec::<u8>::new();
        memory.try_reserve_exact((bytes.saturating_add(MARGIN) - first).min(LARGEST_REQUEST)).map(|()| memory)
    };
    if std::hint::black_box(requests.map(request).collect::<Result<Vec<_>, _>>()).is_err() {
        out_of_memory();
    }
}

fn out_of_memory() -> ! {
    std::panic::resume_unwind(Box::new(OutOfMemory))
}

pub(crate) fn zeros<T: Zeroable>(length: usize) -> Vec<T> {
    let array = bytemuck::allocation::try_zeroed_vec(length).unwrap_or_else(|()| out_of_memory());
    if size_of_val(&array[..]) >= SMALL {
        try_out(PROMISED.load(Relaxed));
    }
    on_huge_pages(array)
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
