//! The solver as its caller sees it.

use std::fmt;
use std::mem::replace;

use super::devices::Devices;
use super::step::Kept;
use super::system::System;
use crate::device::gpu::Gpu;
use crate::host::{Process, Workers};
use crate::model::{InputError, Options, Report, Result, Reuse, Statistics};
use crate::policy::uses_threads;

/// Solves one system after another, and keeps what depends on the pattern between them.
///
/// A repeated step allocates no buffers. A native solver is `Send`.
pub struct Solver {
    options: Options,
    workers: Workers,
    kept: Kept,
    process: Process,
}

impl fmt::Debug for Solver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Solver").field("options", &self.options).finish_non_exhaustive()
    }
}

impl Drop for Solver {
    fn drop(&mut self) {
        if self.process.is_an_ancestor() {
            std::mem::forget((replace(&mut self.workers, Workers::Serial), std::mem::take(&mut self.kept)));
        }
    }
}

impl Solver {
    /// Checks the options. A GPU is opened only when a solve first needs one.
    pub fn new(options: Options) -> Result<Self, InputError> {
        options.check()?;
        let workers = Workers::new(options.threads)?;
        Ok(Self { options, workers, kept: Kept::default(), process: Process::current() })
    }

    /// A solver that uses `gpu`, and opens no other.
    pub fn with_gpu(gpu: &Gpu, options: Options) -> Result<Self, InputError> {
        let mut solver = Self::new(options)?;
        solver.kept.devices = Devices::sharing(gpu);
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
        let reuse = if system.keep_preconditioner { Reuse::Preconditioner } else { Reuse::Nothing };
        let workers = self.workers_for(&system).clone();
        self.kept.step(&self.options, &workers, system, rhs, x, reuse).await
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
                let workers = self.workers_for(&system).clone();
                let step = self.kept.step(&self.options, &workers, system, rhs, x, Reuse::Everything);
                workers.drive(|| pollster::block_on(step))?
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
        let analysis = self.kept.analysis.as_mut().ok_or(InputError::NoPreconditioner)?;
        let (rows, (backend, factorised, workers)) = (analysis.matrix.pattern.unknowns(), analysis.slots.latest()?);
        InputError::check_length("the vector to precondition", rows, r.len())?;
        InputError::check_length("the preconditioned vector", rows, z.len())?;
        InputError::check_finite(r, |row| crate::model::Place::RightHandSide { row })?;
        let outcome = workers.drive(|| pollster::block_on(backend.precondition(factorised, r, z)));
        // What a device held when it failed is in doubt.
        Ok(outcome.inspect_err(|_| analysis.forget_backends())?)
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
            (self.workers, self.kept.analysis) = (Workers::new(options.threads)?, None);
        }
        if self.kept.devices.close_those_changed(&self.options, &options) {
            self.kept.analysis = None;
        }
        self.options = options;
        Ok(())
    }

    /// Counts and times over this solver's life.
    pub fn statistics(&self) -> &Statistics {
        &self.kept.statistics
    }

    /// How many threads a step of `system` takes. With one, [`solve`](Self::solve) stays on the caller's.
    pub fn threads_for(&self, system: &System) -> usize {
        self.workers_for(system).count()
    }

    fn check_process(&self) -> Result<(), InputError> {
        if self.process.is_an_ancestor() { Err(InputError::Forked) } else { Ok(()) }
    }

    fn workers_for(&self, system: &System) -> &Workers {
        if uses_threads(system.matrix.stored_values()) { &self.workers } else { &Workers::Serial }
    }
}
