//! Whether threads and a GPU are worth their cost.

use super::tuning::{
    CPU_SECONDS_FOR_A_VALUE, OPENING_SECONDS, SLOW_COMPILING_SECONDS, SMALL_SYSTEM, THREAD_EFFICIENCY,
    VALUES_FOR_A_THREAD, gpu_seconds,
};
use crate::model::{BackendKind, GpuClass, GpuFacts, Options};

#[derive(Clone, Copy)]
pub(crate) enum GpuState {
    /// Looking for one takes time too, so it is done only if the best there is would pay.
    NotLookedFor,
    Found(GpuFacts),
    Open(GpuFacts),
}

pub(crate) fn uses_threads(stored_values: usize) -> bool {
    stored_values >= SMALL_SYSTEM
}

/// Whether to take the next step towards a GPU: to look for it, to open it, or to use it.
pub(crate) fn gpu_pays(state: GpuState, options: &Options, blocks: usize, block_size: usize, threads: usize) -> bool {
    if options.backend == BackendKind::Cpu || options.fpga_bitstream().is_some() {
        return false;
    }
    let (gpu, opening) = match state {
        GpuState::NotLookedFor => {
            (GpuFacts { class: GpuClass::DataCentre, has_f64: true, compiles_slowly: false }, OPENING_SECONDS)
        }
        GpuState::Found(gpu) => (gpu, OPENING_SECONDS),
        GpuState::Open(gpu) => (gpu, 0.0),
    };
    let (area, (least, for_a_value)) = (block_size.pow(2), gpu_seconds(gpu.class));
    let speedup = (threads.min(blocks * area / VALUES_FOR_A_THREAD).max(1) as f64).powf(THREAD_EFFICIENCY);
    let saved_for_a_digit = (blocks * area) as f64 * (CPU_SECONDS_FOR_A_VALUE / speedup - for_a_value) - least;
    // A step's set-up costs about as much as a digit.
    let saved = saved_for_a_digit * (options.digits() + 1.0) * f64::from(options.expected_steps.max(1));
    let compiling = if gpu.compiles_slowly { SLOW_COMPILING_SECONDS * area as f64 } else { 0.0 };
    options.names_a_gpu() || saved > opening + compiling
}
