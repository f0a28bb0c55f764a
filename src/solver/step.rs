//! One step from the caller's arrays to its report, once for all back ends.

use std::sync::Arc;

use web_time::Instant;

use super::analysis::Analysis;
use super::checks::check;
use super::devices::Devices;
use super::driver::Driver;
use super::system::System;
use crate::backend::Refinement;
use crate::comm::Ranks;
use crate::device::gpu::Output;
use crate::host::{Task, Workers};
use crate::logging::ITERATION;
use crate::matrix::wells::{OwnedWell, WellSet, join_parts};
use crate::matrix::{Sample, Step, Values};
use crate::model::{
    BackendKind, Error, InputError, Options, Phase, Place, Progress, Report, Result, Reuse, Status, Times, Viewer,
};
use crate::policy::{Ending, Route, Slot};
use crate::verdict::{Criterion, Verifier};

/// What a solver keeps from step to step.
#[derive(Default)]
pub(crate) struct Kept {
    pub ranks: Ranks,
    pub(super) devices: Devices,
    pub(super) analysis: Option<Analysis>,
}

/// One call to solve, but for the array that it writes.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub options: &'a Options,
    pub workers: &'a Workers,
    pub system: System<'a>,
    pub rhs: &'a [f64],
    pub reuse: Reuse,
}

impl Kept {
    /// The report need not be of convergence. Boxed, so that it is compiled here and not again in each caller's crate.
    #[inline(never)]
    pub fn step<'a>(&'a mut self, request: Request<'a>, x: &'a mut [f64]) -> Task<'a, Report, Error> {
        Box::pin(async move {
            let outcome = self.ranks.clone().together(self.run(request, x)).await;
            outcome.inspect_err(|error| self.recover_from(error))
        })
    }

    /// Ranks are interrupted wherever they are, and so is a step that runs out of memory.
    pub fn recover_from(&mut self, error: &Error) {
        if self.ranks.are_several() || matches!(error, Error::OutOfMemory { .. }) {
            self.analysis = None;
        }
    }

    #[cfg(not(target_family = "wasm"))]
    pub fn precondition(&mut self, r: &[f64], z: &mut [f64]) -> Result<()> {
        let outcome = self.ranks.agree(|| {
            let analysis = self.analysis.as_mut().ok_or(InputError::NoPreconditioner)?;
            let (rows, (backend, factorised, workers)) = (analysis.matrix.pattern.unknowns(), analysis.slots.latest()?);
            super::checks::check_preconditioning(rows, r, z)?;
            let outcome = workers.drive(|| pollster::block_on(backend.precondition(factorised, r, z)));
            // What a device held when it failed is in doubt.
            Ok(outcome.inspect_err(|_| analysis.forget_backends())?)
        });
        outcome.inspect_err(|error| self.recover_from(error))
    }

    async fn run(
        &mut self,
        Request { options, workers, system, rhs, reuse }: Request<'_>,
        x: &mut [f64],
    ) -> Result<Report> {
        let (start, mut times, ranks) = (Instant::now(), Times::default(), &self.ranks);
        let rhs_norm = check(&system, options, rhs, x, workers, ranks)?;
        let output =
            system.output.map(|buffer| Output::new(self.devices.shared_gpu.as_ref(), buffer, rhs.len())).transpose()?;
        let Analysis {
            partition,
            matrix: structure,
            preconditioner_matrix,
            spare,
            residual,
            solution,
            well_layout,
            knowledge,
            slots,
            ..
        } = Analysis::of(&mut self.analysis, &system, (workers, ranks), &mut times)?;
        if reuse < Reuse::Everything {
            slots.values_changed();
        }
        let mut matrix = Values::new(structure, &system.matrix, workers, &spare[0]);
        let other = preconditioner_matrix.as_ref().zip(system.preconditioner_matrix.as_ref());
        let other = other.map(|(structure, matrix)| Values::new(structure, matrix, workers, &spare[1]));
        other
            .iter()
            .try_for_each(|values| values.check_finite(|row, column| Place::PreconditionerMatrix { row, column }))?;
        let (mut whole_wells, mut led_elsewhere) = (None, Vec::new());
        if ranks.are_several() || system.wells.iter().any(|well| well.id.is_some()) {
            let wells =
                whole_wells.insert(OwnedWell::of_own_cells(system.wells, &structure.naming, partition.block_size)?);
            let joined = join_parts(wells, &mut matrix, partition)?;
            if let Some(wider) = joined.partition {
                (*partition, *knowledge, *slots) = (Arc::new(wider), Default::default(), Default::default());
            }
            led_elsewhere = joined.led_elsewhere;
        }
        let whole_wells = whole_wells.as_ref().map(|wells| Vec::from_iter(wells.iter().map(OwnedWell::view)));
        let wells = &Arc::new(WellSet::prepare(
            whole_wells.as_deref().unwrap_or(system.wells),
            partition,
            well_layout,
            workers,
        )?);
        *well_layout = Arc::clone(&wells.layout);
        let without_ghosts = system.viewer.map(|viewer| move |x: &[f64]| viewer(&x[..rhs.len()]));
        let step = &Step {
            partition,
            matrix: &matrix,
            sample: &Sample::new(&matrix, partition),
            wells,
            led_elsewhere: &led_elsewhere,
            rhs,
            rhs_norm,
            preconditioner_matrix: other.as_ref(),
            weights: system.weights,
            viewer: without_ghosts.as_ref().map(|viewer| viewer as &Viewer),
            workers,
        };
        times.add(Phase::Check, start.elapsed().saturating_sub(times.get(Phase::Analyse)));

        let (mut history, can_be_cancelled) = (Vec::new(), ranks.any(system.monitor.is_some()));
        let mut listener = |progress: Progress| {
            log::debug!(target: ITERATION, "iteration {:>6.1}: {:.3e}", progress.iterations, progress.reduction);
            history.push(progress);
            !(can_be_cancelled && ranks.any(system.monitor.is_some_and(|monitor| monitor(progress).is_break())))
        };
        let verifier =
            Verifier::new(Criterion::new(options.tolerance, options.absolute_tolerance, rhs_norm), step, residual);
        let is_guess = system.from_guess && rhs_norm > 0.0;
        let mut with_ghosts =
            ranks.are_several().then(|| solution.starting_from(is_guess.then(|| &x[..rhs.len()]), partition));
        let iterate = with_ghosts.as_deref_mut().unwrap_or(x);
        let mut refinement = Refinement::new(step, options, verifier, (iterate, is_guess), &mut listener);
        let mut driver = Driver { options, step, devices: &mut self.devices, slots, times: &mut times };
        let Ending { status, route: Route { backend, recipe }, fallbacks, adjustments } =
            driver.run(knowledge, reuse, &mut refinement).await?;

        let (first, last, iterations) =
            (refinement.first_reduction.unwrap_or(0.0), refinement.best, refinement.iterations);
        refinement.write_best();
        with_ghosts.into_iter().for_each(|all| x.copy_from_slice(&all[..x.len()]));
        if let Some(output) = output {
            output.write(x).await?;
        }
        history.insert(0, Progress { iterations: 0.0, reduction: first });
        let account = slots.take_account(Slot::Fpga);
        account.times.iter().for_each(|(phase, time)| times.add(phase, time));
        times.add_step(start.elapsed());
        Ok(Report {
            status,
            converged: status == Status::Converged,
            iterations,
            reduction: last.plain,
            equilibrated_reduction: last.equilibrated,
            convergence_rate: if iterations > 0.0 { (last.plain / first).powf(1.0 / iterations) } else { 0.0 },
            backend,
            device: self.devices.name(backend, workers.count()),
            method: recipe.method,
            preconditioner: recipe.preconditioner,
            ordering: account.ordering.filter(|_| backend == BackendKind::Fpga).unwrap_or(recipe.ordering),
            precision: recipe.precision,
            fallbacks,
            adjustments,
            device_bytes: slots.device_bytes(),
            kernel_cycles: account.kernel_cycles,
            times,
            history,
        })
    }
}
