//! The public solver.

mod analysis;
mod backends;
mod choice;
mod drift;
mod fpga;
mod options;
mod placement;
mod report;
mod shortcut;
mod statistics;
mod step;
mod system;

use std::mem::replace;

pub use options::{BackendKind, Banks, Method, Options, Ordering, Precision, Preconditioner};
pub use report::{Phase, Progress, Report, Status, Times};
pub use statistics::{Statistics, Summary};
pub use system::{Monitor, System, Viewer};

use self::analysis::Analysis;
use self::backends::Reuse;
use self::placement::Placement;
use crate::backend::DeviceResult;
use crate::backend::fpga::Fpga;
use crate::process::Process;
use crate::workers::Workers;
use crate::{Gpu, InputError, Result};

/// Below this many stored values, waking other threads costs more than they save.
const SMALL_SYSTEM: usize = 120_000;

/// Solves one system after another, and keeps what depends on the pattern between them.
///
/// A repeated step allocates no buffers. A native solver is `Send`.
pub struct Solver {
    options: Options,
    workers: Workers,
    placement: Placement,
    /// The application's own device, if it gave one.
    shared_gpu: Option<Gpu>,
    /// What came of opening the FPGA, once a solve has asked for it.
    fpga: Option<DeviceResult<Fpga>>,
    analysis: Option<Analysis>,
    statistics: Statistics,
    process: Process,
}

impl Drop for Solver {
    fn drop(&mut self) {
        if self.process.is_an_ancestor() {
            let (workers, placement) =
                (replace(&mut self.workers, Workers::Serial), replace(&mut self.placement, Placement::CpuOnly));
            std::mem::forget((workers, placement, self.shared_gpu.take(), self.fpga.take(), self.analysis.take()));
        }
    }
}

impl Solver {
    /// Checks the options. A GPU is opened only when a solve first needs one.
    pub fn new(options: Options) -> Result<Self, InputError> {
        options.check()?;
        let workers = Workers::new(options.threads)?;
        Ok(Self {
            options,
            workers,
            placement: Placement::Unopened,
            shared_gpu: None,
            fpga: None,
            analysis: None,
            statistics: Statistics::default(),
            process: Process::current(),
        })
    }

    /// A solver that uses `gpu`, and opens no other.
    pub fn with_gpu(gpu: &Gpu, options: Options) -> Result<Self, InputError> {
        let mut solver = Self::new(options)?;
        (solver.placement, solver.shared_gpu) = (Placement::Open(gpu.clone()), Some(gpu.clone()));
        Ok(solver)
    }

    /// Solves for `x`, starting from zero unless the system says [`System::from_guess`].
    ///
    /// `Ok` means that the true residual meets the tolerance. With
    /// [`Error::NotConverged`](crate::Error::NotConverged), `x` holds the best finite iterate.
    #[cfg(not(target_family = "wasm"))]
    pub fn solve<'a>(&mut self, system: impl Into<System<'a>>, rhs: &[f64], x: &mut [f64]) -> Result<Report> {
        self.check_process()?;
        let system = system.into();
        self.workers_for(&system).clone().drive(|| pollster::block_on(self.solve_async(system, rhs, x)))
    }

    /// [`solve`](Self::solve) without blocking, on any executor or polled once for each frame.
    ///
    /// The future does a slice of the work at each poll. Dropping it cancels the solve, and the
    /// solver stays usable.
    pub async fn solve_async<'a>(
        &mut self,
        system: impl Into<System<'a>>,
        rhs: &[f64],
        x: &mut [f64],
    ) -> Result<Report> {
        self.check_process()?;
        let system = system.into();
        self.analysis.iter_mut().for_each(|analysis| analysis.backends.values_changed());
        self.step(system, rhs, x, if system.keep_preconditioner { Reuse::Preconditioner } else { Reuse::Nothing }).await
    }

    /// Solves for each pair of right-hand side and solution, with one upload and one preconditioner.
    /// It stops at the first error.
    #[cfg(not(target_family = "wasm"))]
    pub fn solve_many<'a, 'b>(
        &mut self,
        system: impl Into<System<'a>>,
        pairs: impl IntoIterator<Item = (&'b [f64], &'b mut [f64])>,
    ) -> Result<Vec<Report>> {
        let (system, mut reports) = (system.into(), Vec::new());
        let mut is_loaded = false;
        for (rhs, x) in pairs {
            // A right-hand side of zero is answered without loading anything.
            is_loaded |= reports.last().is_some_and(|last: &Report| last.iterations > 0.0);
            reports.push(if !is_loaded {
                self.solve(system, rhs, x)?
            } else {
                self.workers_for(&system)
                    .clone()
                    .drive(|| pollster::block_on(self.step(system, rhs, x, Reuse::Everything)))?
            });
        }
        Ok(reports)
    }

    /// Sets z = M⁻¹ r, where M is the preconditioner that the latest solve ended with.
    ///
    /// Nothing is factorised again, and only `r` and `z` travel. A solve with
    /// [`max_iterations`](Options::max_iterations) at 0 builds M and no more; one with a zero
    /// right-hand side builds none. M is linear to the rounding of the solve's [`Precision`].
    #[cfg(not(target_family = "wasm"))]
    pub fn precondition(&mut self, r: &[f64], z: &mut [f64]) -> Result<()> {
        self.check_process()?;
        let unbuilt = || InputError::Option("no solve has built a preconditioner yet".into());
        let Analysis { matrix, backends, .. } = self.analysis.as_mut().ok_or_else(unbuilt)?;
        let (backend, workers) = backends.latest().ok_or_else(unbuilt)?;
        InputError::check_length("the vector to precondition", matrix.pattern.unknowns(), r.len())?;
        InputError::check_length("the preconditioned vector", r.len(), z.len())?;
        InputError::check_finite(r, |row| crate::Place::RightHandSide { row })?;
        let outcome = workers.drive(|| pollster::block_on(backend.precondition(r, z)));
        Ok(outcome.inspect_err(|_| backends.forget_gpu())?)
    }

    /// The options in force.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Changes the options. The analysis is kept as far as it still holds: a new tolerance or
    /// iteration limit costs nothing, unless it changes what `Auto` chooses.
    pub fn set_options(&mut self, options: Options) -> Result<(), InputError> {
        self.check_process()?;
        options.check()?;
        if options.threads != self.options.threads {
            (self.workers, self.analysis) = (Workers::new(options.threads)?, None);
        }
        let asks_anew = options.backend != self.options.backend && matches!(self.placement, Placement::CpuOnly);
        if options.device != self.options.device || asks_anew {
            (self.placement, self.analysis) =
                (self.shared_gpu.clone().map_or(Placement::Unopened, Placement::Open), None);
        }
        if self.fpga.is_some() && fpga::settings(&options) != fpga::settings(&self.options) {
            (self.analysis, self.fpga) = (None, None);
        }
        self.options = options;
        Ok(())
    }

    /// Counts and times over this solver's life.
    pub fn statistics(&self) -> &Statistics {
        &self.statistics
    }

    /// How many threads a step of `system` takes. With one, [`solve`](Self::solve) stays on the caller's.
    pub fn threads_for(&self, system: &System) -> usize {
        self.workers_for(system).count()
    }

    fn check_process(&self) -> Result<(), InputError> {
        let refusal = "threads and GPUs do not survive a fork; make a new solver in this process";
        if self.process.is_an_ancestor() { Err(InputError::Option(refusal.into())) } else { Ok(()) }
    }

    fn workers_for(&self, system: &System) -> &Workers {
        if system.matrix.stored_values() < SMALL_SYSTEM { &Workers::Serial } else { &self.workers }
    }
}
