//! Formulas on scalars. The scalars stay on the device, so a method never waits for one.

use std::ops::{Add, Div, Mul, Neg, Sub};

/// How many scalars a device holds.
pub(crate) const SCALARS: usize = 1280;

/// One of the device's scalars, which have its highest precision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Scalar(pub usize);

impl Scalar {
    /// Never written.
    pub const ZERO: Self = Self(0);
    /// Why formulas have stopped the iteration, or zero. Only the host sets it back.
    pub const STOP: Self = Self(1);
    /// The host sets it to one, and a stop sets it to zero.
    pub const RUNNING: Self = Self(2);
    /// Takes a result that nobody wants.
    pub const DISCARDED: Self = Self(3);
    pub(super) const RESERVED: usize = 4;
}

/// Consecutive scalars.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Array {
    pub first: usize,
    pub length: usize,
}

impl Array {
    /// For an index that is known when a program is recorded.
    pub fn scalar(self, index: usize) -> Scalar {
        assert!(index < self.length);
        Scalar(self.first + index)
    }

    /// For an index that only the device knows.
    pub fn at(self, index: impl Into<Expr>) -> Element {
        Element { array: self, index: Box::new(index.into()) }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Element {
    pub array: Array,
    pub index: Box<Expr>,
}

#[derive(Clone, Debug)]
pub(crate) enum Expr {
    /// One that `f32` holds exactly.
    Number(f64),
    Scalar(Scalar),
    Element(Element),
    Unary(Unary, Box<Expr>),
    Binary(Binary, Box<[Expr; 2]>),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Unary {
    Negate,
    Abs,
    Sqrt,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    Max,
}

#[derive(Clone, Debug)]
pub(crate) enum Condition {
    Below(Expr, Expr),
    AtMost(Expr, Expr),
    NotFinite(Expr),
    Both(Box<[Condition; 2]>),
    Either(Box<[Condition; 2]>),
}

#[derive(Clone, Debug)]
pub(crate) enum Statement {
    Set(Scalar, Expr),
    SetElement(Element, Expr),
    When(Condition, Formulas),
    /// Counts from zero up to, and without, `end`. The counter has a value only inside the body.
    Repeat {
        counter: Scalar,
        end: Expr,
        body: Formulas,
    },
    /// Sets [`Scalar::STOP`] to a reason, which ends the program here.
    Stop(u32),
}

/// Statements that run one after another.
#[derive(Clone, Debug, Default)]
pub(crate) struct Formulas(pub Vec<Statement>);

impl Formulas {
    pub fn set(&mut self, scalar: Scalar, value: impl Into<Expr>) {
        self.0.push(Statement::Set(scalar, value.into()));
    }

    pub fn set_element(&mut self, element: Element, value: impl Into<Expr>) {
        self.0.push(Statement::SetElement(element, value.into()));
    }

    /// One if `condition` holds, and zero if not.
    pub fn set_flag(&mut self, flag: Scalar, condition: Condition) {
        self.set(flag, 0.0);
        self.when(condition, |formulas| formulas.set(flag, 1.0));
    }

    pub fn when(&mut self, condition: Condition, body: impl FnOnce(&mut Self)) {
        self.0.push(Statement::When(condition, Self::of(body)));
    }

    pub fn repeat(&mut self, counter: Scalar, end: impl Into<Expr>, body: impl FnOnce(&mut Self)) {
        self.0.push(Statement::Repeat { counter, end: end.into(), body: Self::of(body) });
    }

    pub fn stop_if(&mut self, condition: Condition, reason: u32) {
        self.when(condition, |formulas| formulas.0.push(Statement::Stop(reason)));
    }

    fn of(body: impl FnOnce(&mut Self)) -> Self {
        let mut formulas = Self::default();
        body(&mut formulas);
        formulas
    }
}

impl Condition {
    pub fn and(self, other: Self) -> Self {
        Self::Both(Box::new([self, other]))
    }

    pub fn or(self, other: Self) -> Self {
        Self::Either(Box::new([self, other]))
    }
}

impl From<f64> for Expr {
    fn from(number: f64) -> Self {
        Self::Number(number)
    }
}

impl From<Scalar> for Expr {
    fn from(scalar: Scalar) -> Self {
        Self::Scalar(scalar)
    }
}

impl From<Element> for Expr {
    fn from(element: Element) -> Self {
        Self::Element(element)
    }
}

/// Lets formulas be written as in a textbook.
macro_rules! arithmetic {
    ($($type:ty),*) => {$(
        arithmetic!($type: Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide);

        impl Neg for $type {
            type Output = Expr;

            fn neg(self) -> Expr {
                Expr::Unary(Unary::Negate, Box::new(self.into()))
            }
        }

        #[allow(dead_code, clippy::wrong_self_convention, reason = "each type gets them all, and by value")]
        impl $type {
            pub fn abs(self) -> Expr {
                Expr::Unary(Unary::Abs, Box::new(self.into()))
            }

            pub fn sqrt(self) -> Expr {
                Expr::Unary(Unary::Sqrt, Box::new(self.into()))
            }

            pub fn max(self, other: impl Into<Expr>) -> Expr {
                Expr::Binary(Binary::Max, Box::new([self.into(), other.into()]))
            }

            pub fn is_below(self, other: impl Into<Expr>) -> Condition {
                Condition::Below(self.into(), other.into())
            }

            pub fn is_at_most(self, other: impl Into<Expr>) -> Condition {
                Condition::AtMost(self.into(), other.into())
            }

            pub fn is_not_finite(self) -> Condition {
                Condition::NotFinite(self.into())
            }
        }
    )*};
    ($type:ty: $($trait:ident $method:ident $operator:ident),*) => {$(
        impl<R: Into<Expr>> $trait<R> for $type {
            type Output = Expr;

            fn $method(self, other: R) -> Expr {
                Expr::Binary(Binary::$operator, Box::new([self.into(), other.into()]))
            }
        }
    )*};
}

arithmetic!(Scalar, Element, Expr);
