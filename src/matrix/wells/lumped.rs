//! Wells in the difference form of `rounding.rs`.
//!
//! A strong well's W = CᵀD⁻¹B cancels nearly all of its cells' row sums, which `f32` cannot bear. So the
//! matrix's row sums s are those of the whole operator, and a well adds only W x − (W 1) p to a product.

use std::ops::Range;
use std::sync::Arc;

use super::set::WellSet;
use crate::host::Workers;
use crate::simd::Real;

#[derive(Clone, Default)]
pub(crate) struct LumpedWells {
    pub set: Arc<WellSet>,
    /// Without one, nothing is lumped.
    pub pressure: Option<usize>,
}

impl LumpedWells {
    /// The cell and the row sums of each perforation in `cells`, by rising cells.
    pub fn row_sums_in(&self, cells: &Range<usize>) -> impl Iterator<Item = (usize, &[f64])> {
        let size = self.set.block_size;
        self.pressure.map_or(&[][..], |_| self.set.layout.perforations_in(cells)).iter().map(
            move |&[cell, well, perforation]| {
                (
                    cell as usize,
                    &self.set.wells[well as usize].row_sums(self.pressure)[perforation as usize * size..][..size],
                )
            },
        )
    }

    /// Adds `factor` Σ (W x − (W 1) p) to `out`. `x` takes a cell and one of its unknowns.
    pub fn add_product<T: Real>(
        &self,
        factor: f64,
        x: impl Fn(usize, usize) -> f64 + Sync,
        out: &mut [T],
        workers: &Workers,
    ) {
        let (size, pressure) = (self.set.block_size, self.pressure.unwrap_or(0));
        let terms = self.set.map(workers, |well| {
            let mut terms = well.terms(size, &x);
            let of_perforations = terms.chunks_exact_mut(size).zip(well.row_sums(self.pressure).chunks_exact(size));
            for ((terms, sums), &[_, cell]) in of_perforations.zip(&well.shape.perforations) {
                let own = x(cell as usize, pressure);
                terms.iter_mut().zip(sums).for_each(|(term, sum)| *term -= sum * own);
            }
            terms
        });
        self.set.add_terms(factor, &terms, out);
    }
}
