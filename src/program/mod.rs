//! The language between algorithms and devices: an algorithm records a [`Program`] of linear algebra
//! once, and a [`Device`] runs it many times.

mod device;
mod formula;
mod fusion;
mod linked;
mod op;
mod workspace;

pub(crate) use device::{Compiled, Device, Editor, Input, Reader, SHARED_SCALARS, Scalars, Ticket, Traits};
pub(crate) use formula::{Array, Binary, Condition, Element, Expr, Formulas, SCALARS, Scalar, Statement, Unary};
pub(crate) use linked::Linked;
pub(crate) use op::{
    Axpby, Basis, Coefficient, CopyIf, Dots, Factors, Map, Matrix, Op, Passage, Pivots, Program, Stencil, Vector,
    Wells, Width,
};
pub(crate) use workspace::Workspace;
