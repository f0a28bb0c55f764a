//! The pressure system that coarsening starts from: a row for each cell, and then one for each well.
//!
//! A well's −CᵀD⁻¹B ties its cells together, by couplings that are not in the pattern. On the pressures
//! it is close to u uᵀ / Σu, where u are its row sums. That is what eliminating one more unknown gives,
//! if it is coupled to the cells by u. A split well's row belongs to the lowest of its ranks. To the others it is
//! a ghost, of which they hold the entries for their own cells.

use std::ops::Range;

use super::galerkin::{Coarsening, galerkin};
use super::level::{Interpolation, Level, Share, collect_shares};
use super::scales::symmetrising_scales;
use crate::comm::{Halo, Numbering};
use crate::host::{Groups, Workers, take_front, zeros};
use crate::matrix::block::{blocks, cells, cells_mut, transpose};
use crate::matrix::norm::largest;
use crate::matrix::rounding::unit_scale;
use crate::matrix::weights::cell_weights;
use crate::matrix::{Entry, Partition, Pattern, Sparse, Step};
use crate::simd::for_block_size;

/// Where the weighted equations cancel by more than this factor, the scale does not make up for the rest.
/// One such cell in Norne otherwise costs a quarter more iterations.
const MOST_CANCELLATION: f32 = 3.0;

/// Storage gives every row a sum, which changes with the time step. The plan leaves it out, and so
/// suits the longest step. It keeps a sum that is so many times the median share of the diagonal, as at a
/// boundary with a given pressure.
const BOUNDARY_RATIO: f32 = 100.0;
/// A smaller share hardly changes the interpolation.
const LEAST_BOUNDARY: f32 = 0.05;
/// A coupling that is zero has this share of its row's diagonal as slack. A cut may then lose about as
/// much as it leaves, which the cycle bears.
const SLACK: f32 = 0.1;

pub(super) struct PressureSystem<'a> {
    pattern: &'a Pattern,
    partition: &'a Partition,
    weighted: Weighted,
    pub level: Level,
    /// Each entry of its matrix as a multiple of one of the values that `Op::PressureSystem` gives. Without
    /// wells the two are the same, and this is empty.
    sources: Vec<Entry>,
}

/// The weighted equations of the cells, without their wells.
struct Weighted {
    weights: Vec<f64>,
    /// With the true diagonal.
    values: Vec<f32>,
    /// Each row's sum, and the factor by which its equations cancel on the diagonal.
    rows: Vec<[f32; 2]>,
}

/// One well in one cell.
struct Tie {
    cell: u32,
    well: u32,
    /// Its entry of u.
    coupling: f32,
}

impl<'a> PressureSystem<'a> {
    pub fn new(step: &Step<'a>, pressure: usize) -> Self {
        let (pattern, workers, unit) = (&**step.matrix.pattern, step.workers, unit_scale(step.sample.largest));
        let (weighted, cells) = (Weighted::new(step, pressure, unit), pattern.rows());
        let ties = ties(step, pressure, &weighted.weights, unit);
        let of_cell = Groups::new(cells, ties.iter().map(|tie| tie.cell).zip(0..));
        let of_well = Groups::new(step.wells.layout.cells.len(), ties.iter().map(|tie| tie.well).zip(0..));
        let ties_in = |cell: usize| of_cell.get(cell).iter().map(|&tie| &ties[tie as usize]);
        // The value to plan with, and its source. Every well is planned as if it were under rate control,
        // when its cells' rows sum to zero, so that a change of control needs no new plan.
        let tie_entry = |tie: &Tie| {
            let (cell, magnitude) = (tie.cell as usize, |tie: &Tie| tie.coupling.abs().max(f32::MIN_POSITIVE));
            let share = magnitude(tie) / ties_in(cell).map(magnitude).sum::<f32>();
            let whole = ties_in(cell).map(|tie| tie.coupling).sum::<f32>().min(-weighted.rows[cell][0]);
            (share * whole, Entry { column: (pattern.columns.len() + cell) as u32, value: share })
        };
        let share = |cell: usize| weighted.rows[cell][0] / weighted.values[pattern.diagonal[cell] as usize];
        let mut shares = step.ranks().concat(step.partition.sampled(1000).map(|cell| share(cell).abs()).collect());
        let middle = shares.len() / 2;
        let least_boundary =
            (BOUNDARY_RATIO * *shares.select_nth_unstable_by(middle, f32::total_cmp).1).max(LEAST_BOUNDARY);

        let (rows, row_of_well) = &numbering(step);
        let (held, halo) = (rows.owned + step.led_elsewhere.len(), Halo::of(rows, rows.owned..rows.len()));
        let ties_of_row = |row: usize| {
            let well = row.checked_sub(rows.owned).map_or(row - cells, |ghost| step.led_elsewhere[ghost].0);
            of_well.get(well).iter().filter(move |_| row_of_well[well] as usize == row).map(|&tie| &ties[tie as usize])
        };
        let as_share = |tie: &Tie| Share { entry: Entry { column: tie.cell, value: tie_entry(tie).0 }, slack: 0.0 };
        let of_other_ranks = collect_shares(&halo, &mut rows.clone(), |ghost| {
            if ghost < held { ties_of_row(ghost).map(as_share).collect() } else { Vec::new() }
        });
        let row_entries = |row: usize, push: &mut dyn FnMut(u32, (f32, Entry))| {
            if row >= cells {
                push(row as u32, (0.0, Entry::default()));
                ties_of_row(row).for_each(|tie| push(tie.cell, tie_entry(tie)));
                let shares = of_other_ranks.iter().filter(|share| share.0 == row);
                return shares.for_each(|(_, share)| push(share.entry.column, (share.entry.value, Entry::default())));
            }
            let sum =
                if of_cell.get(row).is_empty() && share(row) > least_boundary { weighted.rows[row][0] } else { 0.0 };
            for (entry, &column) in pattern.entries(row).zip(&pattern.columns[pattern.entries(row)]) {
                let value = if column as usize == row { sum } else { weighted.values[entry] };
                let column = if (column as usize) < cells { column } else { column + (held - cells) as u32 };
                push(column, (value, Entry { column: entry as u32, value: 1.0 }));
            }
            ties_in(row).for_each(|tie| push(row_of_well[tie.well as usize], tie_entry(tie)));
        };
        let shape = [held, rows.len()];
        let matrix = Sparse::from_rows(shape, workers, |row, out| {
            row_entries(row, &mut |column, (value, _)| out.push(Entry { column, value }))
        });
        let sources = |row, out: &mut Vec<Entry>| row_entries(row, &mut |_, (_, source)| out.push(source));
        let sources = if held == cells { Vec::new() } else { Sparse::from_rows(shape, workers, sources).entries };
        let level = Level { matrix, slack: Vec::new(), rows: rows.clone(), halo: halo.into() };
        Self { pattern, partition: step.partition, weighted, level, sources }
    }

    /// Those of the cells' rows.
    pub fn scales(&self, workers: &Workers) -> Vec<f32> {
        let scales = symmetrising_scales(self.pattern, self.partition, &self.weighted.values, workers)
            .into_iter()
            .zip(&self.weighted.rows);
        scales.map(|(scale, [_, cancellation])| scale / (cancellation / MOST_CANCELLATION).max(1.0)).collect()
    }

    /// That of each entry of the matrix, unless none has any.
    fn slack(&self, workers: &Workers) -> Vec<f32> {
        if !workers.map(self.weighted.values.chunks(1 << 16), |values| values.contains(&0.0)).contains(&true) {
            return Vec::new();
        }
        let (matrix, mut slack) = (&self.level.matrix, zeros(self.level.matrix.entries.len()));
        let (length, mut rest) =
            (|rows: &Range<usize>| matrix.offsets[rows.end] - matrix.offsets[rows.start], &mut slack[..]);
        workers.map(
            self.pattern.jobs().map(|rows| (take_front(&mut rest, length(&rows) as usize), rows)),
            |(slack, rows)| {
                let entries = rows.flat_map(|row| matrix.row(row).iter().map(move |entry| (row, entry)));
                for (slack, (row, _)) in slack
                    .iter_mut()
                    .zip(entries)
                    .filter(|(_, (row, entry))| entry.value == 0.0 && entry.column as usize != *row)
                {
                    *slack = SLACK * self.weighted.values[self.pattern.diagonal[row] as usize].abs();
                }
            },
        );
        slack
    }

    /// A device knows neither the scales nor the wells' rows, whose residuals are zero. So the scales go
    /// into the restriction and the map, and those rows are left out.
    pub fn first_coarsening(
        &mut self,
        interpolation: Interpolation,
        weakening: f32,
        scales: &[f32],
        workers: &Workers,
    ) -> Coarsening {
        let (cells, scale) = (scales.len(), |entry: &Entry| scales.get(entry.column as usize).copied());
        let of_wells = self.level.matrix.offsets[cells] as usize;
        for (entry, source) in self.level.matrix.entries.iter_mut().zip(&mut self.sources).skip(of_wells) {
            let scale = scale(entry).unwrap_or(0.0);
            (entry.value, source.value) = (scale * entry.value, scale * source.value);
        }
        self.level.slack = self.slack(workers);
        let mut first = galerkin(&self.level, interpolation, scales, weakening, workers);
        workers.map(&mut first.galerkin, |part| {
            part.columns = self.pattern.columns.len() + cells;
            for term in part.entries.iter_mut().filter(|_| !self.sources.is_empty()) {
                let source = self.sources[term.column as usize];
                *term = Entry { column: source.column, value: source.value * term.value };
            }
        });
        first
            .restriction
            .entries
            .iter_mut()
            .filter(|entry| scale(entry).is_none())
            .for_each(|entry| *entry = Entry::default());
        first.restriction.columns = self.partition.stored_cells();
        first.interpolation.resize(cells);
        first
    }
}

/// Own cells, own wells, the wells that are led elsewhere, and the other ghosts. Each well's row is returned too.
fn numbering(step: &Step) -> (Numbering, Vec<u32>) {
    let (cells, wells) = (&step.partition.cells, step.wells.layout.cells.len());
    let mut rows = Numbering::new(step.ranks(), cells.owned + wells, cells.all + step.ranks().sum(wells));
    let mut row_of_well = Vec::from_iter(cells.owned as u32..rows.owned as u32);
    step.led_elsewhere.iter().for_each(|&(well, id)| row_of_well[well] = rows.number(id));
    cells.ghosts().iter().for_each(|&id| _ = rows.number(id));
    (rows, row_of_well)
}

impl Weighted {
    /// `unit` brings the matrix within `f32`.
    fn new(step: &Step, pressure: usize, unit: f64) -> Self {
        let (pattern, all) = (step.matrix.pattern, step.matrix.all());
        let mut weighted = Self {
            weights: zeros(pattern.unknowns()),
            values: zeros(pattern.columns.len()),
            rows: zeros(pattern.rows()),
        };
        let (mut weights, mut values, mut facts) =
            (&mut weighted.weights[..], &mut weighted.values[..], &mut weighted.rows[..]);
        let jobs = pattern.jobs().map(|rows| {
            let (unknowns, entries) = (rows.len() * pattern.block_size, pattern.entries_of(&rows).len());
            (
                take_front(&mut weights, unknowns),
                take_front(&mut values, entries),
                take_front(&mut facts, rows.len()),
                rows,
            )
        });
        let given_unit = step.weights.map_or(1.0, |given| unit_scale(largest(given.iter().copied(), step.ranks())));
        step.workers.map(jobs, |(weights, values, facts, rows)| {
            for_block_size!(pattern.block_size, B => {
                let (a, first) = (blocks::<f64, B>(all), pattern.offsets[rows.start] as usize);
                for ((row, weights), facts) in rows.zip(cells_mut::<f64, B>(weights)).zip(facts) {
                    let diagonal = &a[pattern.diagonal[row] as usize];
                    let given = step.weights.map(|given| cells::<f64, B>(given)[row].map(|weight| weight * given_unit));
                    *weights = cell_weights(&transpose(diagonal), pressure, given.as_ref());
                    let mut sum = 0.0;
                    for entry in pattern.entries(row) {
                        let value = unit * (0..B).map(|r| weights[r] * a[entry][r][pressure]).sum::<f64>();
                        (values[entry - first], sum) = (value as f32, sum + value);
                    }
                    let terms = (0..B).map(|r| weights[r] * diagonal[r][pressure]);
                    let cancellation = terms.clone().map(f64::abs).sum::<f64>() / terms.sum::<f64>();
                    *facts = [sum as f32, if cancellation.is_finite() { cancellation as f32 } else { 1.0 }];
                }
            })
        });
        weighted
    }
}

/// By well and own cell. A well without equations has couplings of zero.
fn ties(step: &Step, pressure: usize, weights: &[f64], unit: f64) -> Vec<Tie> {
    let (size, mut ties) = (step.wells.block_size, Vec::new());
    let is_own = |cell: u32| (cell as usize) < step.partition.cells.owned;
    for (cells, well) in step.wells.layout.cells.iter().zip(0..) {
        ties.extend(cells.chunk_by(|a, b| a == b).filter(|same| is_own(same[0])).map(|same| Tie {
            cell: same[0],
            well,
            coupling: 0.0,
        }));
    }
    for well in &step.wells.wells {
        let terms = well.row_sums(Some(pressure));
        for (&[_, cell], terms) in
            well.shape.perforations.iter().zip(terms.chunks_exact(size)).filter(|(at, _)| is_own(at[1]))
        {
            let tie = ties.partition_point(|tie| (tie.well as usize, tie.cell) < (well.index, cell));
            ties[tie].coupling -= (unit
                * terms.iter().zip(&weights[cell as usize * size..]).map(|(term, weight)| term * weight).sum::<f64>())
                as f32;
        }
    }
    ties
}
