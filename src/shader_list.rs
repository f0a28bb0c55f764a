//! Every shader that a GPU may be given, for checks with other compilers.

use crate::backend::all_formulas;
use crate::device::{cpu, gpu};
use crate::host::Workers;
use crate::model::Precision;

/// One variant of a kernel.
#[derive(Clone, Debug)]
pub struct ShaderSource {
    /// Unique, and fit for a file name.
    pub name: String,
    /// Whether it needs `f64`, which only Vulkan has.
    pub needs_f64: bool,
    /// The text that WebGPU, Metal and DX12 get.
    pub wgsl: String,
    /// The text that Vulkan gets, with `@coherent` buffers.
    pub coherent_wgsl: String,
}

/// Every variant of every kernel, and the formulas of every method.
pub fn shader_sources() -> impl Iterator<Item = ShaderSource> {
    let formulas =
        all_formulas(|| cpu::device(Precision::Double, true, &Workers::Serial)).expect("the CPU refuses no vector");
    gpu::variants(&formulas).into_iter().enumerate().map(|(index, shader)| ShaderSource {
        name: format!("{}-{index}", shader.name()),
        needs_f64: shader.needs_f64(),
        wgsl: shader.wgsl(false),
        coherent_wgsl: shader.wgsl(true),
    })
}
