//! The CPU: threads and SIMD. Each kernel is also the twin that its shader is tested against.

mod dense;
mod device;
mod formulas;
pub(crate) mod ilu;
mod pressure;
mod product;
mod sliced;
mod vectors;

pub(crate) use device::{TILES, device};
