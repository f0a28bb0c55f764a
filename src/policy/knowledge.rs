//! What the steps so far have taught about one pattern.

use super::ageing::Ageing;
use super::backoff::Backoff;
use super::facts::Facts;
use super::ladder::{Room, Route};
use super::tuning::{LONGEST_RESCUE, MOST_SPARE_PLANS, PRESSURE_SHARE, STEPS_FOR_A_SPARE_PLAN, UNRELATED_DIGITS};
use crate::matrix::Sample;
use crate::model::{Ordering, Preconditioner};

/// A solver keeps up to three back ends, so that a hard step does not cost the next a new plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Slot {
    First,
    Rescue,
    Fpga,
}

/// The record of the back end in a slot.
pub(super) struct PlanRecord {
    pub route: Route,
    pub has_pressure_stage: bool,
    pub ageing: Ageing,
}

impl PlanRecord {
    pub fn depends_on_values(&self) -> bool {
        self.route.recipe.ordering == Ordering::Tiles || self.route.recipe.preconditioner == Preconditioner::Cpr
    }
}

/// The first route has been failing, and a lower rung has not.
#[derive(Clone, Copy)]
pub(super) struct Rescue {
    pub route: Route,
    /// The iterations that it took for each digit.
    pub rate: f64,
    /// For trying the first route again.
    pub backoff: Backoff,
}

#[derive(Default)]
pub(crate) struct Knowledge {
    pub(super) plans: [Option<PlanRecord>; 3],
    pub(super) rescue: Option<Rescue>,
    pub(super) room: Room,
    /// Some plan has.
    pub(super) ages_quickly: bool,
    pressure: Option<usize>,
    last_sample: Option<Sample>,
    spare_plans_used: f64,
}

impl Knowledge {
    /// Takes in a new step's values. Returns whether they are unrelated to the last step's.
    pub(super) fn observe(&mut self, sample: &Sample) -> bool {
        self.spare_plans_used = (self.spare_plans_used - 1.0 / STEPS_FOR_A_SPARE_PLAN).max(0.0);
        let last = self.last_sample.replace(sample.clone());
        // Short time steps hide a pressure behind storage, so the last one stands until there is another.
        let is_pressure = |&unknown: &usize| sample.row_sum_shares[unknown] < PRESSURE_SHARE;
        let found = self.pressure.filter(is_pressure).or(Some(most_like_a_pressure(sample)).filter(is_pressure));
        let has_moved = found.zip(self.pressure).is_some_and(|(found, known)| found != known);
        self.pressure = found.or(self.pressure);
        let unknown = self.pressure.unwrap_or(0);
        has_moved
            || last
                .is_some_and(|last| spread(&last.magnitudes[unknown], &sample.magnitudes[unknown]) > UNRELATED_DIGITS)
    }

    pub(super) fn pressure(&self, facts: &Facts) -> Option<usize> {
        let forced = (facts.options.preconditioner == Preconditioner::Cpr).then(|| most_like_a_pressure(facts.sample));
        facts.options.pressure_index.or(self.pressure).or(forced)
    }

    pub(super) fn has_a_spare_plan(&self) -> bool {
        self.spare_plans_used + 1.0 <= MOST_SPARE_PLANS
    }

    /// Drops the plans that came from values, if a spare plan is in hand. Returns whether it did.
    pub(super) fn use_a_spare_plan(&mut self) -> bool {
        if !self.has_a_spare_plan() {
            return false;
        }
        self.spare_plans_used += 1.0;
        self.plans.iter_mut().for_each(|plan| drop(plan.take_if(|plan| plan.depends_on_values())));
        true
    }

    /// A step that began with the first route has converged, on the `rescuer` if it needed one.
    pub(super) fn rescued_by(&mut self, rescuer: Option<Route>, rate: f64) {
        // One hard step among easy ones changes nothing: the first wait is zero.
        let mut backoff = self.rescue.map_or(Backoff { wait: 0, next_wait: 0 }, |rescue| rescue.backoff);
        backoff.failed(LONGEST_RESCUE);
        self.rescue = rescuer.map(|route| Rescue { route, rate, backoff });
    }
}

fn most_like_a_pressure(sample: &Sample) -> usize {
    let shares = sample.row_sum_shares.iter().enumerate();
    shares.min_by(|a, b| a.1.total_cmp(b.1)).map_or(0, |(unknown, _)| unknown)
}

/// By how many digits the median cell's magnitude has changed, beyond the change that all share.
fn spread(before: &[f64], after: &[f64]) -> f64 {
    fn median(values: &mut [f64]) -> f64 {
        if values.is_empty() { 1.0 } else { *values.select_nth_unstable_by(values.len() / 2, f64::total_cmp).1 }
    }
    let mut ratios: Vec<f64> = after.iter().zip(before).map(|(a, b)| a / b).filter(|ratio| ratio.is_normal()).collect();
    let shared = median(&mut ratios);
    ratios.iter_mut().for_each(|ratio| *ratio = (*ratio / shared).max(shared / *ratio));
    median(&mut ratios).log10()
}
