//! An iterate and its true residual in host memory, for back ends that keep them nowhere else.

use super::Step;
use crate::matrix::residual::{VECTOR_JOB, residual};
use crate::simd::Real;
use crate::workers::Workers;

#[derive(Default)]
pub(crate) struct HostIterate {
    pub x: Vec<f64>,
    residual: Vec<f64>,
    /// The residual is then the right-hand side itself.
    is_zero: bool,
}

impl HostIterate {
    /// Returns the true residual norm.
    pub fn begin(&mut self, step: &Step, guess: Option<&[f64]>) -> f64 {
        self.x.resize(step.rhs.len(), 0.0);
        self.residual.resize(step.rhs.len(), 0.0);
        if let Some(guess) = guess {
            copy(guess, &mut self.x, step.workers);
            return self.verify(step);
        }
        step.workers.map(self.x.chunks_mut(VECTOR_JOB), |x| x.fill(0.0));
        self.is_zero = true;
        step.rhs_norm
    }

    /// Recomputes the true residual, and returns its norm.
    pub fn verify(&mut self, step: &Step) -> f64 {
        self.is_zero = false;
        residual(step.matrix, step.wells, step.rhs, &self.x, &mut self.residual, step.workers)
    }

    pub fn residual<'a>(&'a self, step: &Step<'a>) -> &'a [f64] {
        if self.is_zero { step.rhs } else { &self.residual }
    }
}

pub(super) fn copy<T: Copy + Send + Sync>(from: &[T], to: &mut [T], workers: &Workers) {
    workers.map(from.chunks(VECTOR_JOB).zip(to.chunks_mut(VECTOR_JOB)), |(from, to)| to.copy_from_slice(from));
}

#[inline(always)]
pub(super) fn add_scaled<T: Real>(x: &mut [f64], factor: f64, z: &[T]) {
    x.iter_mut().zip(z).for_each(|(x, z)| *x += factor * z.wide());
}
