//! An iterate in host memory, for back ends that keep it nowhere else.

use super::Step;
use crate::matrix::norm::VECTOR_JOB;
use crate::simd::Real;
use crate::verdict::Residual;
use crate::workers::Workers;

pub(super) fn begin(x: &mut Vec<f64>, step: &Step, guess: Option<&[f64]>) {
    x.resize(step.rhs.len(), 0.0);
    match guess {
        Some(guess) => copy(guess, x, step.workers),
        None => drop(step.workers.map(x.chunks_mut(VECTOR_JOB), |x| x.fill(0.0))),
    }
}

/// For a back end that sums no squares.
pub(super) fn on_host<'a>(residual: Residual<'a>, step: &Step<'a>) -> &'a [f64] {
    if let Residual::Host(residual) = residual { residual } else { step.rhs }
}

pub(crate) fn copy<T: Copy + Send + Sync>(from: &[T], to: &mut [T], workers: &Workers) {
    workers.map(from.chunks(VECTOR_JOB).zip(to.chunks_mut(VECTOR_JOB)), |(from, to)| to.copy_from_slice(from));
}

#[inline(always)]
pub(super) fn add_scaled<T: Real>(x: &mut [f64], factor: f64, z: &[T]) {
    x.iter_mut().zip(z).for_each(|(x, z)| *x += factor * z.wide());
}
