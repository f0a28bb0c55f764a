//! The OpenCL boundary. Every call here has finished its commands when it returns, so between
//! calls the host alone touches a buffer's memory. It waits on events: `clFinish` does not tell of a
//! command that failed.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr::{null, null_mut};

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::Device;
use opencl3::error_codes::{CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, ClError};
use opencl3::memory::{self, CL_MAP_READ, CL_MEM_READ_WRITE, CL_MEM_USE_HOST_PTR, CL_MIGRATE_MEM_OBJECT_HOST, ClMem};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

use crate::model::{DeviceError, DeviceResult};

const KERNEL_NAME: &str = "bicgstab_2r_3r3w_rtl_v1";
const ARGUMENTS: u32 = 12;
/// Xilinx's `CL_MEM_EXT_PTR_XILINX`, and its mark on a bank's index.
const XILINX_BIT: u32 = 1 << 31;

impl From<ClError> for DeviceError {
    fn from(error: ClError) -> Self {
        match error.0 {
            CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_HOST_MEMORY => Self::OutOfMemory,
            _ => Self::Failed(format!("OpenCL reports {error}")),
        }
    }
}

pub(super) enum Code {
    Bitstream(Vec<u8>),
    /// OpenCL C.
    Model(String),
}

/// Xilinx's runtime copies host memory that does not start on a page.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(4096))]
struct Page([u8; 4096]);

/// What Xilinx's runtime takes in place of a host pointer.
#[repr(C)]
struct Placed {
    bank: u32,
    data: *mut c_void,
    unused: *mut c_void,
}

/// Host memory with a twin on the device.
pub(super) struct Buffer {
    /// Declared first, so that it is released before the memory it points to.
    handle: memory::Buffer<u8>,
    pages: Vec<Page>,
    length: usize,
}

impl Buffer {
    pub fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.pages)[..self.length]
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.pages)[..self.length]
    }
}

pub(super) struct Kernel {
    kernel: opencl3::kernel::Kernel,
    queue: CommandQueue,
    context: Context,
    is_xilinx: bool,
}

impl Kernel {
    /// The error is the driver's own account.
    pub fn load(device: Device, code: &Code) -> Result<Self, String> {
        let context = Context::from_device(&device)?;
        let mut program = match code {
            // SAFETY: the device is the context's, and there is one binary for it.
            Code::Bitstream(binary) => unsafe { Program::create_from_binary(&context, &[device.id()], &[binary]) }?,
            Code::Model(source) => Program::create_from_source(&context, source)?,
        };
        #[allow(deprecated, reason = "Xilinx's runtime is OpenCL 1.2")]
        let queue = CommandQueue::create_default(&context, 0)?;
        program
            .build(&[device.id()], "")
            .map_err(|error| format!("{error} {}", program.get_build_log(device.id()).unwrap_or_default()))?;
        let kernel = opencl3::kernel::Kernel::create(&program, KERNEL_NAME)?;
        if kernel.num_args()? != ARGUMENTS {
            return Err(format!("{KERNEL_NAME} does not have {ARGUMENTS} arguments"));
        }
        Ok(Self { kernel, queue, context, is_xilinx: matches!(code, Code::Bitstream(_)) })
    }

    /// `length` zero bytes. Only a card has banks.
    pub fn buffer(&self, length: usize, bank: u32) -> DeviceResult<Buffer> {
        let mut pages = vec![Page([0; _]); length.div_ceil(size_of::<Page>())];
        let data = pages.as_mut_ptr().cast();
        let mut placed = Placed { bank: XILINX_BIT | bank, data, unused: null_mut() };
        let (extension, pointer) = if self.is_xilinx { (XILINX_BIT, (&raw mut placed).cast()) } else { (0, data) };
        let flags = CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR | u64::from(extension);
        // SAFETY: `pages` holds `length` bytes, is never reallocated and outlives the handle.
        // `placed` is read during this call only.
        let handle = unsafe { memory::Buffer::create(&self.context, flags, length, pointer) }?;
        Ok(Buffer { handle, pages, length })
    }

    /// Xilinx's runtime wants the arguments before any data moves.
    pub fn bind<'a>(
        &'a mut self,
        scalars: [u64; 3],
        data: &'a mut [Buffer; 5],
        debug: &'a mut Buffer,
    ) -> DeviceResult<Bound<'a>> {
        for (index, scalar) in (0..).zip(&scalars) {
            // SAFETY: the first three arguments are 64-bit integers.
            unsafe { self.kernel.set_arg(index, scalar) }?;
        }
        // The last three data buffers have a write port as well as a read port.
        for (index, buffer) in (3..).zip(data.iter().chain(&data[2..]).chain([&*debug])) {
            // SAFETY: the other nine arguments are buffers, and each handle is alive.
            unsafe { self.kernel.set_arg(index, &buffer.handle.get()) }?;
        }
        Ok(Bound { kernel: self, data, debug })
    }

    fn send(&self, buffers: &mut [Buffer]) -> DeviceResult<()> {
        // Only Xilinx takes a migration for a sign that the host's copy has changed.
        for Buffer { handle, pages, length } in buffers.iter_mut().filter(|_| !self.is_xilinx) {
            let bytes = &bytemuck::cast_slice(pages)[..*length];
            // SAFETY: OpenCL allows writing an idle buffer from its own host memory, and the call blocks.
            unsafe { self.queue.enqueue_write_buffer(handle, CL_BLOCKING, 0, bytes, &[]) }?;
        }
        self.migrate(buffers, 0)
    }

    pub fn fetch(&self, buffer: &mut Buffer) -> DeviceResult<()> {
        self.migrate(std::slice::from_mut(buffer), CL_MIGRATE_MEM_OBJECT_HOST)?;
        // Only Xilinx migrates into the host's own copy; elsewhere it takes a map to refresh that.
        if self.is_xilinx { Ok(()) } else { self.read(buffer, 0..buffer.length, |_| ()) }
    }

    fn migrate(&self, buffers: &mut [Buffer], flags: u64) -> DeviceResult<()> {
        let handles: Vec<_> = buffers.iter().map(|buffer| buffer.handle.get()).collect();
        // SAFETY: the count is the array's, and the buffers stay borrowed until the command has ended.
        unsafe { self.queue.enqueue_migrate_mem_object(handles.len() as u32, handles.as_ptr(), flags, &[]) }?.wait()?;
        Ok(())
    }

    /// Shows `read` the device's copy of `bytes`.
    pub fn read<R>(&self, buffer: &mut Buffer, bytes: Range<usize>, read: impl FnOnce(&[u8]) -> R) -> DeviceResult<R> {
        let (handle, start, length, mut mapped) = (&buffer.handle, bytes.start, bytes.len(), null_mut());
        // SAFETY: OpenCL checks the range, and `mapped` is a place for the pointer.
        unsafe { self.queue.enqueue_map_buffer(handle, CL_BLOCKING, CL_MAP_READ, start, length, &mut mapped, &[]) }?;
        // SAFETY: the map has blocked and succeeded, so these bytes are valid and still until the unmap.
        let result = read(unsafe { std::slice::from_raw_parts(mapped.cast(), length) });
        // SAFETY: this is the pointer that the map gave, and nothing borrows from it any more.
        unsafe { self.queue.enqueue_unmap_mem_object(handle.get(), mapped, &[]) }?.wait()?;
        Ok(result)
    }
}

/// A kernel with its arguments. They stay borrowed, so none can be replaced or freed before it runs.
pub(super) struct Bound<'a> {
    kernel: &'a Kernel,
    data: &'a mut [Buffer; 5],
    debug: &'a mut Buffer,
}

impl Bound<'_> {
    /// Sends the debug buffer, and the data buffers from number `first` on.
    pub fn send(&mut self, first: usize) -> DeviceResult<()> {
        self.kernel.send(std::slice::from_mut(self.debug))?;
        if first < self.data.len() { self.kernel.send(&mut self.data[first..]) } else { Ok(()) }
    }

    /// Runs one work item.
    pub fn run(self) -> DeviceResult<()> {
        let Kernel { kernel, queue, .. } = self.kernel;
        // SAFETY: each size has the one dimension. `self` borrows the kernel and the very buffers that it
        // was given until the command has ended, and the kernel keeps to the regions that their setup lines name.
        unsafe { queue.enqueue_nd_range_kernel(kernel.get(), 1, null(), &1, &1, &[]) }?.wait()?;
        Ok(())
    }
}
