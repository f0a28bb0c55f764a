//! One step from the caller's arrays to its report, once for all back ends.

use std::sync::Arc;

use web_time::Instant;

use super::analysis::Analysis;
use super::checks::check;
use super::devices::Devices;
use super::driver::Driver;
use super::system::System;
use crate::backend::Refinement;
use crate::device::gpu::Output;
use crate::host::{Task, Workers};
use crate::logging::{ITERATION, PHASE, SOLVE};
use crate::matrix::wells::WellSet;
use crate::matrix::{Sample, Step, Values};
use crate::model::{
    BackendKind, Error, Options, Phase, Place, Progress, Report, Result, Reuse, Statistics, Status, Times,
};
use crate::policy::{Ending, Route, Slot};
use crate::verdict::{Criterion, Verifier};

/// What a solver keeps from step to step.
#[derive(Default)]
pub(super) struct Kept {
    pub devices: Devices,
    pub analysis: Option<Analysis>,
    pub statistics: Statistics,
}

impl Kept {
    /// Boxed, so that it is compiled here and not again in each caller's crate.
    #[inline(never)]
    pub fn step<'a>(
        &'a mut self,
        options: &'a Options,
        workers: &'a Workers,
        system: System<'a>,
        rhs: &'a [f64],
        x: &'a mut [f64],
        reuse: Reuse,
    ) -> Task<'a, Report, Error> {
        Box::pin(async move {
            let report = self.run(options, workers, system, rhs, x, reuse).await?;
            report.fallbacks.iter().for_each(|fallback| log::warn!(target: SOLVE, "{fallback}"));
            report.adjustments.iter().for_each(|adjustment| log::debug!(target: SOLVE, "{adjustment}"));
            log::debug!(target: PHASE, "{}", report.times);
            log::info!(target: SOLVE, "{report}");
            self.statistics.add(&report);
            if report.converged { Ok(report) } else { Err(Error::NotConverged(Box::new(report))) }
        })
    }

    async fn run(
        &mut self,
        options: &Options,
        workers: &Workers,
        system: System<'_>,
        rhs: &[f64],
        x: &mut [f64],
        reuse: Reuse,
    ) -> Result<Report> {
        let (start, mut times) = (Instant::now(), Times::default());
        let rhs_norm = check(&system, options, rhs, x, workers)?;
        let output =
            system.output.map(|buffer| Output::new(self.devices.shared_gpu.as_ref(), buffer, rhs.len())).transpose()?;
        let analysis = match &mut self.analysis {
            Some(analysis) if reuse == Reuse::Everything || analysis.describes(&system, workers) => analysis,
            stale => {
                let start = Instant::now();
                let analysis = stale.insert(Analysis::new(&system, workers)?);
                times.add(Phase::Analyse, start.elapsed());
                analysis
            }
        };
        let Analysis { matrix, preconditioner_matrix, spare, residual, well_layout, knowledge, slots } = analysis;
        if reuse < Reuse::Everything {
            slots.values_changed();
        }
        let matrix = &Values::new(matrix, &system.matrix, workers, &spare[0]);
        let other = preconditioner_matrix.as_ref().zip(system.preconditioner_matrix.as_ref());
        let other = other.map(|(structure, matrix)| Values::new(structure, matrix, workers, &spare[1]));
        other
            .iter()
            .try_for_each(|values| values.check_finite(|row, column| Place::PreconditionerMatrix { row, column }))?;
        let wells = &Arc::new(WellSet::prepare(
            system.wells,
            [matrix.pattern.rows(), matrix.pattern.block_size],
            well_layout,
            workers,
        )?);
        *well_layout = Arc::clone(&wells.layout);
        let (sample, preconditioner_matrix, weights, viewer) =
            (&Sample::new(matrix), other.as_ref(), system.weights, system.viewer);
        let step = &Step { matrix, sample, wells, rhs, rhs_norm, preconditioner_matrix, weights, viewer, workers };
        times.add(Phase::Check, start.elapsed().saturating_sub(times.get(Phase::Analyse)));

        let mut history = Vec::new();
        let mut listener = |progress: Progress| {
            log::debug!(target: ITERATION, "iteration {:>6.1}: {:.3e}", progress.iterations, progress.reduction);
            history.push(progress);
            system.monitor.is_none_or(|monitor| monitor(progress).is_continue())
        };
        let verifier =
            Verifier::new(Criterion::new(options.tolerance, options.absolute_tolerance, rhs_norm), step, residual);
        let mut refinement =
            Refinement::new(step, options, verifier, (x, system.from_guess && rhs_norm > 0.0), &mut listener);
        let mut driver = Driver { options, step, devices: &mut self.devices, slots, times: &mut times };
        let Ending { status, route: Route { backend, recipe }, fallbacks, adjustments } =
            driver.run(knowledge, reuse, &mut refinement).await?;

        let (first, last, iterations) =
            (refinement.first_reduction.unwrap_or(0.0), refinement.best, refinement.iterations);
        refinement.write_best();
        if let Some(output) = output {
            output.write(x).await?;
        }
        history.insert(0, Progress { iterations: 0.0, reduction: first });
        let account = slots.take_account(Slot::Fpga);
        account.times.iter().for_each(|(phase, time)| times.add(phase, time));
        times.add(Phase::Step, start.elapsed().saturating_sub(times.get(Phase::Open) + times.get(Phase::Analyse)));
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
