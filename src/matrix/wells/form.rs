//! The one form that a well of any kind is brought into.

use std::sync::Arc;

use super::dense::{add_product, with_usual_size};
use super::factors::Factors;
use super::shape::Shape;
use super::units::{EQUILIBRATIONS, column_scales, equilibrating_scales, scale_unknowns};
use crate::matrix::block::cells;
use crate::simd::for_block_size;

/// CᵀD⁻¹B x is: t = Σ `gather` · x over each segment's perforations, then the links, then
/// `scatter`ᵀ · t for each perforation. A standard well has one segment and no links.
pub(crate) struct PreparedWell {
    /// Among the caller's wells.
    pub index: usize,
    pub shape: Arc<Shape>,
    /// B with the segment's pivot already applied.
    pub gather: Vec<f64>,
    /// C.
    pub scatter: Vec<f64>,
    pub factors: Factors,
    /// For each of a cell's unknowns: the terms where that is one in every cell.
    row_sums: Vec<f64>,
    /// For the true residual: B, and the blocks of D unless the caller gave its inverse.
    pub(super) b: Vec<f64>,
    pub(super) d: Option<Vec<f64>>,
}

/// A well's values. B and C are in the order of its shape's perforations.
pub(super) struct Blocks {
    pub b: Vec<f64>,
    pub c: Vec<f64>,
    pub d: Vec<f64>,
}

impl PreparedWell {
    /// `None` if D needs pivoting between segments, or is singular.
    pub(super) fn new(
        index: usize,
        shape: &Arc<Shape>,
        size: usize,
        Blocks { b, mut c, mut d }: Blocks,
    ) -> Option<Self> {
        let equations = shape.equations();
        let by_kind = with_usual_size!(equations => column_scales(&d, equations));
        scale_unknowns(shape, size, |_| &by_kind, [&mut c, &mut d]);
        let factors = Factors::new(shape, &d).or_else(|| {
            // The units may differ from segment to segment.
            for _ in 0..EQUILIBRATIONS {
                let scales = equilibrating_scales(shape, &d);
                scale_unknowns(shape, size, |segment| &scales[segment * equations..], [&mut c, &mut d]);
            }
            Factors::new(shape, &d)
        })?;
        Some(Self { d: Some(d), ..Self::with_factors(index, shape, size, [b, c], factors) })
    }

    pub(super) fn with_factors(
        index: usize,
        shape: &Arc<Shape>,
        size: usize,
        [b, c]: [Vec<f64>; 2],
        factors: Factors,
    ) -> Self {
        let (equations, mut gather) = (shape.equations(), vec![0.0; b.len()]);
        for_block_size!(size, B => with_usual_size!(equations => {
            let blocks = gather.chunks_exact_mut(equations * B).zip(b.chunks_exact(equations * B));
            for ((out, b), &[segment, _]) in blocks.zip(&shape.perforations) {
                add_product(out, 1.0, factors.inverted_pivot(shape, segment as usize), b, [equations, B]);
            }
        }));
        Self { index, shape: Arc::clone(shape), gather, scatter: c, factors, row_sums: Vec::new(), b, d: None }
    }

    pub(super) fn with_row_sums(mut self, size: usize) -> Self {
        let of_each = (0..size).map(|unknown| self.terms(size, |_, other| (other == unknown).into()));
        self.row_sums = of_each.collect::<Vec<_>>().concat();
        self
    }

    /// The terms of CᵀD⁻¹B x, for each perforation in turn. `x` takes a cell and one of its unknowns.
    pub fn terms(&self, size: usize, x: impl Fn(usize, usize) -> f64) -> Vec<f64> {
        let (equations, perforations) = (self.shape.equations(), &self.shape.perforations);
        let (mut t, mut terms) = (vec![0.0; self.shape.unknowns()], Vec::with_capacity(perforations.len() * size));
        for_block_size!(size, B => {
            for (&[segment, cell], block) in perforations.iter().zip(cells::<f64, B>(&self.gather).chunks_exact(equations)) {
                let x: [f64; B] = std::array::from_fn(|unknown| x(cell as usize, unknown));
                for (t, row) in t[segment as usize * equations..].iter_mut().zip(block) {
                    *t += (1..B).fold(row[0] * x[0], |sum, c| sum + row[c] * x[c]);
                }
            }
        });
        self.apply_links(&mut t);
        for_block_size!(size, B => {
            for (&[segment, _], block) in perforations.iter().zip(cells::<f64, B>(&self.scatter).chunks_exact(equations)) {
                let mut term = [0.0; B];
                for (row, t) in block.iter().zip(&t[segment as usize * equations..]) {
                    (0..B).for_each(|c| term[c] += row[c] * t);
                }
                terms.extend_from_slice(&term);
            }
        });
        terms
    }

    /// Its terms where `unknown` is one in every cell. Without an unknown they are empty.
    pub fn row_sums(&self, unknown: Option<usize>) -> &[f64] {
        let length = self.scatter.len() / self.shape.equations();
        unknown.map_or(&[], |unknown| &self.row_sums[unknown * length..][..length])
    }

    /// Not generic, so that it is compiled once.
    fn apply_links(&self, t: &mut [f64]) {
        crate::simd::vectorised!(self.factors.apply_links(&self.shape, t))
    }
}
