//! When an iterate counts as converged.
//!
//! The caller's norm decides, unless a few large rows hide all the others from it. That shows in the
//! equilibrated residual, whose rows are divided by their largest entries. On sound systems it was at
//! most 12 times the plain one, and under 0.07 at a tolerance of 1e-2.

use super::squares::{Bounded, Reductions};

/// The plain norm misleads where the equilibrated one is above this many tolerances,
const MISLEADING_RATIO: f64 = 100.0;
/// or above this.
const MISLEADING_REDUCTION: f64 = 0.1;
/// A true residual from the matrix in `f32` is certain to 6e-8 to 8e-7 of b, on six systems from Flow
/// and a generated one. Down to this tolerance that nearly always settles the verdict.
const TIGHTEST_IN_F32: f64 = 1e-4;
/// The solutions of sound systems have less: those from Flow up to 6e-11.
const SOUND_NOISE: f64 = 1e-8;

pub(crate) struct Criterion {
    /// The absolute tolerance enters as the reduction that it stands for.
    pub tolerance: f64,
    /// The plain norm has misled, so both reductions must meet the tolerance.
    pub is_strict: bool,
}

impl Criterion {
    pub fn new(tolerance: f64, absolute_tolerance: f64, rhs_norm: f64) -> Self {
        Self { tolerance: tolerance.max(absolute_tolerance / rhs_norm), is_strict: false }
    }

    /// The figure that has to meet the tolerance, and by which iterates are compared.
    pub fn measure(&self, reductions: Reductions) -> f64 {
        let Reductions { plain, equilibrated } = reductions;
        if self.is_strict && equilibrated > plain { equilibrated } else { plain }
    }

    /// Whether the plain reduction meets the tolerance only because large rows hide the others.
    pub fn is_misled_by(&self, reductions: Reductions) -> bool {
        !self.is_strict && reductions.plain <= self.tolerance && reductions.equilibrated > self.equilibrated_limit()
    }

    /// Whether rounding can neither change the verdict nor move a figure by a factor of two.
    pub fn can_judge(&self, reductions: Reductions<Bounded>) -> bool {
        let is_clear = |Bounded { value, error }, limit: f64| error <= value / 2.0 && error < (value - limit).abs();
        is_clear(reductions.plain, self.tolerance) && is_clear(reductions.equilibrated, self.equilibrated_limit())
    }

    /// Whether an iterate with this much rounding `noise` is so large that no correction can meet the tolerance.
    /// A nearly singular preconditioner makes such iterates.
    pub fn is_blown_up(&self, noise: f64) -> bool {
        noise > self.tolerance.max(SOUND_NOISE)
    }

    /// Whether a device should have what rounding to `f32` took from the matrix.
    pub fn needs_remainders(&self) -> bool {
        self.tolerance < TIGHTEST_IN_F32 && !self.is_strict
    }

    fn equilibrated_limit(&self) -> f64 {
        let allowed = (MISLEADING_RATIO * self.tolerance).min(MISLEADING_REDUCTION);
        if self.is_strict { self.tolerance } else { allowed.max(self.tolerance) }
    }
}
