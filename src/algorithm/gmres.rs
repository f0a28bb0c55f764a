//! One cycle of flexible GMRES (Saad, 1993), with Givens rotations.
//!
//! Gram–Schmidt takes the basis's own Gram matrix into account, and gets the new vector's norm from
//! Pythagoras. So an iteration passes over the basis twice and has one global sum, and yet the basis stays
//! orthogonal. With modified Gram–Schmidt it does not, and in `f32` the residual then stalls near 2e-6.

use super::convergence::require_usable;
use super::krylov::{Equation, Krylov};
use crate::model::DeviceResult;
use crate::program::{Array, Basis, Coefficient, Element, Expr, Formulas, Op, Program, Scalar, Width, Workspace};

/// The longest cycle. The scalars lie alike for every length, so that all share their formulas.
const LONGEST: usize = 30;
/// What is left of w·w after orthogonalising is known only to about this many rounding units of it.
const NOISE: f64 = 4.0;

pub(super) struct Gmres {
    /// The orthonormal basis, but that its first vector is r as it is. Its norm then needs no sum of its own.
    v: Basis,
    /// The preconditioned basis. Keeping it allows a preconditioner that is not exactly linear.
    z: Basis,
    /// For each vᵢ, its products with the new vector w and with the last one. w comes last.
    products: Array,
    /// The newest column of the Hessenberg matrix, and its entry under the diagonal.
    h: Array,
    below: Scalar,
    /// Those of a combination of either basis, and that of w.
    coefficients: Array,
    normaliser: Scalar,
    cosines: Array,
    sines: Array,
    /// The rotated Hessenberg matrix R, and under it the Gram matrix of v.
    triangles: Array,
    /// The rotated right-hand side.
    g: Array,
    /// For loops, and what they carry along.
    i: Scalar,
    k: Scalar,
    carried: Scalar,
    length: Scalar,
}

impl Gmres {
    pub fn new(workspace: &mut Workspace, restart: usize) -> DeviceResult<Self> {
        let [below, normaliser, i, k, carried, length] = workspace.scalars();
        let [products, h, coefficients, cosines, sines, g, triangles] =
            [2 * (LONGEST + 1), LONGEST, LONGEST, LONGEST, LONGEST, LONGEST + 1, (LONGEST + 1) * restart]
                .map(|length| workspace.array(length));
        let (v, z) = (workspace.basis(restart + 1)?, workspace.basis(restart)?);
        Ok(Self {
            v,
            z,
            products,
            h,
            below,
            coefficients,
            normaliser,
            cosines,
            sines,
            triangles,
            g,
            i,
            k,
            carried,
            length,
        })
    }

    /// For `row` ≤ `column`.
    fn r(&self, row: impl Into<Expr>, column: impl Into<Expr>) -> Element {
        self.triangles.at(column.into() * (LONGEST + 1) as f64 + row)
    }

    /// vᵢ·vₖ, for k ≤ i.
    fn gram(&self, i: impl Into<Expr>, k: impl Into<Expr>) -> Element {
        self.r(i.into() + 1.0, k)
    }

    /// Finds column `j` of the Hessenberg matrix from VᵀV h = Vᵀw. That matrix is diagonal but for
    /// rounding, so two Jacobi steps solve it.
    fn orthogonalise(&self, formulas: &mut Formulas, j: Scalar, epsilon: Scalar) {
        let Self { products, h, below, coefficients: first_h, i, k, carried, .. } = *self;
        let (v_w, v_last, w_w) = (|| products.at(i * 2.0), products.at(i * 2.0 + 1.0), || products.at(j * 2.0 + 2.0));
        formulas.repeat(i, j + 1.0, |formulas| {
            formulas.set_element(self.gram(j, i), v_last);
            formulas.set_element(first_h.at(i), v_w() / self.gram(i, i));
        });
        formulas.set(below, w_w());
        formulas.repeat(i, j + 1.0, |formulas| {
            formulas.set(carried, v_w());
            formulas.repeat(k, i, |formulas| formulas.set(carried, carried - self.gram(i, k) * first_h.at(k)));
            formulas
                .repeat(k, j - i, |formulas| formulas.set(carried, carried - self.gram(j - k, i) * first_h.at(j - k)));
            formulas.set_element(h.at(i), carried / self.gram(i, i));
            formulas.set(below, below - v_w() * h.at(i));
        });
        formulas.set(below, below.max(epsilon * NOISE * w_w()).sqrt());
    }

    /// Brings column `j` to triangular form.
    fn rotate(&self, formulas: &mut Formulas, j: Scalar, first_norm: Scalar) {
        let Self { h, below, cosines, sines, g, i, carried, length, .. } = *self;
        formulas.set(carried, h.scalar(0) * first_norm);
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
        let Self { v, z, products, h, below, coefficients, normaliser, g, i, .. } = *self;
        let Equation { a, r, convergence, row_weights, .. } = *equation;
        if j == 0 {
            program.copy(v.at(0), r);
        }
        let w = v.at(j + 1);
        equation.precondition(program, z.at(j), v.at(j));
        program.product(w, a, z.at(j));
        let y = [
            equation.dual(program, w, r),
            equation.dual(program, v.at(j), row_weights.map_or(r, |weights| weights.scratch)),
        ];
        program.push(Op::BasisDots { basis: v.take(j + 2), y, into: Array { length: 2 * (j + 2), ..products } });

        // The device's own count stands for j, so that every application has the same formulas.
        let (formulas, count) = (program.formulas(), convergence.applications);
        formulas.when(count.is_at_most(0.0), |formulas| {
            convergence.start(formulas, products.scalar(1).sqrt());
            formulas.set(g.scalar(0), convergence.first_norm);
        });
        self.orthogonalise(formulas, count, convergence.epsilon);
        self.rotate(formulas, count, convergence.first_norm);
        convergence.test(formulas, g.at(count + 1.0).abs());

        // The next basis vector is (w − Σ hᵢ vᵢ) / below.
        formulas.set(normaliser, Expr::from(1.0) / below);
        require_usable(formulas, normaliser);
        formulas.repeat(i, count, |formulas| formulas.set_element(coefficients.at(i), -h.at(i) * normaliser));
        program.push(Op::Combine { basis: v.take(j + 1), coefficients, b: Coefficient::Plus(normaliser), y: w });
    }

    fn first_like(&self, index: usize) -> usize {
        index
    }

    fn longest_run(&self) -> usize {
        self.z.count
    }

    /// Rounding x to `f32` would cost Norne a second cycle at 1e-6.
    fn iterate_width(&self) -> Width {
        Width::Pairs
    }

    /// x = Z y, with y from R y = g by back substitution.
    fn form_iterate(&self, program: &mut Program, equation: &Equation) {
        let Self { coefficients: y, g, i, k, carried, .. } = *self;
        let (formulas, m) = (program.formulas(), equation.convergence.applications);
        formulas.repeat(i, LONGEST as f64, |formulas| formulas.set_element(y.at(i), 0.0));
        formulas.repeat(i, m, |formulas| {
            let row = || m - 1.0 - i;
            formulas.set(carried, g.at(row()));
            formulas.repeat(k, i, |formulas| {
                formulas.set(carried, carried - self.r(row(), m - 1.0 - k) * y.at(m - 1.0 - k))
            });
            formulas.set_element(y.at(row()), carried / self.r(row(), row()));
        });
        program.push(Op::Combine { basis: self.z, coefficients: y, b: Coefficient::Zero, y: equation.x });
    }
}
