//! Which rows each row depends on strongly.

use super::level::Level;
use crate::host::{Workers, pieces};
use crate::matrix::{Entry, Sparse};

/// A coupling is strong from this share of its row's strongest.
const STRONG: f32 = 0.25;
/// A row is left to the smoother if its couplings add up to less than this share of its diagonal.
const DOMINATED: f32 = 0.1;
/// Walks over two couplings then take linear time, however long a row is.
const MOST_STRONG: usize = 8;

/// The negated entries of the own rows that are strong. A dominated row has none, and nobody depends on it.
pub(super) fn strong_couplings(Level { matrix: a, rows, halo, .. }: &Level, workers: &Workers) -> Sparse {
    let is_dominated = |row: usize, counts: &dyn Fn(usize) -> bool| {
        let (mut diagonal, mut couplings) = (0.0, 0.0);
        for &Entry { column, value } in a.row(row) {
            diagonal += if column as usize == row { value } else { -value };
            couplings += if column as usize != row && counts(column as usize) { (-value).max(0.0) } else { 0.0 };
        }
        couplings <= DOMINATED * diagonal.abs()
    };
    let jobs = pieces(0..rows.owned, 4096);
    let mut dominated =
        workers.map(jobs, |rows| rows.map(|row| u8::from(is_dominated(row, &|_| true))).collect::<Vec<_>>()).concat();
    dominated.resize(rows.len(), 0);
    halo.fill(&mut dominated, 1);
    Sparse::from_rows([rows.owned, rows.len()], workers, |row, out| {
        if !is_dominated(row, &|column| dominated[column] == 0) {
            let others =
                a.row(row).iter().filter(|entry| entry.column as usize != row && dominated[entry.column as usize] == 0);
            push_strongest(others, STRONG, out);
        }
    })
}

/// Appends the negated entries that are above `share` of the largest, or the largest few of them.
#[inline(always)]
pub(super) fn push_strongest<'a>(entries: impl Iterator<Item = &'a Entry> + Clone, share: f32, out: &mut Vec<Entry>) {
    let (first, least) = (out.len(), share * entries.clone().fold(0.0, |largest, entry| (-entry.value).max(largest)));
    out.extend(entries.filter(|entry| -entry.value > least).map(|&entry| Entry { value: -entry.value, ..entry }));
    keep_largest(out, first, MOST_STRONG);
}

/// Cuts the entries from `first` on down to the `count` largest.
#[inline(always)]
pub(super) fn keep_largest(entries: &mut Vec<Entry>, first: usize, count: usize) {
    if entries.len() > first + count {
        entries[first..].select_nth_unstable_by(count, |a, b| b.value.total_cmp(&a.value));
        entries.truncate(first + count);
    }
}
