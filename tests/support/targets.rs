//! The back ends and precisions that a test can run on.

use std::sync::LazyLock;

use krylith::{BackendKind, Gpu, Options, OwnedMatrix, Precision, Solver, wgpu};

use crate::harness::{self, Case, Need};

/// A back end in one precision.
#[derive(Clone, Copy)]
pub struct Target {
    pub name: &'static str,
    pub precision: Precision,
    device: Device,
}

#[derive(Clone, Copy)]
enum Device {
    Cpu,
    Gpu,
    PlainGpu,
    FpgaModel(BackendKind),
}

pub const CPU: Target = Target::new("cpu", Device::Cpu, Precision::Auto);
pub const CPU_DOUBLE: Target = Target::new("cpu_double", Device::Cpu, Precision::Double);
pub const CPU_MIXED: Target = Target::new("cpu_mixed", Device::Cpu, Precision::Mixed);
pub const CPU_SINGLE: Target = Target::new("cpu_single", Device::Cpu, Precision::Single);
pub const GPU: Target = Target::new("gpu", Device::Gpu, Precision::Auto);
pub const GPU_DOUBLE: Target = Target::new("gpu_double", Device::Gpu, Precision::Double);
pub const GPU_MIXED: Target = Target::new("gpu_mixed", Device::Gpu, Precision::Mixed);
pub const GPU_SINGLE: Target = Target::new("gpu_single", Device::Gpu, Precision::Single);
/// No optional feature and WebGPU's default limits: what a browser or the plainest laptop gives.
pub const PLAIN_GPU: Target = Target::new("gpu_without_f64", Device::PlainGpu, Precision::Auto);

/// Each kind of device in its default precision.
pub const DEFAULT_TARGETS: [Target; 3] = [CPU, GPU, PLAIN_GPU];
/// Those, and f64 throughout.
pub const ALL_TARGETS: [Target; 5] = [CPU, GPU, PLAIN_GPU, CPU_DOUBLE, GPU_DOUBLE];

/// [`ALL_TARGETS`], and the FPGA's model through `backend`.
pub fn all_and_fpga(backend: BackendKind) -> impl Iterator<Item = Target> {
    let fpga = Target::new("fpga_model", Device::FpgaModel(backend), Precision::Auto);
    ALL_TARGETS.into_iter().chain(cfg!(feature = "fpga").then_some(fpga))
}

impl Case for Target {
    fn name(&self) -> Option<&'static str> {
        Some(self.name)
    }

    fn need(&self) -> Need {
        match (self.device, self.precision) {
            (Device::Cpu, _) => Need::Nothing,
            (Device::Gpu, Precision::Double | Precision::Mixed) => Need::GpuWithF64,
            (Device::Gpu | Device::PlainGpu, _) => Need::Gpu,
            (Device::FpgaModel(_), _) => Need::Request("needs OpenCL"),
        }
    }
}

impl Target {
    const fn new(name: &'static str, device: Device, precision: Precision) -> Self {
        Self { name, precision, device }
    }

    pub fn gpu(self) -> Option<&'static Gpu> {
        static PLAIN: LazyLock<Gpu> = LazyLock::new(|| open(false, wgpu::Limits::default()));
        match self.device {
            Device::Gpu => Some(harness::gpu()),
            Device::PlainGpu => Some(&PLAIN),
            Device::Cpu | Device::FpgaModel(_) => None,
        }
    }

    pub fn is_software(self) -> bool {
        self.gpu().is_some_and(|gpu| gpu.device().adapter_info().device_type == wgpu::DeviceType::Cpu)
    }

    pub fn options(self) -> Options {
        let (backend, bitstream) = match self.device {
            Device::Cpu => (BackendKind::Cpu, None),
            Device::Gpu | Device::PlainGpu => (BackendKind::Gpu, None),
            Device::FpgaModel(backend) => (backend, Some("model".into())),
        };
        Options { backend, bitstream, precision: self.precision, ..Options::default() }
    }

    pub fn solver(self, change: impl FnOnce(&mut Options)) -> Solver {
        let mut options = self.options();
        change(&mut options);
        match self.gpu() {
            Some(gpu) => Solver::with_gpu(gpu, options),
            None => Solver::new(options),
        }
        .unwrap()
    }

    /// The FPGA takes only 3×3 blocks, so it gets three interleaved copies of a scalar system.
    pub fn fit(self, matrix: &OwnedMatrix, vector: &[f64]) -> (OwnedMatrix, Vec<f64>) {
        if !matches!(self.device, Device::FpgaModel(_)) || matrix.block_size != 1 {
            return (matrix.clone(), vector.to_vec());
        }
        let values = matrix.values.iter().flat_map(|&a| [a, 0.0, 0.0, 0.0, a, 0.0, 0.0, 0.0, a]).collect();
        (OwnedMatrix { block_size: 3, values, ..matrix.clone() }, vector.iter().flat_map(|&value| [value; 3]).collect())
    }
}

/// A device of the test's own, as an application would open it.
pub fn open(with_f64: bool, required_limits: wgpu::Limits) -> Gpu {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
    let adapter = pollster::block_on(instance.request_adapter(&Default::default())).unwrap();
    let wanted = if with_f64 { wgpu::Features::SHADER_F64 } else { wgpu::Features::empty() };
    let descriptor = wgpu::DeviceDescriptor {
        required_features: wanted & adapter.features(),
        required_limits,
        ..Default::default()
    };
    let (device, queue) = pollster::block_on(adapter.request_device(&descriptor)).unwrap();
    Gpu::from_device(device, queue)
}
