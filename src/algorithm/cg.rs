//! Flexible conjugate gradients (Notay, 2000), for symmetric definite matrices. Each direction is made
//! conjugate to the last by an inner product of its own, so the preconditioner need not be symmetric.

use super::convergence::{BestIterate, require_usable};
use super::krylov::{Equation, Krylov};
use crate::model::DeviceResult;
use crate::program::{Op, Program, Scalar, Vector, Workspace};

pub(super) struct Cg {
    /// The preconditioned residual.
    z: Vector,
    /// The direction, and A times it.
    p: Vector,
    q: Vector,
    p_q: Scalar,
    alpha: Scalar,
    beta: Scalar,
    /// For the inner product at hand.
    dot: Scalar,
    best: BestIterate,
}

impl Cg {
    pub fn new(workspace: &mut Workspace) -> DeviceResult<Self> {
        let ([p_q, alpha, beta, dot], best) = (workspace.scalars(), BestIterate::new(workspace)?);
        Ok(Self { z: workspace.vector()?, p: workspace.vector()?, q: workspace.vector()?, p_q, alpha, beta, dot, best })
    }
}

impl Krylov for Cg {
    fn application(&self, program: &mut Program, equation: &Equation, index: usize) {
        let Self { z, p, q, p_q, alpha, beta, dot, .. } = *self;
        let Equation { a, x, r, convergence, .. } = *equation;
        let (z_q, p_r, r_r) = (dot, dot, dot);
        if index == 0 {
            program.push(Op::Clear(x));
            equation.inner(program, r_r, r, r);
            convergence.start(program.formulas(), r_r.sqrt());
            equation.precondition(program, p, r);
        } else {
            equation.precondition(program, z, r);
            // A is symmetric in the plain inner product, whichever one residuals are measured in.
            program.dot(z_q, z, q);
            program.formulas().set(beta, -z_q / p_q);
            program.scale_and_add(p, z, beta);
        }
        program.product(q, a, p);
        program.dot(p_q, p, q);
        program.dot(p_r, p, r);
        program.formulas().set(alpha, p_r / p_q);
        require_usable(program.formulas(), alpha);

        self.best.save(program, convergence, x);
        program.add(x, alpha, p);
        program.subtract(r, alpha, q);
        equation.inner(program, r_r, r, r);
        convergence.test(program.formulas(), r_r.sqrt());
    }

    fn first_like(&self, index: usize) -> usize {
        index.min(1)
    }

    fn restore_best(&self, program: &mut Program, equation: &Equation) {
        self.best.restore(program, equation.convergence, equation.x);
    }
}
