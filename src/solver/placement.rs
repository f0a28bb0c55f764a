//! Which device a step runs on. A GPU is opened only when a step first needs it.

use web_time::Instant;

use crate::{BackendKind, DeviceError, Gpu, Options, Phase, Times};

/// What a GPU costs before it gives anything back: opening it, and compiling the shaders.
const OPENING_SECONDS: f64 = 0.8;
/// No step on a GPU is shorter than this for each digit that it gains, however small the system.
const GPU_SECONDS_FOR_A_DECADE: f64 = 2e-4;
/// One CPU thread's time for each stored value and digit.
const CPU_SECONDS_FOR_A_VALUE: f64 = 3.5e-9;

/// A smaller share does not keep a thread busy.
const VALUES_FOR_A_THREAD: usize = 100_000;

pub(super) enum Placement {
    Unopened,
    Open(Gpu),
    /// There is no hardware GPU, or it has failed.
    CpuOnly,
}

impl Placement {
    /// The GPU for a system of `values` stored values, or `None` for the CPU.
    pub async fn choose(
        &mut self,
        options: &Options,
        values: usize,
        threads: usize,
        times: &mut Times,
    ) -> Result<Option<Gpu>, DeviceError> {
        let by_name = options.backend == BackendKind::Gpu || options.device.is_some();
        let busy_threads = threads.min(values / VALUES_FOR_A_THREAD).max(1) as f64;
        let digits = options.decades() + 1.0;
        let gain =
            digits * (values as f64 * CPU_SECONDS_FOR_A_VALUE / busy_threads.powf(0.7) - GPU_SECONDS_FOR_A_DECADE);
        if options.backend == BackendKind::Cpu || super::fpga::bitstream(options).is_some() || (!by_name && gain <= 0.0)
        {
            return Ok(None);
        }
        if matches!(self, Self::Unopened) && (by_name || gain * f64::from(options.expected_steps) > OPENING_SECONDS) {
            let start = Instant::now();
            let opened =
                if by_name { Gpu::open(options.device.as_deref()).await.map(Some) } else { Gpu::open_hardware().await };
            times.add(Phase::Open, start.elapsed());
            if !by_name {
                *self = Self::CpuOnly;
            }
            if let Some(gpu) = opened? {
                *self = Self::Open(gpu);
            }
        }
        Ok(match self {
            Self::Open(gpu) if by_name || !gpu.is_software() => Some(gpu.clone()),
            _ => None,
        })
    }
}
