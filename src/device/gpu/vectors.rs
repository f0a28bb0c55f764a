//! The dispatches on vectors and scalars alone.

use super::context::{Context, Shared, Vector, spans};
use super::engine::Call;
use super::formulas::Translation;
use super::kernels;
use super::shader::{AT_ONCE, GROUP, Types};
use super::storage::Storage;
use crate::program::{Array, Coefficient, Formulas, Scalar};

/// The shares of some pairs of sums, which a kernel's workgroups have left.
#[derive(Clone, Copy)]
#[must_use]
pub(super) struct PartialSums {
    pub groups: usize,
    pub pairs: usize,
    /// The scalars that take the first pair.
    pub into: [Scalar; 2],
}

/// Like `spans`, for the sums with a basis. Those are many, and one workgroup has to add up all their shares.
pub(super) fn basis_spans(length: usize) -> (usize, usize) {
    let span = length.div_ceil(512).next_multiple_of(GROUP).max(4 * GROUP);
    (span, length.div_ceil(span))
}

/// The vectors of a basis that share a buffer: the first, their number, their stride, and their storage.
fn runs(basis: &[Vector]) -> impl Iterator<Item = (usize, usize, usize, Storage)> {
    basis.chunk_by(|a, b| a.buffer.buffer == b.buffer.buffer).scan(0, |next, run| {
        let (first, Vector { buffer, float, .. }) = (std::mem::replace(next, *next + run.len()), &run[0]);
        Some((
            first,
            run.len(),
            buffer.size / float.bytes(),
            Storage { size: run.len() * buffer.size, ..buffer.clone() },
        ))
    })
}

impl Context<'_> {
    /// The same dispatch first finishes the sums that the last one has left, if any.
    pub fn formulas(&mut self, formulas: &Formulas, partial: Option<PartialSums>) {
        let (Shared { scalars, sums, .. }, Translation { wgsl, extent, .. }) =
            (self.shared, Translation::new(formulas));
        let PartialSums { groups, pairs, into: [first, second] } =
            partial.unwrap_or(PartialSums { groups: 0, pairs: 1, into: [Scalar::DISCARDED; 2] });
        let (extent, exponent_mask) =
            (extent.max(first.0.max(second.0) + 2 * pairs - 1), f32::INFINITY.to_bits() as usize);
        let arguments =
            kernels::Formulas { guard: self.guard, groups, pairs, first, second, extent, exponent_mask, sums, scalars };
        let mut call = Call::new(Types::all(self.types.wide), arguments);
        call.shader.formulas = Some(wgsl.into());
        self.commands.push(self.engine.dispatch(call, 1, 2 * groups * pairs * self.types.wide.bytes()));
    }

    /// y = a x + b y, unless `condition` is zero.
    pub fn axpby(&mut self, condition: Coefficient, a: Coefficient, x: Option<&Vector>, b: Coefficient, y: &Vector) {
        let (Shared { scalars, nothing, .. }, (span, groups)) = (self.shared, spans(y.length));
        let types = Types { stored: x.unwrap_or(y).float, real: y.float, ..self.types };
        let (bytes, x) = (x.map_or(0, Vector::bytes) + y.bytes(), x.map_or(nothing, |x| &x.buffer));
        let (guard, length, y) = (self.guard, y.length, &y.buffer);
        self.dispatch(types, groups, bytes, kernels::Axpby { guard, length, span, condition, a, b, scalars, x, y });
    }

    pub fn axpby_twice(&mut self, a: Coefficient, b: Coefficient, vectors @ [y, ..]: [&Vector; 3]) {
        let (guard, scalars, length, (span, groups)) = (self.guard, &self.shared.scalars, y.length, spans(y.length));
        let (bytes, [y, u, v]) = (4 * y.bytes(), vectors.map(|vector| &vector.buffer));
        self.dispatch(
            self.vector_types(),
            groups,
            bytes,
            kernels::AxpbyTwice { guard, length, span, a, b, scalars, u, v, y },
        );
    }

    pub fn scale(&mut self, y: &Vector, by: &Vector) {
        let (guard, scalars, length, (span, groups)) = (self.guard, &self.shared.scalars, y.length, spans(y.length));
        let arguments = kernels::Scale { guard, length, span, scalars, by: &by.buffer, y: &y.buffer };
        self.dispatch(self.vector_types(), groups, 3 * y.bytes(), arguments);
    }

    pub fn dots(&mut self, w: &Vector, y: &Vector, into: [Scalar; 2]) -> PartialSums {
        let (Shared { scalars, sums, .. }, length, (span, groups)) = (self.shared, y.length, spans(y.length));
        let arguments = kernels::Dots { guard: self.guard, length, span, scalars, w: &w.buffer, y: &y.buffer, sums };
        self.dispatch(self.vector_types(), groups, 2 * y.bytes(), arguments);
        PartialSums { groups, pairs: 1, into }
    }

    pub fn basis_dots(&mut self, all: &[Vector], [y0, y1]: [&Vector; 2], into: Array) -> PartialSums {
        let (Shared { scalars, sums, .. }, length, pairs) = (self.shared, y0.length, all.len());
        let ((span, groups), bytes, y0, y1) = (basis_spans(length), y0.bytes(), &y0.buffer, &y1.buffer);
        for (first_pair, count, stride, basis) in runs(all) {
            let arguments = kernels::BasisDots {
                guard: self.guard,
                length,
                span,
                count,
                stride,
                first_pair,
                pairs,
                scalars,
                basis: &basis,
                y0,
                y1,
                sums,
            };
            self.dispatch(self.vector_types(), groups * count.div_ceil(AT_ONCE), count * bytes, arguments);
        }
        PartialSums { groups, pairs, into: [into.scalar(0), into.scalar(1)] }
    }

    pub fn combine(&mut self, all: &[Vector], coefficients: Array, b: Coefficient, y: &Vector) {
        let (guard, scalars, length, (span, groups)) = (self.guard, &self.shared.scalars, y.length, spans(y.length));
        let types = Types { stored: all[0].float, real: y.float, ..self.types };
        for (first, count, stride, basis) in runs(all) {
            let (coefficients, b) = (coefficients.scalar(first), if first == 0 { b } else { Coefficient::One });
            let arguments = kernels::Combine {
                guard,
                length,
                span,
                count,
                stride,
                coefficients,
                b,
                scalars,
                basis: &basis,
                y: &y.buffer,
            };
            self.dispatch(types, groups, count * all[0].bytes() + 2 * y.bytes(), arguments);
        }
    }

    pub fn combine_in_pairs(&mut self, all: &[Vector], coefficients: Array, y: &Vector) {
        let (guard, scalars, length, (span, groups)) =
            (self.guard, &self.shared.scalars, all[0].length, spans(all[0].length));
        for (first, count, stride, basis) in runs(all) {
            let (coefficients, adds, basis) = (coefficients.scalar(first), first > 0, &basis);
            let arguments = kernels::CombineInPairs {
                guard,
                length,
                span,
                count,
                stride,
                coefficients,
                adds,
                scalars,
                basis,
                y: &y.buffer,
            };
            self.dispatch(self.types, groups, count * all[0].bytes() + y.bytes(), arguments);
        }
    }

    pub fn advance(
        &mut self,
        a: Scalar,
        save: Scalar,
        vectors @ [r, x, ..]: [&Vector; 6],
        into: [Scalar; 2],
    ) -> PartialSums {
        let (Shared { scalars, sums, .. }, length, (span, groups)) = (self.shared, r.length, spans(r.length));
        let (bytes, [r, x, saved, z, v, w]) = (5 * r.bytes() + 2 * x.bytes(), vectors.map(|vector| &vector.buffer));
        let arguments =
            kernels::Advance { guard: self.guard, length, span, a, save, scalars, z, v, w, r, x, saved, sums };
        self.dispatch(self.vector_types(), groups, bytes, arguments);
        PartialSums { groups, pairs: 1, into }
    }
}
