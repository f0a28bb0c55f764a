//! The multigrid levels of the pressure system, stored one after another as a single matrix.
//!
//! The cells themselves are no level: the block smoother stands in for theirs, and smoothing them
//! again saves at most one iteration in ten.

use std::ops::Range;
use std::sync::Arc;

use super::aggregates::{Coarsening, Graph, NO_AGGREGATE, SUBTRACTED};
use crate::host::{Groups, Workers, take_front, zeros};
use crate::matrix::block::{blocks, cells, transpose};
use crate::matrix::weights::cell_weights;
use crate::matrix::wells::WellSet;
use crate::matrix::{Pattern, Values};
use crate::simd::for_block_size;

/// The most rows in a level that is inverted. Its matrix fits a workgroup's memory.
pub(crate) const DENSE_ROWS: usize = 40;

pub(crate) struct Hierarchy {
    pub cells: Arc<Pattern>,
    pub pressure: usize,
    /// The row of the first level that each cell belongs to, or `self.rows()` for none.
    pub cell_aggregate: Vec<u32>,
    /// The rows of each level, finest first.
    pub levels: Vec<Range<usize>>,
    /// Whether the last level is small enough to invert. Otherwise it did not coarsen, and is only smoothed.
    pub ends_dense: bool,
    /// The columns of each row. The diagonal entry holds the row's sum.
    pub columns: Groups,
    /// The row of the next level that each row belongs to, or `self.rows()` for none.
    pub aggregate: Vec<u32>,
    /// The rows of the level before, or the cells, that make up each row.
    pub members: Groups,
    /// The entries that add up to each entry. The cells' entries are counted after all others.
    pub sources: Groups,
}

impl Hierarchy {
    pub fn new(values: &Values, pressure: usize, weights: Option<&[f64]>, wells: &WellSet, workers: &Workers) -> Self {
        let cells =
            Graph { pattern: Arc::clone(values.pattern), values: pressure_matrix(values, pressure, weights, workers) };
        let mut steps: Vec<(Coarsening, Graph)> = Vec::new();
        let is_small =
            |steps: &[(Coarsening, Graph)]| steps.last().is_some_and(|step| step.1.pattern.rows() <= DENSE_ROWS);
        while cells.values.len() < SUBTRACTED as usize / 2
            && !is_small(&steps)
            && let Some(step) = steps
                .last()
                .map_or(&cells, |step| &step.1)
                .coarsen(if steps.is_empty() { &wells.cells } else { &[] }, workers)
        {
            steps.push(step);
        }

        let total = |count: fn(&Pattern) -> usize| steps.iter().map(|step| count(&step.1.pattern) as u32).sum::<u32>();
        let (rows, entries) = (total(Pattern::rows), total(|pattern| pattern.columns.len()));
        let mut hierarchy = Self {
            cells: Arc::clone(values.pattern),
            pressure,
            cell_aggregate: Vec::new(),
            levels: Vec::new(),
            ends_dense: is_small(&steps),
            columns: Groups::empty(),
            aggregate: Vec::new(),
            members: Groups::empty(),
            sources: Groups::empty(),
        };
        let (mut fine_row, mut fine_entry) = (0, entries);
        for (Coarsening { aggregate, members, sources }, Graph { pattern, .. }) in &steps {
            let (first_row, first_entry) = (hierarchy.columns.len(), hierarchy.columns.items.len());
            let list = if first_row == 0 { &mut hierarchy.cell_aggregate } else { &mut hierarchy.aggregate };
            list.extend(aggregate.iter().map(|&row| if row == NO_AGGREGATE { rows } else { row + first_row as u32 }));
            hierarchy.levels.push(first_row..first_row + pattern.rows());
            hierarchy.columns.append(&pattern.offsets, &pattern.columns, first_row as u32);
            hierarchy.members.append(&members.offsets, &members.items, fine_row);
            hierarchy.sources.append(&sources.offsets, &sources.items, fine_entry);
            (fine_row, fine_entry) = (first_row as u32, first_entry as u32);
        }
        hierarchy.aggregate.resize(rows as usize, rows);
        hierarchy
    }

    pub fn rows(&self) -> usize {
        self.columns.len()
    }

    pub fn entries_of(&self, rows: &Range<usize>) -> Range<usize> {
        self.columns.offsets[rows.start] as usize..self.columns.offsets[rows.end] as usize
    }

    /// For each of the cells' entries, the aggregate of its column; `rows() + 1` on the diagonal.
    pub fn cell_columns(&self, workers: &Workers) -> Vec<Vec<u32>> {
        workers.map(self.cells.jobs(), |rows| {
            let entries = self.cells.entries_of(&rows);
            let mut columns: Vec<u32> =
                self.cells.columns[entries.clone()].iter().map(|&cell| self.cell_aggregate[cell as usize]).collect();
            self.cells.diagonal[rows]
                .iter()
                .for_each(|&entry| columns[entry as usize - entries.start] = self.rows() as u32 + 1);
            columns
        })
    }
}

/// The weighted pressure entries, in difference form.
fn pressure_matrix(values: &Values, pressure: usize, given: Option<&[f64]>, workers: &Workers) -> Vec<f64> {
    let (pattern, all) = (values.pattern, values.all());
    let mut out = zeros::<f64>(pattern.columns.len());
    let mut rest = &mut out[..];
    workers.map(pattern.jobs().map(|rows| (take_front(&mut rest, pattern.entries_of(&rows).len()), rows)), |(out, rows)| {
        for_block_size!(pattern.block_size, B => {
            let (a, first) = (blocks::<f64, B>(all), pattern.offsets[rows.start] as usize);
            for row in rows {
                let diagonal = pattern.diagonal[row] as usize;
                let weights = cell_weights(&transpose(&a[diagonal]), pressure, given.map(|given| &cells::<f64, B>(given)[row]));
                let mut sum = 0.0;
                for entry in pattern.entries(row) {
                    out[entry - first] = (0..B).map(|r| weights[r] * a[entry][r][pressure]).sum();
                    sum += out[entry - first];
                }
                out[diagonal - first] = sum;
            }
        })
    });
    out
}
