//! What a Krylov method is given, and what it provides.

use super::convergence::Convergence;
use super::preconditioner::{Parts, Preconditioning};
use crate::host::MaybeSend;
use crate::program::{Matrix, Op, Program, Scalar, Vector, Width};

/// A x = r, to be solved from x = 0.
#[derive(Clone, Copy)]
pub(crate) struct Equation<'a> {
    pub a: Matrix,
    /// Of the method's [`Krylov::iterate_width`].
    pub x: Vector,
    /// The method may overwrite it.
    pub r: Vector,
    pub convergence: &'a Convergence,
    pub preconditioner: &'a Preconditioning,
    pub parts: Parts,
    pub row_weights: Option<RowWeights>,
}

/// For an inner product in which large rows do not hide the others.
#[derive(Clone, Copy)]
pub(crate) struct RowWeights {
    pub weights: Vector,
    pub scratch: Vector,
}

impl Equation<'_> {
    /// z = M⁻¹ r.
    pub fn precondition(&self, program: &mut Program, z: Vector, r: Vector) {
        self.preconditioner.apply(program, self.parts, z, r);
    }

    /// `into` = ⟨w, y⟩, in the inner product that residuals are measured in.
    pub fn inner(&self, program: &mut Program, into: Scalar, w: Vector, y: Vector) {
        let y = self.row_weights.map_or(y, |RowWeights { scratch, .. }| self.dual(program, y, scratch));
        program.dot(into, w, y);
    }

    /// The vector whose plain product with any w is ⟨w, y⟩. That is y itself, or else it is put in `scratch`.
    pub fn dual(&self, program: &mut Program, y: Vector, scratch: Vector) -> Vector {
        let Some(RowWeights { weights, .. }) = self.row_weights else { return y };
        // One factor at a time, since a weight's square may overflow.
        program.copy(scratch, y);
        program.push(Op::Scale { y: scratch, by: weights });
        program.push(Op::Scale { y: scratch, by: weights });
        scratch
    }
}

/// A method records what it does. It ends itself through the equation's [`Convergence`].
pub(crate) trait Krylov: MaybeSend {
    /// The work around application number `index` of the preconditioner, from 0.
    fn application(&self, program: &mut Program, equation: &Equation, index: usize);

    /// The first application that records the same as `index`, and so can stand in for it.
    fn first_like(&self, index: usize) -> usize;

    /// After so many applications it has to restart.
    fn longest_run(&self) -> usize {
        usize::MAX
    }

    fn iterate_width(&self) -> Width {
        Width::Wide
    }

    /// Writes x, if it does not keep x up to date. It can go on afterwards.
    fn form_iterate(&self, _: &mut Program, _: &Equation) {}

    /// Leaves in x the best iterate that it has had, if that may not be the last.
    fn restore_best(&self, _: &mut Program, _: &Equation) {}
}
