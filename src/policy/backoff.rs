//! Tries something again after ever longer waits.

#[derive(Clone, Copy, Debug)]
pub(super) struct Backoff {
    /// The steps until the next try.
    pub wait: u32,
    /// The wait after that try, if it fails.
    pub next_wait: u32,
}

impl Backoff {
    /// Counts a step, and returns whether a try is due.
    pub fn tick(&mut self) -> bool {
        let is_due = self.wait == 0;
        self.wait = self.wait.saturating_sub(1);
        is_due
    }

    pub fn failed(&mut self, longest_wait: u32) {
        (self.wait, self.next_wait) = (self.next_wait, (2 * self.next_wait).clamp(2, longest_wait));
    }
}
