//! Row scales that make a pressure matrix about symmetric.
//!
//! Restriction adds up equations, which is right only in units in which what leaves one cell enters
//! the next. With these scales the iterations do not depend on the units of the rows.

use crate::host::Workers;
use crate::matrix::{Entry, Pattern, Sparse};

/// Further sweeps save no iterations.
const SWEEPS: usize = 2;
/// Fields differ in their permeability by up to e to this power. Scales that range further beyond the
/// diagonal's own range come from convection, whose asymmetry is real.
const WIDEST_CONTRAST: f32 = 20.0;
/// Keeps the scaled values within `f32`.
const LARGEST_LOGARITHM: f32 = 35.0;

/// `values` are in the order of `pattern`, with the true diagonal.
pub(super) fn symmetrising_scales(pattern: &Pattern, values: &[f32], workers: &Workers) -> Vec<f32> {
    let (rows, diagonal) = (pattern.rows(), |row: usize| values[pattern.diagonal[row] as usize].abs());
    // Each coupling twice: with its strength, and with the logarithm of its two scales' ratio.
    let couplings = Sparse::from_rows([rows; 2], workers, |row, out| {
        for (entry, column) in pattern.neighbours(row) {
            let (there, back) =
                (values[entry].abs(), pattern.find(column, row).map_or(0.0, |mirror| values[mirror].abs()));
            let (strength, ratio) = ((there / diagonal(row) * (back / diagonal(column))).sqrt(), back / there);
            if strength.is_normal() && ratio.is_normal() {
                out.extend([strength, ratio.ln()].map(|value| Entry { column: column as u32, value }));
            }
        }
    });
    let couplings_of = |row: usize| couplings.row(row).as_chunks::<2>().0;
    // What the neighbours that have a scale make of this row's. The others hold NaN.
    let estimate = |row: usize, logarithms: &[f32]| {
        let (mut sum, mut weight) = (0.0, 0.0);
        for [strength, ratio] in couplings_of(row) {
            let theirs = logarithms[ratio.column as usize];
            if !theirs.is_nan() {
                (sum, weight) =
                    (sum + f64::from(strength.value * (theirs + ratio.value)), weight + f64::from(strength.value));
            }
        }
        if weight > 0.0 { (sum / weight) as f32 } else { 0.0 }
    };

    let (mut logarithms, mut is_reached, mut component) = (vec![f32::NAN; rows], vec![false; rows], Vec::new());
    for root in 0..rows {
        if std::mem::replace(&mut is_reached[root], true) {
            continue;
        }
        component.push(root as u32);
        let mut done = 0;
        while let Some(&row) = component.get(done) {
            (logarithms[row as usize], done) = (estimate(row as usize, &logarithms), done + 1);
            let neighbours = couplings_of(row as usize).iter().map(|coupling| coupling[0].column);
            component.extend(neighbours.filter(|&other| !std::mem::replace(&mut is_reached[other as usize], true)));
        }
        let range = |of: &dyn Fn(usize) -> f32| {
            let values = component.iter().map(|&row| of(row as usize));
            values.fold([f32::INFINITY, f32::NEG_INFINITY], |[low, high], value| [low.min(value), high.max(value)])
        };
        let ([low, high], [smallest, largest]) = (range(&|row| logarithms[row]), range(&diagonal));
        let is_convection = high - low > largest.ln() - smallest.ln() + WIDEST_CONTRAST;
        for row in component.drain(..) {
            let logarithm = &mut logarithms[row as usize];
            *logarithm = if is_convection { f32::NAN } else { *logarithm - (low + high) / 2.0 };
        }
    }
    for row in (0..SWEEPS).flat_map(|_| 0..rows) {
        if !logarithms[row].is_nan() {
            logarithms[row] = estimate(row, &logarithms);
        }
    }
    let scale = |logarithm: f32| {
        if logarithm.is_nan() { 1.0 } else { logarithm.clamp(-LARGEST_LOGARITHM, LARGEST_LOGARITHM).exp() }
    };
    logarithms.into_iter().map(scale).collect()
}
