//! The operations of linear algebra, and the programs that are recorded from them.

use std::sync::Arc;

use super::formula::{Array, Formulas, Scalar};
use crate::comm::Halo;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Width {
    /// The precision of the iteration.
    Working,
    /// The highest precision in use on the device.
    Wide,
    /// More than `f32`, even on a device without `f64`. Only a combination may write it, with b zero, and only
    /// the host read it. A device that has no need of it hands out a wide vector.
    Pairs,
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

/// Wells on their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Wells(pub usize);

/// Incomplete factors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Factors(pub usize);

/// A scalar sparse matrix whose values never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Map(pub usize);

/// The pattern of a scalar matrix in difference form, whose values lie in a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stencil(pub usize);

/// Working vectors that lie side by side, so that one pass can take them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Basis {
    pub first: usize,
    pub count: usize,
}

impl Basis {
    pub fn at(self, index: usize) -> Vector {
        assert!(index < self.count);
        Vector { index: self.first + index, width: Width::Working }
    }

    /// The first `count` of them.
    pub fn take(self, count: usize) -> Self {
        Self { count: count.min(self.count), ..self }
    }
}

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

/// What passes between the ghosts of a working vector and their owners. A row has so many entries.
#[derive(Clone, Copy)]
pub(crate) enum Passage {
    /// Each ghost gets its owner's.
    Fill(usize),
    AddToOwners(usize),
}

#[derive(Clone)]
pub(crate) enum Op {
    /// Linking takes it out, so no device sees it.
    Exchange(Arc<Halo>, Passage, Vector),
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
    /// r = b − A x in `f64`, with the sums of `verdict::Squares` times the first scale's square. The second
    /// scale takes A back to the caller's units.
    TrueResidual {
        a: Matrix,
        with_remainders: bool,
        x: Vector,
        b: Vector,
        r: Vector,
        scales: [Scalar; 2],
        squares: Array,
    },
    /// The factors' sources count on past the blocks of `a`, into those of `overlap`.
    Factorise {
        a: Matrix,
        overlap: Option<Matrix>,
        factors: Factors,
        pivots: Pivots,
    },
    /// z = M⁻¹ r, by a forward and a backward sweep.
    Sweep {
        factors: Factors,
        r: Vector,
        z: Vector,
    },
    /// y = y + Σ CᵀD⁻¹B y.
    AddWellTerms {
        wells: Wells,
        y: Vector,
    },

    /// vᵢ·y₀ and vᵢ·y₁ for each vᵢ in turn.
    BasisDots {
        basis: Basis,
        y: [Vector; 2],
        into: Array,
    },
    /// y = Σ cᵢ vᵢ + b y. A vector whose coefficient is zero is not read.
    Combine {
        basis: Basis,
        coefficients: Array,
        b: Coefficient,
        y: Vector,
    },

    // On scalar matrices. A device that is parallel also takes several `columns` x, stored row by row.
    /// y = M x. With `weights`, x first becomes each cell's weighted sum.
    Map {
        map: Map,
        weights: Option<Vector>,
        columns: usize,
        x: Vector,
        y: Vector,
    },
    /// Gets a stencil ready for Jacobi sweeps with new values.
    Prepare {
        stencil: Stencil,
        values: Vector,
    },
    /// y = x + `damping` D⁻¹ (b − A x). D is the diagonal, or half the row's magnitude where that is
    /// more, which keeps the eigenvalues of D⁻¹A below two.
    Jacobi {
        stencil: Stencil,
        values: Vector,
        damping: f32,
        columns: usize,
        b: Vector,
        x: Vector,
        y: Vector,
    },
    /// Of at most `DENSE_ROWS` rows. An unknown whose pivot vanishes is held at zero.
    Invert {
        stencil: Stencil,
        values: Vector,
        inverse: Vector,
    },
    /// y = M x, with a square M stored row by row.
    DenseProduct {
        matrix: Vector,
        x: Vector,
        y: Vector,
    },

    // On the pressure of a matrix. `p` has one entry for each cell.
    /// Finds the weights unless they are given, and copies each block's pressure column to `columns`, in
    /// difference form. `values` gets their weighted sums with the wells lumped on the diagonal, and
    /// then for each cell what the wells have added.
    PressureSystem {
        a: Matrix,
        weights: Vector,
        are_given: bool,
        columns: Vector,
        values: Vector,
    },
    /// out = r − (A − Σ CᵀD⁻¹B) p.
    PressureResidual {
        a: Matrix,
        columns: Vector,
        p: Vector,
        r: Vector,
        out: Vector,
    },
    /// z = z + p.
    AddPressure {
        unknown: usize,
        p: Vector,
        z: Vector,
    },

    // These come only from `fusion.rs`.
    /// z = M⁻¹ r + p.
    SweepAndAdd {
        factors: Factors,
        r: Vector,
        unknown: usize,
        p: Vector,
        z: Vector,
    },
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

#[derive(Clone)]
pub(crate) struct Program {
    pub ops: Vec<Op>,
    /// It does nothing while this is not zero. So the host may queue work before it knows that it is needed.
    pub guard: Scalar,
}

impl Program {
    pub fn push(&mut self, op: Op) {
        self.ops.push(op);
    }

    /// The formulas that run at this point.
    pub fn formulas(&mut self) -> &mut Formulas {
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

    pub fn exchange(&mut self, halo: &Arc<Halo>, passage: Passage, vector: Vector) {
        self.ops.extend((!halo.is_empty()).then(|| Op::Exchange(Arc::clone(halo), passage, vector)));
    }

    /// y = (A − Σ CᵀD⁻¹B) x.
    pub fn product(&mut self, y: Vector, a: Matrix, x: Vector) {
        self.push(Op::Product { a, x, y, dots: None });
    }
}
