//! The GPU, through wgpu: each operation is a few dispatches of the shaders in `shaders/`.

mod adapter;
mod context;
mod cycle;
mod device;
mod engine;
mod factors;
mod faults;
mod formulas;
#[cfg(test)]
pub(crate) mod injection;
mod kernels;
mod matrix;
mod multigrid;
mod output;
mod packing;
mod pipeline;
mod profile;
mod shader;
mod staging;
mod transfer;
mod unroll;
mod vectors;
mod wells;

pub(crate) use adapter::Adapter;
pub use adapter::{DeviceInfo, Gpu, devices};
pub(crate) use device::{TILES, device};
pub(crate) use kernels::variants;
pub(crate) use output::Output;
