//! Moving data between host and device.

use std::collections::VecDeque;
use std::ops::Range;

use wgpu::{Buffer, BufferUsages};

use super::engine::Engine;
use super::faults::Mapping;
use super::shader::Float;
use super::staging::Writer;
use super::storage::Storage;
use crate::model::{DeviceError, DeviceResult};

const BYTES_IN_A_JOB: usize = 1 << 17;
const SMALL_JOB: usize = 1 << 14;

impl Engine {
    /// Has `fill` write the bytes that go to each of `targets`, which together fit one chunk.
    pub async fn upload(
        &mut self,
        targets: &[(&Storage, Range<usize>)],
        fill: impl FnOnce(Writer),
    ) -> DeviceResult<()> {
        let bytes: usize = targets.iter().map(|(_, range)| range.len()).sum();
        let padded = bytes.next_multiple_of(8);
        if bytes == 0 {
            return Ok(());
        }
        if self.staging.used + padded > self.staging.chunk_bytes() {
            self.submit();
        }
        let (chunk, mapping) = self.staging.chunks[self.staging.current].clone();
        match mapping {
            Some(mapping) => self.wait(&mapping).await?,
            None => self.check().await?,
        }
        let mut at = self.staging.used;
        fill(Writer(chunk.get_mapped_range_mut(at as u64..(at + padded) as u64)?.slice(..bytes)));
        self.staging.used = (at + padded).next_multiple_of(64).min(self.staging.chunk_bytes());
        for (target, range) in targets {
            self.copy(&chunk, at, &target.buffer, target.offset + range.start, range.len());
            at += range.len();
        }
        Ok(())
    }

    pub async fn fill_new_buffers(&mut self) -> DeviceResult<()> {
        // Each stays on the list until it is done, in case this future is dropped.
        while let Some((buffer, contents)) = self.unfilled.last().cloned() {
            let parts: Vec<_> = contents.parts().into_iter().map(|words| (words, ())).collect();
            self.write_with((&buffer, 0), size_of::<u32>(), parts, |words, (), writer| writer.write(words)).await?;
            self.unfilled.pop();
        }
        Ok(())
    }

    /// Has `write` make `size` bytes of each value in `parts`, from the byte `offset` of `target` on.
    async fn write_with<'a, S: Sync + 'a, F: Copy + Send + Sync>(
        &mut self,
        (target, mut offset): (&Storage, usize),
        size: usize,
        parts: impl IntoIterator<Item = (&'a [S], F)>,
        write: impl Fn(&[S], F, &mut Writer) + Sync,
    ) -> DeviceResult<()> {
        let (room, workers) = (self.staging.chunk_bytes() / size, self.workers.clone());
        let in_jobs =
            |(values, with): (&'a [S], F)| values.chunks(room.min(BYTES_IN_A_JOB / size)).map(move |job| (job, with));
        let mut jobs: VecDeque<_> = parts.into_iter().flat_map(in_jobs).collect();
        while !jobs.is_empty() {
            let mut length = 0;
            let fitting: Vec<_> = std::iter::from_fn(|| {
                jobs.pop_front_if(|(job, _)| length + job.len() <= room).inspect(|(job, _)| length += job.len())
            })
            .collect();
            self.upload(&[(target, offset..offset + length * size)], |mut writer| {
                // Many small parts share a job.
                let jobs = fitting.chunks((fitting.len() * SMALL_JOB).div_ceil(length * size).max(1));
                let bytes = |job: &[(&[S], F)]| job.iter().map(|(values, _)| values.len() * size).sum();
                workers.map(jobs.map(|job| (job, writer.take_front(bytes(job)))), |(job, mut writer)| {
                    job.iter().for_each(|&(values, with)| write(values, with, &mut writer))
                });
            })
            .await?;
            offset += length * size;
        }
        Ok(())
    }

    pub async fn write<T: bytemuck::Pod + Sync>(
        &mut self,
        target: &Storage,
        offset: usize,
        values: &[T],
    ) -> DeviceResult<()> {
        self.write_with((target, offset), size_of::<T>(), [(values, ())], |values, (), writer| writer.write(values))
            .await
    }

    /// Writes `parts` one after another as the type `float`, each times its scale.
    pub async fn write_scaled<'a>(
        &mut self,
        target: &Storage,
        float: Float,
        parts: impl IntoIterator<Item = (&'a [f64], f64)>,
    ) -> DeviceResult<()> {
        let write = |values: &[f64], scale, writer: &mut Writer| match float {
            Float::F32 => writer.write_scaled::<f32>(values, scale),
            Float::F64 => writer.write_scaled::<f64>(values, scale),
        };
        self.write_with((target, 0), float.bytes(), parts, write).await
    }
}

/// A buffer that the device fills and the host reads.
pub(super) struct Readback {
    buffer: Buffer,
    mapping: Option<Mapping>,
    /// The count of submissions that must end it.
    submissions: u32,
}

impl Readback {
    pub fn new(engine: &mut Engine, bytes: usize) -> Self {
        Self {
            buffer: engine.allocate(bytes + 4, BufferUsages::MAP_READ | BufferUsages::COPY_DST, false),
            mapping: None,
            submissions: 0,
        }
    }

    pub fn grow(&mut self, engine: &mut Engine, bytes: usize) {
        if self.buffer.size() < bytes as u64 + 4 {
            *self = Self::new(engine, bytes);
        }
    }

    /// Submits the queued work, and after it a copy of the first bytes of each of `sources`.
    pub async fn request(&mut self, engine: &mut Engine, sources: &[(&Storage, usize)]) -> DeviceResult<()> {
        if let Some(earlier) = &self.mapping {
            engine.wait(earlier).await?;
            engine.faults.catch(&engine.gpu.device, || self.buffer.unmap());
        }
        self.submissions = engine.submit_to(Some(&self.buffer), sources);
        let request = || Mapping::request(&self.buffer, wgpu::MapMode::Read);
        self.mapping = Some(engine.faults.catch(&engine.gpu.device, request));
        Ok(())
    }

    /// Waits for what was requested last.
    pub async fn receive(&self, engine: &mut Engine) -> DeviceResult<wgpu::BufferView> {
        if let Some(mapping) = &self.mapping {
            engine.wait(mapping).await?;
        }
        let view = self.buffer.get_mapped_range(..)?;
        if !view.ends_with(&self.submissions.to_ne_bytes()) {
            return Err(DeviceError::Failed("it did not run the work that it was given".into()));
        }
        Ok(view)
    }
}
