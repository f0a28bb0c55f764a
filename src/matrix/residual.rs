//! The true residual and its norm, in `f64` from the caller's own values.

use super::Values;
use super::block::{blocks, cells, cells_mut};
use super::rounding::unit_scale;
use super::wells::WellSet;
use crate::simd::{dot, for_block_size, prefetch_beyond, vectorised};
use crate::workers::{Workers, take_front};

/// Scalars in one thread's share of a vector.
pub(crate) const VECTOR_JOB: usize = 6_144;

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

/// Writes b − (A − Σ CᵀD⁻¹B) x to `out`, and returns its norm.
pub(crate) fn residual(a: &Values, wells: &WellSet, b: &[f64], x: &[f64], out: &mut [f64], workers: &Workers) -> f64 {
    let (pattern, size) = (a.pattern, a.pattern.block_size);
    let mut rest = &mut *out;
    workers.map(pattern.jobs().map(|rows| (take_front(&mut rest, rows.len() * size), rows)), |(out, rows)| {
        a.with_rows(rows.clone(), |values| {
            for_block_size!(size, B => {
                let (values, x, b) = (blocks::<f64, B>(values), cells::<f64, B>(x), cells::<f64, B>(b));
                let first = pattern.offsets[rows.start] as usize;
                for (row, out) in rows.zip(cells_mut::<f64, B>(out)) {
                    let entries = pattern.entries(row);
                    let mut sums = [[0.0; B]; B];
                    for (block, &column) in values[entries.start - first..].iter().zip(&pattern.columns[entries]) {
                        prefetch_beyond(block);
                        let x = &x[column as usize];
                        for r in 0..B {
                            for c in 0..B {
                                sums[r][c] += block[r][c] * x[c];
                            }
                        }
                    }
                    *out = std::array::from_fn(|r| b[row][r] - sums[r].iter().sum::<f64>());
                }
            })
        });
    });
    wells.add_product(1.0, x, out, workers);
    norm(out, workers)
}
