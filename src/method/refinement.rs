//! Restarts a back end's method from the true residual until that meets the target.
//!
//! This is what makes an `f32` method give `f64` answers, and what recovers from a breakdown.

use crate::Status;
use crate::backend::state::Stop;
use crate::backend::{Backend, DeviceResult, Goal, Step};

/// Hears the half iterations done in the whole solve and the residual norm; returns whether to go on.
pub(crate) type Listener<'a> = dyn FnMut(u32, f64) -> bool + Send + 'a;

/// The best iterate of a solve, over all its passes and back ends.
pub(crate) struct Refinement<'a> {
    /// The caller's array. It is written only with a verified, better iterate.
    x: &'a mut [f64],
    /// Otherwise the best iterate is zero.
    x_is_best: bool,
    /// The true residual norm of the best iterate.
    pub norm: f64,
    pub first_norm: Option<f64>,
    pub halves: u32,
    /// The last run was ended for its pace.
    pub was_too_slow: bool,
    target: f64,
    min_halves: u32,
    max_halves: u32,
    listener: &'a mut Listener<'a>,
}

/// A pass may raise the residual and the next one more than make up for it, but not for long.
const MOST_FRUITLESS_PASSES: u32 = 3;

/// A run keeps pace while its rate so far would finish within this share of the iterations left.
const PACE: f64 = 0.4;
/// The half iterations before that is first asked.
const FIRST_JUDGEMENT: u32 = 60;

/// How long one way of solving may try.
#[derive(Clone, Copy)]
pub(crate) struct Effort {
    /// Half iterations without a new best residual.
    pub patience: u32,
    /// Half iterations in all.
    pub allowance: u32,
    /// Give up in time to leave another way its chance.
    pub must_keep_pace: bool,
}

impl Effort {
    pub const UNLIMITED: Self = Self { patience: u32::MAX, allowance: u32::MAX, must_keep_pace: false };
}

impl<'a> Refinement<'a> {
    pub fn new(
        x: &'a mut [f64],
        is_guess: bool,
        target: f64,
        halves: (u32, u32),
        listener: &'a mut Listener<'a>,
    ) -> Self {
        let (min_halves, max_halves) = halves;
        Self {
            x,
            x_is_best: is_guess,
            norm: f64::INFINITY,
            first_norm: None,
            halves: 0,
            was_too_slow: false,
            target,
            min_halves,
            max_halves,
            listener,
        }
    }

    /// Starts `backend` from the best iterate.
    pub async fn begin(&mut self, backend: &mut dyn Backend, step: &Step<'_>) -> DeviceResult<()> {
        self.norm = backend.begin(step, self.x_is_best.then_some(self.x)).await?;
        if !self.norm.is_finite() && self.x_is_best {
            // A guess so large that its residual overflows is no use.
            self.x_is_best = false;
            self.norm = backend.begin(step, None).await?;
        }
        self.first_norm.get_or_insert(self.norm);
        Ok(())
    }

    pub async fn run(&mut self, backend: &mut dyn Backend, step: &Step<'_>, effort: Effort) -> DeviceResult<Status> {
        let Effort { patience, allowance, must_keep_pace } = effort;
        let mut limit = self.max_halves.min(self.halves.saturating_add(allowance));
        let (first_half, first_norm, mut lowest) = (self.halves, self.norm, self.norm);
        let (available, needed) = (f64::from(self.halves_left()), (first_norm / self.target).ln().min(36.0));
        self.was_too_slow = false;
        let (mut current, mut fruitless, mut target) = (self.norm, 0, self.target);
        let mut stop = Stop::Running;
        loop {
            let given_up = fruitless == MOST_FRUITLESS_PASSES || stop == Stop::Stalled || !current.is_finite();
            if self.norm <= self.target
                && (self.halves >= self.min_halves || current == 0.0 || given_up || self.is_spent())
            {
                return Ok(Status::Converged);
            } else if stop == Stop::Cancelled {
                return Ok(Status::Cancelled);
            } else if self.halves >= limit {
                return Ok(Status::IterationLimit);
            } else if given_up {
                return Ok(if stop == Stop::Breakdown || !current.is_finite() {
                    Status::Breakdown
                } else {
                    Status::Stalled
                });
            }
            let done = self.halves;
            let (min_halves, max_halves) = (self.min_halves.saturating_sub(done), limit - done);
            let goal = Goal { norm: current, target, min_halves, max_halves, patience };
            let mut is_cancelled = false;
            let mut observer = |halves, norm: f64| {
                lowest = lowest.min(norm);
                let (spent, gained) = (done + halves - first_half, (first_norm / lowest).ln());
                let is_behind = f64::from(spent) * needed > PACE * available * gained;
                self.was_too_slow |= must_keep_pace && spent >= FIRST_JUDGEMENT && is_behind;
                is_cancelled |= !(self.listener)(done + halves, norm);
                !is_cancelled && !self.was_too_slow
            };
            let pass = backend.pass(step, goal, &mut observer).await?;
            // A pass that ends where it began would only be repeated.
            let is_stuck = pass.norm == current;
            (current, stop) =
                (pass.norm, if pass.stop == Stop::Cancelled && !is_cancelled { Stop::Stalled } else { pass.stop });
            self.halves += pass.halves;
            if pass.halves == 0 && stop == Stop::Limit {
                // Half an iteration is left, and this method takes whole ones.
                limit = self.halves;
            }
            let progress = if stop == Stop::Limit { 0.995 } else { 0.9 };
            fruitless = if current < progress * self.norm {
                0
            } else if is_stuck {
                MOST_FRUITLESS_PASSES
            } else {
                fruitless + 1
            };
            if current < self.norm {
                backend.fetch(self.x)?;
                (self.norm, self.x_is_best) = (current, true);
            }
            if let Some(viewer) = step.viewer.filter(|_| pass.halves > 0) {
                viewer(self.best());
            }
            if stop == Stop::Reached {
                // The method's residual ran ahead of the true one, so aim lower.
                target = 0.7 * self.target;
            }
        }
    }

    pub fn halves_left(&self) -> u32 {
        self.max_halves.saturating_sub(self.halves)
    }

    pub fn is_spent(&self) -> bool {
        self.halves_left() == 0
    }

    /// Leaves the best iterate in the caller's array.
    pub fn best(&mut self) -> &[f64] {
        if !self.x_is_best {
            self.x.fill(0.0);
        }
        self.x
    }
}
