//! Restarts a back end's method from the true residual until that meets the target.
//!
//! This is what makes an `f32` method give `f64` answers, and what recovers from a breakdown.

use crate::Status;
use crate::backend::state::Stop;
use crate::backend::{Backend, DeviceResult, Goal, Step, host_iterate};
use crate::verdict::{Reductions, Verifier};

/// Hears the half iterations done in the whole solve and the reduction; returns whether to go on.
pub(crate) type Listener<'a> = dyn FnMut(u32, f64) -> bool + Send + 'a;

/// The best iterate of a solve, over all its passes and back ends.
pub(crate) struct Refinement<'a> {
    /// The caller's array. It is written only with a verified, better iterate.
    x: &'a mut [f64],
    /// Otherwise the best iterate is zero.
    x_is_best: bool,
    pub reductions: Reductions,
    pub first_reduction: Option<f64>,
    pub halves: u32,
    /// The last run was ended for its pace.
    pub was_too_slow: bool,
    verifier: Verifier<'a>,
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
        verifier: Verifier<'a>,
        halves: (u32, u32),
        listener: &'a mut Listener<'a>,
    ) -> Self {
        let (min_halves, max_halves) = halves;
        Self {
            x,
            x_is_best: is_guess,
            reductions: Reductions::both(0.0),
            first_reduction: None,
            halves: 0,
            was_too_slow: false,
            verifier,
            min_halves,
            max_halves,
            listener,
        }
    }

    /// Starts `backend` from the best iterate.
    pub async fn begin(&mut self, backend: &mut dyn Backend, step: &Step<'_>) -> DeviceResult<()> {
        if self.x_is_best {
            let squares = backend.begin(step, Some(self.x)).await?;
            self.reductions = self.verifier.verify(self.x, squares);
            // A guess so large that its residual overflows is no use.
            self.x_is_best = self.reductions.plain.is_finite();
        }
        if !self.x_is_best {
            backend.begin(step, None).await?;
            self.reductions = self.verifier.verify_zero();
        }
        self.first_reduction.get_or_insert(self.reductions.plain);
        Ok(())
    }

    /// What the best iterate has to bring down to the tolerance.
    fn measure(&self) -> f64 {
        self.verifier.criterion.measure(self.reductions)
    }

    pub async fn run(&mut self, backend: &mut dyn Backend, step: &Step<'_>, effort: Effort) -> DeviceResult<Status> {
        let Effort { patience, allowance, must_keep_pace } = effort;
        let mut limit = self.max_halves.min(self.halves.saturating_add(allowance));
        let (first_half, first, mut lowest) = (self.halves, self.measure(), self.measure());
        let tolerance = self.verifier.criterion.tolerance;
        let (available, needed) = (f64::from(self.halves_left()), (first / tolerance).ln().min(36.0));
        self.was_too_slow = false;
        let (mut current, mut fruitless, mut target) = (self.reductions, 0, tolerance);
        let mut stop = Stop::Running;
        loop {
            let is_finite = current.plain.is_finite();
            let given_up = fruitless == MOST_FRUITLESS_PASSES || stop == Stop::Stalled || !is_finite;
            if self.measure() <= tolerance
                && (self.halves >= self.min_halves || current.plain == 0.0 || given_up || self.is_spent())
            {
                return Ok(Status::Converged);
            } else if stop == Stop::Cancelled {
                return Ok(Status::Cancelled);
            } else if self.halves >= limit {
                return Ok(Status::IterationLimit);
            } else if given_up {
                return Ok(if stop == Stop::Breakdown || !is_finite { Status::Breakdown } else { Status::Stalled });
            }
            let done = self.halves;
            let (min_halves, max_halves) = (self.min_halves.saturating_sub(done), limit - done);
            // The method watches the plain norm, which has to fall as far as the measure does.
            let norm = current.plain * step.rhs_norm;
            let plain_target = target / self.verifier.criterion.measure(current) * norm;
            let goal = Goal { norm, target: plain_target, min_halves, max_halves, patience };
            let mut is_cancelled = false;
            let mut observer = |halves, norm: f64| {
                lowest = lowest.min(norm / step.rhs_norm);
                let (spent, gained) = (done + halves - first_half, (first / lowest).ln());
                let is_behind = f64::from(spent) * needed > PACE * available * gained;
                self.was_too_slow |= must_keep_pace && spent >= FIRST_JUDGEMENT && is_behind;
                is_cancelled |= !(self.listener)(done + halves, norm / step.rhs_norm);
                !is_cancelled && !self.was_too_slow
            };
            let pass = backend.pass(step, self.verifier.residual(), goal, &mut observer).await?;
            stop = if pass.stop == Stop::Cancelled && !is_cancelled { Stop::Stalled } else { pass.stop };
            self.halves += pass.halves;
            if pass.halves == 0 && stop == Stop::Limit {
                // Half an iteration is left, and this method takes whole ones.
                limit = self.halves;
            }
            backend.with_iterate(&mut |x| {
                let before = std::mem::replace(&mut current, self.verifier.verify(x, pass.squares));
                let (found, best) = (self.verifier.criterion.measure(current), self.measure());
                let progress = if stop == Stop::Limit { 0.995 } else { 0.9 };
                fruitless = if found < progress * best {
                    0
                } else if current.plain == before.plain && current.equilibrated == before.equilibrated {
                    // A pass that ends where it began would only be repeated.
                    MOST_FRUITLESS_PASSES
                } else {
                    fruitless + 1
                };
                if found < best {
                    host_iterate::copy(x, self.x, step.workers);
                    (self.reductions, self.x_is_best) = (current, true);
                }
            })?;
            if let Some(viewer) = step.viewer.filter(|_| pass.halves > 0) {
                viewer(self.best());
            }
            if stop == Stop::Reached {
                // The method's residual ran ahead of the true one, so aim lower.
                target = 0.7 * tolerance;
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
