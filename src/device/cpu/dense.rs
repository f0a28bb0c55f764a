//! The last multigrid level. Twin of `shaders/invert.wgsl` and `dense_product.wgsl`.

use crate::matrix::Sparse;
use crate::simd::{Real, dot, vectorised};

/// Gauss–Jordan in place, without pivoting: the matrix is close to diagonally dominant. Each pivot comes
/// from its row's sum, and so without cancellation (Grassmann, Taksar and Heyman, 1985). Where it
/// vanishes, as in a sealed compartment, that unknown is held at zero.
pub(super) fn invert<T: Real>(pattern: &Sparse, values: &[T], m: &mut [T]) {
    let n = pattern.rows();
    m.fill(T::ZERO);
    for row in 0..n {
        pattern.range(row).skip(1).for_each(|at| m[row * n + pattern.entries[at].column as usize] = values[at]);
    }
    let mut sums: Vec<T> = (0..n).map(|row| values[pattern.range(row).start]).collect();
    let mut pivot_row = vec![T::ZERO; n];
    vectorised!(for k in 0..n {
        let magnitude: f64 = values[pattern.range(k)][1..].iter().map(|value| value.wide().abs()).sum();
        let pivot = m[k * n..][k + 1..n].iter().fold(sums[k], |pivot, &value| pivot - value);
        let is_regular = pivot.wide().abs() > T::EPSILON * magnitude;
        let (reciprocal, sum) = if is_regular { (T::ONE / pivot, sums[k] / pivot) } else { (T::ZERO, T::ONE) };
        m[k * n + k] = T::ONE;
        pivot_row.iter_mut().zip(&m[k * n..]).for_each(|(scaled, &value)| *scaled = value * reciprocal);
        for (row, own_sum) in m.chunks_exact_mut(n).zip(&mut sums) {
            let factor = std::mem::replace(&mut row[k], T::ZERO);
            row.iter_mut().zip(&pivot_row).for_each(|(value, &pivot)| *value -= factor * pivot);
            *own_sum -= factor * sum;
        }
        m[k * n..][..n].copy_from_slice(&pivot_row);
    })
}

pub(super) fn product<T: Real>(matrix: &[T], x: &[T], y: &mut [T]) {
    vectorised!(y.iter_mut().zip(matrix.chunks_exact(x.len())).for_each(|(y, row)| *y = T::of(dot(row, x))))
}
