//! The norm of a vector in host memory.

use super::rounding::unit_scale;
use crate::comm::Ranks;
use crate::host::{VECTOR_JOB, Workers};
use crate::simd::{dot, vectorised};

/// ‖v‖₂ over all ranks' parts, without overflow or underflow. Not finite if an entry is not.
pub(crate) fn norm(vector: &[f64], workers: &Workers, ranks: &Ranks) -> f64 {
    let squares = workers.map(vector.chunks(VECTOR_JOB), |part| vectorised!(dot(part, part)));
    let squares: f64 = ranks.sum(squares.iter().sum());
    if (1e-250..1e250).contains(&squares) {
        return squares.sqrt();
    }
    let scale = unit_scale(largest(vector.iter().copied(), ranks));
    ranks.sum(vector.iter().fold(0.0, |sum, value| sum + (value * scale).powi(2))).sqrt() / scale
}

/// The largest magnitude on any rank.
pub(crate) fn largest(values: impl Iterator<Item = f64>, ranks: &Ranks) -> f64 {
    ranks.max(values.fold(0.0, |largest, value| value.abs().max(largest)))
}
