//! Whether to try CPR's smoother alone. On an easy system it is done before the multigrid levels are
//! even built. It gets as many applications as CPR would cost, and if they are not enough the step goes on with CPR.

use super::backoff::Backoff;
use super::tuning::{
    CYCLE_COST, EASY_CELLS, EASY_DIGITS, FIRST_TRIAL_WAIT, LONGEST_TRIAL_WAIT, SETUP_COST, USUAL_APPLICATIONS,
};

pub(super) struct SmootherTrial {
    /// What the last whole step with CPR took.
    cpr_applications: Option<f64>,
    backoff: Backoff,
}

impl SmootherTrial {
    pub fn new(cells: usize, digits: f64) -> Self {
        let may_be_easy = cells <= EASY_CELLS && digits <= EASY_DIGITS;
        let backoff = Backoff { wait: if may_be_easy { 0 } else { FIRST_TRIAL_WAIT }, next_wait: FIRST_TRIAL_WAIT };
        Self { cpr_applications: may_be_easy.then_some(USUAL_APPLICATIONS), backoff }
    }

    /// Counts a step, and returns the applications that the smoother may try in it.
    pub fn allowance(&mut self) -> Option<f64> {
        let is_due = self.backoff.tick();
        self.cpr_applications.filter(|_| is_due).map(|applications| (SETUP_COST + CYCLE_COST * applications).floor())
    }

    pub fn succeeded(&mut self) {
        // One hard step among easy ones should not end the trials for long.
        self.backoff.next_wait = (self.backoff.next_wait / 2).max(2);
    }

    pub fn failed(&mut self) {
        self.backoff.failed(LONGEST_TRIAL_WAIT);
    }

    pub fn cpr_took(&mut self, applications: f64) {
        self.cpr_applications = Some(applications);
    }
}
