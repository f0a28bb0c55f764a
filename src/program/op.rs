//! The operations of linear algebra, and the programs that are recorded from them.

use super::formula::{Array, Formulas, Scalar};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Width {
    /// The precision of the iteration.
    Working,
    /// The highest precision in use on the device.
    Wide,
}

/// Handles for what a device holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Vector {
    pub index: usize,
    pub width: Width,
}

/// A block-sparse matrix, with its wells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Matrix(pub usize);

/// Incomplete factors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Factors(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Multigrid(pub usize);

/// The factor on a vector. It is rounded to that vector's precision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Coefficient {
    /// The vector is not read.
    Zero,
    One,
    Plus(Scalar),
    Minus(Scalar),
}

/// y = a x + b y.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Axpby {
    pub a: Coefficient,
    pub x: Vector,
    pub b: Coefficient,
    pub y: Vector,
}

/// Between two wide vectors, unless `condition` is zero.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CopyIf {
    pub condition: Scalar,
    pub from: Vector,
    pub to: Vector,
}

/// w·y and y·y for some vector y, which one pass gives at the price of either.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Dots {
    pub w: Vector,
    pub into: [Scalar; 2],
}

/// Where a factorisation finds the rows that it eliminates.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Pivots {
    /// In its own result, which is then exact on its pattern.
    Own,
    /// In other factors, so that all rows go at once.
    In(Factors),
    Nowhere,
}

#[derive(Clone, Debug)]
pub(crate) enum Op {
    Formulas(Formulas),
    Clear(Vector),
    Axpby(Axpby),
    CopyIf(CopyIf),
    /// Multiplies entry by entry.
    Scale {
        y: Vector,
        by: Vector,
    },
    Dots {
        y: Vector,
        dots: Dots,
    },
    /// y = (A − Σ CᵀD⁻¹B) x. Only fusion adds `dots`.
    Product {
        a: Matrix,
        x: Vector,
        y: Vector,
        dots: Option<Dots>,
    },
    /// r = b − A x from the caller's own values, with the sums of `verdict::Squares` times `scale`².
    /// Only for a device that keeps those values.
    TrueResidual {
        a: Matrix,
        x: Vector,
        b: Vector,
        r: Vector,
        scale: Scalar,
        squares: Array,
    },
    Factorise {
        a: Matrix,
        factors: Factors,
        pivots: Pivots,
    },
    /// z = M⁻¹ r, by a forward and a backward sweep.
    Sweep {
        factors: Factors,
        r: Vector,
        z: Vector,
    },

    /// y = (A − Σ CᵀD⁻¹B) `unit`, which is one for each pressure and zero elsewhere.
    RowSums {
        a: Matrix,
        unit: Vector,
        y: Vector,
    },
    /// Finds the weights unless they are given, and from them every level's matrix and smoother.
    RefreshLevels {
        levels: Multigrid,
        a: Matrix,
        row_sums: Vector,
        weights: Vector,
        are_given: bool,
    },
    /// Runs the cycle on the weighted residual. The pressure correction p stays in `levels`.
    Cycle {
        levels: Multigrid,
        weights: Vector,
        r: Vector,
    },
    /// out = r − A p.
    PressureResidual {
        levels: Multigrid,
        r: Vector,
        out: Vector,
    },
    /// z = z + p.
    AddPressure {
        levels: Multigrid,
        z: Vector,
    },

    // These come only from `fusion.rs`.
    /// y = (y + a u) b + v.
    AxpbyTwice {
        y: Vector,
        a: Coefficient,
        u: Vector,
        b: Coefficient,
        v: Vector,
    },
    /// `save` x if asked to, and then x = x + a z and r = r − a v, with the dots of r.
    Advance {
        save: CopyIf,
        a: Scalar,
        z: Vector,
        v: Vector,
        r: Vector,
        dots: Dots,
    },
}

#[derive(Clone, Debug)]
pub(crate) struct Program {
    pub ops: Vec<Op>,
    /// It does nothing from the moment that [`Scalar::STOP`] is set. So the host may queue more of an
    /// iteration than it will need.
    pub is_guarded: bool,
}

impl Program {
    pub fn push(&mut self, op: Op) {
        self.ops.push(op);
    }

    /// The formulas that run at this point.
    pub fn scalars(&mut self) -> &mut Formulas {
        if !matches!(self.ops.last(), Some(Op::Formulas(_))) {
            self.push(Op::Formulas(Formulas::default()));
        }
        let Some(Op::Formulas(formulas)) = self.ops.last_mut() else { unreachable!("they were just added") };
        formulas
    }

    /// y = x.
    pub fn copy(&mut self, y: Vector, x: Vector) {
        self.push(Op::Axpby(Axpby { a: Coefficient::One, x, b: Coefficient::Zero, y }));
    }

    /// y = a x.
    pub fn multiple(&mut self, y: Vector, a: Scalar, x: Vector) {
        self.push(Op::Axpby(Axpby { a: Coefficient::Plus(a), x, b: Coefficient::Zero, y }));
    }

    /// y = y + a x.
    pub fn add(&mut self, y: Vector, a: Scalar, x: Vector) {
        self.push(Op::Axpby(Axpby { a: Coefficient::Plus(a), x, b: Coefficient::One, y }));
    }

    /// y = y − a x.
    pub fn subtract(&mut self, y: Vector, a: Scalar, x: Vector) {
        self.push(Op::Axpby(Axpby { a: Coefficient::Minus(a), x, b: Coefficient::One, y }));
    }

    /// y = x + b y.
    pub fn scale_and_add(&mut self, y: Vector, x: Vector, b: Scalar) {
        self.push(Op::Axpby(Axpby { a: Coefficient::One, x, b: Coefficient::Plus(b), y }));
    }

    /// `into` = w·y.
    pub fn dot(&mut self, into: Scalar, w: Vector, y: Vector) {
        let into = if w == y { [Scalar::DISCARDED, into] } else { [into, Scalar::DISCARDED] };
        self.push(Op::Dots { y, dots: Dots { w, into } });
    }

    /// y = (A − Σ CᵀD⁻¹B) x.
    pub fn product(&mut self, y: Vector, a: Matrix, x: Vector) {
        self.push(Op::Product { a, x, y, dots: None });
    }
}
