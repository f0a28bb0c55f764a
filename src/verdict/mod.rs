//! What "converged" means, and the true residual that decides it.

mod criterion;
mod residual;
mod squares;
mod verifier;

pub(crate) use criterion::Criterion;
pub(crate) use squares::{Reductions, Squares};
pub(crate) use verifier::{Residual, Verifier};
