//! Right-preconditioned BiCGStab (van der Vorst, 1992), with a stop test after each half iteration.

use super::convergence::{BestIterate, Stop, require_usable};
use super::krylov::{Equation, Krylov};
use crate::model::DeviceResult;
use crate::program::{Op, Program, Scalar, Vector, Workspace};

/// The method restarts once the cosine between r and r̂ is below this many rounding units. Its
/// coefficients are noise by then, and in `f32` it would wander for ever.
const LOST_SHADOW: f64 = 8.0;

pub(super) struct Bicgstab {
    /// r̂, the first residual.
    shadow: Vector,
    p: Vector,
    v: Vector,
    t: Vector,
    /// The preconditioned p, and then the preconditioned s.
    z: Vector,
    rho: Scalar,
    alpha: Scalar,
    omega: Scalar,
    beta: Scalar,
    /// For the inner products at hand.
    dots: [Scalar; 2],
    best: BestIterate,
}

impl Bicgstab {
    pub fn new(workspace: &mut Workspace) -> DeviceResult<Self> {
        let ([rho, alpha, omega, beta], dots) = (workspace.scalars(), workspace.scalars());
        let best = BestIterate::new(workspace)?;
        let mut vector = || workspace.vector();
        Ok(Self {
            shadow: vector()?,
            p: vector()?,
            v: vector()?,
            t: vector()?,
            z: vector()?,
            rho,
            alpha,
            omega,
            beta,
            dots,
            best,
        })
    }

    fn start(&self, program: &mut Program, equation: &Equation) {
        let Self { shadow, p, rho, .. } = *self;
        let Equation { x, r, convergence, .. } = *equation;
        program.push(Op::Clear(x));
        program.copy(shadow, r);
        program.copy(p, r);
        equation.inner(program, rho, shadow, r);
        convergence.start(program.formulas(), rho.sqrt());
    }

    /// p = r + β (p − ω v)
    fn new_direction(&self, program: &mut Program, r: Vector) {
        program.subtract(self.p, self.omega, self.v);
        program.scale_and_add(self.p, r, self.beta);
    }

    /// It leaves s = r − α v in r.
    fn first_half(&self, program: &mut Program, equation: &Equation) {
        let Self { shadow, p, v, z, rho, alpha, dots: [shadow_v, s_s], .. } = *self;
        let Equation { a, x, r, convergence, .. } = *equation;
        equation.precondition(program, z, p);
        program.product(v, a, z);

        equation.inner(program, shadow_v, shadow, v);
        program.formulas().set(alpha, rho / shadow_v);
        require_usable(program.formulas(), alpha);

        self.best.save(program, convergence, x);
        program.add(x, alpha, z);
        program.subtract(r, alpha, v);
        equation.inner(program, s_s, r, r);
        convergence.test_halfway(program.formulas(), s_s.sqrt());
    }

    fn second_half(&self, program: &mut Program, equation: &Equation) {
        let Self { shadow, t, z, rho, alpha, omega, beta, dots, .. } = *self;
        let Equation { a, x, r, convergence, .. } = *equation;
        let s = r;
        equation.precondition(program, z, s);
        program.product(t, a, z);

        let [s_t, t_t] = dots;
        equation.inner(program, s_t, s, t);
        equation.inner(program, t_t, t, t);
        program.formulas().set(omega, s_t / t_t);
        require_usable(program.formulas(), omega);

        // A halfway iterate is never the best, but both halves then fuse alike.
        self.best.save(program, convergence, x);
        program.add(x, omega, z);
        program.subtract(r, omega, t);
        let [new_rho, r_r] = dots;
        equation.inner(program, new_rho, shadow, r);
        equation.inner(program, r_r, r, r);

        let formulas = program.formulas();
        convergence.test(formulas, r_r.sqrt());
        let noise = convergence.epsilon * LOST_SHADOW * convergence.norm * convergence.first_norm;
        formulas.stop_if(new_rho.abs().is_below(noise), Stop::Breakdown as u32);
        formulas.set(beta, (new_rho / rho) * (alpha / omega));
        formulas.set(rho, new_rho);
        require_usable(formulas, beta);
    }
}

impl Krylov for Bicgstab {
    fn application(&self, program: &mut Program, equation: &Equation, index: usize) {
        if !index.is_multiple_of(2) {
            return self.second_half(program, equation);
        }
        if index == 0 {
            self.start(program, equation)
        } else {
            self.new_direction(program, equation.r)
        }
        self.first_half(program, equation);
    }

    fn first_like(&self, index: usize) -> usize {
        if index == 0 { 0 } else { 2 - index % 2 }
    }

    fn restore_best(&self, program: &mut Program, equation: &Equation) {
        self.best.restore(program, equation.convergence, equation.x);
    }
}
