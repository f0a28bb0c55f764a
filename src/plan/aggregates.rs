//! Aggregates of about four rows, by matching along the strongest couplings twice.

use std::sync::Arc;

use super::strength::{Coupling, MIRRORED, strongest_first};
use crate::host::{Groups, Workers, pieces, take_front, zeros};
use crate::matrix::Pattern;
use crate::simd::prefetch;

/// The aggregate of a row that the smoother alone takes care of.
pub(crate) const NO_AGGREGATE: u32 = u32::MAX;
/// Marks a source that is subtracted.
pub(crate) const SUBTRACTED: u32 = 1 << 31;

/// A coupling is too weak to follow below this share of a row's strongest.
const WEAK: f32 = 0.25;
/// A row is left out if its couplings add up to less than this share of its diagonal.
const DOMINATED: f64 = 0.1;

/// A perforated row is tied to its well if its row sum is over this share of its diagonal.
const TIED: f64 = 0.2;

/// A scalar matrix in difference form: each diagonal entry holds its row's sum.
pub(super) struct Graph {
    pub pattern: Arc<Pattern>,
    pub values: Vec<f64>,
}

/// The way from one level to the next.
pub(crate) struct Coarsening {
    pub aggregate: Vec<u32>,
    pub members: Groups,
    /// The fine entries that add up to each coarse entry.
    pub sources: Groups,
}

impl Graph {
    /// `None` if the matrix does not shrink. `wells` are the rows that each well perforates.
    pub fn coarsen(&self, wells: &[Vec<u32>], workers: &Workers) -> Option<(Coarsening, Self)> {
        let diagonal = |row: usize| {
            let own = self.values[self.pattern.diagonal[row] as usize];
            self.pattern.neighbours(row).fold(own, |sum, (entry, _)| sum - self.values[entry]).abs()
        };
        let diagonals: Vec<f64> =
            workers.map(self.pattern.jobs(), |rows| rows.map(diagonal).collect::<Vec<_>>()).concat();
        let (pairs, paired) = self.merged(self.matching(&diagonals, Some(wells), workers), false, workers);
        // Measured against the fine diagonals, so that the second pass sees what the smoother will.
        let sums = |rows: &[u32]| rows.iter().map(|&row| diagonals[row as usize]).sum();
        let second = paired.matching(&pairs.members.iter().map(sums).collect::<Vec<_>>(), None, workers);
        let both = pairs.aggregate.iter().map(|&pair| second.get(pair as usize).copied().unwrap_or(NO_AGGREGATE));
        let (coarsening, coarse) = self.merged(both.collect(), true, workers);
        (1..=self.pattern.rows() * 2 / 3).contains(&coarse.pattern.rows()).then_some((coarsening, coarse))
    }

    /// Pairs, and then a third member for those that an unmatched row leans on. Only the first
    /// pass, which has `wells`, leaves rows out.
    fn matching(&self, diagonals: &[f64], wells: Option<&[Vec<u32>]>, workers: &Workers) -> Vec<u32> {
        let (pattern, rows) = (&*self.pattern, self.pattern.rows());
        let (mut strengths, mut strongest) = (zeros::<f32>(pattern.columns.len()), zeros::<f32>(rows));
        let scales: Vec<f64> = diagonals.iter().map(|diagonal| diagonal.sqrt().recip()).collect();
        let (mut all_strengths, mut all_strongest) = (&mut strengths[..], &mut strongest[..]);
        let jobs = pattern.jobs().map(|rows| {
            (
                take_front(&mut all_strengths, pattern.entries_of(&rows).len()),
                take_front(&mut all_strongest, rows.len()),
                rows,
            )
        });
        workers.map(jobs, |(strengths, strongest, rows)| {
            let first = pattern.offsets[rows.start] as usize;
            for (row, strongest) in rows.zip(strongest) {
                let mut total = 0.0;
                for &column in &pattern.columns[pattern.entries((row + 8).min(pattern.rows() - 1))] {
                    let entry = pattern.offsets[column as usize] as usize;
                    prefetch(&pattern.columns[entry]);
                    prefetch(&self.values[entry]);
                }
                for (entry, column) in pattern.neighbours(row) {
                    let mirror = pattern.find(column, row).map(|mirror| self.values[mirror]);
                    let strength = -(self.values[entry] + mirror.unwrap_or(0.0)) / 2.0 * scales[row] * scales[column];
                    let strength = if strength.is_finite() { strength.max(0.0) as f32 } else { 0.0 };
                    strengths[entry - first] = if column < row && mirror.is_some() { MIRRORED } else { strength };
                    *strongest = strongest.max(strength);
                    total += self.values[entry].abs();
                }
                if wells.is_some() && total <= DOMINATED * diagonals[row] {
                    *strongest = f32::NAN;
                }
            }
        });
        let mut leader = vec![NO_AGGREGATE; rows];
        // A well ties its cells' pressures together, by couplings that are not in the pattern. With
        // those cells in one aggregate, lumping the well on the diagonal is the exact Galerkin product.
        for cells in wells.into_iter().flatten() {
            let is_tied = |&cell: &usize| self.values[pattern.diagonal[cell] as usize] > TIED * diagonals[cell];
            let tied: Vec<usize> = cells
                .iter()
                .map(|&cell| cell as usize)
                .filter(|cell| is_tied(cell) && leader[*cell] == NO_AGGREGATE)
                .collect();
            for &cell in &tied {
                leader[cell] = tied[0] as u32;
                // `max` passes over the NaN that would leave the row out.
                strongest[cell] = strongest[cell].max(0.0);
            }
        }
        let takes_part = |row: u32| !strongest[row as usize].is_nan();
        let wanted = |&Coupling { rows: [a, b], strength }: &Coupling| {
            strength > 0.0
                && takes_part(a)
                && takes_part(b)
                && strength >= WEAK * strongest[a as usize].min(strongest[b as usize])
        };
        let couplings = strongest_first(pattern, &strengths, wanted, workers);
        for coupling in &couplings {
            let [a, b] = coupling.rows.map(|row| row as usize);
            if leader[a] == NO_AGGREGATE && leader[b] == NO_AGGREGATE {
                (leader[a], leader[b]) = (a as u32, a as u32);
            }
        }
        let mut is_full = vec![false; rows];
        for coupling in &couplings {
            let [a, b] = coupling.rows.map(|row| row as usize);
            let (single, pair) = if leader[a] == NO_AGGREGATE { (a, leader[b]) } else { (b, leader[a]) };
            let leans = leader[single] == NO_AGGREGATE && coupling.strength >= WEAK * strongest[single];
            if leans && pair != NO_AGGREGATE && !std::mem::replace(&mut is_full[pair as usize], true) {
                leader[single] = pair;
            }
        }
        // Numbered by their first rows, which keeps the fine level's locality.
        let (mut number, mut count) = (vec![NO_AGGREGATE; rows], 0);
        let numbered = |(row, &leader): (usize, &u32)| {
            let number = &mut number[if leader == NO_AGGREGATE { row } else { leader as usize }];
            if *number == NO_AGGREGATE && takes_part(row as u32) {
                (*number, count) = (count, count + 1);
            }
            *number
        };
        leader.iter().enumerate().map(numbered).collect()
    }

    /// The Galerkin product with piecewise constant interpolation.
    fn merged(&self, aggregate: Vec<u32>, keeps_sources: bool, workers: &Workers) -> (Coarsening, Self) {
        let kept = aggregate.iter().copied().zip(0..).filter(|&(aggregate, _)| aggregate != NO_AGGREGATE);
        let members = Groups::new(kept.clone().map(|(aggregate, _)| aggregate as usize + 1).max().unwrap_or(0), kept);
        let mut parts = workers.map(pieces(0..members.len(), 256), |rows| {
            let (mut part, mut terms) = (CoarseRows::default(), Vec::new());
            for row in rows {
                // An aggregate's members may lie far apart.
                for &member in members.get((row + 8).min(members.len() - 1)) {
                    let entry = self.pattern.offsets[member as usize] as usize;
                    prefetch(&self.pattern.columns[entry]);
                    prefetch(&self.values[entry]);
                }
                for &member in members.get(row) {
                    for entry in self.pattern.entries(member as usize) {
                        let column = self.pattern.columns[entry];
                        match aggregate[column as usize] {
                            // The row sum has the couplings inside the aggregate already.
                            other if other == row as u32 && column != member => {}
                            NO_AGGREGATE => terms.push((row as u64) << 32 | u64::from(entry as u32 | SUBTRACTED)),
                            other => terms.push(u64::from(other) << 32 | entry as u64),
                        }
                    }
                }
                terms.sort_unstable();
                for same in terms.chunk_by(|a, b| a >> 32 == b >> 32) {
                    let first = part.sources.len();
                    part.sources.extend(same.iter().map(|&term| term as u32));
                    part.values.push(sum_of_sources(&part.sources[first..], |entry| self.values[entry]));
                    if same[0] >> 32 == row as u64 {
                        part.diagonal.push(part.columns.len() as u32);
                    }
                    part.columns.push((same[0] >> 32) as u32);
                    if keeps_sources {
                        part.source_ends.push(part.sources.len() as u32);
                    } else {
                        part.sources.clear();
                    }
                }
                part.row_ends.push(part.columns.len() as u32);
                terms.clear();
            }
            part
        });
        let (mut entries, mut sources) = (0, 0);
        let jobs = parts.iter_mut().map(|part| {
            let before = (entries, sources);
            (entries, sources) = (entries + part.columns.len() as u32, sources + part.sources.len() as u32);
            (part, before)
        });
        workers.map(jobs, |(part, (entries, sources))| {
            part.row_ends.iter_mut().chain(&mut part.diagonal).for_each(|entry| *entry += entries);
            part.source_ends.iter_mut().for_each(|source| *source += sources);
        });
        let joined = |start: &[u32], field: fn(&CoarseRows) -> &[u32]| {
            workers.concat(&[start].into_iter().chain(parts.iter().map(field)).collect::<Vec<_>>())
        };
        let pattern = Pattern::with_diagonal(
            1,
            joined(&[0], |part| &part.row_ends),
            joined(&[], |part| &part.columns),
            joined(&[], |part| &part.diagonal),
        );
        let values = workers.concat(&parts.iter().map(|part| &part.values[..]).collect::<Vec<_>>());
        let sources =
            Groups { offsets: joined(&[0], |part| &part.source_ends), items: joined(&[], |part| &part.sources) };
        (Coarsening { aggregate, members, sources }, Self { pattern: Arc::new(pattern), values })
    }
}

#[derive(Default)]
struct CoarseRows {
    row_ends: Vec<u32>,
    diagonal: Vec<u32>,
    columns: Vec<u32>,
    values: Vec<f64>,
    source_ends: Vec<u32>,
    sources: Vec<u32>,
}

/// One coarse entry.
#[inline(always)]
pub(crate) fn sum_of_sources(sources: &[u32], value: impl Fn(usize) -> f64) -> f64 {
    let term = |&source: &u32| value((source & !SUBTRACTED) as usize) * if source < SUBTRACTED { 1.0 } else { -1.0 };
    sources.iter().map(term).sum()
}
