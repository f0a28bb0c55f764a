//! The part of a buffer that a kernel is given.

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Storage {
    pub buffer: wgpu::Buffer,
    /// Both in bytes.
    pub offset: usize,
    pub size: usize,
}

impl Storage {
    /// No device asks more of an offset.
    pub const ALIGNMENT: usize = 256;

    pub fn whole(buffer: wgpu::Buffer) -> Self {
        Self { offset: 0, size: buffer.size() as usize, buffer }
    }

    pub fn binding(&self) -> wgpu::BindingResource<'_> {
        let (offset, size) = (self.offset as u64, wgpu::BufferSize::new(self.size as u64));
        wgpu::BindingResource::Buffer(wgpu::BufferBinding { buffer: &self.buffer, offset, size })
    }
}
