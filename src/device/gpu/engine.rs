//! Owns buffers, bind groups and submission. Everything else only records commands here.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use rustc_hash::FxHashMap;
use wgpu::{Buffer, BufferUsages};

use super::adapter::Gpu;
use super::faults::{Faults, Mapping, poll};
use super::kernels::{Arguments, CountSubmission};
use super::profile::Profile;
use super::shader::{Float, Shader, Types};
use super::staging::Staging;
use super::storage::Storage;
use crate::host::Workers;
use crate::model::{DeviceError, DeviceResult, GpuClass};

/// The most workgroups in one dimension of a dispatch.
pub(super) const MAX_DISPATCH: usize = 65_535;
/// Keeps each submission short even when an ordering has thousands of dispatches.
const MOST_COMMANDS: usize = 512;
/// A step's first submissions. By the end of them the host is ahead of the device.
const ENCODED_AHEAD: usize = 3;

/// A shader with its arguments. Steps repeat the same ones, so each is set up once.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Call {
    pub shader: Shader,
    params: Vec<u32>,
    buffers: Vec<Storage>,
}

impl Call {
    pub fn new<A: Arguments>(types: Types, arguments: A) -> Self {
        let shader = Shader { kernel: A::KERNEL, types, constants: arguments.constants(), formulas: None };
        Self { shader, params: arguments.params(), buffers: arguments.buffers() }
    }
}

/// A call, with its pipeline and bind group from the next submission on.
pub(super) struct Binding {
    call: Call,
    ready: OnceLock<(wgpu::ComputePipeline, wgpu::BindGroup)>,
}

impl PartialEq for Binding {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

#[derive(Clone, PartialEq)]
pub(super) enum Command {
    /// `bytes` is the least traffic that it needs, for the profile.
    Dispatch {
        binding: Arc<Binding>,
        groups: u32,
        bytes: usize,
    },
    Copy {
        from: Buffer,
        from_offset: u64,
        to: Buffer,
        to_offset: u64,
        bytes: u64,
    },
}

/// The words of a new buffer, one part after another.
pub(super) trait Contents: Send + Sync {
    fn parts(&self) -> Vec<&[u32]>;
}

impl Contents for Vec<u32> {
    fn parts(&self) -> Vec<&[u32]> {
        vec![self]
    }
}

pub(super) struct Engine {
    pub gpu: Gpu,
    pub workers: Workers,
    pub faults: Faults,
    pub staging: Staging,
    pub profile: Profile,
    /// The submissions so far, and the device's own count of them.
    submissions: u32,
    counter: Option<(Buffer, Command)>,
    /// What is left of this step's time for waiting without sleep.
    spin: Duration,
    /// The buffers that last as long as the engine.
    kept: Vec<Buffer>,
    /// New buffers, with what they are to hold.
    pub unfilled: Vec<(Storage, Arc<dyn Contents>)>,
    commands: Vec<Command>,
    /// Submissions that are likely to come again, and those that have been encoded in advance for that.
    to_encode: Option<Vec<Vec<Command>>>,
    encoded: Vec<(Vec<Command>, wgpu::CommandBuffer)>,
    bindings: FxHashMap<Call, Arc<Binding>>,
    new_bindings: Vec<Arc<Binding>>,
}

impl Engine {
    pub fn new(gpu: &Gpu, workers: &Workers, chunk_bytes: usize) -> Self {
        let mut engine = Self {
            gpu: gpu.clone(),
            workers: workers.clone(),
            faults: Faults::default(),
            staging: Staging::default(),
            submissions: 0,
            counter: None,
            spin: Duration::ZERO,
            kept: Vec::new(),
            profile: Profile::default(),
            unfilled: Vec::new(),
            commands: Vec::new(),
            to_encode: None,
            encoded: Vec::new(),
            bindings: FxHashMap::default(),
            new_bindings: Vec::new(),
        };
        engine.staging =
            Staging::new(|| engine.allocate(chunk_bytes, BufferUsages::MAP_WRITE | BufferUsages::COPY_SRC, true));
        let counter = engine.allocate(4, BufferUsages::STORAGE | BufferUsages::COPY_SRC, false);
        let count = engine.dispatch(
            Call::new(Types::all(Float::F32), CountSubmission { submissions: &Storage::whole(counter.clone()) }),
            1,
            4,
        );
        engine.counter = Some((counter, count));
        engine.allow_spinning();
        engine
    }

    /// A nap costs a tenth of a millisecond, which a short step would notice. A server has no battery to spare.
    pub fn allow_spinning(&mut self) {
        const SHORT_STEP: Duration = Duration::from_millis(4);
        self.spin = if self.gpu.facts.class == GpuClass::DataCentre { Duration::MAX } else { SHORT_STEP };
    }

    /// A failure shows at the next check of faults.
    fn create(&mut self, bytes: usize, usage: BufferUsages, mapped_at_creation: bool) -> Buffer {
        #[cfg(test)]
        let usage = super::injection::spoil(usage);
        let size = bytes.next_multiple_of(16).max(32) as u64;
        let descriptor = wgpu::BufferDescriptor { label: Some("krylith"), size, usage, mapped_at_creation };
        self.faults.catch(&self.gpu.device, || self.gpu.device.create_buffer(&descriptor))
    }

    pub fn allocate(&mut self, bytes: usize, usage: BufferUsages, mapped_at_creation: bool) -> Buffer {
        let buffer = self.create(bytes, usage, mapped_at_creation);
        self.kept.push(buffer.clone());
        buffer
    }

    /// Without the read-back buffers, which lie in host memory.
    pub fn allocated_bytes(&self) -> u64 {
        self.kept.iter().filter(|buffer| !buffer.usage().contains(BufferUsages::MAP_READ)).map(Buffer::size).sum()
    }

    /// A buffer of zeros.
    pub fn buffer(&mut self, what: &str, bytes: usize) -> DeviceResult<Storage> {
        let limit = self.gpu.binding_bytes();
        if bytes > limit {
            return Err(DeviceError::Unsupported(format!(
                "{what} needs {bytes} bytes in one buffer, and the limit is {limit}"
            )));
        }
        Ok(Storage::whole(self.allocate(
            bytes,
            BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST,
            false,
        )))
    }

    /// A buffer that holds `contents` once [`Engine::fill_new_buffers`] has run.
    pub fn buffer_of(&mut self, what: &str, contents: impl Contents + 'static) -> DeviceResult<Storage> {
        let buffer = self.buffer(what, contents.parts().into_iter().map(size_of_val).sum())?;
        self.unfilled.push((buffer.clone(), Arc::new(contents)));
        Ok(buffer)
    }

    /// A buffer that cannot be mapped was not allocated, which the next check of faults reports.
    fn uniform(&mut self, words: &[u32]) -> Storage {
        let buffer = self.create(size_of_val(words), BufferUsages::UNIFORM, true);
        self.faults.catch(&self.gpu.device, || {
            if let Ok(mut view) = buffer.get_mapped_range_mut(..) {
                view.slice(..size_of_val(words)).copy_from_slice(bytemuck::cast_slice(words));
            }
            buffer.unmap();
        });
        Storage::whole(buffer)
    }

    /// Drops the calls that would keep `buffer` alive.
    pub fn release(&mut self, buffer: &Storage) {
        self.submit();
        self.kept.retain(|kept| *kept != buffer.buffer);
        self.bindings.retain(|call, _| !call.buffers.contains(buffer));
    }

    /// A command to `queue`, now or many times later. Its shader compiles at the next submission.
    pub fn dispatch(&mut self, call: Call, groups: usize, bytes: usize) -> Command {
        let binding = self.bindings.entry(call).or_insert_with_key(|call| {
            let binding = Arc::new(Binding { call: call.clone(), ready: OnceLock::new() });
            self.new_bindings.push(Arc::clone(&binding));
            binding
        });
        Command::Dispatch { binding: Arc::clone(binding), groups: groups as u32, bytes }
    }

    pub fn queue(&mut self, command: Command) {
        if self.commands.len() >= MOST_COMMANDS {
            self.submit();
        }
        self.commands.push(command);
    }

    pub fn copy(&mut self, from: &Buffer, from_offset: usize, to: &Buffer, to_offset: usize, bytes: usize) {
        let [from_offset, to_offset, bytes] = [from_offset, to_offset, bytes].map(|number| number as u64);
        self.commands.push(Command::Copy { from: from.clone(), from_offset, to: to.clone(), to_offset, bytes });
    }

    /// Whether the next submission has shaders or bind groups to set up.
    pub fn has_new_bindings(&self) -> bool {
        !self.new_bindings.is_empty()
    }

    fn prepare_new_bindings(&mut self) {
        let bindings = std::mem::take(&mut self.new_bindings);
        let shaders: Vec<_> = bindings.iter().map(|binding| &binding.call.shader).collect();
        let pipelines = self.gpu.pipelines.get(&shaders, &self.workers, &mut self.faults);
        for (Binding { call, ready }, pipeline) in bindings.iter().map(Arc::as_ref).zip(pipelines) {
            let params = self.uniform(&call.params);
            let buffers = [&params].into_iter().chain(&call.buffers).zip(0..);
            let entries: Vec<_> =
                buffers.map(|(buffer, binding)| wgpu::BindGroupEntry { binding, resource: buffer.binding() }).collect();
            let (label, layout) = (Some(call.shader.kernel.name), &pipeline.layout);
            let descriptor = wgpu::BindGroupDescriptor { label, layout, entries: &entries };
            let group = self.faults.catch(&self.gpu.device, || self.gpu.device.create_bind_group(&descriptor));
            ready.get_or_init(|| (pipeline.compiled, group));
        }
    }

    pub fn submit(&mut self) {
        self.submit_to(None, &[]);
    }

    /// After the recorded work, copies the first bytes of each of `sources` to `readback`, and the device's
    /// count of submissions to its end. Returns what that count must be.
    pub fn submit_to(&mut self, readback: Option<&Buffer>, sources: &[(&Storage, usize)]) -> u32 {
        let (counter, count) = self.counter.clone().expect("the constructor made it");
        self.commands.push(count);
        self.submissions = self.submissions.wrapping_add(1);
        if let Some(readback) = readback {
            sources.iter().fold(0, |at, &(source, bytes)| {
                self.copy(&source.buffer, source.offset, readback, at, bytes);
                at + bytes
            });
            self.copy(&counter, 0, readback, readback.size() as usize - 4, 4);
        }
        #[cfg(test)]
        super::injection::drop_work(&mut self.commands, |command| matches!(command, Command::Dispatch { .. }));
        if self.has_new_bindings() {
            self.prepare_new_bindings();
        }
        let Self { gpu, faults, staging, profile, commands, encoded, .. } = self;
        let ready = encoded.iter().position(|(own, _)| own == commands).map(|at| encoded.remove(at).1);
        faults.catch(&gpu.device, || {
            let finished = ready.unwrap_or_else(|| encode(gpu, profile, commands));
            staging.submit(|| _ = gpu.queue.submit([finished]));
        });
        let submitted = std::mem::take(&mut self.commands);
        if let Some(all) = self.to_encode.as_mut().filter(|all| all.len() < ENCODED_AHEAD) {
            all.push(submitted);
        }
        self.submissions
    }

    /// The next submissions are likely to come again in the next step, when the device would wait for them.
    pub fn expect_again(&mut self) {
        self.to_encode = (!Profile::is_on()).then(Vec::new);
    }

    /// Encodes those now, while the device is busy. Encoding a short step takes about as long as running it.
    pub fn encode_ahead(&mut self) {
        let Self { gpu, faults, profile, to_encode, encoded, .. } = self;
        // The two staging chunks may take turns, so the last step's are kept too.
        for commands in to_encode.take().into_iter().flatten() {
            if !encoded.iter().any(|(own, _)| *own == commands) {
                // A stamp is set only by a poll. A lost device shows at the next wait.
                poll(&gpu.device);
                let finished = faults.catch(&gpu.device, || encode(gpu, profile, &commands));
                encoded.truncate(2 * ENCODED_AHEAD - 1);
                encoded.insert(0, (commands, finished));
            }
        }
    }

    pub async fn wait(&mut self, mapping: &Mapping) -> DeviceResult<()> {
        self.check().await?;
        mapping.done(&self.gpu.device, &mut self.spin).await
    }

    pub async fn check(&mut self) -> DeviceResult<()> {
        // A shader that did not compile must not be handed to the next solver.
        self.faults.check().await.inspect_err(|_| self.gpu.pipelines.forget())
    }
}

/// A browser would leave the buffers to its garbage collector.
impl Drop for Engine {
    fn drop(&mut self) {
        self.faults.catch(&self.gpu.device, || self.kept.iter().for_each(Buffer::destroy));
    }
}

fn encode(gpu: &Gpu, profile: &mut Profile, commands: &[Command]) -> wgpu::CommandBuffer {
    let mut encoder = gpu.device.create_command_encoder(&wgpu::CommandEncoderDescriptor::default());
    let mut timer = profile.timer(gpu, commands.len());
    let mut pass: Option<wgpu::ComputePass<'static>> = None;
    let mut bound = None;
    for command in commands {
        if timer.is_some() || !matches!(command, Command::Dispatch { .. }) {
            (pass, bound) = (None, None);
        }
        match command {
            Command::Dispatch { binding, groups, bytes } => {
                let (pipeline, group) = binding.ready.get().expect("new bindings were just prepared");
                let timestamp_writes = timer.as_mut().map(|timer| timer.time(&binding.call.shader, *bytes));
                let descriptor = wgpu::ComputePassDescriptor { label: None, timestamp_writes };
                let pass = pass.get_or_insert_with(|| encoder.begin_compute_pass(&descriptor).forget_lifetime());
                if bound.replace(pipeline) != Some(pipeline) {
                    pass.set_pipeline(pipeline);
                }
                pass.set_bind_group(0, group, &[]);
                pass.dispatch_workgroups(*groups, 1, 1);
            }
            Command::Copy { from, from_offset, to, to_offset, bytes } => {
                encoder.copy_buffer_to_buffer(from, *from_offset, to, *to_offset, *bytes);
            }
        }
    }
    drop(pass);
    if let Some(timer) = timer {
        profile.collect(gpu, timer, &mut encoder);
    }
    encoder.finish()
}
