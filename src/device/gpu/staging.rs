//! Upload memory that is kept. `Queue::write_buffer` would allocate at each call, and reaches a tenth of the speed.

use wgpu::{Buffer, WriteOnly};

use super::faults::Mapping;
use crate::simd::Real;

/// Threads fill one chunk while the device drains the other.
#[derive(Default)]
pub(super) struct Staging {
    /// Each with the mapping that makes it writable again, once it has been submitted.
    pub chunks: Vec<(Buffer, Option<Mapping>)>,
    pub current: usize,
    pub used: usize,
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
pub(super) struct Writer<'a>(pub WriteOnly<'a, [u8]>);

// SAFETY: like the `&mut [u8]` that it stands for, it is the only way to its bytes. wgpu makes
// `WriteOnly<T>` `Send` for this reason, but only where `T` is sized.
unsafe impl Send for Writer<'_> {}

impl Writer<'_> {
    pub fn take_front(&mut self, bytes: usize) -> Self {
        Self(self.0.split_off(..bytes).expect("the upload was sized for its parts"))
    }

    pub fn write<T: bytemuck::Pod>(&mut self, values: &[T]) {
        self.take_front(size_of_val(values)).0.copy_from_slice(bytemuck::cast_slice(values));
    }

    /// In pieces that stay in the first-level cache: upload memory is slow to write piecemeal.
    pub fn write_scaled<T: Real>(&mut self, values: &[f64], scale: f64) {
        if scale == 1.0 && size_of::<T>() == size_of::<f64>() {
            return self.write(values);
        }
        let mut piece = [T::ZERO; 1024];
        for values in values.chunks(piece.len()) {
            piece.iter_mut().zip(values).for_each(|(scaled, value)| *scaled = T::of(scale * value));
            self.write(&piece[..values.len()]);
        }
    }
}
