//! The one form that a well of any kind is brought into.

use super::segments::Links;
use crate::matrix::block::cells;
use crate::simd::for_block_size;

/// CᵀD⁻¹B x is: t = Σ `gather` · x over each segment's perforations, then the `links`, then
/// `scatter`ᵀ · t for each perforation. A standard well has one segment and no links.
pub(crate) struct PreparedWell {
    /// Among the caller's wells.
    pub index: usize,
    pub equations: usize,
    pub segments: usize,
    /// The segment and the cell of each perforation, in rising order.
    pub perforations: Vec<[u32; 2]>,
    /// B with the segment's pivot already applied.
    pub gather: Vec<f64>,
    /// C.
    pub scatter: Vec<f64>,
    pub links: Links,
    /// For the true residual: the caller's B and D, and the pivots that `gather` has applied.
    pub(super) b: Vec<f64>,
    pub(super) d: GivenD,
    pub(super) pivot_inverses: Vec<f64>,
}

pub(super) enum GivenD {
    /// The caller gave D⁻¹, which is the only pivot.
    Inverse,
    /// The row and column of each block, and the blocks.
    Blocks { places: Vec<[usize; 2]>, values: Vec<f64> },
}

impl PreparedWell {
    /// Appends the terms of CᵀD⁻¹B x, for each perforation in turn. `x` takes a cell and one of its unknowns.
    pub fn apply(&self, size: usize, x: impl Fn(usize, usize) -> f64, terms: &mut Vec<f64>) {
        let (equations, mut t) = (self.equations, vec![0.0; self.segments * self.equations]);
        for_block_size!(size, B => {
            for (&[segment, cell], block) in self.perforations.iter().zip(cells::<f64, B>(&self.gather).chunks_exact(equations)) {
                let x: [f64; B] = std::array::from_fn(|unknown| x(cell as usize, unknown));
                for (t, row) in t[segment as usize * equations..].iter_mut().zip(block) {
                    *t += (1..B).fold(row[0] * x[0], |sum, c| sum + row[c] * x[c]);
                }
            }
            self.links.apply(equations, &mut t);
            for (&[segment, _], block) in self.perforations.iter().zip(cells::<f64, B>(&self.scatter).chunks_exact(equations)) {
                let mut term = [0.0; B];
                for (row, t) in block.iter().zip(&t[segment as usize * equations..]) {
                    (0..B).for_each(|c| term[c] += row[c] * t);
                }
                terms.extend_from_slice(&term);
            }
        })
    }
}
