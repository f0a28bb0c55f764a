//! How a smoother sees the wells.
//!
//! A's diagonal holds each perforation's index, and under rate control the well takes it back for a pressure
//! that all its cells share. A smoother M of A alone leaves that error untouched. By Woodbury's identity,
//!
//! (M − CᵀD⁻¹B)⁻¹ ≈ (I + Δ⁻¹Cᵀ (D − BΔ⁻¹Cᵀ)⁻¹ B) M⁻¹,
//!
//! where Δ are A's diagonal blocks. What it adds to I has the form of a well, and the same shape.

use std::sync::Arc;

use super::form::{Blocks, PreparedWell};
use super::lumped::LumpedWells;
use super::set::{Layout, WellSet};
use crate::host::Workers;
use crate::matrix::block::{Block, blocks, cells, invert, transpose};
use crate::matrix::values::Values;
use crate::simd::for_block_size;

/// The strength from which a well is worth its cost here, under CPR.
const LEAST_WITH_CPR: f64 = 0.5;
/// Without CPR, the residual of a weaker well's rows would fall before the pressure is right. That costs SPE9
/// a sixth more Newton iterations.
const LEAST_ALONE: f64 = 0.9;
/// Above one, A does not hold the well's indices.
const GREATEST: f64 = 1.01;
/// With more equations, a second inverse costs more than the iterations that it saves.
const MOST_EQUATIONS: usize = 16;

impl PreparedWell {
    /// The largest share of a cell's diagonal that the well takes back.
    pub fn strength(&self, matrix: &Values, pressure: usize) -> f64 {
        for_block_size!(matrix.pattern.block_size, B => {
            let shares = self.shape.perforations.iter().zip(cells::<f64, B>(self.row_sums(Some(pressure)))).map(|(&[_, cell], sums)| {
                let inverse = inverted_diagonal::<B>(matrix, cell as usize);
                (0..B).map(|r| inverse[r][pressure] * sums[r]).sum::<f64>()
            });
            shares.fold(0.0, f64::max)
        })
    }

    fn for_smoothing(&self, matrix: &Values) -> Option<Self> {
        let (shape, equations, size) = (&self.shape, self.shape.equations(), matrix.pattern.block_size);
        // A well that came inverted is also one with D⁻¹B for its B, and the identity for its D.
        let identity = || (0..equations.pow(2)).map(|at| f64::from(at % (equations + 1) == 0)).collect();
        let (b, mut d) = self.d.as_ref().map_or_else(|| (&self.gather, identity()), |d| (&self.b, d.clone()));
        let (mut c, mut diagonals) = (Vec::with_capacity(b.len()), vec![None; shape.given.segments]);
        for (at, &[row, _]) in shape.given.places.iter().enumerate().filter(|(_, [row, column])| row == column) {
            diagonals[row as usize] = Some(at * equations.pow(2));
        }
        for_block_size!(size, B => {
            let blocks = cells::<f64, B>(b).chunks_exact(equations).zip(cells::<f64, B>(&self.scatter).chunks_exact(equations));
            for (&[segment, cell], (b, given_c)) in shape.perforations.iter().zip(blocks) {
                let (inverse, own) = (inverted_diagonal::<B>(matrix, cell as usize), diagonals[segment as usize]?);
                for (column, given) in given_c.iter().enumerate() {
                    let solved: [f64; B] = std::array::from_fn(|r| (0..B).map(|k| inverse[k][r] * given[k]).sum());
                    for (row, b) in b.iter().enumerate() {
                        d[own + row * equations + column] -= (0..B).map(|k| b[k] * solved[k]).sum::<f64>();
                    }
                    c.extend(solved);
                }
            }
            Some(())
        })?;
        Self::new(self.index, shape, size, Blocks { b: b.clone(), c, d })
    }
}

/// Column by column.
#[inline(always)]
fn inverted_diagonal<const B: usize>(matrix: &Values, cell: usize) -> Block<f64, B> {
    invert(&matrix.with_diagonal(cell, |block| transpose(&blocks::<f64, B>(block)[0])))
}

impl LumpedWells {
    /// The terms to add after a sweep, for the strong wells. `last` is their layout in the step before.
    pub fn for_smoothing(&self, matrix: &Values, has_cpr: bool, last: &Arc<Layout>, workers: &Workers) -> WellSet {
        let strengths = if has_cpr { LEAST_WITH_CPR } else { LEAST_ALONE }..GREATEST;
        let wells = self.set.map(workers, |well| {
            let pressure = self.pressure.filter(|_| well.shape.equations() <= MOST_EQUATIONS)?;
            strengths.contains(&well.strength(matrix, pressure)).then(|| well.for_smoothing(matrix))?
        });
        WellSet::new(
            [matrix.pattern.rows(), self.set.block_size],
            wells.into_iter().flatten().collect(),
            Vec::new(),
            last,
        )
    }
}
