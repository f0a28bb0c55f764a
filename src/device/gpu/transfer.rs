//! Moving data between host and device.

use std::ops::Range;

use wgpu::{Buffer, BufferUsages};

use super::engine::Engine;
use super::faults::Mapping;
use super::shader::Float;
use super::staging::Writer;
use super::storage::Storage;
use crate::host::pieces;
use crate::model::{DeviceError, DeviceResult};

const BYTES_IN_A_JOB: usize = 1 << 17;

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
        while let Some((buffer, words)) = self.unfilled.last().cloned() {
            self.write(&buffer, 0, &words).await?;
            self.unfilled.pop();
        }
        Ok(())
    }

    /// Has `write` make a `T` of each of `values`, from the byte `offset` of `target` on.
    async fn write_with<S: Sync, T: bytemuck::Pod>(
        &mut self,
        target: &Storage,
        offset: usize,
        values: &[S],
        write: impl Fn(&[S], &mut Writer) + Sync,
    ) -> DeviceResult<()> {
        let (size, workers) = (size_of::<T>(), self.workers.clone());
        for part in pieces(0..values.len(), self.staging.chunk_bytes() / size) {
            let range = offset + part.start * size..offset + part.end * size;
            self.upload(&[(target, range)], |mut writer| {
                let jobs = values[part]
                    .chunks(BYTES_IN_A_JOB / size)
                    .map(|values| (values, writer.take_front(values.len() * size)));
                workers.map(jobs, |(values, mut writer)| write(values, &mut writer));
            })
            .await?;
        }
        Ok(())
    }

    pub async fn write<T: bytemuck::Pod + Sync>(
        &mut self,
        target: &Storage,
        offset: usize,
        values: &[T],
    ) -> DeviceResult<()> {
        self.write_with::<T, T>(target, offset, values, |values, writer| writer.write(values)).await
    }

    /// Writes `values` times `scale`, as the type `float`.
    pub async fn write_scaled(
        &mut self,
        target: &Storage,
        float: Float,
        values: &[f64],
        scale: f64,
    ) -> DeviceResult<()> {
        match float {
            Float::F32 => {
                self.write_with::<_, f32>(target, 0, values, |values, writer| writer.write_scaled::<f32>(values, scale))
                    .await
            }
            Float::F64 => {
                self.write_with::<_, f64>(target, 0, values, |values, writer| writer.write_scaled::<f64>(values, scale))
                    .await
            }
        }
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
