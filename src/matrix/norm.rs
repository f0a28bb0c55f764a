//! The norm of a vector in host memory.

use super::rounding::unit_scale;
use crate::host::{VECTOR_JOB, Workers};
use crate::simd::{dot, vectorised};

/// ‖v‖₂ without overflow or underflow. Not finite if an entry is not.
pub(crate) fn norm(vector: &[f64], workers: &Workers) -> f64 {
    let squares = workers.map(vector.chunks(VECTOR_JOB), |part| vectorised!(dot(part, part)));
    let squares: f64 = squares.iter().sum();
    if (1e-250..1e250).contains(&squares) {
        return squares.sqrt();
    }
    let scale = unit_scale(vector.iter().fold(0.0, |largest, value| value.abs().max(largest)));
    vector.iter().fold(0.0, |sum, value| sum + (value * scale).powi(2)).sqrt() / scale
}
