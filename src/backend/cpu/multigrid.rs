//! The pressure system and its levels. Twin of the shaders `cpr_*.wgsl` and `multigrid_*.wgsl`.

use std::ops::Range;
use std::sync::Arc;

use super::Matrix;
use crate::matrix::block::{Column, blocks, cells, cells_mut};
use crate::matrix::weights::cell_weights;
use crate::plan::{Hierarchy, sum_of_sources};
use crate::preconditioner::multigrid::{Cycle, DAMPING, OVER_CORRECTION, SINGULAR_PIVOT, Stage};
use crate::simd::{Real, for_block_size, prefetch_beyond};
use crate::workers::{Workers, pieces, take_front};

const ROWS_IN_A_JOB: usize = 512;

const CELLS_IN_A_JOB: usize = 3072;

pub(crate) struct Multigrid<T> {
    hierarchy: Arc<Hierarchy>,
    cycle: Arc<Cycle>,
    /// The pressure column of each of the cells' blocks; on the diagonal, their row sums.
    pressure_columns: Vec<T>,
    cell_columns: Vec<u32>,
    /// The levels' entries, and after them the cells'.
    values: Vec<T>,
    /// The entry that holds each row's sum.
    row_sums: Vec<T>,
    smoother: Vec<T>,
    dense_inverse: Vec<T>,
    rhs: Vec<T>,
    /// Each with two zeros at the end, for what belongs to no aggregate.
    copies: [Vec<T>; 2],
    /// A residual or a corrected solution, for each row or cell.
    scratch: Vec<T>,
}

/// Sets `out[i] = value(i)` for each `i` in `rows`.
#[inline(always)]
fn fill<T: Real>(out: &mut [T], rows: Range<usize>, workers: &Workers, value: impl Fn(usize) -> T + Sync) {
    let jobs = pieces(rows.clone(), ROWS_IN_A_JOB).zip(out[rows].chunks_mut(ROWS_IN_A_JOB));
    workers.map(jobs, |(rows, out)| rows.zip(out).for_each(|(row, out)| *out = value(row)));
}

impl<T: Real> Multigrid<T> {
    pub(super) fn new(hierarchy: &Arc<Hierarchy>, cycle: &Cycle, workers: &Workers) -> Self {
        let (zeros, rows, cells) = (|length| vec![T::ZERO; length], hierarchy.rows(), &hierarchy.cells);
        Self {
            hierarchy: Arc::clone(hierarchy),
            cycle: Arc::new(cycle.clone()),
            pressure_columns: zeros(cells.columns.len() * cells.block_size + 1),
            cell_columns: hierarchy.cell_columns(workers).concat(),
            values: zeros(hierarchy.columns.items.len() + cells.columns.len()),
            row_sums: zeros(rows),
            smoother: zeros(rows),
            dense_inverse: Vec::new(),
            rhs: zeros(rows),
            copies: [zeros(rows + 2), zeros(rows + 2)],
            scratch: zeros(rows.max(cells.rows())),
        }
    }

    pub(super) fn refresh<S: Real>(
        &mut self,
        a: &Matrix<S, T>,
        row_sums: &[T],
        weights: &mut [T],
        are_given: bool,
        workers: &Workers,
    ) {
        let (h, pattern, size) = (&*self.hierarchy, &*a.pattern, a.pattern.block_size);
        let (mut columns, mut values, mut weights) =
            (&mut self.pressure_columns[..], &mut self.values[h.columns.items.len()..], weights);
        let jobs = pattern.jobs().map(|rows| {
            let entries = pattern.entries_of(&rows).len();
            (
                take_front(&mut columns, entries * size),
                take_front(&mut values, entries),
                take_front(&mut weights, rows.len() * size),
                rows,
            )
        });
        workers.map(jobs, |(columns, values, weights, rows)| {
            for_block_size!(size, B => {
                let (a, columns, first) = (blocks::<S, B>(&a.values), cells_mut::<T, B>(columns), pattern.offsets[rows.start] as usize);
                let working = |column: [S; B]| column.map(|value| T::of(value.wide()));
                for (row, weights) in rows.zip(cells_mut::<T, B>(weights)) {
                    let diagonal = pattern.diagonal[row] as usize;
                    *weights = cell_weights(&a[diagonal].map(working), h.pressure, are_given.then_some(weights));
                    for entry in pattern.entries(row) {
                        prefetch_beyond(&a[entry]);
                        let column = if entry == diagonal { cells(row_sums)[row] } else { working(a[entry][h.pressure]) };
                        columns[entry - first] = column;
                        values[entry - first] = (0..B).fold(T::ZERO, |sum, r| sum + weights[r] * column[r]);
                    }
                }
            })
        });
        for (level, rows) in h.levels.iter().enumerate() {
            let entries = h.entries_of(rows);
            let split = if level == 0 { h.columns.items.len() } else { entries.start };
            let (before, after) = self.values.split_at_mut(split);
            let (out, fine, first_fine) = if level == 0 { (before, &*after, split) } else { (after, &*before, 0) };
            fill(out, 0..entries.len(), workers, |at| {
                T::of(sum_of_sources(h.sources.get(entries.start + at), |entry| fine[entry - first_fine].wide()))
            });
        }
        let values = &self.values;
        let own = |row: usize| h.entries_of(&(row..row + 1)).find(|&entry| h.columns.items[entry] as usize == row);
        fill(&mut self.row_sums, 0..h.rows(), workers, |row| own(row).map_or(T::ZERO, |entry| values[entry]));
        fill(&mut self.smoother, 0..h.rows(), workers, |row| {
            let (diagonal, others) = diagonal_and_others(h, values, row);
            // Half the row's magnitude where that is more, which keeps Jacobi from diverging.
            let size = diagonal.abs().max((diagonal.abs() + others) / 2.0);
            T::of(if size > 0.0 { DAMPING / size.copysign(diagonal) } else { 0.0 })
        });
        if h.ends_dense {
            self.invert_last_level();
        }
    }

    /// Gauss–Jordan in place, without pivoting: the matrix is close to diagonally dominant.
    fn invert_last_level(&mut self) {
        let (h, m) = (&*self.hierarchy, &mut self.dense_inverse);
        let rows = h.levels[h.levels.len() - 1].clone();
        let (n, diagonal) = (rows.len(), |row| diagonal_and_others(h, &self.values, rows.start + row).0);
        m.clear();
        m.resize(n * n, T::ZERO);
        for (i, row) in rows.clone().enumerate() {
            for entry in h.entries_of(&(row..row + 1)) {
                m[i * n + h.columns.items[entry] as usize - rows.start] = self.values[entry];
            }
            m[i * n + i] = T::of(diagonal(i));
        }
        for k in 0..n {
            let (pivot, original) = (m[k * n + k].wide(), diagonal(k));
            let pivot = if pivot.abs() > SINGULAR_PIVOT * original.abs() { pivot } else { original };
            let reciprocal = T::of(if pivot == 0.0 { 0.0 } else { 1.0 / pivot });
            m[k * n + k] = T::ONE;
            m[k * n..][..n].iter_mut().for_each(|value| *value = *value * reciprocal);
            let pivot_row = m[k * n..][..n].to_vec();
            for (_, row) in m.chunks_exact_mut(n).enumerate().filter(|&(i, _)| i != k) {
                let factor = std::mem::replace(&mut row[k], T::ZERO);
                row.iter_mut().zip(&pivot_row).for_each(|(value, &pivot)| *value -= factor * pivot);
            }
        }
    }

    pub(super) fn cycle(&mut self, weights: &[T], r: &[T], workers: &Workers) {
        let hierarchy = Arc::clone(&self.hierarchy);
        let (h, size) = (&*hierarchy, hierarchy.cells.block_size);
        let jobs = self
            .scratch
            .chunks_mut(CELLS_IN_A_JOB)
            .zip(weights.chunks(CELLS_IN_A_JOB * size).zip(r.chunks(CELLS_IN_A_JOB * size)));
        workers.map(jobs, |(out, (weights, r))| {
            for_block_size!(size, B => {
                for ((out, weights), r) in out.iter_mut().zip(cells::<T, B>(weights)).zip(cells::<T, B>(r)) {
                    *out = (1..B).fold(weights[0] * r[0], |sum, k| sum + weights[k] * r[k]);
                }
            })
        });
        self.restrict(0, workers);
        let cycle = Arc::clone(&self.cycle);
        self.run(h, &cycle, &cycle.whole.stages, workers);
    }

    fn run(&mut self, h: &Hierarchy, cycle: &Cycle, stages: &[Stage], workers: &Workers) {
        for &stage in stages {
            let Self { values, row_sums, rhs, smoother, scratch, copies, .. } = self;
            let residual = |x: &[T], row: usize| {
                let (entries, own) = (h.entries_of(&(row..row + 1)), x[row]);
                let terms = values[entries.clone()].iter().zip(&h.columns.items[entries]);
                terms.fold(rhs[row] - row_sums[row] * own, |rest, (&value, &column)| {
                    rest - value * (x[column as usize] - own)
                })
            };
            match stage {
                Stage::Small => cycle.small.iter().for_each(|small| self.run(h, cycle, &small.stages, workers)),
                Stage::Down { level, copy } => {
                    fill(scratch, h.levels[level].clone(), workers, |row| residual(&copies[copy], row));
                    self.restrict(level + 1, workers);
                }
                Stage::Up { level, copy, coarse_copy, factor } => {
                    let rows = h.levels[level].clone();
                    let (own, coarse, factor) = (&copies[copy], &copies[coarse_copy], T::of(factor.into()));
                    fill(scratch, rows.clone(), workers, |row| own[row] + factor * coarse[h.aggregate[row] as usize]);
                    fill(&mut copies[1 - copy], rows, workers, |row| {
                        scratch[row] + smoother[row] * residual(scratch, row)
                    });
                }
                Stage::Dense => {
                    let rows = h.levels[h.levels.len() - 1].clone();
                    for (x, inverse) in
                        copies[0][rows.clone()].iter_mut().zip(self.dense_inverse.chunks_exact(rows.len()))
                    {
                        *x = inverse.iter().zip(&rhs[rows.clone()]).fold(T::ZERO, |sum, (&a, &b)| sum + a * b);
                    }
                }
            }
        }
    }

    /// Sums `scratch` over the aggregates of `level`, and takes its first smoothing step.
    fn restrict(&mut self, level: usize, workers: &Workers) {
        let Self { hierarchy, scratch, rhs, smoother, copies, .. } = self;
        let (rows, members) = (hierarchy.levels[level].clone(), &hierarchy.members);
        let outputs =
            rhs[rows.clone()].chunks_mut(ROWS_IN_A_JOB).zip(copies[0][rows.clone()].chunks_mut(ROWS_IN_A_JOB));
        workers.map(pieces(rows, ROWS_IN_A_JOB).zip(outputs), |(rows, (rhs, x))| {
            for ((row, rhs), x) in rows.zip(rhs).zip(x) {
                *rhs = members.get(row).iter().fold(T::ZERO, |sum, &member| sum + scratch[member as usize]);
                *x = smoother[row] * *rhs;
            }
        });
    }

    pub(super) fn residual(&self, r: &[T], out: &mut [T], workers: &Workers) {
        let (h, x, mut rest) = (&*self.hierarchy, &self.copies[self.cycle.whole.result], out);
        let correction = OVER_CORRECTION;
        let (size, diagonal_mark) = (h.cells.block_size, h.rows() as u32 + 1);
        workers.map(h.cells.jobs().map(|rows| (take_front(&mut rest, rows.len() * size), rows)), |(out, rows)| {
            for_block_size!(size, B, I => {
                for (row, out) in rows.zip(cells_mut::<T, B>(out)) {
                    let (entries, own) = (h.cells.entries(row), x[h.cell_aggregate[row] as usize]);
                    let mut sum = Column::<T, B, I>::splat(T::ZERO);
                    for (entry, &column) in entries.clone().zip(&self.cell_columns[entries]) {
                        let entries = &self.pressure_columns[entry * B..][..B + 1];
                        // The marked column reads a zero, so the row sum meets −own, and its sign is turned.
                        let sign = T::of(if column == diagonal_mark { -1.0 } else { 1.0 });
                        sum = sum.plus_product(Column::load(entries), Column::splat(sign * (x[column as usize] - own)));
                    }
                    Column::load(&cells::<T, B>(r)[row]).plus_product(sum, Column::splat(T::of(-correction))).store(out);
                }
            })
        });
    }

    pub(super) fn add_pressure(&self, z: &mut [T], workers: &Workers) {
        let (h, x, correction) = (&*self.hierarchy, &self.copies[self.cycle.whole.result], T::of(OVER_CORRECTION));
        let size = h.cells.block_size;
        workers.map(
            z.chunks_mut(CELLS_IN_A_JOB * size).zip(h.cell_aggregate.chunks(CELLS_IN_A_JOB)),
            |(z, aggregates)| {
                z.chunks_exact_mut(size)
                    .zip(aggregates)
                    .for_each(|(z, &aggregate)| z[h.pressure] += correction * x[aggregate as usize]);
            },
        );
    }
}

/// A row's diagonal entry, and the summed magnitude of its others.
fn diagonal_and_others<T: Real>(h: &Hierarchy, values: &[T], row: usize) -> (f64, f64) {
    h.entries_of(&(row..row + 1)).fold((0.0, 0.0), |(diagonal, others), entry| match values[entry].wide() {
        sum if h.columns.items[entry] as usize == row => (diagonal + sum, others),
        value => (diagonal - value, others + value.abs()),
    })
}
