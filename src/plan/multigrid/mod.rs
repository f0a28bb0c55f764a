//! The plan of classical algebraic multigrid (Ruge and Stüben, 1987).
//!
//! Every level's matrix is in difference form: in place of its diagonal entry a row holds its sum. That
//! survives rounding, and an entry that is left out is thereby lumped on the diagonal.
//!
//! Several ranks have one hierarchy. Each plans its own rows, and fetches what it needs of its ghosts'.

mod aggregation;
mod galerkin;
mod hierarchy;
mod interpolation;
mod level;
mod part;
mod pressure;
mod scales;
mod splitting;
mod strength;

pub(crate) use galerkin::Coarsening;
pub(crate) use hierarchy::{DENSE_ROWS, Hierarchy};
