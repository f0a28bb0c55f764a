//! Row scales that make a pressure matrix about symmetric.
//!
//! Restriction adds up equations, which is right only in units in which what leaves one cell enters
//! the next. With these scales the iterations do not depend on the units of the rows.

use super::level::append_ghost_rows;
use crate::host::Workers;
use crate::matrix::{Entry, Partition, Pattern, Sparse};

/// Further sweeps save no iterations.
const SWEEPS: usize = 2;
/// Fields differ in their permeability by up to e to this power. Scales that range further beyond the
/// diagonal's own range come from convection, whose asymmetry is real.
const WIDEST_CONTRAST: f32 = 20.0;
/// Keeps the scaled values within `f32`.
const LARGEST_LOGARITHM: f32 = 35.0;

/// Connected rows of one rank. Their logarithms are right but for a common shift.
#[derive(Clone, Copy, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Component {
    /// The lowest rank and component that it is known to be connected with. The shift is relative to that.
    root: [u32; 2],
    shift: f32,
    /// The least and the greatest of the shifted logarithms, and of the diagonals, in all that have this root.
    ranges: [[f32; 2]; 2],
}

/// `values` are in the order of `pattern`, with the true diagonal.
pub(super) fn symmetrising_scales(
    pattern: &Pattern,
    partition: &Partition,
    values: &[f32],
    workers: &Workers,
) -> Vec<f32> {
    let (rows, mut diagonals) =
        (pattern.rows(), Vec::from_iter(pattern.diagonal.iter().map(|&at| values[at as usize].abs())));
    diagonals.resize(partition.cells.len(), 0.0);
    partition.halo.fill(&mut diagonals, 1);
    let couplings = Couplings::new(pattern, partition, values, &diagonals, workers);

    // The rows that have no logarithm hold NaN.
    let (mut logarithms, mut component_of) = (vec![f32::NAN; diagonals.len()], vec![u32::MAX; rows]);
    let (mut components, mut members) = (Vec::new(), Vec::new());
    for root in 0..rows {
        if component_of[root] != u32::MAX {
            continue;
        }
        let (own, mut done, mut ranges) = (components.len() as u32, 0, [[f32::INFINITY, f32::NEG_INFINITY]; 2]);
        component_of[root] = own;
        members.push(root);
        while let Some(&row) = members.get(done) {
            (logarithms[row], done) = (couplings.estimate(row, &logarithms), done + 1);
            ranges = joined(ranges, [[logarithms[row]; 2], [diagonals[row]; 2]]);
            for (other, ..) in couplings.of(row) {
                if let Some(unreached @ &mut u32::MAX) = component_of.get_mut(other) {
                    *unreached = own;
                    members.push(other);
                }
            }
        }
        members.clear();
        components.push(Component { root: [partition.ranks().own() as u32, own], shift: 0.0, ranges });
    }
    if partition.ranks().are_several() {
        connect(&mut components, &component_of, &logarithms, &couplings, partition);
    }
    let centring = |&Component { shift, ranges: [[low, high], [smallest, largest]], .. }: &Component| {
        let is_convection = high - low > largest.ln() - smallest.ln() + WIDEST_CONTRAST;
        if is_convection { f32::NAN } else { shift - (low + high) / 2.0 }
    };
    let shifts = Vec::from_iter(components.iter().map(centring));
    logarithms.iter_mut().zip(&component_of).for_each(|(logarithm, &own)| *logarithm += shifts[own as usize]);
    for _ in 0..SWEEPS {
        partition.halo.fill(&mut logarithms, 1);
        for row in 0..rows {
            if !logarithms[row].is_nan() {
                logarithms[row] = couplings.estimate(row, &logarithms);
            }
        }
    }
    let scale = |&logarithm: &f32| {
        if logarithm.is_nan() { 1.0 } else { logarithm.clamp(-LARGEST_LOGARITHM, LARGEST_LOGARITHM).exp() }
    };
    logarithms[..rows].iter().map(scale).collect()
}

fn joined(a: [[f32; 2]; 2], b: [[f32; 2]; 2]) -> [[f32; 2]; 2] {
    [0, 1].map(|range| [a[range][0].min(b[range][0]), a[range][1].max(b[range][1])])
}

/// Spreads the lowest root across the ranks, one border in each round.
fn connect(
    components: &mut [Component],
    component_of: &[u32],
    logarithms: &[f32],
    couplings: &Couplings,
    partition: &Partition,
) {
    let (owned, alone) = (component_of.len(), components.to_vec());
    let crossing =
        |row: usize| couplings.of(row).filter(|&(other, ..)| other >= owned).map(move |coupling| (row, coupling));
    let mut border = Vec::from_iter((0..owned).flat_map(crossing));
    border.sort_by_key(|&(row, _)| component_of[row]);
    loop {
        // Each ghost's component, with its own logarithm in the place of the shift.
        let shifted = |row: usize, own: Component| Component { shift: own.shift + logarithms[row], ..own };
        let ghosts = partition.halo.fetch(|row, out| out.push(shifted(row, components[component_of[row] as usize])));
        let mut has_changed = false;
        for border in border.chunk_by(|a, b| component_of[a.0] == component_of[b.0]) {
            let (index, beyond) = (component_of[border[0].0] as usize, |ghost: usize| ghosts[ghost - owned].1[0]);
            let mut own = components[index];
            let root = border.iter().map(|&(_, (ghost, ..))| beyond(ghost).root).fold(own.root, Ord::min);
            let alike = || border.iter().filter(|&&(_, (ghost, ..))| beyond(ghost).root == root);
            if root < own.root {
                let shift =
                    mean(alike().map(|&(row, (ghost, strength, ratio))| {
                        (strength, beyond(ghost).shift + ratio - logarithms[row])
                    }));
                let [range, diagonals] = alone[index].ranges;
                own = Component { root, shift, ranges: [range.map(|end| end + shift), diagonals] };
            }
            own.ranges = alike().fold(own.ranges, |ranges, &(_, (ghost, ..))| joined(ranges, beyond(ghost).ranges));
            has_changed |= std::mem::replace(&mut components[index], own) != own;
        }
        if !partition.ranks().any(has_changed) {
            return;
        }
    }
}

/// Of pairs of a weight and a value.
#[inline(always)]
fn mean(terms: impl Iterator<Item = (f32, f32)>) -> f32 {
    let add = |(sum, whole): (f64, f64), (weight, value): (f32, f32)| {
        (sum + f64::from(weight * value), whole + f64::from(weight))
    };
    let (sum, whole) = terms.fold((0.0, 0.0), add);
    Some((sum / whole) as f32).filter(|mean| mean.is_finite()).unwrap_or(0.0)
}

/// Each coupling twice: with its strength, and with the logarithm of its two scales' ratio.
struct Couplings(Sparse);

impl Couplings {
    fn new(pattern: &Pattern, partition: &Partition, values: &[f32], diagonals: &[f32], workers: &Workers) -> Self {
        let (rows, cells) = (pattern.rows(), &partition.cells);
        let entries =
            |row: usize| pattern.entries(row).map(|at| Entry { column: pattern.columns[at], value: values[at].abs() });
        let mut crossing =
            Sparse::from_rows([if partition.halo.is_empty() { 0 } else { rows }, 0], workers, |row, out| {
                out.extend(entries(row).filter(|entry| entry.column as usize >= rows))
            });
        append_ghost_rows(
            &mut crossing,
            (&partition.halo, if cells.len() > rows { cells.len() } else { 0 }),
            &mut cells.clone(),
        );
        let mirror = |row: usize, column: usize| match column < rows {
            true => pattern.find(column, row).map(|at| values[at].abs()),
            false => crossing.row(column).iter().find(|entry| entry.column as usize == row).map(|entry| entry.value),
        };
        Self(Sparse::from_rows([rows, cells.len()], workers, |row, out| {
            for Entry { column, value: there } in entries(row).filter(|entry| entry.column as usize != row) {
                let back = mirror(row, column as usize).unwrap_or(0.0);
                let (strength, ratio) =
                    ((there / diagonals[row] * (back / diagonals[column as usize])).sqrt(), back / there);
                if strength.is_normal() && ratio.is_normal() {
                    out.extend([strength, ratio.ln()].map(|value| Entry { column, value }));
                }
            }
        }))
    }

    /// The other row, the strength and the logarithm of each.
    #[inline(always)]
    fn of(&self, row: usize) -> impl Iterator<Item = (usize, f32, f32)> {
        self.0
            .row(row)
            .as_chunks()
            .0
            .iter()
            .map(|[strength, ratio]| (ratio.column as usize, strength.value, ratio.value))
    }

    /// What the neighbours that have a logarithm make of this row's.
    #[inline(always)]
    fn estimate(&self, row: usize, logarithms: &[f32]) -> f32 {
        mean(
            self.of(row)
                .map(|(other, strength, ratio)| (strength, logarithms[other] + ratio))
                .filter(|term| !term.1.is_nan()),
        )
    }
}
