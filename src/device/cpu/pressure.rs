//! Kernels on the pressure of a matrix. Twins of the shaders of the same names.

use super::product::Matrix;
use crate::host::{Workers, take_front};
use crate::matrix::block::{Column, blocks, cells, cells_mut};
use crate::matrix::rounding::ROW_SUM_NOISE;
use crate::matrix::weights::cell_weights;
use crate::simd::{Real, for_block_size, prefetch_beyond};

const CELLS_IN_A_JOB: usize = 2048;

pub(super) fn system<S: Real, T: Real>(
    a: &Matrix<S, T>,
    are_given: bool,
    [mut weights, mut columns, values]: [&mut [T]; 3],
    workers: &Workers,
) {
    let pressure = a.pressure.unwrap_or(0);
    let (pattern, size) = (&*a.pattern, a.pattern.block_size);
    let (mut values, mut well_shares) = values.split_at_mut(pattern.columns.len());
    let jobs = pattern.jobs().map(|rows| {
        let (entries, cells) = (pattern.entries_of(&rows).len(), rows.len());
        let of_entries = [take_front(&mut columns, entries * size), take_front(&mut values, entries)];
        (of_entries, [take_front(&mut weights, cells * size), take_front(&mut well_shares, cells)], rows)
    });
    workers.map(jobs, |([columns, values], [weights, well_shares], rows)| {
        for_block_size!(size, B => {
            let (blocks, columns, first) = (blocks::<S, B>(&a.values), cells_mut::<T, B>(columns), pattern.offsets[rows.start] as usize);
            let working = |column: [S; B]| column.map(|value| T::of(value.wide()));
            for (row, weights) in rows.clone().zip(cells_mut::<T, B>(weights)) {
                let (diagonal, entries) = (pattern.diagonal[row] as usize, pattern.entries(row));
                let own = blocks[diagonal].map(working);
                *weights = cell_weights(&own, pressure, are_given.then_some(weights));
                let weighted = |column: [T; B]| (1..B).fold(weights[0] * column[0], |sum, r| sum + weights[r] * column[r]);
                let mut sums = cells::<T, B>(&a.row_sums)[row];
                for entry in entries {
                    prefetch_beyond(&blocks[entry]);
                    let column = working(blocks[entry][pressure]);
                    (columns[entry - first], values[entry - first]) = (column, weighted(column));
                    if Matrix::<S, T>::IS_WIDE {
                        (0..B).for_each(|r| sums[r] += column[r]);
                    }
                }
                let magnitude = (0..B).fold(T::ZERO, |sum, r| sum + (weights[r] * own[pressure][r]).abs());
                let (sum, noise) = (weighted(sums), T::of(ROW_SUM_NOISE) * magnitude);
                (columns[diagonal - first], values[diagonal - first]) = (sums, if sum.abs() <= noise { T::ZERO } else { sum });
            }
        });
        well_shares.fill(T::ZERO);
        if let Some((wells, scale)) = &a.wells {
            for (cell, sums) in wells.row_sums_in(&rows) {
                let (own, weights) = (cell - rows.start, &weights[(cell - rows.start) * size..]);
                well_shares[own] -= T::of(scale * sums.iter().zip(weights).map(|(sum, weight)| sum * weight.wide()).sum::<f64>());
            }
        }
    });
}

pub(super) fn weigh<T: Real>(weights: &[T], r: &[T], weighted: &mut [T], workers: &Workers) {
    let size = r.len() / weighted.len();
    let jobs = weighted
        .chunks_mut(CELLS_IN_A_JOB)
        .zip(weights.chunks(CELLS_IN_A_JOB * size).zip(r.chunks(CELLS_IN_A_JOB * size)));
    workers.map(jobs, |(out, (weights, r))| {
        for_block_size!(size, B => {
            for ((out, weights), r) in out.iter_mut().zip(cells::<T, B>(weights)).zip(cells::<T, B>(r)) {
                *out = (1..B).fold(weights[0] * r[0], |sum, k| sum + weights[k] * r[k]);
            }
        })
    });
}

pub(super) fn residual<S: Real, T: Real>(
    a: &Matrix<S, T>,
    [columns, p, r]: [&[T]; 3],
    out: &mut [T],
    workers: &Workers,
) {
    let (pattern, size, mut rest) = (&*a.pattern, a.pattern.block_size, &mut *out);
    workers.map(pattern.jobs().map(|rows| (take_front(&mut rest, rows.len() * size), rows)), |(out, rows)| {
        for_block_size!(size, B, isa => {
            for (row, out) in rows.zip(cells_mut::<T, B>(out)) {
                let (entries, own) = (pattern.entries(row), p[row]);
                if B == 1 {
                    // Registers would only hold padding.
                    let terms = columns[entries.clone()].iter().zip(&pattern.columns[entries]);
                    let rest = r[row] - columns[pattern.diagonal[row] as usize] * own;
                    out[0] = terms.fold(rest, |rest, (&value, &column)| rest - value * (p[column as usize] - own));
                    continue;
                }
                // The diagonal's own turn in the loop adds nothing.
                let row_sums = Column::<T, B, _>::load_at(isa, columns, pattern.diagonal[row] as usize * B);
                let mut sum = row_sums.times(Column::splat(isa, own));
                prefetch_beyond(&pattern.columns[entries.start]);
                let of_entries = columns[entries.start * B..=entries.end * B].windows(B + 1).step_by(B);
                for (entries, &column) in of_entries.zip(&pattern.columns[entries]) {
                    prefetch_beyond(&entries[0]);
                    sum = sum.plus_product(Column::load(isa, entries), Column::splat(isa, p[column as usize] - own));
                }
                Column::load(isa, &cells::<T, B>(r)[row]).minus(sum).store(out);
            }
        })
    });
    if let Some((wells, scale)) = &a.wells {
        wells.add_product(
            *scale,
            |cell, unknown| if Some(unknown) == a.pressure { p[cell].wide() } else { 0.0 },
            out,
            workers,
        );
    }
}

pub(super) fn add<T: Real>(unknown: usize, p: &[T], z: &mut [T], workers: &Workers) {
    let size = z.len() / p.len();
    workers.map(z.chunks_mut(CELLS_IN_A_JOB * size).zip(p.chunks(CELLS_IN_A_JOB)), |(z, p)| {
        z.chunks_exact_mut(size).zip(p).for_each(|(z, &p)| z[unknown] += p);
    });
}
