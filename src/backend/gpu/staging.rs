//! Host memory to device and back, through buffers that are kept. `Queue::write_buffer` would
//! allocate at each call, and reaches a tenth of the speed.

use std::ops::Range;

use wgpu::{Buffer, BufferUsages, WriteOnly};

use super::engine::Engine;
use super::faults::Mapping;
use crate::DeviceError;
use crate::backend::DeviceResult;
use crate::workers::pieces;

/// Threads fill one chunk while the device drains the other.
#[derive(Default)]
pub(super) struct Staging {
    /// Each with the mapping that makes it writable again, once it has been submitted.
    chunks: Vec<(Buffer, Option<Mapping>)>,
    current: usize,
    used: usize,
}

impl Staging {
    pub fn new(mut mapped_buffer: impl FnMut() -> Buffer) -> Self {
        Self { chunks: vec![(mapped_buffer(), None), (mapped_buffer(), None)], current: 0, used: 0 }
    }

    pub fn chunk_bytes(&self) -> usize {
        self.chunks[0].0.size() as usize
    }

    /// Hands the current chunk, if it was written to, to the device for `submit`.
    pub fn submit(&mut self, submit: impl FnOnce()) {
        if self.used == 0 {
            return submit();
        }
        let (chunk, mapping) = &mut self.chunks[self.current];
        chunk.unmap();
        submit();
        *mapping = Some(Mapping::request(chunk, wgpu::MapMode::Write));
        (self.current, self.used) = (1 - self.current, 0);
    }
}

/// Part of a staging chunk, for one thread to write.
pub(super) struct Outlet<'a>(WriteOnly<'a, [u8]>);

// SAFETY: like the `&mut [u8]` that it stands for, it is the only way to its bytes. wgpu makes
// `WriteOnly<T>` `Send` for this reason, but only where `T` is sized.
unsafe impl Send for Outlet<'_> {}

impl Outlet<'_> {
    pub fn take_front(&mut self, bytes: usize) -> Self {
        Self(self.0.split_off(..bytes).expect("the upload was sized for its parts"))
    }

    pub fn write<T: bytemuck::Pod>(&mut self, values: &[T]) {
        self.take_front(size_of_val(values)).0.copy_from_slice(bytemuck::cast_slice(values));
    }
}

const BYTES_IN_A_JOB: usize = 1 << 17;

impl Engine {
    /// Has `fill` write the bytes that go to each of `targets`, which together fit one chunk.
    pub async fn upload(&mut self, targets: &[(&Buffer, Range<usize>)], fill: impl FnOnce(Outlet)) -> DeviceResult<()> {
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
        fill(Outlet(chunk.get_mapped_range_mut(at as u64..(at + padded) as u64)?.slice(..bytes)));
        self.staging.used = (at + padded).next_multiple_of(64).min(self.staging.chunk_bytes());
        for (target, range) in targets {
            self.copy(&chunk, at, target, range.start, range.len());
            at += range.len();
        }
        Ok(())
    }

    /// Writes `convert` of each of `values`, from the byte `offset` of `target` on.
    pub async fn write_with<S: Sync, T: bytemuck::Pod>(
        &mut self,
        target: &Buffer,
        offset: usize,
        values: &[S],
        write: impl Fn(&[S], &mut Outlet) + Sync,
    ) -> DeviceResult<()> {
        let (size, workers) = (size_of::<T>(), self.workers.clone());
        for part in pieces(0..values.len(), self.staging.chunk_bytes() / size) {
            let range = offset + part.start * size..offset + part.end * size;
            self.upload(&[(target, range)], |mut outlet| {
                let jobs = values[part]
                    .chunks(BYTES_IN_A_JOB / size)
                    .map(|values| (values, outlet.take_front(values.len() * size)));
                workers.map(jobs, |(values, mut outlet)| write(values, &mut outlet));
            })
            .await?;
        }
        Ok(())
    }

    pub async fn write<T: bytemuck::Pod + Sync>(
        &mut self,
        target: &Buffer,
        offset: usize,
        values: &[T],
    ) -> DeviceResult<()> {
        self.write_with::<T, T>(target, offset, values, |values, outlet| outlet.write(values)).await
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

    /// Waits for the last request, if there was one.
    pub async fn arrived(&self, engine: &mut Engine) -> DeviceResult<()> {
        match &self.mapping {
            Some(mapping) => engine.wait(mapping).await,
            None => Ok(()),
        }
    }

    /// Submits the recorded work, and after it a copy of the first bytes of each of `sources`.
    /// The last request must have arrived.
    pub fn request(&mut self, engine: &mut Engine, sources: &[(&Buffer, usize)]) {
        if self.mapping.take().is_some() {
            engine.faults.catch(&engine.gpu.device, || self.buffer.unmap());
        }
        self.submissions = engine.submit_to(Some(&self.buffer), sources);
        self.mapping =
            Some(engine.faults.catch(&engine.gpu.device, || Mapping::request(&self.buffer, wgpu::MapMode::Read)));
    }

    pub fn view(&self) -> DeviceResult<wgpu::BufferView> {
        let view = self.buffer.get_mapped_range(..)?;
        if !view.ends_with(&self.submissions.to_ne_bytes()) {
            return Err(DeviceError::Failed("it did not run the work that it was given".into()));
        }
        Ok(view)
    }
}
