//! The solver as its caller sees it.

use std::fmt;
use std::mem::replace;

#[cfg(not(target_family = "wasm"))]
use super::cluster::Cluster;
use super::devices::Devices;
use super::step::{Kept, Request};
use super::system::System;
#[cfg(not(target_family = "wasm"))]
use crate::comm::{Communicator, Ranks};
use crate::device::gpu::Gpu;
use crate::host::{Process, Workers};
use crate::logging::{PHASE, SOLVE};
use crate::model::{Error, InputError, Options, Report, Result, Reuse, Statistics};

/// Solves one system after another, and keeps what depends on the pattern between them.
///
/// A repeated step allocates no buffers. A native solver is `Send`.
pub struct Solver {
    options: Options,
    workers: Workers,
    kept: Kept,
    /// On one of several ranks.
    #[cfg(not(target_family = "wasm"))]
    cluster: Option<Cluster>,
    statistics: Statistics,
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
            #[cfg(not(target_family = "wasm"))]
            std::mem::forget(self.cluster.take());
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
            kept: Kept::default(),
            #[cfg(not(target_family = "wasm"))]
            cluster: None,
            statistics: Statistics::default(),
            process: Process::current(),
        })
    }

    /// One rank's solver, for systems that are spread over the ranks of `communicator`.
    ///
    /// Each rank passes its own rows. They are consecutive ranges in the order of the ranks, with global columns,
    /// unless the system has [`System::neighbours`].
    ///
    /// All ranks must call this, and then make the same calls of [`solve`](Self::solve),
    /// [`solve_many`](Self::solve_many), [`precondition`](Self::precondition) and [`set_options`](Self::set_options).
    /// Each has the same outcome on all of them.
    #[cfg(not(target_family = "wasm"))]
    pub fn with_communicator(communicator: impl Communicator + 'static, options: Options) -> Result<Self> {
        let (node, ranks) = (communicator.node(), Ranks::new(Box::new(communicator)));
        if !ranks.are_several() {
            return Ok(Self::new(options)?);
        }
        ranks.agree(|| {
            options.check()?;
            let (cluster, mut solver) =
                (Cluster::new(&ranks, node), Self::new(Options { threads: Some(1), ..Options::default() })?);
            (solver.workers, solver.kept.ranks) = (cluster.workers(&options)?, ranks.clone());
            (solver.options, solver.cluster) = (options, Some(cluster));
            solver.kept.devices.give_up_the_gpu();
            Ok(solver)
        })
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
        let system = system.into();
        self.step(system, rhs, x, system.reuse())
    }

    /// [`solve`](Self::solve) without blocking, on any executor or polled once for each frame.
    ///
    /// The future does a slice of the work at each poll. Dropping it cancels the solve, and the
    /// solver stays usable. It is not for several ranks.
    pub async fn solve_async<'a>(
        &mut self,
        system: impl Into<System<'a>>,
        rhs: &[f64],
        x: &mut [f64],
    ) -> Result<Report> {
        self.check_process()?;
        if self.kept.ranks.are_several() {
            return Err(InputError::Option("several ranks cannot solve without blocking".into()).into());
        }
        let (system, options) = (system.into(), &self.options);
        let request = Request { options, workers: system.workers(&self.workers), system, rhs, reuse: system.reuse() };
        let report = self.kept.step(request, x).await?;
        self.conclude(report)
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
            let reuse = if is_loaded { Reuse::Everything } else { system.reuse() };
            reports.push(self.step(System { is_analysed: is_loaded, ..system }, rhs, x, reuse)?);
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
        match &mut self.cluster {
            Some(cluster) => cluster.precondition(&mut self.kept, r, z),
            None => self.kept.precondition(r, z),
        }
    }

    /// Takes the place of the call that the other ranks make, on a rank whose input cannot even be handed over. All
    /// of them get an error with this rank's number and `cause`, and none is left waiting.
    #[cfg(not(target_family = "wasm"))]
    pub fn refuse(&mut self, cause: impl fmt::Display) -> Error {
        let refusal = || Err::<std::convert::Infallible, _>(InputError::Refused(cause.to_string()).into());
        let Err(error) = self.check_process().map_err(Error::from).and_then(|()| self.kept.ranks.agree(refusal));
        self.kept.recover_from(&error);
        error
    }

    /// The options in force.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Changes the options. The analysis is kept as far as it still holds: a new tolerance or
    /// iteration limit costs nothing, unless it changes what `Auto` chooses.
    pub fn set_options(&mut self, options: Options) -> Result<(), InputError> {
        self.check_process()?;
        #[cfg(not(target_family = "wasm"))]
        if let Some(cluster) = &mut self.cluster {
            let (old, ranks) = (&self.options, &self.kept.ranks);
            let agreed = ranks.agree(|| {
                options.check()?;
                let workers = (options.threads != old.threads).then(|| cluster.workers(&options)).transpose()?;
                let moves = workers.is_some() || (options.backend, &options.device) != (old.backend, &old.device);
                Ok((workers, ranks.any(moves)))
            });
            let (workers, moves) = agreed.map_err(|error| match error {
                Error::Input(cause) => cause,
                other => InputError::Refused(other.to_string()),
            })?;
            if moves {
                cluster.forget_gpus();
                (self.workers, self.kept.analysis) = (workers.unwrap_or(self.workers.clone()), None);
            }
            self.options = options;
            return Ok(());
        }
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
        &self.statistics
    }

    /// How many threads a step of `system` takes, with the caller's.
    pub fn threads_for(&self, system: &System) -> usize {
        system.workers(&self.workers).count()
    }

    fn check_process(&self) -> Result<(), InputError> {
        if self.process.is_an_ancestor() { Err(InputError::Forked) } else { Ok(()) }
    }

    #[cfg(not(target_family = "wasm"))]
    fn step(&mut self, system: System, rhs: &[f64], x: &mut [f64], reuse: Reuse) -> Result<Report> {
        self.check_process()?;
        let request = Request { options: &self.options, workers: system.workers(&self.workers), system, rhs, reuse };
        let report = match &mut self.cluster {
            Some(cluster) => cluster.step(&mut self.kept, request, x)?,
            None => request.workers.drive(|| pollster::block_on(self.kept.step(request, x)))?,
        };
        self.conclude(report)
    }

    fn conclude(&mut self, report: Report) -> Result<Report> {
        report.fallbacks.iter().for_each(|fallback| log::warn!(target: SOLVE, "{fallback}"));
        report.adjustments.iter().for_each(|adjustment| log::debug!(target: SOLVE, "{adjustment}"));
        log::debug!(target: PHASE, "{}", report.times);
        log::info!(target: SOLVE, "{report}");
        self.statistics.add(&report);
        if report.converged { Ok(report) } else { Err(Error::NotConverged(Box::new(report))) }
    }
}
