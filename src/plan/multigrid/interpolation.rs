//! Extended interpolation over distance two, in the matrix form of Li, Sjögreen and Yang (2021).

use super::level::{Interpolation, Level, append_ghost_rows, place};
use super::strength::keep_largest;
use crate::host::Workers;
use crate::matrix::{Entry, Sparse};

/// The most entries in a row.
pub(super) const WIDEST: usize = 4;
/// Weights below this share of a row's largest are left out.
const TRUNCATION: f32 = 0.1;
/// Weights are multiples of one over this, so that their sums and differences are exact.
const DENOMINATOR: f32 = 4096.0;
/// Likewise their sums. Most are then one, and the coarse row sums take few terms.
const SUM_DENOMINATOR: f32 = 64.0;

/// A row is empty if it has no strong coupling.
pub(super) fn interpolation(level: &Level, strong: &Sparse, is_coarse: &[bool], workers: &Workers) -> Interpolation {
    let Level { matrix: a, rows, halo, .. } = level;
    let mut coarse_rows = 0;
    let numbered = |&is_coarse: &bool| {
        coarse_rows += u32::from(is_coarse);
        is_coarse.then(|| coarse_rows - 1)
    };
    let mut number: Vec<Option<u32>> = is_coarse.iter().map(numbered).collect();
    let mut coarse = place(rows, coarse_rows as usize);
    let of_ghosts = halo.fetch(|row, out| out.extend(number[row].map(|own| coarse.id(own as usize))));
    number.resize(rows.len(), None);
    of_ghosts.into_iter().for_each(|(ghost, id)| number[ghost] = id.first().map(|&id| coarse.number(id)));
    let injection = |column| Entry { column, value: 1.0 };
    let mut direct = Sparse::from_rows([rows.owned, coarse.len()], workers, |row, out| {
        if let Some(own) = number[row] {
            return out.push(injection(own));
        }
        let first = out.len();
        out.extend(
            strong.row(row).iter().filter_map(|&entry| Some(Entry { column: number[entry.column as usize]?, ..entry })),
        );
        normalise(&mut out[first..]);
    });
    append_ghost_rows(&mut direct, (halo, rows.len()), &mut coarse);
    let matrix = Sparse::from_rows([rows.owned, coarse.len()], workers, |row, out| {
        if let Some(own) = number[row] {
            return out.push(injection(own));
        }
        let first = out.len();
        for neighbour in strong.row(row) {
            for &Entry { column, value } in direct.row(neighbour.column as usize) {
                match out[first..].iter_mut().find(|entry| entry.column == column) {
                    Some(entry) => entry.value += neighbour.value * value,
                    None => out.push(Entry { column, value: neighbour.value * value }),
                }
            }
        }
        let least = TRUNCATION * out[first..].iter().fold(0.0, |largest, entry| entry.value.max(largest));
        out.extract_if(first.., |entry| entry.value <= least).for_each(drop);
        keep_largest(out, first, WIDEST);
        let couplings: f32 = strong.row(row).iter().map(|entry| entry.value).sum();
        let row_sum =
            a.row(row).iter().find(|entry| entry.column as usize == row).map_or(0.0, |entry| entry.value.max(0.0));
        let whole = rounded(couplings / (couplings + row_sum), SUM_DENOMINATOR).max(SUM_DENOMINATOR.recip());
        normalise(&mut out[first..]);
        if let Some((last, others)) = out[first..].split_last_mut() {
            others.iter_mut().for_each(|entry| entry.value = rounded(whole * entry.value, DENOMINATOR));
            last.value = others.iter().fold(whole, |rest, entry| rest - entry.value);
        }
    });
    Interpolation { matrix, coarse }
}

fn normalise(row: &mut [Entry]) {
    let sum: f32 = row.iter().map(|entry| entry.value).sum();
    row.iter_mut().for_each(|entry| entry.value /= sum);
}

fn rounded(weight: f32, denominator: f32) -> f32 {
    (weight * denominator + 0.5) as u32 as f32 / denominator
}
