//! One solve from start to verdict: the checks, the attempts and the fallback, once for all back ends.

use std::sync::Arc;

use web_time::Instant;

use super::analysis::Analysis;
use super::backends::{Backends, Reuse, Run};
use super::choice::{Attempt, Choice};
use super::fpga::FpgaAttempt;
use super::placement::Placement;
use super::{Solver, System};
use crate::backend::Step;
use crate::backend::Task;
use crate::backend::gpu::Output;
use crate::logging::{ITERATION, PHASE, SOLVE};
use crate::matrix::Values;
use crate::matrix::norm::norm;
use crate::matrix::wells::WellSet;
use crate::method::refinement::{Effort, Refinement};
use crate::verdict::{Criterion, Verifier};
use crate::workers::Workers;
use crate::{
    BackendKind, DeviceError, Error, Gpu, InputError, Method, Options, Phase, Place, Preconditioner, Progress, Report,
    Result, Status, Times,
};

/// Half iterations without a new best residual after which a sturdier attempt takes over.
const PATIENCE: u32 = 150;

/// A step that takes more may have become one for CPR.
const MANY_HALVES: u32 = 40;

impl Solver {
    /// Boxed, so that it is compiled here and not again in each caller's crate.
    #[inline(never)]
    pub(super) fn step<'a>(
        &'a mut self,
        system: System<'a>,
        rhs: &'a [f64],
        x: &'a mut [f64],
        reuse: Reuse,
    ) -> Task<'a, Report, Error> {
        Box::pin(self.run_step(system, rhs, x, reuse))
    }

    async fn run_step(&mut self, system: System<'_>, rhs: &[f64], x: &mut [f64], reuse: Reuse) -> Result<Report> {
        let (start, mut times) = (Instant::now(), Times::default());
        let workers = &self.workers_for(&system).clone();
        let rhs_norm = check_vectors(&system, rhs, x, workers)?;
        let output =
            system.output.map(|buffer| Output::new(self.shared_gpu.as_ref(), buffer, rhs.len())).transpose()?;
        let analysis = match &mut self.analysis {
            Some(analysis) if reuse == Reuse::Everything || analysis.describes(&system, workers) => analysis,
            stale => {
                let start = Instant::now();
                let analysis = stale.insert(Analysis::new(&system, workers)?);
                times.add(Phase::Analyse, start.elapsed());
                analysis
            }
        };
        let Analysis { matrix, preconditioner_matrix, spare, residual, choice, backends } = analysis;
        let matrix = Values::new(matrix, &system.matrix, workers, &spare[0]);
        let other = preconditioner_matrix.as_ref().zip(system.preconditioner_matrix.as_ref());
        let other = other.map(|(structure, matrix)| Values::new(structure, matrix, workers, &spare[1]));
        other
            .iter()
            .try_for_each(|values| values.check_finite(|row, column| Place::PreconditionerMatrix { row, column }))?;
        let wells =
            &Arc::new(WellSet::prepare(system.wells, matrix.pattern.block_size, matrix.pattern.rows(), workers)?);
        let step = Step {
            matrix: &matrix,
            wells,
            rhs,
            rhs_norm,
            preconditioner_matrix: other.as_ref(),
            weights: system.weights,
            viewer: system.viewer,
            workers,
        };
        times.add(Phase::Check, start.elapsed().saturating_sub(times.get(Phase::Analyse)));

        let mut history = Vec::new();
        let mut listener = |halves: u32, reduction: f64| {
            let progress = Progress { iterations: f64::from(halves) / 2.0, reduction };
            log::debug!(target: ITERATION, "iteration {:>6.1}: {:.3e}", progress.iterations, progress.reduction);
            history.push(progress);
            system.monitor.is_none_or(|monitor| monitor(progress).is_continue())
        };
        let options = &self.options;
        let criterion = Criterion::new(options.tolerance, options.absolute_tolerance, rhs_norm);
        let verifier = Verifier::new(criterion, &matrix, wells, (rhs, rhs_norm), workers, residual);
        let halves = (options.min_iterations.saturating_mul(2), options.max_iterations.saturating_mul(2));
        let mut refinement = Refinement::new(x, system.from_guess && rhs_norm > 0.0, verifier, halves, &mut listener);
        let mut on_fpga = FpgaAttempt::new(options, &mut self.fpga);
        let fpga_end = on_fpga.run(&step, backends, reuse, &mut refinement, &mut times).await?;
        let mut attempts = Attempts {
            options,
            step: &step,
            placement: &mut self.placement,
            backends,
            times: &mut times,
            fallbacks: Vec::new(),
        };
        on_fpga.fallback.into_iter().for_each(|fallback| attempts.note(fallback));
        let (status, recipe, backend, device) = match fpga_end {
            Some((status, recipe, device)) => (status, recipe, BackendKind::Fpga, device),
            None => {
                let (status, Attempt { on_gpu, recipe }, gpu) = attempts.run(choice, reuse, &mut refinement).await?;
                let (backend, device) = match (gpu.filter(|_| on_gpu), workers.count()) {
                    (Some(gpu), _) => (BackendKind::Gpu, gpu.name().into()),
                    (None, 1) => (BackendKind::Cpu, "CPU, 1 thread".into()),
                    (None, threads) => (BackendKind::Cpu, format!("CPU, {threads} threads")),
                };
                (status, recipe, backend, device)
            }
        };
        let fallbacks = attempts.fallbacks;

        let (first, last) = (refinement.first_reduction.unwrap_or(0.0), refinement.reductions);
        let iterations = f64::from(refinement.halves) / 2.0;
        refinement.best();
        if let Some(output) = output {
            output.write(x).await?;
        }
        history.insert(0, Progress { iterations: 0.0, reduction: first });
        times.add(Phase::Step, start.elapsed().saturating_sub(times.get(Phase::Open) + times.get(Phase::Analyse)));
        let report = Report {
            status,
            converged: status == Status::Converged,
            iterations,
            reduction: last.plain,
            equilibrated_reduction: last.equilibrated,
            convergence_rate: if iterations > 0.0 { (last.plain / first).powf(1.0 / iterations) } else { 0.0 },
            backend,
            device,
            method: recipe.method,
            preconditioner: recipe.preconditioner,
            ordering: recipe.ordering,
            precision: recipe.precision,
            fallbacks,
            device_bytes: backends.device_bytes(),
            kernel_cycles: on_fpga.kernel_cycles,
            times,
            history,
        };
        log::debug!(target: PHASE, "{}", report.times);
        log::info!(target: SOLVE, "{report}");
        self.statistics.add(&report);
        if report.converged { Ok(report) } else { Err(Error::NotConverged(Box::new(report))) }
    }
}

/// Returns the norm of the right-hand side.
fn check_vectors(system: &System, rhs: &[f64], x: &[f64], workers: &Workers) -> Result<f64, InputError> {
    let (rows, block_size) = (system.matrix.rows(), system.matrix.block_size());
    InputError::check_length("the right-hand side", rows, rhs.len())?;
    InputError::check_length("the solution", rows, x.len())?;
    if let Some(other) = &system.preconditioner_matrix {
        InputError::check_length("a column of the preconditioner's matrix", rows, other.rows())?;
        InputError::check_length("a row of a block of the preconditioner's matrix", block_size, other.block_size())?;
    }
    let finite_norm = |vector: &[f64], place: fn(usize) -> Place| match norm(vector, workers) {
        norm if norm.is_finite() => Ok(norm),
        _ => InputError::check_finite(vector, place).map(|()| f64::INFINITY),
    };
    if let Some(weights) = system.weights {
        InputError::check_length("the array of CPR weights", rows, weights.len())?;
        finite_norm(weights, |row| Place::Weights { row })?;
    }
    if system.from_guess {
        finite_norm(x, |row| Place::Guess { row })?;
    }
    match finite_norm(rhs, |row| Place::RightHandSide { row })? {
        f64::INFINITY => Err(InputError::Option("the norm of the right-hand side overflows f64".into())),
        norm => Ok(norm),
    }
}

struct Attempts<'a> {
    options: &'a Options,
    step: &'a Step<'a>,
    placement: &'a mut Placement,
    backends: &'a mut Backends,
    times: &'a mut Times,
    fallbacks: Vec<String>,
}

impl Attempts<'_> {
    /// Goes through the attempts until one converges. Each starts from the best iterate so far.
    async fn run(
        &mut self,
        choice: &mut Option<Choice>,
        mut reuse: Reuse,
        refinement: &mut Refinement<'_>,
    ) -> Result<(Status, Attempt, Option<Gpu>)> {
        let (options, step) = (self.options, self.step);
        // A value that is not finite makes the true residual so too. Looking for one only when a
        // solve gets nowhere saves every good step a pass over the matrix.
        let check_matrix = || step.matrix.check_finite(|row, column| Place::Matrix { row, column });
        if step.rhs_norm == 0.0 {
            check_matrix()?;
            return Ok((Status::Converged, Choice::new(step.matrix).attempts(options, step.matrix, None)?[0], None));
        }
        let mut gpu = match self.placement.choose(options, step.matrix.pattern, step.workers.count(), self.times).await
        {
            Err(cause) if options.device.is_none() => self.leave_gpu(cause).map(|()| None)?,
            chosen => chosen?,
        };
        let known = choice.get_or_insert_with(|| Choice::new(step.matrix));
        let mut attempts = known.attempts(options, step.matrix, gpu.as_ref())?;
        let first = known.first_attempt().min(attempts.len() - 1);
        let mut index = first;
        loop {
            let (mut attempt, is_last) = (attempts[index], index + 1 == attempts.len());
            let cpr_is_optional =
                options.preconditioner == Preconditioner::Auto && attempt.recipe.preconditioner == Preconditioner::Cpr;
            let shortcut = (cpr_is_optional && index == 0 && options.min_iterations <= 1).then(|| options.decades());
            let effort = if is_last && reuse != Reuse::Preconditioner {
                Effort::UNLIMITED
            } else {
                // ILU may be slow and still the best there is. CPR and GMRES are quick or of no use.
                let must_keep_pace =
                    cpr_is_optional || (options.method == Method::Auto && attempt.recipe.method == Method::Gmres);
                Effort { patience: PATIENCE, must_keep_pace, ..Effort::UNLIMITED }
            };
            let run = Run { attempt, is_rescue: index > 0, gpu: gpu.as_ref(), fpga: None, reuse, effort, shortcut };
            let status = match self.backends.run(&run, step, refinement, self.times).await {
                // The pressure system is not split over buffers, as the matrix and its factors are.
                Err(Error::Device(DeviceError::Unsupported(_))) if attempt.on_gpu && cpr_is_optional => {
                    known.cpr_fits = false;
                    attempts = known.attempts(options, step.matrix, gpu.as_ref())?;
                    index = index.min(attempts.len() - 1);
                    continue;
                }
                Err(Error::Device(cause)) if attempt.on_gpu => {
                    self.leave_gpu(cause)?;
                    known.cpr_fits = true;
                    (gpu, attempts) = (None, known.attempts(options, step.matrix, None)?);
                    index = index.min(attempts.len() - 1);
                    continue;
                }
                // This rescue is past a limit of its own, and the next may not be.
                Err(Error::Input(InputError::TooLarge { .. })) if index > 0 => Status::Stalled,
                status => status?,
            };
            if (status != Status::Converged || refinement.halves == 0)
                && let Err(fault) = check_matrix()
            {
                // What was planned from such values is worth nothing.
                if !self.times.get(Phase::Analyse).is_zero() {
                    (*choice, *self.backends) = Default::default();
                }
                return Err(fault.into());
            }
            match status {
                Status::Stalled | Status::Breakdown if reuse == Reuse::Preconditioner => {
                    self.note(format!("{status} with the kept preconditioner; building it anew"));
                    reuse = Reuse::Nothing;
                }
                Status::Stalled | Status::Breakdown if !is_last => {
                    // More precision does not make a slow CPR quick.
                    let is_same = |next: &Attempt| next.recipe.preconditioner == Preconditioner::Cpr;
                    index +=
                        1 + usize::from(refinement.was_too_slow && cpr_is_optional && is_same(&attempts[index + 1]));
                    let Attempt { on_gpu, recipe } = attempts[index];
                    let (method, preconditioner, precision) = (recipe.method, recipe.preconditioner, recipe.precision);
                    let (place, done) = (if on_gpu { "GPU" } else { "CPU" }, f64::from(refinement.halves) / 2.0);
                    self.note(format!("{status} after {done} iterations; going on with {method}, {preconditioner}, {precision} on the {place}"));
                }
                _ => {
                    if status == Status::Converged {
                        known.converged(first, index)
                    } else {
                        known.failed()
                    }
                    if refinement.halves > MANY_HALVES {
                        known.look_for_a_pressure(step.matrix);
                    }
                    if cpr_is_optional && !self.backends.used_pressure_stage() {
                        attempt.recipe.preconditioner = Preconditioner::Dilu;
                    }
                    return Ok((status, attempt, gpu));
                }
            }
        }
    }

    /// Hands the step to the CPU, unless the GPU was asked for by name.
    fn leave_gpu(&mut self, cause: DeviceError) -> Result<(), DeviceError> {
        self.backends.forget_gpu();
        if self.options.backend != BackendKind::Auto {
            return Err(cause);
        }
        self.note(format!("{cause}; going on on the CPU"));
        *self.placement = Placement::CpuOnly;
        Ok(())
    }

    fn note(&mut self, fallback: String) {
        log::warn!(target: SOLVE, "{fallback}");
        self.fallbacks.push(fallback);
    }
}
