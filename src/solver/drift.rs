//! When tiles and aggregates, which come from one step's values, are worth finding anew.

use std::collections::HashSet;

use crate::backend::Step;

/// The steps whose mean rate a new plan is known by.
const FIRST_STEPS: u32 = 3;
/// What a fresh CPR is taken to need if it was not used while it was fresh.
const USUAL_RATE: f64 = 3.0;
/// Rates scatter this much from one right-hand side to the next.
const NOISE: f64 = 1.2;

/// A plan knows nothing of couplings that were zero. It is void once this share more of them are not.
/// A reservoir at rest has no flow within its layers, so that is every simulation's first plan.
const AWAKENED: f64 = 0.15;
/// The share of an iteration that goes into the exact residual for wells without an aggregate.
const NEW_WELLS_COST: f64 = 0.3;

/// Plans anew once the time lost to an ageing plan has cost as much as planning does.
pub(super) struct Drift {
    /// What the plan was made from.
    coupled_share: f64,
    wells: HashSet<Vec<u32>>,
    /// In half iterations.
    planning_cost: f64,
    steps: u32,
    /// Half iterations for each digit gained.
    fresh_rate: f64,
    recent_rate: f64,
    /// The recent rate of the plan before this one.
    replaced_rate: f64,
    lost: f64,
    lost_to_wells: f64,
}

impl Drift {
    /// For a plan that is made from `step`.
    pub fn new(planning_cost: f64, step: &Step) -> Self {
        Self {
            coupled_share: step.matrix.coupled_share(),
            wells: step.wells.cells.iter().cloned().collect(),
            planning_cost,
            steps: 0,
            fresh_rate: USUAL_RATE,
            recent_rate: 0.0,
            replaced_rate: f64::INFINITY,
            lost: 0.0,
            lost_to_wells: 0.0,
        }
    }

    pub fn has_new_wells(&self, step: &Step) -> bool {
        !step.wells.wells.is_empty()
            && step.wells.cells.iter().any(|cells| !cells.is_empty() && !self.wells.contains(cells))
    }

    pub fn record(&mut self, halves: u32, decades: f64, had_new_wells: bool) {
        let decades = decades.clamp(1.0, 16.0);
        let rate = f64::from(halves) / decades;
        self.steps = self.steps.saturating_add(1);
        self.recent_rate += (rate - self.recent_rate) / f64::from(self.steps.min(FIRST_STEPS));
        if self.steps <= FIRST_STEPS {
            // A jump so soon is not scatter: a well has opened, or the first values were unusual.
            self.fresh_rate = if self.steps == 1 { rate } else { self.recent_rate.min(1.5 * self.fresh_rate) };
        }
        self.lost = (self.lost + (rate - NOISE * self.fresh_rate) * decades).max(0.0);
        if had_new_wells {
            self.lost_to_wells += NEW_WELLS_COST * f64::from(halves);
        }
        if self.steps == FIRST_STEPS && self.fresh_rate * NOISE > self.replaced_rate {
            // The systems had become harder, and planning did not help.
            self.planning_cost *= 2.0;
        }
    }

    /// A step that says nothing about the plan's rate, but ages it, and lost `halves` to it.
    pub fn record_other(&mut self, halves: u32) {
        self.steps = self.steps.saturating_add(1).max(FIRST_STEPS);
        self.recent_rate = self.recent_rate.max(self.fresh_rate);
        self.lost += f64::from(halves);
    }

    pub fn is_aged(&self) -> bool {
        self.steps >= FIRST_STEPS
    }

    /// The record for a new plan, if one is to be made from `step`.
    pub fn successor(&self, step: &Step) -> Option<Self> {
        if self.lost > self.planning_cost {
            return Some(Self { replaced_rate: self.recent_rate, ..Self::new(self.planning_cost, step) });
        }
        let limit = self.coupled_share + AWAKENED;
        let is_due =
            self.lost + self.lost_to_wells > self.planning_cost || (limit < 1.0 && step.matrix.coupled_share() > limit);
        // Wells that keep changing are ever less worth planning for.
        let planning_cost = self.planning_cost * if self.lost_to_wells > self.lost { 1.5 } else { 1.0 };
        is_due.then(|| Self::new(planning_cost, step))
    }
}
