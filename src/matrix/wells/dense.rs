//! Row-major dense matrices whose size is known only at run time.

use crate::matrix::rounding::unit_scale;

/// `out += factor · left · right`, where `right` has `width` columns.
pub(super) fn add_product(out: &mut [f64], factor: f64, left: &[f64], right: &[f64], width: usize) {
    let inner = right.len() / width;
    for (out, left) in out.chunks_exact_mut(width).zip(left.chunks_exact(inner)) {
        for (left, right) in left.iter().zip(right.chunks_exact(width)) {
            out.iter_mut().zip(right).for_each(|(out, right)| *out += factor * left * right);
        }
    }
}

pub(super) fn product(left: &[f64], right: &[f64], width: usize) -> Vec<f64> {
    let mut out = vec![0.0; left.len() / (right.len() / width) * width];
    add_product(&mut out, 1.0, left, right, width);
    out
}

/// The inverse, or `None` for a matrix that is singular to working precision in any units.
pub(super) fn inverse(matrix: &[f64], size: usize) -> Option<Vec<f64>> {
    let largest = |largest: f64, value: &f64| largest.max(value.abs());
    // Each row carries the magnitudes that went into its entries, so that a pivot left over from
    // cancellation can be told from one that is merely small.
    let mut rows: Vec<(Vec<f64>, Vec<f64>)> = Vec::with_capacity(size);
    for (index, row) in matrix.chunks_exact(size).enumerate() {
        let scale = unit_scale(row.iter().fold(0.0, largest));
        let identity = (0..size).map(|column| f64::from(column == index));
        let values: Vec<f64> = row.iter().copied().chain(identity).map(|value| value * scale).collect();
        let magnitudes = values[..size].iter().map(|value| value.abs()).collect();
        rows.push((values, magnitudes));
    }
    for k in 0..size {
        let significant = |&row: &usize| rows[row].0[k].abs() > 8.0 * f64::EPSILON * rows[row].1[k];
        let best = (k..size).filter(significant).max_by(|&a, &b| rows[a].0[k].abs().total_cmp(&rows[b].0[k].abs()))?;
        rows.swap(k, best);
        let (mut pivot_row, mut pivot_magnitudes) = std::mem::take(&mut rows[k]);
        let pivot = pivot_row[k];
        pivot_row.iter_mut().for_each(|value| *value /= pivot);
        pivot_magnitudes.iter_mut().for_each(|value| *value /= pivot.abs());
        for (values, magnitudes) in rows.iter_mut().filter(|row| row.0.get(k).is_some_and(|&value| value != 0.0)) {
            let factor = values[k];
            values.iter_mut().zip(&pivot_row).for_each(|(value, pivot)| *value -= factor * pivot);
            let pairs = magnitudes.iter_mut().zip(&pivot_magnitudes);
            pairs.for_each(|(magnitude, pivot)| *magnitude = magnitude.max(factor.abs() * pivot));
        }
        rows[k] = (pivot_row, pivot_magnitudes);
    }
    let inverse: Vec<f64> = rows.iter().flat_map(|row| &row.0[size..]).copied().collect();
    inverse.iter().all(|value| value.is_finite()).then_some(inverse)
}
