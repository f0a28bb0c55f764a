//! The combination of a cell's equations that CPR takes as its pressure equation.

use super::block::{Block, invert};
use crate::simd::Real;

/// The `given` weights, or else the quasi-IMPES ones, which cancel the other unknowns in the
/// diagonal block. Their sign makes the diagonal positive. Twin of `weights` in `pressure_system.wgsl`.
///
/// They are normalised in the caller's units, where the equations conserve mass and so may be
/// summed over an aggregate. Normalised after scaling the rows, they triple the iterations.
#[inline(always)]
pub(crate) fn cell_weights<T: Real, const B: usize>(
    diagonal: &Block<T, B>,
    pressure: usize,
    given: Option<&[T; B]>,
) -> [T; B] {
    let (weights, size) = match given {
        Some(given) => (*given, T::ONE),
        None => {
            let weights = invert(diagonal).map(|column| column[pressure]);
            (weights, weights.iter().fold(T::ZERO, |sum, weight| sum + weight.abs()))
        }
    };
    let own = (0..B).fold(T::ZERO, |sum, r| sum + weights[r] * diagonal[pressure][r]);
    let scale = T::of(if own < T::ZERO { -1.0 } else { 1.0 }) / if size > T::ZERO { size } else { T::ONE };
    weights.map(|weight| weight * scale)
}
