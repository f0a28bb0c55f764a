//! A solver's GPU and FPGA. Each is opened only when a step first needs it.

use web_time::Instant;

use crate::backend::{Backend, Iterative};
use crate::device::gpu::{Adapter, Gpu};
use crate::device::{cpu, gpu};
use crate::fpga::Fpga;
use crate::matrix::Step;
use crate::model::{BackendKind, DeviceError, DeviceResult, Error, Options, Phase, Result, Times};
use crate::policy::{GpuState, Hardware, Route, gpu_pays};

#[derive(Default)]
pub(super) struct Devices {
    gpu: Search,
    /// The application's own device, if it gave one.
    pub shared_gpu: Option<Gpu>,
    /// The GPU that this rank drives, in the place of the options' choice.
    pub assigned_gpu: Option<String>,
    /// What came of opening the FPGA, once a step has asked for it.
    fpga: Option<DeviceResult<Fpga>>,
}

/// How far the way to a GPU has got.
#[derive(Default)]
enum Search {
    #[default]
    NotBegun,
    Found(Adapter),
    Open(Gpu),
    /// There is none, or it has failed.
    Ended,
}

impl Devices {
    pub fn sharing(gpu: &Gpu) -> Self {
        Self { gpu: Search::Open(gpu.clone()), shared_gpu: Some(gpu.clone()), ..Self::default() }
    }

    /// Returns whether it closed any.
    pub fn close_those_changed(&mut self, old: &Options, new: &Options) -> bool {
        let asks_anew = new.backend != old.backend && matches!(self.gpu, Search::Ended);
        let gpu_changes = new.device != old.device || asks_anew;
        if gpu_changes {
            self.gpu = self.shared_gpu.clone().map_or(Search::NotBegun, Search::Open);
        }
        let fpga_settings = |options: &Options| {
            (options.bitstream.clone(), options.device.clone(), options.banks, options.abort_cycles)
        };
        self.fpga.take_if(|_| fpga_settings(new) != fpga_settings(old)).is_some() || gpu_changes
    }

    /// Opens the GPU, if that pays.
    pub async fn hardware_for(
        &mut self,
        options: &Options,
        step: &Step<'_>,
        times: &mut Times,
    ) -> DeviceResult<Hardware> {
        if options.fpga_bitstream().is_some() {
            return Ok(Hardware::Fpga);
        }
        let (pattern, choice) = (step.matrix.pattern, self.assigned_gpu.as_ref().or(options.device.as_ref()));
        let blocks = step.ranks().sum(pattern.columns.len()) / step.ranks().count();
        let pays = |state| gpu_pays(state, options, blocks, pattern.block_size, step.workers.count());
        if matches!(self.gpu, Search::NotBegun) && pays(GpuState::NotLookedFor) {
            let (start, found) = (Instant::now(), Adapter::find(choice.map(String::as_str)).await);
            times.add(Phase::Open, start.elapsed());
            self.gpu =
                if options.names_a_gpu() { Search::Found(found?) } else { found.map_or(Search::Ended, Search::Found) };
        }
        if let Search::Found(adapter) = &self.gpu
            && pays(GpuState::Found(adapter.facts()))
        {
            let (start, opened) = (Instant::now(), adapter.open().await);
            times.add(Phase::Open, start.elapsed());
            self.gpu = Search::Open(opened?);
        }
        Ok(match &self.gpu {
            Search::Open(gpu) if pays(GpuState::Open(gpu.facts)) => Hardware::Gpu(gpu.facts),
            _ => Hardware::Cpu,
        })
    }

    pub fn give_up_the_gpu(&mut self) {
        self.gpu = Search::Ended;
    }

    /// Plans `route` for the step's values.
    pub fn backend(
        &mut self,
        Route { backend, recipe }: Route,
        options: &Options,
        step: &Step,
        times: &mut Times,
    ) -> Result<Box<dyn Backend>> {
        let fpga = (backend == BackendKind::Fpga).then(|| self.fpga(options, times)).transpose()?;
        let start = Instant::now();
        let backend: Box<dyn Backend> = match (fpga, &self.gpu) {
            (Some(fpga), _) => fpga.backend(recipe.ordering, step)?,
            (_, Search::Open(open)) if backend == BackendKind::Gpu => {
                Box::new(Iterative::new(|| gpu::device(open, &recipe, step), gpu::TILES, recipe, step)?)
            }
            _ => Box::new(Iterative::new(
                || Ok(cpu::device(recipe.precision, recipe.wide_vectors, step.workers)),
                cpu::TILES,
                recipe,
                step,
            )?),
        };
        times.add(Phase::Analyse, start.elapsed());
        Ok(backend)
    }

    fn fpga(&mut self, options: &Options, times: &mut Times) -> Result<Fpga> {
        let opened = match &mut self.fpga {
            Some(opened) => opened,
            unopened => {
                let bitstream =
                    options.fpga_bitstream().ok_or(DeviceError::Unavailable("no bitstream is named".into()))?;
                let (start, opened) = (Instant::now(), Fpga::open(bitstream, options));
                times.add(Phase::Open, start.elapsed());
                // A fault in the options may be mended, but a card that did not open is not tried again.
                unopened.insert(if let Err(Error::Device(cause)) = opened { Err(cause) } else { Ok(opened?) })
            }
        };
        Ok(opened.clone()?)
    }

    pub fn name(&self, backend: BackendKind, threads: usize) -> String {
        match (backend, &self.gpu, &self.fpga) {
            (BackendKind::Gpu, Search::Open(gpu), _) => gpu.name().into(),
            (BackendKind::Fpga, _, Some(Ok(fpga))) => fpga.name().into(),
            _ if threads == 1 => "CPU, 1 thread".into(),
            _ => format!("CPU, {threads} threads"),
        }
    }
}
