//! Restarts a back end's method from the true residual until that meets the tolerance.
//!
//! This is what makes an `f32` method give `f64` answers, and what recovers from a breakdown.

use super::interface::{Backend, Factorised, Goal, Loaded, Referee};
use crate::algorithm::Stop;
use crate::matrix::Step;
use crate::model::{Attempted, DeviceResult, Effort, Options, Pace, Progress, Status};
use crate::verdict::{Reductions, Residual, Squares, Verifier};

/// A pass may raise the residual and the next one more than make up for it, but not for long.
const MOST_FRUITLESS_PASSES: u32 = 3;
/// A pass is fruitless if it leaves this share of the residual,
const FRUITLESS: f64 = 0.9;
/// or this, if its length has ended it: restarted GMRES may be slow and still sound.
const FRUITLESS_CYCLE: f64 = 0.995;
/// Where the method's residual has run ahead of the true one, the next pass aims at this share of the tolerance.
const LOWER_AIM: f64 = 0.7;

/// One step's iteration, over all its passes and back ends.
pub(crate) struct Refinement<'a> {
    step: &'a Step<'a>,
    verifier: Verifier<'a>,
    /// The caller's array. It is written only with a verified, better iterate.
    x: &'a mut [f64],
    /// Otherwise the best iterate is zero.
    x_is_best: bool,
    /// It is still the best answer, but no start for another attempt.
    x_is_blown_up: bool,
    /// Those of the best iterate.
    pub best: Reductions,
    pub first_reduction: Option<f64>,
    pub iterations: f64,
    min_iterations: f64,
    max_iterations: f64,
    /// Returns whether to go on.
    listener: &'a mut (dyn FnMut(Progress) -> bool + Send),
}

impl<'a> Refinement<'a> {
    pub fn new(
        step: &'a Step<'a>,
        options: &Options,
        verifier: Verifier<'a>,
        (x, is_guess): (&'a mut [f64], bool),
        listener: &'a mut (dyn FnMut(Progress) -> bool + Send),
    ) -> Self {
        let (min_iterations, max_iterations) = (options.min_iterations.into(), options.max_iterations.into());
        let (best, first_reduction, iterations) = (Reductions::both(0.0), None, 0.0);
        Self {
            step,
            verifier,
            x,
            x_is_best: is_guess,
            x_is_blown_up: false,
            best,
            first_reduction,
            iterations,
            min_iterations,
            max_iterations,
            listener,
        }
    }

    /// Runs `backend` from the best iterate so far, unless that has blown up.
    pub async fn attempt(
        &mut self,
        backend: &mut dyn Backend,
        ready: (Loaded, &Factorised),
        effort: Effort,
    ) -> DeviceResult<Attempted> {
        let step = self.step;
        let mut guess = Some(&*self.x).filter(|_| self.x_is_best && !self.x_is_blown_up);
        let mut begun = backend.begin(step, ready, guess).await?;
        if let Some(x) = guess {
            self.best = self.verifier.verify(x, begun.squares);
            if !self.best.plain.is_finite() {
                // A guess so large that its residual overflows is no use.
                (self.x_is_best, guess, begun) = (false, None, backend.begin(step, ready, None).await?);
            }
        }
        let start = if guess.is_some() { self.best } else { self.verifier.verify_zero() };
        if !self.x_is_best {
            self.best = start;
        }
        self.first_reduction.get_or_insert(start.plain);

        let (first_iteration, first, tolerance) = (self.iterations, start.plain, self.verifier.criterion.tolerance);
        let mut limit = self.max_iterations;
        let mut watch =
            Watch { latest: start, pacing: self.pacing(effort.pace, start), is_cancelled: false, refinement: self };
        let (mut fruitless, mut target, mut stop, mut best_here) = (0, tolerance, Stop::Running, start);
        let status = loop {
            let Self { iterations: done, min_iterations, best, ref verifier, .. } = *watch.refinement;
            let (before, was_strict) = (watch.latest, verifier.criterion.is_strict);
            let has_given_up = fruitless == MOST_FRUITLESS_PASSES || stop == Stop::Stalled || !before.plain.is_finite();
            let may_end = done >= min_iterations || before.plain == 0.0 || has_given_up;
            if verifier.criterion.measure(best) <= tolerance && may_end {
                break Status::Converged;
            } else if watch.is_cancelled {
                break Status::Cancelled;
            } else if done >= limit {
                break Status::IterationLimit;
            } else if has_given_up {
                break if stop == Stop::Breakdown || !before.plain.is_finite() {
                    Status::Breakdown
                } else {
                    Status::Stalled
                };
            }

            let (first_norm, target_norm) = (verifier.norm(before), target * step.rhs_norm);
            let goal = Goal {
                first_norm,
                target_norm,
                least: min_iterations - done,
                most: limit - done,
                patience: effort.patience,
                needs_remainders: verifier.criterion.needs_remainders(),
            };
            let pass = backend.pass(step, &mut begun, goal, &mut watch).await?;
            let refinement = &mut *watch.refinement;
            refinement.iterations += pass.iterations;
            stop = if pass.stop == Stop::Interrupted { Stop::Stalled } else { pass.stop };
            if pass.iterations == 0.0 && stop == Stop::Limit {
                // Half an iteration is left, and this method takes whole ones.
                limit = done;
            }
            if let Some(viewer) = step.viewer.filter(|_| pass.iterations > 0.0) {
                viewer(refinement.write_best());
            }

            let criterion = &refinement.verifier.criterion;
            let progress = criterion.measure(watch.latest) / criterion.measure(best_here);
            best_here = if progress < 1.0 { watch.latest } else { best_here };
            fruitless = if progress < if stop == Stop::Limit { FRUITLESS_CYCLE } else { FRUITLESS } {
                0
            } else if watch.latest == before {
                // A pass that ends where it began would only be repeated.
                MOST_FRUITLESS_PASSES
            } else {
                fruitless + 1
            };
            if criterion.is_strict != was_strict {
                (fruitless, watch.pacing) = (0, refinement.pacing(effort.pace, best_here));
            } else if stop == Stop::Reached {
                target = LOWER_AIM * tolerance;
            }
        };
        let was_too_slow = watch.pacing.is_some_and(|pacing| pacing.is_behind);
        let (iterations, digits_gained) = (self.iterations - first_iteration, (first / best_here.plain).log10());
        Ok(Attempted { status, was_too_slow, iterations, digits_gained })
    }

    /// After a failure, which has interrupted each rank at another point, they all start from zero again.
    pub fn start_afresh(&mut self) {
        self.verifier.start_afresh();
        (self.x_is_best, self.x_is_blown_up, self.first_reduction) = (false, false, None);
        self.iterations = self.step.ranks().max(self.iterations);
    }

    fn pacing(&self, pace: Option<Pace>, start: Reductions) -> Option<Pacing> {
        let first = self.verifier.criterion.measure(start);
        let digits_needed = (first / self.verifier.criterion.tolerance).log10().min(16.0);
        pace.map(|pace| Pacing {
            pace,
            first_iteration: self.iterations,
            first,
            lowest: first,
            digits_needed,
            is_behind: false,
        })
    }

    /// Leaves the best iterate in the caller's array.
    pub fn write_best(&mut self) -> &[f64] {
        if !self.x_is_best {
            self.x.fill(0.0);
        }
        self.x
    }
}

/// An attempt's progress, held against its [`Pace`].
struct Pacing {
    pace: Pace,
    first_iteration: f64,
    first: f64,
    lowest: f64,
    digits_needed: f64,
    is_behind: bool,
}

/// Follows the passes of one attempt.
struct Watch<'r, 'a> {
    refinement: &'r mut Refinement<'a>,
    /// Those of the back end's own iterate.
    latest: Reductions,
    pacing: Option<Pacing>,
    is_cancelled: bool,
}

impl Referee for Watch<'_, '_> {
    fn residual(&self) -> Residual<'_> {
        self.refinement.verifier.residual()
    }

    fn row_weights(&self) -> Option<&[f64]> {
        self.refinement.verifier.row_weights()
    }

    fn hear(&mut self, iterations: f64, norm: f64) -> bool {
        let (iterations, reduction) = (self.refinement.iterations + iterations, norm / self.refinement.step.rhs_norm);
        self.is_cancelled |= !(self.refinement.listener)(Progress { iterations, reduction });
        let Some(pacing) = &mut self.pacing else { return !self.is_cancelled };
        pacing.lowest = pacing.lowest.min(reduction);
        let (spent, digits_gained) = (iterations - pacing.first_iteration, || (pacing.first / pacing.lowest).log10());
        pacing.is_behind |=
            spent >= pacing.pace.grace && pacing.pace.is_missed(spent, digits_gained(), pacing.digits_needed);
        !self.is_cancelled && !pacing.is_behind
    }

    fn judge(&mut self, iterate: &[f64], squares: Option<Squares>) {
        let Refinement { step, verifier, x, x_is_best, x_is_blown_up, best, .. } = &mut *self.refinement;
        self.latest = verifier.verify(iterate, squares);
        if verifier.criterion.measure(self.latest) < verifier.criterion.measure(*best) {
            step.workers.copy(iterate, x);
            (*best, *x_is_best, *x_is_blown_up) = (self.latest, true, verifier.criterion.is_blown_up(verifier.noise));
        }
    }
}
