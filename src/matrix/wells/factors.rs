//! Block LU of a well's D, in the form that one workgroup can apply.

use super::dense::{add_product, invert, room_to_invert, with_usual_size};
use super::shape::Shape;
use crate::matrix::compensated::Compensated;
use crate::simd::vectorised;

/// A trial solve may leave this share of an equation's terms. The true residual refines the rest away.
const LARGEST_RESIDUAL: f64 = 1e-10;

/// A trial solve with a smaller error shows that D is far from singular.
const SMALL_ERROR: f64 = 1e-8;
/// Refinement must leave at most this share of an error. Its last correction then bounds what is left, which
/// the verdict rests on. A D for which it does not is singular to working precision.
const CONTRACTION: f64 = 0.25;

/// A block for each slot of an elimination. D⁻¹ t is: multiply each segment of t by its inverted pivot, and
/// then apply the links.
pub(crate) struct Factors(Vec<f64>);

impl Factors {
    pub(super) fn from_inverse(inverse: &[f64]) -> Self {
        Self(inverse.to_vec())
    }

    /// `None` if `d` needs pivoting between segments, or is singular. Its unknowns should be of one size.
    pub(super) fn new(shape: &Shape, d: &[f64]) -> Option<Self> {
        let size = shape.equations();
        vectorised!(with_usual_size!(size => {
            let factors = Self::eliminate(shape, size, d)?;
            factors.are_accurate(shape, size, d).then_some(factors)
        }))
    }

    #[inline(always)]
    fn eliminate(shape: &Shape, size: usize, d: &[f64]) -> Option<Self> {
        let (elimination, area) = (&shape.elimination, size * size);
        let mut blocks = vec![0.0; (elimination.segments + elimination.links.len()) * area];
        for (&slot, given) in elimination.slots.iter().zip(d.chunks_exact(area)) {
            blocks[slot as usize * area..][..area].iter_mut().zip(given).for_each(|(sum, value)| *sum += value);
        }
        let (mut scratch, mut product, mut done) = (room_to_invert(size), vec![0.0; area], 0);
        let (product, at) = (&mut product[..area], |slot: u32| slot as usize * area..(slot as usize + 1) * area);
        for &[pivot, end] in &elimination.pivots {
            invert(&mut blocks[at(pivot)], size, &mut scratch)?;
            for link in elimination.links_to.get(pivot as usize) {
                let slot = elimination.segments as u32 + link;
                product.fill(0.0);
                add_product(product, 1.0, &blocks[at(pivot)], &blocks[at(slot)], [size; 2]);
                blocks[at(slot)].copy_from_slice(product);
            }
            for &[target, left, right] in &elimination.updates[std::mem::replace(&mut done, end as usize)..end as usize]
            {
                product.copy_from_slice(&blocks[at(target)]);
                add_product(product, -1.0, &blocks[at(left)], &blocks[at(right)], [size; 2]);
                blocks[at(target)].copy_from_slice(product);
            }
        }
        Some(Self(blocks))
    }

    /// Whether a trial solve leaves a residual of rounding size in every equation, and an error that refinement removes.
    #[inline(always)]
    fn are_accurate(&self, shape: &Shape, size: usize, d: &[f64]) -> bool {
        let trial: Vec<f64> = (0..shape.unknowns()).map(|index| 1.0 + (index * 37 % 64) as f64 / 65.0).collect();
        let [rhs, magnitudes] = product_and_magnitudes(shape, size, d, &trial);
        let solution = self.solve(shape, &rhs);
        let [found, _] = product_and_magnitudes(shape, size, d, &solution);
        let error: Vec<f64> = trial.iter().zip(solution).map(|(trial, solution)| trial - solution).collect();
        // One segment has been pivoted in full, and nothing would do better.
        let is_small = |row: usize| (found[row] - rhs[row]).abs() <= LARGEST_RESIDUAL * magnitudes[row];
        (shape.elimination.segments == 1 || (0..rhs.len()).all(is_small))
            && (largest(error.iter().copied()) <= SMALL_ERROR || self.contracts(shape, d, &error))
    }

    fn contracts(&self, shape: &Shape, d: &[f64], error: &[f64]) -> bool {
        let (size, mut residual) = (shape.equations(), vec![Compensated::default(); error.len()]);
        for (&[row, column], block) in shape.given.places.iter().zip(d.chunks_exact(size * size)) {
            for (sum, entries) in residual[row as usize * size..].iter_mut().zip(block.chunks_exact(size)) {
                entries
                    .iter()
                    .zip(&error[column as usize * size..])
                    .for_each(|(&entry, &error)| sum.add_product(entry, error));
            }
        }
        let correction = self.solve(shape, &residual.into_iter().map(Compensated::value).collect::<Vec<_>>());
        largest(error.iter().zip(correction).map(|(error, correction)| error - correction))
            <= CONTRACTION * largest(error.iter().copied())
    }

    pub(super) fn inverted_pivot(&self, shape: &Shape, segment: usize) -> &[f64] {
        &self.0[segment * shape.equations().pow(2)..][..shape.equations().pow(2)]
    }

    pub fn links(&self, shape: &Shape) -> &[f64] {
        &self.0[shape.unknowns() * shape.equations()..]
    }

    /// D⁻¹ `rhs`.
    #[inline(always)]
    pub(super) fn solve(&self, shape: &Shape, rhs: &[f64]) -> Vec<f64> {
        let (size, mut t) = (shape.equations(), vec![0.0; rhs.len()]);
        with_usual_size!(size => {
            for ((t, pivot), rhs) in t.chunks_exact_mut(size).zip(self.0.chunks_exact(size * size)).zip(rhs.chunks_exact(size)) {
                add_product(t, 1.0, pivot, rhs, [size, 1]);
            }
        });
        self.apply_links(shape, &mut t);
        t
    }

    #[inline(always)]
    pub(super) fn apply_links(&self, shape: &Shape, t: &mut [f64]) {
        let size = shape.equations();
        with_usual_size!(size => {
            for (link, block) in shape.elimination.links.iter().zip(self.links(shape).chunks_exact(size * size)) {
                for (equation, row) in block.chunks_exact(size).enumerate() {
                    let source = &t[link.source as usize * size..][..size];
                    t[link.target as usize * size + equation] -= row.iter().zip(source).map(|(a, t)| a * t).sum::<f64>();
                }
            }
        })
    }
}

#[inline(always)]
fn largest(values: impl Iterator<Item = f64>) -> f64 {
    values.fold(0.0, |largest, value| if value.abs() <= largest { largest } else { value.abs() })
}

/// D x, and the magnitude of each equation's terms.
#[inline(always)]
fn product_and_magnitudes(shape: &Shape, size: usize, d: &[f64], x: &[f64]) -> [Vec<f64>; 2] {
    let (mut sums, mut magnitudes) = (vec![0.0; x.len()], vec![0.0; x.len()]);
    for (&[row, column], block) in shape.given.places.iter().zip(d.chunks_exact(size * size)) {
        let x = &x[column as usize * size..][..size];
        for (equation, entries) in (row as usize * size..).zip(block.chunks_exact(size)) {
            let terms = entries.iter().zip(x).map(|(a, x)| a * x);
            sums[equation] += terms.clone().sum::<f64>();
            magnitudes[equation] += terms.map(f64::abs).sum::<f64>();
        }
    }
    [sums, magnitudes]
}
