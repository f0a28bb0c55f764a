//! The pressure system and its levels. Twin of the shaders `cpr_*.wgsl` and `multigrid_*.wgsl`.

use std::sync::Arc;

use super::level::{Level, nowhere};
use super::product::Matrix;
use crate::host::{Workers, pieces, take_front, zeros};
use crate::matrix::block::{Column, blocks, cells, cells_mut};
use crate::matrix::weights::cell_weights;
use crate::plan::cycle::{Cycle, OVER_CORRECTION, SINGULAR_PIVOT, Stage};
use crate::plan::{Hierarchy, sum_of_sources};
use crate::simd::{Real, for_block_size, prefetch_beyond};

const ENTRIES_IN_A_JOB: usize = 2048;
const CELLS_IN_A_JOB: usize = 2048;

pub(crate) struct Multigrid<T> {
    hierarchy: Arc<Hierarchy>,
    cycle: Arc<Cycle>,
    /// The pressure column of each of the cells' blocks; on the diagonal, their negated row sums.
    pressure_columns: Vec<T>,
    cell_columns: Vec<u32>,
    /// The levels' entries, the cells' entries, and a zero.
    values: Vec<T>,
    levels: Vec<Level<T>>,
    dense_inverse: Vec<T>,
    /// The cells' weighted residuals, laid out as a level's vector is.
    weighted: Vec<T>,
    /// The cycle's result, and zeros for the cells without an aggregate and for the diagonal.
    pressures: Vec<T>,
}

impl<T: Real> Multigrid<T> {
    pub(super) fn new(hierarchy: &Arc<Hierarchy>, cycle: &Cycle, workers: &Workers) -> Self {
        let cells = &hierarchy.cells;
        let entries = hierarchy.columns.items.len() + cells.columns.len();
        Self {
            hierarchy: Arc::clone(hierarchy),
            cycle: Arc::new(cycle.clone()),
            pressure_columns: zeros(cells.columns.len() * cells.block_size + 1),
            cell_columns: workers
                .concat(&hierarchy.cell_columns(workers).iter().map(Vec::as_slice).collect::<Vec<_>>()),
            values: zeros(entries + 1),
            levels: workers.map(0..hierarchy.levels.len(), |level| Level::new(hierarchy, level, entries as u32)),
            dense_inverse: Vec::new(),
            weighted: zeros(nowhere(cells.rows()) + 1),
            pressures: zeros(hierarchy.rows() + 2),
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
                        // The diagonal's column reads a zero in `residual`, so the row sum meets −pᵢ there.
                        columns[entry - first] = if entry == diagonal { column.map(|sum| T::ZERO - sum) } else { column };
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
            workers.map(pieces(entries, ENTRIES_IN_A_JOB).zip(out.chunks_mut(ENTRIES_IN_A_JOB)), |(entries, out)| {
                for (at, out) in entries.zip(out) {
                    *out = T::of(sum_of_sources(h.sources.get(at), |entry| fine[entry - first_fine].wide()));
                }
            });
        }
        self.levels.iter_mut().for_each(|level| level.refresh(&self.values, workers));
        if h.ends_dense {
            self.invert_last_level();
        }
    }

    /// Gauss–Jordan in place, without pivoting: the matrix is close to diagonally dominant.
    fn invert_last_level(&mut self) {
        let (h, m) = (&*self.hierarchy, &mut self.dense_inverse);
        let rows = h.levels[h.levels.len() - 1].clone();
        let (n, diagonal) = (rows.len(), |row| diagonal(h, &self.values, rows.start + row));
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
            .weighted
            .chunks_mut(CELLS_IN_A_JOB)
            .zip(weights.chunks(CELLS_IN_A_JOB * size).zip(r.chunks(CELLS_IN_A_JOB * size)));
        workers.map(jobs, |(out, (weights, r))| {
            for_block_size!(size, B => {
                for ((out, weights), r) in out.iter_mut().zip(cells::<T, B>(weights)).zip(cells::<T, B>(r)) {
                    *out = (1..B).fold(weights[0] * r[0], |sum, k| sum + weights[k] * r[k]);
                }
            })
        });
        self.levels[0].restrict(&self.weighted, workers);
        let cycle = Arc::clone(&self.cycle);
        self.run(&cycle, &cycle.whole.stages, workers);
        let rows = h.levels[0].len();
        self.pressures[..rows].copy_from_slice(&self.levels[0].copies[cycle.whole.result][..rows]);
    }

    fn run(&mut self, cycle: &Cycle, stages: &[Stage], workers: &Workers) {
        for &stage in stages {
            match stage {
                Stage::Small => cycle.small.iter().for_each(|small| self.run(cycle, &small.stages, workers)),
                Stage::Down { level, copy } => {
                    let (fine, coarse) = self.levels.split_at_mut(level + 1);
                    fine[level].find_residual(copy, workers);
                    coarse[0].restrict(&fine[level].scratch, workers);
                }
                Stage::Up { level, copy, coarse_copy, factor } => {
                    let (fine, coarse) = self.levels.split_at_mut(level + 1);
                    fine[level].correct(copy, &coarse[0].copies[coarse_copy], T::of(factor.into()), workers);
                }
                Stage::Dense => {
                    let last = self.levels.len() - 1;
                    let (Level { rhs, copies: [x, _], .. }, rows) =
                        (&mut self.levels[last], self.hierarchy.levels[last].len());
                    for (x, inverse) in x.iter_mut().zip(self.dense_inverse.chunks_exact(rows)) {
                        *x = inverse.iter().zip(&*rhs).fold(T::ZERO, |sum, (&a, &b)| sum + a * b);
                    }
                }
            }
        }
    }

    pub(super) fn residual(&self, r: &[T], out: &mut [T], workers: &Workers) {
        let (h, x, mut rest) = (&*self.hierarchy, &self.pressures, out);
        let size = h.cells.block_size;
        workers.map(h.cells.jobs().map(|rows| (take_front(&mut rest, rows.len() * size), rows)), |(out, rows)| {
            for_block_size!(size, B, isa => {
                for (row, out) in rows.zip(cells_mut::<T, B>(out)) {
                    let (entries, own) = (h.cells.entries(row), x[h.cell_aggregate[row] as usize]);
                    let mut sum = Column::<T, B, _>::splat(isa, T::ZERO);
                    let pressure_columns = &self.pressure_columns[entries.start * B..=entries.end * B];
                    prefetch_beyond(&self.cell_columns[entries.start]);
                    for (entries, &column) in pressure_columns.windows(B + 1).step_by(B).zip(&self.cell_columns[entries]) {
                        prefetch_beyond(&entries[0]);
                        sum = sum.plus_product(Column::load(isa, entries), Column::splat(isa, x[column as usize] - own));
                    }
                    Column::load(isa, &cells::<T, B>(r)[row]).plus_product(sum, Column::splat(isa, T::of(-OVER_CORRECTION))).store(out);
                }
            })
        });
    }

    pub(super) fn add_pressure(&self, z: &mut [T], workers: &Workers) {
        let (h, x, correction) = (&*self.hierarchy, &self.pressures, T::of(OVER_CORRECTION));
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

fn diagonal<T: Real>(h: &Hierarchy, values: &[T], row: usize) -> f64 {
    let signed = |entry: usize| values[entry].wide() * if h.columns.items[entry] as usize == row { 1.0 } else { -1.0 };
    h.entries_of(&(row..row + 1)).map(signed).sum()
}
