//! The solution in an application's own buffer.

use super::adapter::Gpu;
use super::faults::Faults;
use crate::model::{DeviceResult, InputError};

pub(crate) struct Output<'a> {
    gpu: Gpu,
    buffer: &'a wgpu::Buffer,
}

impl<'a> Output<'a> {
    pub fn new(gpu: Option<&Gpu>, buffer: &'a wgpu::Buffer, unknowns: usize) -> Result<Self, InputError> {
        let refuse = |why: &str| InputError::OutputBuffer(why.into());
        let gpu = gpu.ok_or_else(|| refuse("needs a solver made by `Solver::with_gpu` on its device"))?.clone();
        let bytes = (unknowns * size_of::<f32>()) as u64;
        if !buffer.usage().contains(wgpu::BufferUsages::COPY_DST) {
            Err(refuse("lacks the usage COPY_DST"))
        } else if buffer.size() < bytes {
            Err(refuse(&format!("has {} bytes where {bytes} are needed", buffer.size())))
        } else {
            Ok(Self { gpu, buffer })
        }
    }

    /// From the host, because only there is the best of all passes and back ends known.
    pub async fn write(self, x: &[f64]) -> DeviceResult<()> {
        let (rounded, mut faults): (Vec<f32>, _) = (x.iter().map(|&value| value as f32).collect(), Faults::default());
        faults.catch(&self.gpu.device, || self.gpu.queue.write_buffer(self.buffer, 0, bytemuck::cast_slice(&rounded)));
        faults.check().await
    }
}
