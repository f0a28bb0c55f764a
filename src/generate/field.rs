//! Spatially correlated random fields.

use fastrand::Rng;
use rayon::prelude::*;

use super::grid::Grid;

/// Small enough for the sums to stay in the first-level cache through all taps.
const CHUNK: usize = 2048;

/// A field of mean 0 and variance 1, correlated over about `reach` cells along x, y and z.
///
/// As `angle` goes from 0 to a right angle, the field turns smoothly into an independent one.
pub(super) fn correlated(grid: Grid, reach: [f64; 3], angle: f64, rng: &mut Rng) -> Vec<f64> {
    let (sin, cos) = angle.sin_cos();
    let mut field: Vec<f64> =
        (0..grid.cell_count()).map(|_| cos * (rng.f64() - 0.5) + sin * (rng.f64() - 0.5)).collect();
    for (axis, reach) in reach.into_iter().enumerate() {
        field = blur(&field, grid.stride(axis), grid.0[axis], reach);
    }

    let count = field.len() as f64;
    let mean = field.iter().sum::<f64>() / count;
    let variance = field.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / count;
    let scale = if variance > 0.0 { variance.sqrt().recip() } else { 0.0 };
    field.iter_mut().for_each(|value| *value = (*value - mean) * scale);
    field
}

/// A periodic Gaussian blur along the axis that has `length` cells, `stride` apart.
fn blur(field: &[f64], stride: usize, length: usize, reach: f64) -> Vec<f64> {
    let taps = gaussian_taps(length, reach);
    // A periodic shift along the axis is a rotation of each slab.
    let slab = stride * length;
    let mut blurred = vec![0.0; field.len()];
    blurred.par_chunks_mut(slab).zip(field.par_chunks(slab)).for_each(|(sums, source)| {
        sums.par_chunks_mut(CHUNK).enumerate().for_each(|(chunk, sums)| {
            for &(shift, weight) in &taps {
                let start = (chunk * CHUNK + shift * stride) % slab;
                let (straight, wrapped) = sums.split_at_mut(sums.len().min(slab - start));
                for (sums, source) in [(straight, &source[start..]), (wrapped, source)] {
                    sums.iter_mut().zip(source).for_each(|(sum, value)| *sum += weight * value);
                }
            }
        });
    });
    blurred
}

/// Shifts and weights out to four standard deviations, folded onto a period of `length`.
fn gaussian_taps(length: usize, deviation: f64) -> Vec<(usize, f64)> {
    let radius = (4.0 * deviation).round() as isize;
    let mut weights = vec![0.0; length];
    for offset in -radius..=radius {
        weights[offset.rem_euclid(length as isize) as usize] += (-0.5 * (offset as f64 / deviation).powi(2)).exp();
    }
    weights.into_iter().enumerate().filter(|&(_, weight)| weight > 0.0).collect()
}
