//! Some rows of a coarse matrix, and the map that gives their values. See `galerkin.rs` for the two cuts.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::level::Share;
use crate::host::{Workers, headroom, pieces, zeros};
use crate::matrix::{Entry, Sparse};
use crate::simd::vectorised;

/// A term is small below this share of its entry.
const SMALL_TERM: f32 = 0.1;
/// Slack is forgotten below this share of its row's strongest entry.
const SMALL_SLACK: f32 = 0.03;
/// A path is much stronger from this factor on. At 5 a uniform square takes three times the iterations.
const STRONGER: f32 = 10.0;

/// Some coarse rows, and the map of their entries.
pub(super) struct Part {
    pub rows: Range<usize>,
    pub coarse: Sparse,
    pub slack: Vec<f32>,
    pub map: Sparse,
}

/// A row of P. Its padding has the weight zero, and a column that is none.
#[derive(Clone, Copy, bytemuck::Zeroable)]
struct Padded<const W: usize> {
    columns: [u32; W],
    weights: [f32; W],
}

/// `weight` times the fine entry `source` is `value`.
#[derive(Clone, Copy, Default)]
struct Term {
    /// Its coarse column, and later that column's place in the row.
    target: u32,
    source: u32,
    weight: f32,
    value: f32,
    slack: f32,
}

/// What the terms of one coarse entry come to.
#[derive(Clone, Copy, Default)]
struct Tally {
    column: u32,
    sum: f32,
    slack: f32,
    largest: f32,
    /// The least magnitude that is kept.
    least: f32,
    kept_sum: f32,
    kept_magnitude: f32,
    /// What is left out, over that magnitude.
    missing: f32,
    /// The number of kept terms, and then where the next of them goes.
    next: u32,
}

// The loops that pick terms write each candidate, and count only those that stay. A branch would be
// mispredicted half the time.
impl Part {
    #[inline(always)]
    fn new<const W: usize>(rows: Range<usize>, r: &Sparse, a: &Sparse, slack: &[f32], p: &[Padded<W>]) -> Self {
        let mut part = Self {
            rows: rows.clone(),
            coarse: Sparse::new(r.rows()),
            slack: Vec::new(),
            map: Sparse::new(a.entries.len()),
        };
        let fine_entries = |row: usize| r.row(row).iter().map(|i| a.range(i.column as usize).len()).sum::<usize>();
        let (all, longest) =
            rows.clone().map(fine_entries).fold((0, 0), |(all, longest), own| (all + own, own.max(longest)));
        let _headroom = headroom(32 * (2 * W + 1) * (all + 4 * longest) + 4 * r.rows());
        part.map.entries.reserve(2 * all);
        // One more than each column's place in the row, or zero.
        let (mut places, mut terms, mut tallies) = (vec![0u32; r.rows()], Vec::new(), Vec::new());
        for row in rows {
            let most = (2 * W + 1) * fine_entries(row) + 2;
            terms.resize(most.max(terms.len()), Term::default());
            tallies.resize(most.min(r.rows() + 1).max(tallies.len()), Tally::default());
            let count = find_terms(row, r, a, p, &mut terms);
            let mut length = 1;
            (places[row], tallies[0].column) = (1, row as u32);
            for term in &mut terms[..count] {
                let place = &mut places[term.target as usize];
                if *place == 0 {
                    (tallies[length].column, length) = (term.target, length + 1);
                    *place = length as u32;
                }
                term.target = *place - 1;
                let tally = &mut tallies[term.target as usize];
                term.slack = slack.get(term.source as usize).map_or(0.0, |slack| term.weight.abs() * slack);
                (tally.sum, tally.slack) = (tally.sum + term.value, tally.slack + term.slack);
                tally.largest = if term.value.abs() > tally.largest { term.value.abs() } else { tally.largest };
            }
            part.push_row(&mut terms[..count], &mut tallies[..length], !slack.is_empty());
            tallies[..length].iter_mut().for_each(|tally| places[std::mem::take(tally).column as usize] = 0);
        }
        part
    }

    #[inline(always)]
    fn push_row(&mut self, terms: &mut [Term], tallies: &mut [Tally], has_slack: bool) {
        if has_slack {
            let strongest = tallies[1..].iter().fold(0.0, |strongest, tally| tally.sum.abs().max(strongest));
            tallies.iter_mut().for_each(|tally| tally.slack *= f32::from(tally.slack >= SMALL_SLACK * strongest));
        }
        // The row sum keeps all its terms: they are small today, and a well may open tomorrow.
        tallies[1..].iter_mut().for_each(|tally| tally.least = (SMALL_TERM * tally.sum.abs()).min(tally.largest / 2.0));
        let mut kept = 0;
        for at in 0..terms.len() {
            let term = terms[at];
            terms[kept] = term;
            kept += usize::from(term.value.abs() + term.slack >= tallies[term.target as usize].least);
        }
        for term in &terms[..kept] {
            let tally = &mut tallies[term.target as usize];
            tally.kept_sum += term.value;
            tally.kept_magnitude += term.value.abs();
            tally.next += 1;
        }
        let mut end = self.map.entries.len() as u32;
        for tally in tallies.iter_mut() {
            (tally.next, end) = (end, end + tally.next);
            tally.missing =
                if tally.kept_magnitude > 0.0 { (tally.sum - tally.kept_sum) / tally.kept_magnitude } else { 0.0 };
            self.map.offsets.push(end);
            self.coarse.entries.push(Entry { column: tally.column, value: tally.sum });
            self.slack.extend(has_slack.then_some(tally.slack));
        }
        self.coarse.end_row();
        self.map.entries.resize(end as usize, Entry::default());
        for term in &terms[..kept] {
            let tally = &mut tallies[term.target as usize];
            let sign = f32::from(term.value > 0.0) - f32::from(term.value < 0.0);
            let value = term.weight * (1.0 + tally.missing * sign);
            self.map.entries[tally.next as usize] = Entry { column: term.source, value };
            tally.next += 1;
        }
    }

    pub fn shares(&self, row: usize) -> Vec<Share> {
        let share =
            |at: usize| Share { entry: self.coarse.entries[at], slack: self.slack.get(at).copied().unwrap_or(0.0) };
        self.coarse.range(row - self.rows.start).map(share).collect()
    }

    /// Takes those of the sorted `shares` that are for its rows. An entry that they make has no terms here.
    pub fn add(&mut self, shares: &[(usize, Share)], has_slack: bool) {
        self.slack.resize(if has_slack { self.coarse.entries.len() } else { 0 }, 0.0);
        let [start, end] = [self.rows.start, self.rows.end].map(|row| shares.partition_point(|share| share.0 < row));
        let mut shares = &shares[start..end];
        if shares.is_empty() {
            return;
        }
        let (mut coarse, mut slack, mut ends) = (Sparse::new(self.coarse.columns), Vec::new(), vec![0]);
        for (own, row) in self.rows.clone().enumerate() {
            let (first, given) = (coarse.entries.len(), self.coarse.range(own));
            coarse.entries.extend(self.coarse.row(own));
            slack.extend(self.slack.get(given.clone()).unwrap_or_default());
            ends.extend(&self.map.offsets[given.start + 1..=given.end]);
            for &(_, share) in shares.split_off(..shares.partition_point(|share| share.0 == row)).unwrap_or_default() {
                let Some(at) =
                    (first..coarse.entries.len()).find(|&at| coarse.entries[at].column == share.entry.column)
                else {
                    coarse.entries.push(share.entry);
                    slack.extend(has_slack.then_some(share.slack));
                    ends.push(self.map.offsets[given.end]);
                    continue;
                };
                coarse.entries[at].value += share.entry.value;
                slack.get_mut(at).into_iter().for_each(|own| *own += share.slack);
            }
            coarse.end_row();
        }
        (self.coarse, self.slack, self.map.offsets) = (coarse, slack, ends);
    }

    /// For each entry, whether it is a row's sum or no much stronger path joins its two rows.
    pub fn unbypassed(&self, paths: &Sparse) -> Vec<bool> {
        let (mut stays, mut strongest_path) = (Vec::with_capacity(self.coarse.entries.len()), vec![0.0; paths.columns]);
        for (own, row) in self.rows.clone().enumerate() {
            self.coarse.row(own).iter().for_each(|entry| strongest_path[entry.column as usize] = 0.0);
            for first in paths.row(row) {
                for second in paths.row(first.column as usize) {
                    let (strongest, weaker) = (
                        &mut strongest_path[second.column as usize],
                        if first.value < second.value { first.value } else { second.value },
                    );
                    *strongest = if weaker > *strongest { weaker } else { *strongest };
                }
            }
            stays.extend(self.coarse.range(own).zip(self.coarse.row(own)).map(|(at, entry)| {
                let reach = entry.value.abs() + self.slack.get(at).unwrap_or(&0.0);
                entry.column as usize == row || STRONGER * reach > strongest_path[entry.column as usize]
            }));
        }
        stays
    }

    /// The couplings that stay are divided by `weakening`.
    pub fn keeping(self, stays: &[bool], weakening: f32) -> Self {
        let Self { rows, coarse: whole, slack: whole_slack, mut map } = self;
        let (mut coarse, mut slack, mut ends) = (Sparse::new(whole.columns), Vec::new(), vec![0]);
        for (own, row) in rows.clone().enumerate() {
            for (at, &entry) in whole.range(own).zip(whole.row(own)).filter(|&(at, _)| stays[at]) {
                let factor = if entry.column as usize == row { 1.0 } else { weakening.recip() };
                let (terms, end) = (map.range(at), ends[ends.len() - 1] as usize);
                ends.push((end + terms.len()) as u32);
                for (to, from) in (end..).zip(terms) {
                    map.entries[to] = Entry { value: factor * map.entries[from].value, ..map.entries[from] };
                }
                coarse.entries.push(Entry { value: factor * entry.value, ..entry });
                slack.extend(whole_slack.get(at));
            }
            coarse.end_row();
        }
        map.entries.truncate(ends[ends.len() - 1] as usize);
        Self { rows, coarse, slack, map: Sparse { offsets: ends, ..map } }
    }
}

/// Writes the terms of one coarse row, and returns their number. The row's own column stands for its sum.
#[inline(always)]
fn find_terms<const W: usize>(row: usize, r: &Sparse, a: &Sparse, p: &[Padded<W>], terms: &mut [Term]) -> usize {
    let (row, mut count) = (row as u32, 0);
    for &Entry { column: i, value: restricted } in r.row(row as usize) {
        let own = p[i as usize];
        for (source, entry) in a.range(i as usize).zip(a.row(i as usize)) {
            let (other, is_sum) = (p[entry.column as usize], entry.column == i);
            // pⱼ − pᵢ, on the columns of pⱼ and on the others. For the row sum it is pᵢ.
            let subtracted = select_unpredictable(is_sum, [0.0; W], own.weights);
            let (mut theirs, mut ours) = (other.weights, subtracted);
            for turn in 0..W {
                for k in 0..W {
                    let turned = (k + turn) % W;
                    theirs[k] -= if other.columns[k] == own.columns[turned] { subtracted[turned] } else { 0.0 };
                    ours[k] = if own.columns[k] == other.columns[turned] { 0.0 } else { ours[k] };
                }
            }
            let mut push = |target: u32, weight: f32, stays: bool| {
                terms[count] = Term { target, source: source as u32, weight, value: weight * entry.value, slack: 0.0 };
                count += usize::from(stays);
            };
            let sums = other.weights.iter().sum::<f32>() - subtracted.iter().sum::<f32>();
            push(row, restricted * sums, sums != 0.0);
            for k in 0..W {
                push(other.columns[k], restricted * theirs[k], (theirs[k] != 0.0) & (other.columns[k] != row));
                push(own.columns[k], -restricted * ours[k], (ours[k] != 0.0) & (own.columns[k] != row));
            }
        }
    }
    count
}

/// Those of the `owned` rows, and one of the ghosts, for an interpolation with at most W entries in a row.
pub(super) fn parts<const W: usize>(
    r: &Sparse,
    owned: usize,
    (a, slack): (&Sparse, &[f32]),
    p: &Sparse,
    workers: &Workers,
) -> (Vec<Part>, Part) {
    let mut all = zeros::<Padded<W>>(p.rows());
    workers.map(all.chunks_mut(4096).zip(pieces(0..p.rows(), 4096)), |(padded, rows)| {
        for (padded, row) in padded.iter_mut().zip(rows) {
            padded.columns = [u32::MAX; W];
            for (k, entry) in p.row(row).iter().enumerate() {
                (padded.columns[k], padded.weights[k]) = (entry.column, entry.value);
            }
        }
    });
    // Few jobs, since each has an array as long as the level. No result depends on their size.
    let jobs =
        pieces(0..owned, owned.div_ceil(4 * workers.count().max(16)).max(256)).chain(std::iter::once(owned..r.rows()));
    let mut parts = workers.map(jobs, |rows| vectorised!(Part::new(rows, r, a, slack, &all)));
    let of_ghosts = parts.remove(parts.len() - 1);
    (parts, of_ghosts)
}
