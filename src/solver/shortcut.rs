//! Whether `auto` can do without CPR's pressure stage. On an easy system the smoother alone is done
//! before the multigrid levels are even built.

/// CPR's set-up, in half iterations of the smoother alone.
const SETUP_COST: f64 = 3.5;
/// A half iteration of CPR, likewise.
const CYCLE_COST: f64 = 1.8;
/// What CPR usually takes for two digits.
const USUAL_HALVES: u32 = 4;
/// Larger systems are rarely that easy.
const SMALL_CELLS: usize = 20_000;
const FIRST_WAIT: u32 = 32;
const LONGEST_WAIT: u32 = 1024;

/// The smoother gets as many half iterations as CPR would cost. If they are not enough, the step goes
/// on with CPR, and the next trial is put off for ever longer.
pub(super) struct Shortcut {
    cpr_halves: Option<u32>,
    wait: u32,
    next_wait: u32,
}

impl Shortcut {
    pub fn new(cells: usize, decades: f64) -> Self {
        let cpr_halves = (cells <= SMALL_CELLS && decades <= 2.5).then_some(USUAL_HALVES);
        Self { cpr_halves, wait: if cpr_halves.is_some() { 0 } else { FIRST_WAIT }, next_wait: FIRST_WAIT }
    }

    /// The half iterations that the smoother may try in this step.
    pub fn allowance(&mut self) -> Option<u32> {
        let is_waiting = self.wait > 0;
        self.wait = self.wait.saturating_sub(1);
        self.cpr_halves.filter(|_| !is_waiting).map(|halves| (SETUP_COST + CYCLE_COST * f64::from(halves)) as u32)
    }

    pub fn succeeded(&mut self) {
        // One hard step among easy ones should not end the shortcut for long.
        self.next_wait = (self.next_wait / 2).max(2);
    }

    pub fn failed(&mut self) {
        (self.wait, self.next_wait) = (self.next_wait, (2 * self.next_wait).min(LONGEST_WAIT));
    }

    /// A whole step with CPR took `halves`.
    pub fn cpr_took(&mut self, halves: u32) {
        self.cpr_halves = Some(halves);
    }
}
