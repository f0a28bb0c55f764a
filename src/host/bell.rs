//! Wakes a process that shares memory with this one.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

#[repr(transparent)]
pub(crate) struct Bell(AtomicU32);

impl Bell {
    pub fn ring(&self) {
        self.0.fetch_add(1, SeqCst);
        #[cfg(target_os = "linux")]
        self.futex(libc::FUTEX_WAKE, 1);
    }

    /// A function that sleeps until the next ring, but for a few milliseconds at most.
    pub fn next_ring(&self) -> impl Fn() {
        let rings = self.0.load(SeqCst);
        move || if self.0.load(SeqCst) == rings { self.sleep(rings) } else { std::thread::yield_now() }
    }

    #[cfg(target_os = "linux")]
    fn sleep(&self, rings: u32) {
        self.futex(libc::FUTEX_WAIT, rings);
    }

    #[cfg(not(target_os = "linux"))]
    fn sleep(&self, _: u32) {
        std::thread::sleep(std::time::Duration::from_micros(100));
    }

    #[cfg(target_os = "linux")]
    fn futex(&self, operation: libc::c_int, value: u32) {
        let longest = libc::timespec { tv_sec: 0, tv_nsec: 10_000_000 };
        // SAFETY: both pointers are valid for the call. However it ends, the caller looks again.
        unsafe { libc::syscall(libc::SYS_futex, self.0.as_ptr(), operation, value, &raw const longest) };
    }
}
