//! Row-major dense matrices whose size is known only at run time.

use crate::matrix::rounding::unit_scale;

/// Runs `$body` with the usual values of `$size` as constants, so that its loops unroll.
macro_rules! with_usual_size {
    ($size:ident => $body:expr) => {
        with_usual_size!($size => $body; 1 2 3 4)
    };
    ($size:ident => $body:expr; $($usual:literal)*) => {
        match $size {
            $($usual => {
                let $size: usize = $usual;
                $body
            })*
            _ => $body,
        }
    };
}
pub(super) use with_usual_size;

/// `out += factor · left · right`, where `left` is square and the others have `width` columns.
#[inline(always)]
pub(super) fn add_product(out: &mut [f64], factor: f64, left: &[f64], right: &[f64], [size, width]: [usize; 2]) {
    let (out, left, right) = (&mut out[..size * width], &left[..size * size], &right[..size * width]);
    for row in 0..size {
        for inner in 0..size {
            let (left, right) = (factor * left[row * size + inner], &right[inner * width..][..width]);
            out[row * width..][..width].iter_mut().zip(right).for_each(|(out, right)| *out += left * right);
        }
    }
}

/// The scratch that [`invert`] needs.
pub(super) fn room_to_invert(size: usize) -> Vec<f64> {
    vec![0.0; 3 * size * (size + 1)]
}

/// `None` for a matrix that is singular to working precision in any units.
#[inline(always)]
pub(super) fn invert(matrix: &mut [f64], size: usize, scratch: &mut [f64]) -> Option<()> {
    // A row is its entries, its row of the inverse, and the magnitudes that went into its entries, by
    // which a pivot left over from cancellation can be told from one that is merely small.
    let (matrix, width, magnitudes) = (&mut matrix[..size * size], 3 * size, 2 * size);
    let (rows, pivot_row) = scratch[..(size + 1) * width].split_at_mut(size * width);
    for index in 0..size {
        let (row, given) = (&mut rows[index * width..][..width], &matrix[index * size..][..size]);
        let scale = unit_scale(given.iter().fold(0.0, |largest, value| value.abs().max(largest)));
        for (column, value) in given.iter().enumerate() {
            (row[column], row[size + column], row[magnitudes + column]) = (value * scale, 0.0, (value * scale).abs());
        }
        row[size + index] = scale;
    }
    for k in 0..size {
        let entry = |row: usize| rows[row * width + k].abs();
        let significant = |&row: &usize| entry(row) > 8.0 * f64::EPSILON * rows[row * width + magnitudes + k];
        let best = (k..size).filter(significant).max_by(|&a, &b| entry(a).total_cmp(&entry(b)))?;
        let reciprocal = rows[best * width + k].recip();
        pivot_row
            .iter_mut()
            .zip(&rows[best * width..][..width])
            .for_each(|(scaled, value)| *scaled = value * reciprocal);
        pivot_row[magnitudes..].iter_mut().for_each(|magnitude| *magnitude = magnitude.abs());
        rows.copy_within(k * width..(k + 1) * width, best * width);
        for index in (0..size).filter(|&index| index != k) {
            let row = &mut rows[index * width..][..width];
            let factor = row[k];
            if factor != 0.0 {
                row[..magnitudes].iter_mut().zip(&*pivot_row).for_each(|(value, pivot)| *value -= factor * pivot);
                for (magnitude, pivot) in row[magnitudes..].iter_mut().zip(&pivot_row[magnitudes..]) {
                    *magnitude = if factor.abs() * pivot > *magnitude { factor.abs() * pivot } else { *magnitude };
                }
            }
        }
        rows[k * width..][..width].copy_from_slice(pivot_row);
    }
    (0..size).for_each(|row| matrix[row * size..][..size].copy_from_slice(&rows[row * width + size..][..size]));
    matrix.iter().all(|value| value.is_finite()).then_some(())
}
