//! Threads and drivers do not survive a fork, and waiting for them would hang.

/// The process that started something.
#[derive(Clone, Copy)]
pub(crate) struct Process(u32);

impl Process {
    pub fn current() -> Self {
        Self(if cfg!(unix) { std::process::id() } else { 0 })
    }

    pub fn is_an_ancestor(self) -> bool {
        self.0 != Self::current().0
    }
}
