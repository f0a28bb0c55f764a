//! A well's terms for the true residual. Its factors lose as many digits as D is ill-conditioned,
//! so here they only refine a solve with the caller's own B and D.

use super::dense::with_usual_size;
use super::form::PreparedWell;
use crate::matrix::block::{cells, cells_mut};
use crate::matrix::compensated::{Compensated, FourCompensated};
use crate::simd::{for_block_size, vectorised};

/// Enough even where each solve leaves a quarter of the error, which is the most that factors may.
const MOST_SOLVES: usize = 60;

/// A sum for each of a well's equations, in fours within each segment.
#[derive(Clone)]
struct Sums {
    equations: usize,
    fours: Vec<FourCompensated>,
}

impl Sums {
    /// Adds to a segment's sums the product of `block`, which has a row for each, with `x`.
    #[inline(always)]
    fn add_product(&mut self, [segment, equations]: [usize; 2], block: &[f64], width: usize, x: impl Fn(usize) -> f64) {
        let (count, block) = (equations.div_ceil(4), &block[..equations * width]);
        for (four, sums) in self.fours[segment * count..][..count].iter_mut().enumerate() {
            let mut own = *sums;
            for column in 0..width {
                own.add_products(
                    [0, 1, 2, 3].map(|lane| block[(4 * four + lane).min(equations - 1) * width + column]),
                    x(column),
                );
            }
            *sums = own;
        }
    }

    #[inline(always)]
    fn listed<T>(&self, of: impl Fn(Compensated) -> T) -> Vec<T> {
        let mut all = Vec::with_capacity(4 * self.fours.len());
        for segment in self.fours.chunks_exact(self.equations.div_ceil(4)) {
            all.extend((0..self.equations).map(|equation| of(segment[equation / 4].get(equation % 4))));
        }
        all
    }
}

impl PreparedWell {
    /// CᵀD⁻¹B x, for each perforation in turn. If `is_rough`, their errors are about those of plain `f64`.
    pub fn exact_terms(&self, size: usize, x: &[f64], is_rough: bool) -> Vec<Compensated> {
        let (equations, perforations) = (self.shape.equations(), &self.shape.perforations);
        let mut bx = Sums {
            equations,
            fours: vec![Default::default(); self.shape.elimination.segments * equations.div_ceil(4)],
        };
        for_block_size!(size, B => for (&[segment, cell], block) in perforations.iter().zip(self.b.chunks_exact(equations * B)) {
            let x = cells::<f64, B>(x)[cell as usize];
            bx.add_product([segment as usize, equations], block, B, |column| x[column]);
        });
        let t = self.solve_exactly(&bx, if is_rough { 2 } else { MOST_SOLVES });
        let mut terms = vec![Compensated::default(); perforations.len() * size];
        for_block_size!(size, B => {
            let blocks = perforations.iter().zip(cells::<f64, B>(&self.scatter).chunks_exact(equations));
            for ((&[segment, _], block), terms) in blocks.zip(cells_mut::<_, B>(&mut terms)) {
                let rows = block.iter().zip(&t[segment as usize * equations..]);
                if is_rough {
                    let (mut sums, mut errors) = ([0.0; B], [0.0; B]);
                    for (row, t) in rows {
                        let error = t.error + (equations + 1) as f64 * f64::EPSILON * t.value().abs();
                        (0..B).for_each(|c| (sums[c], errors[c]) = (sums[c] + row[c] * t.value(), errors[c] + row[c].abs() * error));
                    }
                    (0..B).for_each(|c| terms[c] = Compensated::within(sums[c], errors[c]));
                } else {
                    for (row, &t) in rows {
                        for c in 0..B {
                            terms[c].add_scaled(row[c], t);
                        }
                    }
                }
            }
        });
        terms
    }

    /// D⁻¹ `rhs`. The last correction stands for the error that is left.
    fn solve_exactly(&self, rhs: &Sums, most_solves: usize) -> Vec<Compensated> {
        let (shape, size, mut t) =
            (&*self.shape, self.shape.equations(), vec![Compensated::default(); self.shape.unknowns()]);
        vectorised!({
            let Some(d) = &self.d else {
                let rhs = rhs.listed(|sum| sum);
                for (t, row) in t.iter_mut().zip(self.factors.inverted_pivot(shape, 0).chunks_exact(size)) {
                    for (&entry, &rhs) in row.iter().zip(&rhs) {
                        t.add_scaled(entry, rhs);
                    }
                }
                return t;
            };
            let (mut residual, mut last) = (rhs.clone(), f64::INFINITY);
            for solves_left in (0..most_solves).rev() {
                let correction = self.factors.solve(shape, &residual.listed(Compensated::value));
                for (t, &correction) in t.iter_mut().zip(&correction) {
                    t.add_product(1.0, correction);
                    t.error = correction.abs();
                }
                let largest = correction.iter().fold(0.0, |largest, value| value.abs().max(largest));
                if solves_left == 0 || largest >= std::mem::replace(&mut last, largest) {
                    break;
                }
                with_usual_size!(size => for (&[row, column], block) in shape.given.places.iter().zip(d.chunks_exact(size * size)) {
                    let correction = &correction[column as usize * size..][..size];
                    residual.add_product([row as usize, size], block, size, |at| -correction[at]);
                });
            }
            t
        })
    }

    /// For each perforation's rows, a bound on the entries that its own segment adds to them.
    pub fn row_sizes(&self, size: usize) -> Vec<f64> {
        let (equations, perforations) = (self.shape.equations(), &self.shape.perforations);
        let (mut largest, mut sizes) =
            (vec![0.0; self.shape.unknowns()], Vec::with_capacity(perforations.len() * size));
        for_block_size!(size, B => {
            let of_perforations = |blocks| perforations.iter().zip(cells::<f64, B>(blocks).chunks_exact(equations));
            for (&[segment, _], block) in of_perforations(&self.gather) {
                for (largest, row) in largest[segment as usize * equations..].iter_mut().zip(block) {
                    *largest = row.iter().fold(*largest, |largest, value| if value.abs() > largest { value.abs() } else { largest });
                }
            }
            for (&[segment, _], block) in of_perforations(&self.scatter) {
                let mut own = [0.0; B];
                for (row, largest) in block.iter().zip(&largest[segment as usize * equations..]) {
                    (0..B).for_each(|c| own[c] += row[c].abs() * largest);
                }
                sizes.extend(own);
            }
        });
        sizes
    }
}
