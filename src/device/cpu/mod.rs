//! The CPU: threads and SIMD. Each kernel is also the twin that its shader is tested against.

mod device;
mod formulas;
pub(crate) mod ilu;
mod level;
mod multigrid;
mod product;
mod vectors;

pub(crate) use device::{TILES, device};
