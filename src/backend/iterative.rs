//! The back end of the CPU and the GPU: a Krylov method and a preconditioner, run on a [`Device`].

use super::batches::Batches;
use super::interface::{Backend, Begun, Factorised, Goal, Loaded, Pass, Referee};
use super::iterate::{self, Iterate};
use super::programs::{Job, Mode, Operands, Programs, typical_jobs};
use crate::algorithm::{Convergence, Limits, Plans, Preconditioning, RowWeights, Stop};
use crate::host::{Task, Workers};
use crate::matrix::Step;
use crate::matrix::norm::norm;
use crate::matrix::rounding::unit_scale;
use crate::model::{DeviceResult, Precision, Preconditioner, PressureUse, Recipe, Result};
use crate::plan::TileShape;
use crate::program::{Device, Input, Matrix, Scalars, Workspace};
use crate::simd::Numbers;
use crate::verdict::Residual;

pub(crate) struct Iterative {
    programs: Programs,
    recipe: Recipe,
    /// What the smoother is built from, if not the system's own matrix.
    preconditioner_matrix: Option<Matrix>,
    has_unit_pressure: bool,
}

impl Iterative {
    /// Plans on the other threads while this one opens `device` and allocates.
    pub fn new(
        device: impl FnOnce() -> DeviceResult<Box<dyn Device>>,
        tiles: TileShape,
        recipe: Recipe,
        step: &Step,
    ) -> Result<Self> {
        let allocate = || {
            let mut workspace = Workspace::new(device()?, step.rhs.len());
            let a = workspace.device.matrix(step.matrix.pattern, recipe.pressure, true)?;
            let other =
                step.preconditioner_matrix.map(|other| workspace.device.matrix(other.pattern, recipe.pressure, false));
            DeviceResult::Ok((other.transpose()?, Operands::new(&mut workspace, recipe.method, a)?, workspace))
        };
        let (allocated, plans) = step.workers.join(allocate, || Plans::new(&recipe, step, tiles));
        let (preconditioner_matrix, operands, mut workspace) = allocated?;
        let smoothed = preconditioner_matrix.unwrap_or(operands.a);
        let preconditioner = Preconditioning::new(&mut workspace, &recipe, plans?, operands.a, smoothed)?;
        Ok(Self {
            programs: Programs::new(workspace, operands, preconditioner),
            recipe,
            preconditioner_matrix,
            has_unit_pressure: false,
        })
    }

    async fn write(&mut self, input: Input<'_>) -> DeviceResult<()> {
        self.programs.device().write(input).await
    }

    fn limits(&self, goal: Goal, scale: f64) -> Limits {
        let applications = |iterations: f64| iterations * self.recipe.method.applications_per_iteration();
        let epsilon = self.programs.workspace.device.traits().epsilon;
        let longest = self.programs.operands.method.longest_run().min(Convergence::LONGEST_RUN);
        Limits {
            // Below its rounding unit the method's own residual says nothing about the true one.
            target_norm: (goal.target_norm * scale).max(goal.first_norm * scale * epsilon),
            epsilon,
            least: applications(goal.least).ceil() as usize,
            most: (applications(goal.most) as usize).min(longest),
            patience: (applications(goal.patience) as usize).min(Convergence::LONGEST_RUN),
        }
    }

    /// Sets the method's r to the true residual times `scale`.
    async fn load_residual(&mut self, step: &Step<'_>, residual: Residual<'_>, scale: f64) -> DeviceResult<()> {
        let Operands { a, r, .. } = self.programs.operands;
        match residual {
            Residual::Rhs if self.programs.operands.on_device().is_some() => {
                self.programs.run(Job::FirstResidual { from_zero: true }).await
            }
            Residual::Rhs => self.write(Input::Vector { to: r, values: step.rhs, scale }).await,
            Residual::Host(values) => self.write(Input::Vector { to: r, values, scale }).await,
            Residual::Device { perforated } => {
                if !step.wells.wells.is_empty() {
                    self.write(Input::PerforatedRows { to: a, wells: step.wells, residual: perforated }).await?;
                    self.programs.run(Job::TrueResidual).await?;
                }
                self.programs.run(Job::FirstResidual { from_zero: false }).await
            }
        }
    }

    async fn load_row_weights(&mut self, values: &[f64]) -> DeviceResult<()> {
        let Programs { workspace, operands, .. } = &mut self.programs;
        let RowWeights { weights, .. } = *match &mut operands.row_weights {
            Some(known) => known,
            none => none.insert(RowWeights { weights: workspace.vector()?, scratch: workspace.vector()? }),
        };
        self.write(Input::Vector { to: weights, values, scale: 1.0 }).await
    }

    /// The iterate as it would be if the pass ended after `applications`.
    async fn preview(
        &mut self,
        applications: usize,
        scale: f64,
        from_zero: bool,
        workers: &Workers,
    ) -> DeviceResult<Vec<f64>> {
        self.programs.run(Job::FormIterate { applications }).await?;
        let Programs { workspace, operands, .. } = &mut self.programs;
        let mut x = Vec::new();
        match &operands.iterate {
            Iterate::Host(iterate) => x.clone_from(iterate),
            Iterate::Device(iterate) => {
                workspace.device.read(iterate.x, &mut |_, iterate| x = iterate.widened()).await?
            }
        }
        let mut correct =
            |_: &Scalars, correction: Numbers| iterate::correct(&mut x, scale, correction, from_zero, workers);
        workspace.device.read(operands.correction, &mut correct).await?;
        Ok(x)
    }

    /// Corrects the iterate, and has it judged.
    async fn end_pass(
        &mut self,
        step: &Step<'_>,
        scale: f64,
        from_zero: bool,
        referee: &mut dyn Referee,
    ) -> DeviceResult<()> {
        self.programs.run(Job::EndPass { from_zero }).await?;
        self.programs.run(Job::TrueResidual).await?;
        let Programs { workspace: Workspace { device, .. }, operands, .. } = &mut self.programs;
        match &mut operands.iterate {
            Iterate::Host(x) => {
                let mut correct =
                    |_: &Scalars, correction: Numbers| iterate::correct(x, scale, correction, from_zero, step.workers);
                device.read(operands.correction, &mut correct).await?;
                referee.judge(x, None);
                Ok(())
            }
            Iterate::Device(iterate) => {
                let mut judge = |scalars: &Scalars, x: Numbers| match x {
                    Numbers::F64(x) => referee.judge(x, Some(iterate.squares(scalars))),
                    Numbers::F32(_) => unreachable!("a device with the exact matrix has f64"),
                };
                device.read(iterate.x, &mut judge).await
            }
        }
    }

    async fn run_pass(
        &mut self,
        step: &Step<'_>,
        begun: &mut Begun,
        goal: Goal,
        referee: &mut dyn Referee,
    ) -> DeviceResult<Pass> {
        let (scale, from_zero) = (unit_scale(goal.first_norm), begun.iterate_is_zero);
        let (limits, correction_scale) = (self.limits(goal, scale), begun.loaded.scale / scale);
        if limits.most == 0 {
            return Ok(Pass { iterations: 0.0, stop: Stop::Limit });
        }
        let mut scalars = self.programs.operands.convergence.first_scalars(limits);
        if let Some(iterate) = self.programs.operands.on_device() {
            (scalars[iterate.residual_scale], scalars[iterate.correction_scale]) = (scale, correction_scale);
            scalars[iterate.squares_scale] = unit_scale(step.rhs_norm);
        }
        self.write(Input::Scalars(&scalars)).await?;
        self.load_residual(step, referee.residual(), scale).await?;
        if let Some(weights) = referee.row_weights() {
            self.load_row_weights(weights).await?;
        }

        let mode = Mode { pressure_use: begun.pressure_use, is_weighted: referee.row_weights().is_some() };
        let values = step.matrix.pattern.columns.len() * step.matrix.pattern.area();
        let most = (self.programs.device().traits().values_in_a_batch / values).clamp(1, 16);
        // An application of CPR is about four times the work.
        let sizes =
            if self.recipe.preconditioner == Preconditioner::Cpr { 1..=most.div_ceil(4) } else { most.min(2)..=most };
        let mut batches = Batches { mode, sizes, scalars, done: 0 };
        let in_an_iteration = self.recipe.method.applications_per_iteration();
        let stop = loop {
            let pause = if step.viewer.is_some() { batches.done + in_an_iteration as usize } else { usize::MAX };
            let hear = |applications, norm| referee.hear(applications as f64 / in_an_iteration, norm / scale);
            match (batches.run(&mut self.programs, pause.min(limits.most), hear).await?, step.viewer) {
                (Stop::Running, Some(viewer)) => {
                    viewer(&self.preview(batches.done, correction_scale, from_zero, step.workers).await?)
                }
                (stop, _) => break stop,
            }
        };
        self.programs.run(Job::FormIterate { applications: batches.done }).await?;
        self.end_pass(step, correction_scale, from_zero, referee).await?;
        begun.iterate_is_zero = false;
        Ok(Pass { iterations: batches.done as f64 / in_an_iteration, stop })
    }
}

impl Backend for Iterative {
    fn load<'a>(&'a mut self, step: &'a Step<'a>) -> Task<'a, Loaded> {
        Box::pin(async move {
            // In `double` the working matrix also gives the true residual, so it is never scaled.
            let scale = if self.recipe.precision == Precision::Double { 1.0 } else { unit_scale(step.sample.largest) };
            let to = self.programs.operands.a;
            self.write(Input::Matrix { to, values: step.matrix, scale }).await?;
            self.write(Input::Wells { to, wells: step.wells, scale }).await?;
            Ok(Loaded { scale })
        })
    }

    fn factorise<'a>(
        &'a mut self,
        step: &'a Step<'a>,
        loaded: Loaded,
        pressure_use: PressureUse,
    ) -> Task<'a, Factorised> {
        Box::pin(async move {
            if let (Some(to), Some(values)) = (self.preconditioner_matrix, step.preconditioner_matrix) {
                self.write(Input::Matrix { to, values, scale: loaded.scale }).await?;
            }
            let Programs { workspace: Workspace { device, .. }, preconditioner, .. } = &mut self.programs;
            if let Some(stage) = preconditioner.pressure_stage.as_ref().filter(|_| pressure_use != PressureUse::Skipped)
            {
                if !self.has_unit_pressure {
                    let is_pressure = |row| Some(row % step.matrix.pattern.block_size) == self.recipe.pressure;
                    let values: Vec<f64> = (0..step.rhs.len()).map(|row| is_pressure(row).into()).collect();
                    device.write(Input::Vector { to: stage.unit_pressure, values: &values, scale: 1.0 }).await?;
                    self.has_unit_pressure = true;
                }
                if let Some(values) = step.weights {
                    let scale = unit_scale(norm(values, step.workers) / (values.len() as f64).sqrt());
                    device.write(Input::Vector { to: stage.weights, values, scale }).await?;
                }
            }
            // A GPU then compiles the shaders of a first step side by side.
            for job in typical_jobs(Mode { pressure_use, is_weighted: false }) {
                self.programs.prepare(job)?;
            }
            self.programs.run(Job::SetUp { pressure_use, weights_are_given: step.weights.is_some() }).await?;
            Ok(Factorised { from: loaded, pressure_use, finished: self.programs.device().stamp() })
        })
    }

    fn begin<'a>(
        &'a mut self,
        step: &'a Step<'a>,
        (loaded, factorised): (Loaded, &Factorised),
        guess: Option<&'a [f64]>,
    ) -> Task<'a, Begun> {
        let mut begun =
            Begun { loaded, pressure_use: factorised.pressure_use, iterate_is_zero: guess.is_none(), squares: None };
        Box::pin(async move {
            let iterate = match &mut self.programs.operands.iterate {
                Iterate::Device(iterate) => *iterate,
                Iterate::Host(x) => {
                    guess.iter().for_each(|guess| step.workers.copy(guess, x));
                    return Ok(begun);
                }
            };
            self.write(Input::Vector { to: iterate.rhs, values: step.rhs, scale: 1.0 }).await?;
            if let Some(values) = guess {
                let mut scalars = Scalars::default();
                scalars[iterate.squares_scale] = unit_scale(step.rhs_norm);
                self.write(Input::Scalars(&scalars)).await?;
                self.write(Input::Vector { to: iterate.x, values, scale: 1.0 }).await?;
                self.programs.run(Job::TrueResidual).await?;
                let ticket = self.programs.device().request_scalars().await?;
                begun.squares = Some(iterate.squares(&self.programs.device().scalars(ticket).await?));
            }
            Ok(begun)
        })
    }

    fn pass<'a>(
        &'a mut self,
        step: &'a Step<'a>,
        begun: &'a mut Begun,
        goal: Goal,
        referee: &'a mut dyn Referee,
    ) -> Task<'a, Pass> {
        Box::pin(self.run_pass(step, begun, goal, referee))
    }

    fn precondition<'a>(&'a mut self, factorised: &Factorised, r: &'a [f64], z: &'a mut [f64]) -> Task<'a, ()> {
        let (matrix_scale, job) = (factorised.from.scale, Job::Precondition { pressure_use: factorised.pressure_use });
        Box::pin(async move {
            if self.recipe.preconditioner == Preconditioner::None {
                // The identity takes no part in the scaling and rounding of the matrix.
                z.copy_from_slice(r);
                return Ok(());
            }
            let result = *match &mut self.programs.operands.z {
                Some(known) => known,
                none => none.insert(self.programs.workspace.vector()?),
            };
            let scale = unit_scale(r.iter().fold(0.0, |largest, value| value.abs().max(largest)));
            self.write(Input::Vector { to: self.programs.operands.r, values: r, scale }).await?;
            self.programs.run(job).await?;
            let mut unscale = |_: &Scalars, result: Numbers| {
                iterate::correct(z, matrix_scale / scale, result, true, &Workers::Serial)
            };
            self.programs.device().read(result, &mut unscale).await
        })
    }

    fn has_pressure_stage(&self) -> bool {
        self.programs.preconditioner.pressure_stage.is_some()
    }

    fn device_bytes(&self) -> u64 {
        self.programs.workspace.device.bytes()
    }
}
