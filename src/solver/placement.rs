//! Which device a step runs on. A GPU is opened only when a step first needs it.

use web_time::Instant;

use crate::backend::gpu::{Adapter, GpuClass, GpuFacts};
use crate::matrix::Pattern;
use crate::{BackendKind, DeviceError, Gpu, Options, Phase, Times};

const OPENING_SECONDS: f64 = 0.5;
const COMPILING_SECONDS: f64 = 0.3;
/// With FXC, for each value in a block: about 3 s for blocks of 3.
const SLOW_COMPILING_SECONDS: f64 = 0.35;
/// One CPU thread's time for each stored value and digit.
const CPU_SECONDS_FOR_A_VALUE: f64 = 3.5e-9;
/// A smaller share does not keep a thread busy.
const VALUES_FOR_A_THREAD: usize = 100_000;

/// A GPU's seconds for each digit that a step gains: those that no system is too small for, and those
/// for each stored value. The H100's are measured. The others are scaled by memory bandwidth, of which
/// an integrated GPU has no more than the CPU.
fn gpu_seconds(class: GpuClass) -> (f64, f64) {
    match class {
        GpuClass::DataCentre => (2e-4, 0.0),
        GpuClass::Discrete => (3e-4, 3e-10),
        GpuClass::Integrated => (6e-4, 9e-10),
        GpuClass::Software => (f64::INFINITY, 0.0),
    }
}

/// The seconds that `gpu` would save over all the steps to come, less those for its shaders.
fn gain(gpu: GpuFacts, options: &Options, pattern: &Pattern, threads: usize) -> f64 {
    let values = pattern.columns.len() * pattern.area();
    let busy_threads = threads.min(values / VALUES_FOR_A_THREAD).max(1) as f64;
    let (least, for_a_value) = gpu_seconds(gpu.class);
    let for_a_digit = values as f64 * (CPU_SECONDS_FOR_A_VALUE / busy_threads.powf(0.7) - for_a_value) - least;
    let compiling = if gpu.compiles_slowly { SLOW_COMPILING_SECONDS * pattern.area() as f64 } else { 0.0 };
    for_a_digit * (options.decades() + 1.0) * f64::from(options.expected_steps.max(1)) - compiling
}

pub(super) enum Placement {
    Unopened,
    Found(Adapter),
    Open(Gpu),
    /// There is no GPU, or it has failed.
    CpuOnly,
}

impl Placement {
    /// The GPU for a system of `pattern`, or `None` for the CPU.
    pub async fn choose(
        &mut self,
        options: &Options,
        pattern: &Pattern,
        threads: usize,
        times: &mut Times,
    ) -> Result<Option<Gpu>, DeviceError> {
        if options.backend == BackendKind::Cpu || super::fpga::bitstream(options).is_some() {
            return Ok(None);
        }
        let by_name = options.backend == BackendKind::Gpu || options.device.is_some();
        let pays = |gpu, cost| by_name || gain(gpu, options, pattern, threads) > cost;
        let best_case = GpuFacts { class: GpuClass::DataCentre, compiles_slowly: false };
        if matches!(self, Self::Unopened) && pays(best_case, OPENING_SECONDS + COMPILING_SECONDS) {
            let (start, found) = (Instant::now(), Adapter::find(options.device.as_deref()).await);
            times.add(Phase::Open, start.elapsed());
            *self = if by_name { Self::Found(found?) } else { found.map_or(Self::CpuOnly, Self::Found) };
        }
        if let Self::Found(adapter) = self
            && pays(adapter.facts(), OPENING_SECONDS + COMPILING_SECONDS)
        {
            let (start, opened) = (Instant::now(), adapter.open().await);
            times.add(Phase::Open, start.elapsed());
            *self = Self::Open(opened?);
        }
        Ok(match self {
            Self::Open(gpu) if pays(gpu.facts, 0.0) => Some(gpu.clone()),
            _ => None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pays(class: GpuClass, compiles_slowly: bool, threads: usize, expected_steps: u32) -> bool {
        // As many values as the Norne field has.
        let pattern = Pattern::new(3, (0..=320_000).collect(), (0..320_000).collect());
        let options = Options { expected_steps, ..Options::default() };
        gain(GpuFacts { class, compiles_slowly }, &options, &pattern, threads) > OPENING_SECONDS + COMPILING_SECONDS
    }

    #[test]
    fn an_integrated_gpu_beats_only_a_few_threads() {
        assert!(pays(GpuClass::Integrated, false, 2, 1000) && !pays(GpuClass::Integrated, false, 8, 1000));
        assert!(pays(GpuClass::Discrete, false, 8, 1000) && !pays(GpuClass::Software, false, 1, 1000));
    }

    #[test]
    fn a_slow_compiler_needs_more_steps_to_pay() {
        assert!(pays(GpuClass::Discrete, false, 1, 30) && !pays(GpuClass::Discrete, true, 1, 30));
        assert!(pays(GpuClass::Discrete, true, 1, 100));
    }
}
