//! Every shader that the back end may compile. It compiles no other, so checks of this list miss none.

use strum::VariantArray;

use super::shader::{Float, Kernel, Shader};

/// One variant of a kernel, for checks with other compilers.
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

/// Every variant of every kernel.
pub fn shader_sources() -> impl Iterator<Item = ShaderSource> {
    all().into_iter().map(|shader| {
        let Shader { kernel, stored, real, wide, block_size, constants } = shader;
        let constants = constants.map(|constant| constant.to_string()).join("_");
        ShaderSource {
            name: format!("{}-{stored:?}_{real:?}_{wide:?}-b{block_size}-{constants}", kernel.name()).to_lowercase(),
            needs_f64: wide == Float::F64,
            wgsl: shader.wgsl(false),
            coherent_wgsl: shader.wgsl(true),
        }
    })
}

pub(super) fn all() -> Vec<Shader> {
    use Float::{F32, F64};
    let converting = with_types(F64, F32, F64).into_iter().filter(|shader| shader.kernel == Kernel::Axpy);
    let types = [(F32, F32, F32), (F32, F32, F64), (F32, F64, F64), (F64, F64, F64)];
    let mut seen = std::collections::HashSet::new();
    let all = types.into_iter().flat_map(|(stored, real, wide)| with_types(stored, real, wide)).chain(converting);
    all.filter(|&shader| seen.insert(shader)).collect()
}

fn with_types(stored: Float, real: Float, wide: Float) -> Vec<Shader> {
    let mut all = Vec::new();
    for &kernel in Kernel::VARIANTS {
        for size in 1..=6usize {
            let pairs = |first: Vec<usize>, second: Vec<usize>| {
                first.iter().flat_map(|&a| second.iter().map(move |&b| [a, b, 0, 0, 0])).collect::<Vec<_>>()
            };
            let (by_block_size, constants) = match kernel {
                Kernel::TrueResidual | Kernel::FinishSums if real == Float::F32 => continue,
                Kernel::SpmvBlocked | Kernel::TrueResidual => {
                    let splits = [false, true].map(|long_rows| super::matrix::row_split_for(size, long_rows));
                    let forms = || 0..=if kernel == Kernel::SpmvBlocked { size } else { 0 };
                    (
                        true,
                        splits
                            .iter()
                            .flat_map(|&[lanes, unroll]| {
                                forms().map(move |form| [lanes, unroll, size.div_ceil(lanes), form, 0])
                            })
                            .collect(),
                    )
                }
                Kernel::IluApply => (true, pairs((1..=super::factors::most_held(size, real)).collect(), vec![0, 1])),
                Kernel::CprPressure => (true, pairs((0..size).collect(), vec![0])),
                Kernel::MultigridCycle => (true, pairs((0..6).collect(), vec![0])),
                Kernel::Axpy => (false, pairs(vec![0, 1], vec![0])),
                Kernel::Unpack => (false, pairs(vec![super::packing::SHARES], vec![0])),
                Kernel::RoundMatrix
                | Kernel::Wells
                | Kernel::IluGather
                | Kernel::IluFactorise
                | Kernel::CprResidual
                | Kernel::CprProlong => (true, vec![[0; 5]]),
                _ => (false, vec![[0; 5]]),
            };
            let real = if kernel == Kernel::Scalars { wide } else { real };
            let shader = Shader {
                stored: if kernel == Kernel::Scalars { wide } else { stored },
                ..Shader::new(kernel, real, wide).blocks(size)
            };
            all.extend(
                constants.into_iter().filter(|_| by_block_size || size == 1).map(|constants| shader.with(constants)),
            );
        }
    }
    all
}
