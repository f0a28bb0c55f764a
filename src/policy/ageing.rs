//! How well a plan still suits the values. Tiles and multigrid levels come from one step's values, and are
//! found anew once the applications lost to their ageing have cost as much as planning does.

use rustc_hash::FxHashSet;

use super::facts::Facts;
use super::tuning::{
    EARLY_JUMP, FIRST_STEPS, FUTILE_PLANNING, NEW_COUPLINGS, QUICK_AGEING, SCATTER, STRONG_WELL, USUAL_RATE,
};
use crate::matrix::Sample;

/// A rate is the applications for each digit gained.
pub(super) struct Ageing {
    /// What the plan was made from.
    sample: Sample,
    wells: FxHashSet<Vec<u32>>,
    planning_cost: f64,
    steps: u32,
    pub fresh_rate: f64,
    recent_rate: f64,
    /// The recent rate of the plan before this one, if that was replaced for its age.
    replaced_rate: f64,
    lost: f64,
}

impl Ageing {
    pub fn new(planning_cost: f64, facts: &Facts) -> Self {
        Self {
            sample: facts.sample.clone(),
            wells: facts.well_cells.iter().cloned().collect(),
            planning_cost,
            steps: 0,
            fresh_rate: USUAL_RATE,
            recent_rate: 0.0,
            replaced_rate: f64::INFINITY,
            lost: 0.0,
        }
    }

    pub fn is_from_other_values(&self, facts: &Facts) -> bool {
        self.sample != *facts.sample
    }

    pub fn is_young(&self) -> bool {
        self.steps <= QUICK_AGEING
    }

    pub fn is_spent(&self) -> bool {
        self.lost > self.planning_cost
    }

    /// A step that converged on this plan in one attempt.
    pub fn record(&mut self, applications: f64, digits: f64) {
        let digits = digits.clamp(1.0, 16.0);
        let rate = applications / digits;
        self.steps = self.steps.saturating_add(1);
        self.recent_rate += (rate - self.recent_rate) / f64::from(self.steps.min(FIRST_STEPS));
        if self.steps <= FIRST_STEPS {
            self.fresh_rate = if self.steps == 1 { rate } else { self.recent_rate.min(EARLY_JUMP * self.fresh_rate) };
        }
        self.lost = (self.lost + (rate - SCATTER * self.fresh_rate) * digits).max(0.0);
        if self.steps == FIRST_STEPS && self.fresh_rate * SCATTER > self.replaced_rate {
            self.planning_cost *= FUTILE_PLANNING;
        }
    }

    /// A step that says nothing about the plan's rate, but ages it, and lost `applications` to it.
    pub fn record_other(&mut self, applications: f64) {
        self.steps = self.steps.saturating_add(1).max(FIRST_STEPS);
        self.recent_rate = self.recent_rate.max(self.fresh_rate);
        self.lost += applications;
    }

    /// If a new plan is due: the reason, and the record that it starts with. `pressure` is that of its multigrid.
    pub fn successor(&self, facts: &Facts, pressure: Option<usize>) -> Option<(&'static str, Self)> {
        let new = || Self::new(self.planning_cost, facts);
        let mut new_wells = (0..facts.well_cells.len()).filter(|&well| !self.wells.contains(&facts.well_cells[well]));
        if self.is_spent() {
            Some(("the plan has aged", Self { replaced_rate: self.recent_rate, ..new() }))
        } else if pressure.is_some_and(|pressure| {
            (facts.anywhere)(new_wells.any(|well| (facts.well_strength)(well, pressure) > STRONG_WELL))
        }) {
            Some(("a strong well has opened", new()))
        } else {
            let has_new_couplings = facts.sample.coupled_share > self.sample.coupled_share + NEW_COUPLINGS;
            has_new_couplings.then(|| ("many couplings that were zero no longer are", new()))
        }
    }
}
