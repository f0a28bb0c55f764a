//! Each kernel's time and bandwidth, from timestamp queries. It does nothing unless its log is on.

use std::cmp::Reverse;
use std::collections::HashMap;

use wgpu::BufferUsages;

use super::adapter::Gpu;
use super::faults::Mapping;
use super::shader::Shader;
use crate::logging::KERNEL;
use crate::model::DeviceResult;

#[derive(Default)]
pub(super) struct Profile {
    submitted: Vec<(wgpu::Buffer, Vec<(String, usize)>)>,
}

/// The queries of one submission.
pub(super) struct Timer {
    queries: wgpu::QuerySet,
    dispatches: Vec<(String, usize)>,
}

impl Timer {
    pub fn time(&mut self, shader: &Shader, bytes: usize) -> wgpu::ComputePassTimestampWrites<'_> {
        let first = 2 * self.dispatches.len() as u32;
        self.dispatches.push((shader.name(), bytes));
        wgpu::ComputePassTimestampWrites {
            query_set: &self.queries,
            beginning_of_pass_write_index: Some(first),
            end_of_pass_write_index: Some(first + 1),
        }
    }
}

impl Profile {
    pub fn is_on() -> bool {
        log::log_enabled!(target: KERNEL, log::Level::Trace)
    }

    pub fn timer(&self, gpu: &Gpu, commands: usize) -> Option<Timer> {
        let wanted = Self::is_on() && commands > 0;
        (wanted && gpu.device.features().contains(wgpu::Features::TIMESTAMP_QUERY)).then(|| {
            let descriptor =
                wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count: 2 * commands as u32 };
            Timer { queries: gpu.device.create_query_set(&descriptor), dispatches: Vec::new() }
        })
    }

    pub fn collect(&mut self, gpu: &Gpu, timer: Timer, encoder: &mut wgpu::CommandEncoder) {
        let count = 2 * timer.dispatches.len() as u32;
        if count == 0 {
            return;
        }
        let size = u64::from(count * wgpu::QUERY_SIZE);
        let buffer = |usage| {
            gpu.device.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false })
        };
        let resolved = buffer(BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC);
        let readable = buffer(BufferUsages::MAP_READ | BufferUsages::COPY_DST);
        encoder.resolve_query_set(&timer.queries, 0..count, &resolved, 0);
        encoder.copy_buffer_to_buffer(&resolved, 0, &readable, 0, size);
        self.submitted.push((readable, timer.dispatches));
    }

    /// Logs the dispatches since the last call. The time is the median, since those that were queued
    /// past the last iteration return at once.
    pub async fn log(&mut self, gpu: &Gpu) -> DeviceResult<()> {
        let mut ticks: HashMap<(String, usize), Vec<u64>> = HashMap::new();
        for (buffer, dispatches) in std::mem::take(&mut self.submitted) {
            Mapping::request(&buffer, wgpu::MapMode::Read).done(&gpu.device, &mut Default::default()).await?;
            for (dispatch, pair) in dispatches.into_iter().zip(buffer.get_mapped_range(..)?.chunks_exact(16)) {
                let [start, end]: [u64; 2] = bytemuck::pod_read_unaligned(pair);
                ticks.entry(dispatch).or_default().push(end.saturating_sub(start));
            }
        }
        let mut kernels: Vec<_> = ticks.into_iter().collect();
        kernels.sort_by_cached_key(|(_, ticks)| Reverse(ticks.iter().sum::<u64>()));
        for ((shader, bytes), mut ticks) in kernels {
            ticks.sort_unstable();
            let microseconds = ticks[ticks.len() / 2] as f64 * f64::from(gpu.queue.get_timestamp_period()) / 1e3;
            log::trace!(
                target: KERNEL,
                "{shader:<40} {:>5} × {microseconds:>9.1} µs {:>9.2} MB {:>7.1} GB/s",
                ticks.len(),
                bytes as f64 / 1e6,
                bytes as f64 / microseconds / 1e3,
            );
        }
        Ok(())
    }
}
