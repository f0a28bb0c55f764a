//! The Krylov methods and the preconditioners, each written once for every device.

mod bicgstab;
mod cg;
mod convergence;
mod cpr;
mod gmres;
mod ilu;
mod krylov;
mod methods;
mod multigrid;
mod preconditioner;

pub(crate) use convergence::{Convergence, Limits, Stop};
pub(crate) use krylov::{Equation, Krylov, RowWeights};
pub(crate) use methods::krylov_method;
pub(crate) use preconditioner::{Parts, Preconditioning, plan_multigrid, plan_smoother};
