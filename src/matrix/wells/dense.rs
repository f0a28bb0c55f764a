//! Row-major dense matrices whose size is known only at run time.

use crate::matrix::rounding::unit_scale;

/// `out += factor · left · right`, where `right` has `width` columns.
pub(super) fn add_product(out: &mut [f64], factor: f64, left: &[f64], right: &[f64], width: usize) {
    // The usual shapes as constants, so that their loops unroll.
    match (right.len(), width) {
        (16, 4) => add_sized_product(out, factor, left, &right[..16], 4),
        (12, 3) => add_sized_product(out, factor, left, &right[..12], 3),
        (9, 3) => add_sized_product(out, factor, left, &right[..9], 3),
        _ => add_sized_product(out, factor, left, right, width),
    }
}

#[inline(always)]
fn add_sized_product(out: &mut [f64], factor: f64, left: &[f64], right: &[f64], width: usize) {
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
    // A row is its entries, its row of the inverse, and the magnitudes that went into its entries, by
    // which a pivot left over from cancellation can be told from one that is merely small.
    let (width, magnitudes) = (3 * size, 2 * size);
    let mut rows = vec![0.0; (size + 1) * width];
    let (rows, pivot_row) = rows.split_at_mut(size * width);
    for (index, (row, given)) in rows.chunks_exact_mut(width).zip(matrix.chunks_exact(size)).enumerate() {
        let scale = unit_scale(given.iter().fold(0.0, largest));
        row[size + index] = scale;
        for (column, value) in given.iter().enumerate() {
            (row[column], row[magnitudes + column]) = (value * scale, (value * scale).abs());
        }
    }
    for k in 0..size {
        let entry = |row: usize| rows[row * width + k].abs();
        let significant = |&row: &usize| entry(row) > 8.0 * f64::EPSILON * rows[row * width + magnitudes + k];
        let best = (k..size).filter(significant).max_by(|&a, &b| entry(a).total_cmp(&entry(b)))?;
        let pivot = rows[best * width + k];
        pivot_row.iter_mut().zip(&rows[best * width..]).for_each(|(scaled, value)| *scaled = value / pivot);
        pivot_row[magnitudes..].iter_mut().for_each(|magnitude| *magnitude = magnitude.abs());
        rows.copy_within(k * width..(k + 1) * width, best * width);
        for row in rows.chunks_exact_mut(width).filter(|row| row[k] != 0.0) {
            let factor = row[k];
            row[..magnitudes].iter_mut().zip(&*pivot_row).for_each(|(value, pivot)| *value -= factor * pivot);
            let pairs = row[magnitudes..].iter_mut().zip(&pivot_row[magnitudes..]);
            pairs.for_each(|(magnitude, pivot)| *magnitude = magnitude.max(factor.abs() * pivot));
        }
        rows[k * width..][..width].copy_from_slice(pivot_row);
    }
    let inverse: Vec<f64> = rows.chunks_exact(width).flat_map(|row| &row[size..magnitudes]).copied().collect();
    inverse.iter().all(|value| value.is_finite()).then_some(inverse)
}
