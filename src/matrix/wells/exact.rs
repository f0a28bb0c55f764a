//! A well's terms for the true residual. Its factors lose as many digits as D is ill-conditioned,
//! so here they only refine a solve with the caller's own B and D.

use super::form::PreparedWell;
use crate::matrix::compensated::Compensated;
use crate::simd::vectorised;

impl PreparedWell {
    /// CᵀD⁻¹B x, for each perforation in turn. D is solved with at most `most_solves` times.
    pub fn exact_terms(&self, size: usize, x: &[f64], most_solves: usize) -> Vec<Compensated> {
        vectorised!({
            let (equations, area) = (self.shape.equations(), self.shape.equations() * size);
            let mut bx = vec![Compensated::default(); self.shape.unknowns()];
            for (&[segment, cell], block) in self.shape.perforations.iter().zip(self.b.chunks_exact(area)) {
                for (sum, row) in bx[segment as usize * equations..].iter_mut().zip(block.chunks_exact(size)) {
                    for (&b, &x) in row.iter().zip(&x[cell as usize * size..]) {
                        sum.add_product(b, x);
                    }
                }
            }
            let t = self.solve_exactly(&bx, most_solves);
            let mut terms = vec![Compensated::default(); self.shape.perforations.len() * size];
            let blocks = self.shape.perforations.iter().zip(self.scatter.chunks_exact(area));
            for ((&[segment, _], block), terms) in blocks.zip(terms.chunks_exact_mut(size)) {
                for (row, &t) in block.chunks_exact(size).zip(&t[segment as usize * equations..]) {
                    for (term, &c) in terms.iter_mut().zip(row) {
                        term.add_scaled(c, t);
                    }
                }
            }
            terms
        })
    }

    /// D⁻¹ `rhs`. The last correction stands for the error that is left.
    #[inline(always)]
    fn solve_exactly(&self, rhs: &[Compensated], most_solves: usize) -> Vec<Compensated> {
        let (size, mut t) = (self.shape.equations(), vec![Compensated::default(); rhs.len()]);
        let Some(values) = &self.d else {
            add_block_product(&mut t, 1.0, self.factors.inverted_pivot(&self.shape, 0), rhs);
            return t;
        };
        let (mut residual, mut last) = (rhs.to_vec(), f64::INFINITY);
        for solves_left in (0..most_solves).rev() {
            let correction =
                self.factors.solve(&self.shape, &residual.iter().map(|sum| sum.value()).collect::<Vec<_>>());
            for (t, &correction) in t.iter_mut().zip(&correction) {
                t.add_product(1.0, correction);
                t.error = correction.abs();
            }
            let largest = correction.iter().fold(0.0, |largest, value| value.abs().max(largest));
            if solves_left == 0 || largest >= std::mem::replace(&mut last, largest) {
                break;
            }
            residual.copy_from_slice(rhs);
            for (&[row, column], block) in self.shape.given.places.iter().zip(values.chunks_exact(size * size)) {
                let [row, column] = [row as usize, column as usize];
                add_block_product(&mut residual[row * size..][..size], -1.0, block, &t[column * size..][..size]);
            }
        }
        t
    }

    /// For each perforation's rows, a bound on the entries that its own segment adds to them.
    pub fn row_sizes(&self, size: usize) -> Vec<f64> {
        let (equations, area) = (self.shape.equations(), self.shape.equations() * size);
        let mut largest = vec![0.0; self.shape.unknowns()];
        for (&[segment, _], block) in self.shape.perforations.iter().zip(self.gather.chunks_exact(area)) {
            for (largest, row) in largest[segment as usize * equations..].iter_mut().zip(block.chunks_exact(size)) {
                *largest = row.iter().fold(*largest, |largest, value| value.abs().max(largest));
            }
        }
        let mut sizes = vec![0.0; self.shape.perforations.len() * size];
        let blocks = self.shape.perforations.iter().zip(self.scatter.chunks_exact(area));
        for ((&[segment, _], block), sizes) in blocks.zip(sizes.chunks_exact_mut(size)) {
            for (row, largest) in block.chunks_exact(size).zip(&largest[segment as usize * equations..]) {
                sizes.iter_mut().zip(row).for_each(|(size, c)| *size += c.abs() * largest);
            }
        }
        sizes
    }
}

#[inline(always)]
fn add_block_product(out: &mut [Compensated], sign: f64, block: &[f64], t: &[Compensated]) {
    for (sum, row) in out.iter_mut().zip(block.chunks_exact(t.len())) {
        for (&entry, &t) in row.iter().zip(t) {
            sum.add_scaled(sign * entry, t);
        }
    }
}
