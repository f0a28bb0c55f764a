//! One cycle of flexible GMRES (Saad, 1993), with modified Gram–Schmidt and Givens rotations.

use super::convergence::require_usable;
use super::krylov::{Equation, Krylov};
use crate::model::DeviceResult;
use crate::program::{Array, Element, Expr, Formulas, Op, Program, Scalar, Vector, Workspace};

const RESTART: usize = 30;

pub(super) struct Gmres {
    /// The orthonormal basis.
    v: Vec<Vector>,
    /// The preconditioned basis. Keeping it allows a preconditioner that is not exactly linear.
    z: Vec<Vector>,
    /// The newest column of the Hessenberg matrix. Once the cycle has ended, the solution y of R y = g.
    h: Array,
    w_w: Scalar,
    /// One over the norm of the next basis vector.
    normaliser: Scalar,
    cosines: Array,
    sines: Array,
    /// The rotated Hessenberg matrix R, column by column, and the rotated right-hand side.
    triangle: Array,
    g: Array,
    /// For loops, and what they carry along.
    i: Scalar,
    k: Scalar,
    carried: Scalar,
    length: Scalar,
}

impl Gmres {
    pub fn new(workspace: &mut Workspace) -> DeviceResult<Self> {
        let [w_w, normaliser, i, k, carried, length] = workspace.scalars();
        let [h, cosines, sines, g, triangle] =
            [RESTART, RESTART, RESTART, RESTART + 1, RESTART * RESTART].map(|length| workspace.array(length));
        let mut vectors = || (0..RESTART).map(|_| workspace.vector()).collect::<DeviceResult<_>>();
        Ok(Self {
            v: vectors()?,
            z: vectors()?,
            h,
            w_w,
            normaliser,
            cosines,
            sines,
            triangle,
            g,
            i,
            k,
            carried,
            length,
        })
    }

    fn r(&self, row: impl Into<Expr>, column: impl Into<Expr>) -> Element {
        self.triangle.at(column.into() * RESTART as f64 + row)
    }

    /// Brings column `j` to triangular form. `below` is its entry under the diagonal.
    fn rotate(&self, formulas: &mut Formulas, j: Scalar, below: Scalar) {
        let Self { h, cosines, sines, g, i, carried, length, .. } = *self;
        formulas.set(carried, h.scalar(0));
        formulas.repeat(i, j, |formulas| {
            formulas.set_element(self.r(i, j), cosines.at(i) * carried + sines.at(i) * h.at(i + 1.0));
            formulas.set(carried, cosines.at(i) * h.at(i + 1.0) - sines.at(i) * carried);
        });
        formulas.set(length, (carried * carried + below * below).sqrt());
        require_usable(formulas, length);
        formulas.set_element(self.r(j, j), length);
        formulas.set_element(cosines.at(j), carried / length);
        formulas.set_element(sines.at(j), below / length);
        formulas.set_element(g.at(j + 1.0), -sines.at(j) * g.at(j));
        formulas.set_element(g.at(j), cosines.at(j) * g.at(j));
    }
}

impl Krylov for Gmres {
    fn application(&self, program: &mut Program, equation: &Equation, j: usize) {
        let Self { ref v, ref z, h, w_w, normaliser, g, .. } = *self;
        // The residual's vector serves as w from here on.
        let Equation { a, r: w, convergence, .. } = *equation;
        if j == 0 {
            equation.inner(program, w_w, w, w);
            convergence.start(program.scalars(), w_w.sqrt());
            program.scalars().set(g.scalar(0), convergence.first_norm);
            program.scalars().set(normaliser, Expr::from(1.0) / convergence.first_norm);
        }
        program.multiple(v[j], normaliser, w);
        equation.precondition(program, z[j], v[j]);
        program.product(w, a, z[j]);
        for (i, &v) in v[..=j].iter().enumerate() {
            equation.inner(program, h.scalar(i), v, w);
            program.subtract(w, h.scalar(i), v);
        }
        equation.inner(program, w_w, w, w);

        // The device's own count stands for j, so that every application has the same formulas.
        let (formulas, j, w_norm) = (program.scalars(), convergence.applications, w_w);
        formulas.set(w_norm, w_w.sqrt());
        self.rotate(formulas, j, w_norm);
        convergence.test(formulas, g.at(j + 1.0).abs());
        formulas.set(normaliser, Expr::from(1.0) / w_norm);
        require_usable(formulas, normaliser);
    }

    fn first_like(&self, index: usize) -> usize {
        index
    }

    fn longest_run(&self) -> usize {
        RESTART
    }

    /// x = Z y, with y by back substitution.
    fn form_iterate(&self, program: &mut Program, equation: &Equation, applications: usize) {
        let Self { h: y, g, i, k, carried, .. } = *self;
        let m = equation.convergence.applications;
        program.scalars().repeat(i, m, |formulas| {
            let row = || m - 1.0 - i;
            formulas.set(carried, g.at(row()));
            formulas.repeat(k, i, |formulas| {
                formulas.set(carried, carried - self.r(row(), m - 1.0 - k) * y.at(m - 1.0 - k))
            });
            formulas.set_element(y.at(row()), carried / self.r(row(), row()));
        });
        program.push(Op::Clear(equation.x));
        for (j, &z) in self.z[..applications].iter().enumerate() {
            program.add(equation.x, y.scalar(j), z);
        }
    }
}
