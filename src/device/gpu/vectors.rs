//! The dispatches on vectors and scalars alone.

use super::context::{Context, Shared, Vector, spans};
use super::engine::Call;
use super::formulas::Translation;
use super::kernels;
use super::shader::Types;
use crate::program::{Coefficient, Formulas, Scalar};

/// The shares of some pairs of sums, which a kernel's workgroups have left.
#[derive(Clone, Copy)]
#[must_use]
pub(super) struct PartialSums {
    pub groups: usize,
    pub pairs: usize,
    /// The scalars that take the first pair.
    pub into: [Scalar; 2],
}

impl Context<'_> {
    pub fn finish_sums(&mut self, PartialSums { groups, pairs, into: [first, second] }: PartialSums) {
        let (Shared { scalars, sums, .. }, wide) = (self.shared, self.types.wide);
        let arguments = kernels::FinishSums { stop: self.stop, groups, pairs, first, second, sums, scalars };
        self.dispatch(Types::all(wide), pairs, 2 * groups * pairs * wide.bytes(), arguments);
    }

    /// The same dispatch first finishes one pair of sums, if there is one.
    pub fn formulas(&mut self, formulas: &Formulas, pair: Option<PartialSums>) {
        let (Shared { scalars, sums, .. }, Translation { wgsl, extent }) = (self.shared, Translation::new(formulas));
        let (groups, [first, second]) = pair.map_or((0, [Scalar::DISCARDED; 2]), |pair| (pair.groups, pair.into));
        let (extent, exponent_mask) = (extent.max(first.0 + 1).max(second.0 + 1), f32::INFINITY.to_bits() as usize);
        let arguments =
            kernels::Formulas { stop: self.stop, groups, first, second, extent, exponent_mask, sums, scalars };
        let mut call = Call::new(Types::all(self.types.wide), arguments);
        call.shader.formulas = Some(wgsl.into());
        self.commands.push(self.engine.dispatch(call, 1, 2 * groups * self.types.wide.bytes()));
    }

    /// y = a x + b y, unless `condition` is zero.
    pub fn axpby(&mut self, condition: Coefficient, a: Coefficient, x: Option<&Vector>, b: Coefficient, y: &Vector) {
        let (Shared { scalars, nothing, .. }, (span, groups)) = (self.shared, spans(y.length));
        let types = Types { stored: x.unwrap_or(y).float, real: y.float, ..self.types };
        let (bytes, x) = (x.map_or(0, Vector::bytes) + y.bytes(), x.map_or(nothing, |x| &x.buffer));
        let (stop, length, y) = (self.stop, y.length, &y.buffer);
        self.dispatch(types, groups, bytes, kernels::Axpby { stop, length, span, condition, a, b, scalars, x, y });
    }

    pub fn axpby_twice(&mut self, a: Coefficient, b: Coefficient, vectors @ [y, ..]: [&Vector; 3]) {
        let (stop, scalars, length, (span, groups)) = (self.stop, &self.shared.scalars, y.length, spans(y.length));
        let (bytes, [y, u, v]) = (4 * y.bytes(), vectors.map(|vector| &vector.buffer));
        self.dispatch(
            self.vector_types(),
            groups,
            bytes,
            kernels::AxpbyTwice { stop, length, span, a, b, scalars, u, v, y },
        );
    }

    pub fn scale(&mut self, y: &Vector, by: &Vector) {
        let (stop, scalars, length, (span, groups)) = (self.stop, &self.shared.scalars, y.length, spans(y.length));
        let arguments = kernels::Scale { stop, length, span, scalars, by: &by.buffer, y: &y.buffer };
        self.dispatch(self.vector_types(), groups, 3 * y.bytes(), arguments);
    }

    pub fn dots(&mut self, w: &Vector, y: &Vector, into: [Scalar; 2]) -> PartialSums {
        let (Shared { scalars, sums, .. }, length, (span, groups)) = (self.shared, y.length, spans(y.length));
        let arguments = kernels::Dots { stop: self.stop, length, span, scalars, w: &w.buffer, y: &y.buffer, sums };
        self.dispatch(self.vector_types(), groups, 2 * y.bytes(), arguments);
        PartialSums { groups, pairs: 1, into }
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
            kernels::Advance { stop: self.stop, length, span, a, save, scalars, z, v, w, r, x, saved, sums };
        self.dispatch(self.vector_types(), groups, bytes, arguments);
        PartialSums { groups, pairs: 1, into }
    }
}
