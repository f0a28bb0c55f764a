//! The GPU, through wgpu: each operation is a few dispatches of the shaders in `shaders/`.

mod adapter;
mod context;
mod device;
mod engine;
mod factors;
mod faults;
mod formulas;
#[cfg(test)]
pub(crate) mod injection;
mod kernels;
mod matrix;
mod output;
mod packing;
mod pipeline;
mod pressure;
mod profile;
mod scalar_matrices;
mod shader;
mod staging;
mod storage;
mod transfer;
mod unroll;
mod vectors;
mod wells;

pub(crate) use adapter::Adapter;
pub use adapter::{DeviceInfo, Gpu, devices};
pub(crate) use device::{TILES, device};
pub(crate) use kernels::variants;
pub(crate) use output::Output;
