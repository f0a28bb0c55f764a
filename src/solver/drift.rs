//! When tiles and aggregates, which come from one step's values, are worth finding anew.

/// The steps whose mean rate a new plan is known by.
const FIRST_STEPS: u32 = 3;
/// What a fresh CPR is taken to need if it was not used while it was fresh.
const USUAL_RATE: f64 = 3.0;
/// Rates scatter this much from one right-hand side to the next.
const NOISE: f64 = 1.2;

/// Plans anew once the iterations lost to an ageing plan have cost as much as planning does.
pub(super) struct Drift {
    /// In half iterations.
    planning_cost: f64,
    steps: u32,
    /// Half iterations for each digit gained.
    fresh_rate: f64,
    recent_rate: f64,
    /// The recent rate of the plan before this one.
    replaced_rate: f64,
    lost: f64,
}

impl Drift {
    pub fn new(planning_cost: f64) -> Self {
        Self {
            planning_cost,
            steps: 0,
            fresh_rate: USUAL_RATE,
            recent_rate: 0.0,
            replaced_rate: f64::INFINITY,
            lost: 0.0,
        }
    }

    pub fn record(&mut self, halves: u32, decades: f64) {
        let decades = decades.clamp(1.0, 16.0);
        let rate = f64::from(halves) / decades;
        self.steps = self.steps.saturating_add(1);
        self.recent_rate += (rate - self.recent_rate) / f64::from(self.steps.min(FIRST_STEPS));
        if self.steps <= FIRST_STEPS {
            // A jump so soon is not scatter: a well has opened, or the first values were unusual.
            self.fresh_rate = if self.steps == 1 { rate } else { self.recent_rate.min(1.5 * self.fresh_rate) };
        }
        self.lost = (self.lost + (rate - NOISE * self.fresh_rate) * decades).max(0.0);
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

    pub fn is_due(&self) -> bool {
        self.lost > self.planning_cost
    }

    pub fn replanned(&mut self) {
        *self = Self { replaced_rate: self.recent_rate, ..Self::new(self.planning_cost) };
    }
}
