//! Finding, opening and sharing a GPU.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::pipeline::Pipelines;
use crate::host::pieces;
use crate::model::{DeviceError, GpuClass, GpuFacts};

/// The loop turns of one thread at which work is cut into several dispatches. A display driver resets
/// a GPU that is busy for two seconds.
pub(super) const USUAL_TURNS: usize = 8192;

/// `features` tell the compilers apart: only DXC offers subgroups.
fn facts(info: &wgpu::AdapterInfo, features: wgpu::Features) -> GpuFacts {
    const DATA_CENTRE_CHIPS: [&str; 14] = [
        "P100", "GP100", "V100", "GV100", "A30", "A100", "A800", "H100", "H200", "H800", "GH200", "B200", "GB200",
        "Instinct",
    ];
    let class = match info.device_type {
        wgpu::DeviceType::Cpu => GpuClass::Software,
        _ if info.name.split([' ', '-']).any(|word| DATA_CENTRE_CHIPS.contains(&word)) => GpuClass::DataCentre,
        wgpu::DeviceType::DiscreteGpu => GpuClass::Discrete,
        _ => GpuClass::Integrated,
    };
    let compiles_slowly = info.backend == wgpu::Backend::Dx12 && !features.contains(wgpu::Features::SUBGROUP);
    GpuFacts { class, has_f64: features.contains(wgpu::Features::SHADER_F64), compiles_slowly }
}

/// A GPU that has been found but not opened.
pub(crate) struct Adapter(wgpu::Adapter);

impl Adapter {
    pub async fn find(choice: Option<&str>) -> Result<Self, DeviceError> {
        find_adapter(choice).await.map(Self)
    }

    /// The choices that name the best GPU and each that is like it. `WGPU_ADAPTER_NAME` leaves only the default.
    pub async fn choices() -> Vec<Option<String>> {
        let kinds =
            Vec::from_iter(adapters().await.iter().map(|one| (one.get_info().device_type, one.get_info().backend)));
        let alike = (0..kinds.len()).filter(|&index| kinds[index] == kinds[0]).map(|index| Some(index.to_string()));
        if kinds.is_empty() || std::env::var_os("WGPU_ADAPTER_NAME").is_some() { vec![None] } else { alike.collect() }
    }

    pub fn facts(&self) -> GpuFacts {
        facts(&self.0.get_info(), self.0.features())
    }

    pub async fn open(&self) -> Result<Gpu, DeviceError> {
        let (required_features, required_limits) = Gpu::requirements(&self.0);
        let descriptor = wgpu::DeviceDescriptor {
            label: Some("krylith"),
            required_features,
            required_limits,
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        };
        let (device, queue) =
            self.0.request_device(&descriptor).await.map_err(|cause| DeviceError::Unavailable(cause.to_string()))?;
        Ok(Gpu { facts: self.facts(), ..Gpu::from_device(device, queue) })
    }
}

/// An open GPU. Clones share the device and its compiled shaders, so give one to each solver.
#[derive(Clone)]
pub struct Gpu {
    pub(super) device: wgpu::Device,
    pub(super) queue: wgpu::Queue,
    pub(super) pipelines: Pipelines,
    info: Arc<wgpu::AdapterInfo>,
    pub(crate) facts: GpuFacts,
}

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gpu").field("name", &self.name()).finish_non_exhaustive()
    }
}

/// One line of `krylith devices`.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// What [`Options::device`](crate::Options::device) takes.
    pub index: usize,
    /// The name that the driver gives it.
    pub name: String,
    /// `vulkan`, `metal`, `dx12` or `webgpu`.
    pub api: String,
    /// `discrete`, `integrated`, `virtual`, `software` or `other`.
    pub kind: &'static str,
    /// Whether shaders can compute in `f64`.
    pub f64: bool,
    /// The largest buffer that a shader can read. Larger matrices are split.
    pub max_binding_bytes: u64,
    /// The memory that a workgroup shares.
    pub workgroup_memory_bytes: u32,
}

/// The GPUs that wgpu finds, best first. `WGPU_BACKEND` narrows the search.
pub async fn devices() -> Vec<DeviceInfo> {
    let describe = |(index, adapter): (usize, &wgpu::Adapter)| {
        let (info, limits) = (adapter.get_info(), adapter.limits());
        DeviceInfo {
            index,
            name: info.name,
            api: info.backend.to_string(),
            kind: rank(info.device_type).1,
            f64: adapter.features().contains(wgpu::Features::SHADER_F64),
            max_binding_bytes: limits.max_storage_buffer_binding_size.min(limits.max_buffer_size),
            workgroup_memory_bytes: limits.max_compute_workgroup_storage_size,
        }
    };
    adapters().await.iter().enumerate().map(describe).collect()
}

fn rank(kind: wgpu::DeviceType) -> (u8, &'static str) {
    let saves_power = wgpu::PowerPreference::from_env() == Some(wgpu::PowerPreference::LowPower);
    match kind {
        wgpu::DeviceType::DiscreteGpu => (1, "discrete"),
        wgpu::DeviceType::IntegratedGpu => (if saves_power { 0 } else { 2 }, "integrated"),
        wgpu::DeviceType::VirtualGpu => (3, "virtual"),
        wgpu::DeviceType::Other => (4, "other"),
        wgpu::DeviceType::Cpu => (5, "software"),
    }
}

async fn new_instance() -> wgpu::Instance {
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
    // Debug builds of a caller should not pay for validation that `WGPU_VALIDATION` did not ask for.
    descriptor.flags = wgpu::InstanceFlags::empty();
    descriptor.backends = wgpu::Backends::PRIMARY;
    wgpu::util::new_instance_with_webgpu_detection(descriptor.with_env()).await
}

async fn adapters() -> Vec<wgpu::Adapter> {
    // One for the process: NVIDIA's driver can be loaded and unloaded only some thirty times.
    #[cfg(not(target_family = "wasm"))]
    let instance = {
        use crate::host::Process;
        static INSTANCE: std::sync::OnceLock<(Process, wgpu::Instance)> = std::sync::OnceLock::new();
        match INSTANCE.get_or_init(|| (Process::current(), pollster::block_on(new_instance()))) {
            (process, _) if process.is_an_ancestor() => new_instance().await,
            (_, instance) => instance.clone(),
        }
    };
    #[cfg(target_family = "wasm")]
    let instance = new_instance().await;
    let mut adapters = instance.enumerate_adapters(wgpu::Backends::all()).await;
    adapters.sort_by_cached_key(|adapter| rank(adapter.get_info().device_type).0);
    adapters
}

impl Gpu {
    /// Opens the GPU whose index in [`devices`] is `choice`, or whose name contains it. Without a
    /// choice `WGPU_ADAPTER_NAME` decides, or else the best one is taken, even a software driver.
    pub async fn open(choice: Option<&str>) -> Result<Self, DeviceError> {
        Adapter::find(choice).await?.open().await
    }

    /// The features and limits to ask `adapter` for when the application opens the device itself.
    /// They buy speed and size: a device with no features and WebGPU's default limits works too.
    pub fn requirements(adapter: &wgpu::Adapter) -> (wgpu::Features, wgpu::Limits) {
        let offered = adapter.limits();
        let limits = wgpu::Limits {
            max_buffer_size: offered.max_buffer_size,
            max_storage_buffer_binding_size: offered.max_storage_buffer_binding_size,
            max_compute_workgroup_storage_size: offered.max_compute_workgroup_storage_size,
            ..wgpu::Limits::default().or_worse_values_from(&offered)
        };
        let features =
            wgpu::Features::SHADER_F64 | wgpu::Features::MEMORY_DECORATION_COHERENT | wgpu::Features::TIMESTAMP_QUERY;
        (adapter.features() & features, limits)
    }

    /// Uses the application's own device. Its error handlers are left as they are.
    pub fn from_device(device: wgpu::Device, queue: wgpu::Queue) -> Self {
        let info = Arc::new(device.adapter_info());
        Self { facts: facts(&info, device.features()), pipelines: Pipelines::new(&device), info, device, queue }
    }

    /// The name that the driver gives it. Browsers give none.
    pub fn name(&self) -> &str {
        if self.info.name.is_empty() { "WebGPU" } else { &self.info.name }
    }

    /// Whether shaders can compute in `f64` on this device.
    pub fn has_f64(&self) -> bool {
        self.facts.has_f64
    }

    /// The underlying device.
    pub fn device(&self) -> &wgpu::Device {
        &self.device
    }

    /// The underlying queue.
    pub fn queue(&self) -> &wgpu::Queue {
        &self.queue
    }

    /// Without `@coherent` Vulkan does not promise to, and on AMD's RDNA a workgroup spans two caches.
    pub(super) fn honours_storage_barriers(&self) -> bool {
        self.info.backend != wgpu::Backend::Vulkan || self.pipelines.marks_coherent
    }

    /// The runs of a kernel's `phases` that one dispatch can take, with storage barriers between them.
    pub(super) fn between_barriers(&self, phases: usize) -> impl Iterator<Item = Range<usize>> + use<> {
        pieces(0..phases, if self.honours_storage_barriers() { phases.max(1) } else { 1 })
    }

    /// Mesa's software driver silently ends all of a thread's loops after 65,535 turns.
    pub(super) fn check_turns(&self, what: &str, turns: usize) -> Result<usize, DeviceError> {
        if turns > 60_000 && self.facts.class == GpuClass::Software {
            return Err(DeviceError::Unsupported(format!("{what} is too long for a software driver")));
        }
        Ok(turns)
    }

    /// The most bytes in one buffer of ours. Shaders index with 32 bits.
    pub(super) fn binding_bytes(&self) -> usize {
        let limits = self.device.limits();
        limits.max_storage_buffer_binding_size.min(limits.max_buffer_size).min(i32::MAX as u64) as usize / 16 * 16
    }
}

async fn find_adapter(choice: Option<&str>) -> Result<wgpu::Adapter, DeviceError> {
    let adapters = adapters().await;
    let choice = choice.map(str::to_owned).or_else(|| std::env::var("WGPU_ADAPTER_NAME").ok());
    let found = match &choice {
        None => adapters.first(),
        // A number that is no index may still be part of a name, as in "4090".
        Some(choice) => choice.parse().ok().and_then(|index: usize| adapters.get(index)).or_else(|| {
            let is_index = choice.len() == 1 && choice.parse::<usize>().is_ok();
            adapters
                .iter()
                .find(|adapter| !is_index && adapter.get_info().name.to_lowercase().contains(&choice.to_lowercase()))
        }),
    };
    found.cloned().ok_or_else(|| {
        let names: Vec<_> = adapters
            .iter()
            .enumerate()
            .map(|(index, adapter)| format!("{index}: {}", adapter.get_info().name))
            .collect();
        DeviceError::Unavailable(match choice {
            Some(choice) if !names.is_empty() => format!("no GPU matches {choice:?}; there are {}", names.join(", ")),
            _ if cfg!(target_family = "wasm") => "this browser offers the page no WebGPU adapter".into(),
            _ => "wgpu finds no GPU; is a Vulkan, Metal or DX12 driver installed?".into(),
        })
    })
}
