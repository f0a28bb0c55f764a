//! The back end of the CPU and the GPU: a Krylov method and a preconditioner, run on a [`Device`].

use std::collections::BTreeMap;
use std::sync::Arc;

use super::batches::Batches;
use super::interface::{Backend, Begun, Factorised, Goal, Loaded, Pass, Referee};
use super::iterate::{self, Iterate};
use super::programs::{Job, Mode, Operands, Programs, typical_jobs};
use super::remainders::Remainders;
use crate::algorithm::{Convergence, Limits, Parts, Preconditioning, RowWeights, Stop, plan_multigrid, plan_smoother};
use crate::host::{Task, Workers, headroom};
use crate::matrix::Step;
use crate::matrix::norm::{largest, norm};
use crate::matrix::rounding::unit_scale;
use crate::matrix::wells::{Layout, LumpedWells};
use crate::model::{DeviceResult, Precision, Preconditioner, Recipe, Result};
use crate::plan::TileShape;
use crate::program::{Device, Input, Matrix, Scalars, Workspace};
use crate::simd::Numbers;
use crate::verdict::Residual;

/// A monitor hears of so many only when all are done.
const BATCHES_AT_ONCE: usize = 4;

pub(crate) struct Iterative {
    programs: Programs,
    recipe: Recipe,
    /// What the smoother is built from, if not the system's own matrix.
    preconditioner_matrix: Option<Matrix>,
    remainders: Remainders,
    /// The loaded matrix still lacks its wells. They travel while the device builds the preconditioner.
    lacks_wells: bool,
    /// Those that the smoother has.
    strong_wells: Arc<Layout>,
    /// Of the last pass of each kind, and whether that began from zero.
    last_applications: BTreeMap<(Mode, bool), usize>,
}

impl Iterative {
    /// Plans on the other threads while this one opens `device` and allocates.
    pub fn new(
        device: impl FnOnce() -> DeviceResult<Box<dyn Device>>,
        tiles: TileShape,
        recipe: Recipe,
        step: &Step,
    ) -> Result<Self> {
        // Several ranks take the true residual on their hosts.
        let recipe = Recipe { keeps_remainders: recipe.keeps_remainders && !step.ranks().are_several(), ..recipe };
        let allocate = || {
            let mut workspace = Workspace::new(device()?, step.partition.vector_length());
            let a = workspace.device.matrix(step.matrix.pattern, recipe.pressure, recipe.keeps_remainders)?;
            let other =
                step.preconditioner_matrix.map(|other| workspace.device.matrix(other.pattern, recipe.pressure, false));
            DeviceResult::Ok((
                other.transpose()?,
                Operands::new(&mut workspace, recipe.method, recipe.restart, a)?,
                workspace,
            ))
        };
        let with_smoother = || {
            let (allocated, plan) = step.join(allocate, || plan_smoother(&recipe, step, tiles));
            let (other, operands, mut workspace) = allocated?;
            let smoother =
                Preconditioning::new(&mut workspace, &recipe, plan?, operands.a, other.unwrap_or(operands.a))?;
            Result::<_>::Ok((other, operands, workspace, smoother))
        };
        if recipe.multigrid_pressure().is_some() {
            // Both plans read all values. Gathering them is parallel work, which must not wait for itself.
            step.matrix.all();
        }
        let (ready, hierarchy) = step.join(with_smoother, || plan_multigrid(&recipe, step));
        let (preconditioner_matrix, operands, mut workspace, smoother) = ready?;
        let preconditioner = smoother.with_multigrid(&mut workspace, step, hierarchy)?;
        let remainders = Remainders::new(operands.a, 1.0);
        Ok(Self {
            remainders,
            lacks_wells: false,
            strong_wells: Arc::default(),
            last_applications: BTreeMap::new(),
            programs: Programs::new(workspace, operands, preconditioner, Arc::clone(step.partition)),
            recipe,
            preconditioner_matrix,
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

    fn lumped(&self, step: &Step) -> LumpedWells {
        LumpedWells { set: Arc::clone(step.wells), pressure: self.recipe.pressure }
    }

    /// Returns whether the smoother has any. A caller's own matrix for it may hold them already.
    async fn load_strong_wells(&mut self, step: &Step<'_>) -> DeviceResult<bool> {
        if self.recipe.preconditioner == Preconditioner::None || self.preconditioner_matrix.is_some() {
            return Ok(false);
        }
        let wells = &Arc::new(self.lumped(step).for_smoothing(
            step.matrix,
            self.has_pressure_stage(),
            &self.strong_wells,
            step.workers,
        ));
        self.strong_wells = Arc::clone(&wells.layout);
        self.write(Input::Wells { to: self.programs.preconditioner.strong_wells, wells }).await?;
        // With split wells their terms need an exchange, in which all ranks take part.
        let has_any = !wells.wells.is_empty();
        Ok(if step.partition.has_split_wells { step.ranks().any(has_any) } else { has_any })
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
                    self.programs.run(Job::TrueResidual { with_remainders: self.remainders.are_wanted }).await?;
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

    /// The iterate as it would be if the pass ended now.
    async fn preview(&mut self, scale: f64, from_zero: bool, workers: &Workers) -> DeviceResult<Vec<f64>> {
        self.programs.run(Job::FormIterate).await?;
        let Programs { workspace, operands, .. } = &mut self.programs;
        let _headroom = headroom(8 * workspace.unknowns);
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

    /// Corrects the iterate and has it judged, if `has_ended` says so on seeing the device's scalars.
    async fn end_pass(
        &mut self,
        step: &Step<'_>,
        (scale, from_zero, is_early): (f64, bool, bool),
        referee: &mut dyn Referee,
        mut has_ended: impl FnMut(&Convergence, &Scalars, &mut dyn Referee) -> bool + Send,
    ) -> DeviceResult<()> {
        self.remainders.send_the_rest(self.programs.device(), step.matrix).await?;
        self.programs.run(Job::EndPass { from_zero, is_early, with_remainders: self.remainders.are_wanted }).await?;
        let Programs { workspace: Workspace { device, .. }, operands, .. } = &mut self.programs;
        let result = operands.on_device().map_or(operands.correction, |iterate| iterate.x);
        let Operands { convergence, iterate, .. } = operands;
        let mut judge = |scalars: &Scalars, numbers: Numbers| match (
            has_ended(convergence, scalars, referee),
            &mut *iterate,
            numbers,
        ) {
            (false, ..) => {}
            (true, Iterate::Host(x), correction) => {
                iterate::correct(x, scale, correction, from_zero, step.workers);
                step.partition.fill_ghosts(x);
                referee.judge(x, None);
            }
            (true, Iterate::Device(iterate), Numbers::F64(x)) => referee.judge(x, Some(iterate.squares(scalars))),
            (true, Iterate::Device(_), _) => unreachable!("a device with the true residual has f64"),
        };
        device.read(result, &mut judge).await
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
            (scalars[iterate.squares_scale], scalars[iterate.matrix_scale]) =
                (unit_scale(step.rhs_norm), begun.loaded.scale.recip());
        }
        self.write(Input::Scalars(&scalars)).await?;
        self.load_residual(step, referee.residual(), scale).await?;
        if let Some(weights) = referee.row_weights() {
            self.load_row_weights(weights).await?;
        }

        self.remainders.are_wanted |= goal.needs_remainders && self.recipe.keeps_remainders;
        let mode = Mode { parts: begun.parts, is_weighted: referee.row_weights().is_some() };
        let values = step.matrix.pattern.columns.len().max(1) * step.matrix.pattern.area();
        // An application of CPR is about four times the work.
        let (least, work) = if self.recipe.preconditioner == Preconditioner::Cpr { (1, 4) } else { (2, 1) };
        let most = (self.programs.device().traits().values_in_a_batch / values).clamp(1, 16).div_ceil(work);
        let mut batches = Batches::new(mode, least.min(most)..=most, scalars);
        let in_an_iteration = self.recipe.method.applications_per_iteration();
        let hear = |referee: &mut dyn Referee, applications: usize, norm: f64| {
            referee.hear(applications as f64 / in_an_iteration, norm / scale)
        };

        // A step mostly takes as many applications as the last. Where those are a few batches, they are
        // queued at once and the end of the pass with them, which saves waiting for the device in between.
        let expected =
            self.last_applications.get(&(mode, from_zero)).map_or(usize::MAX, |&last| last.clamp(1, limits.most));
        let mut stop = Stop::Running;
        if most > 1 && expected <= (BATCHES_AT_ONCE * most).min(Convergence::HISTORY) && step.viewer.is_none() {
            for end in (1..expected).step_by(most).chain([expected]) {
                batches.queue(&mut self.programs, end).await?;
                if end < expected || self.remainders.are_wanted {
                    self.programs.device().start();
                }
            }
            let has_ended = |convergence: &Convergence, scalars: &Scalars, referee: &mut dyn Referee| {
                stop = batches.hear(convergence, scalars.clone(), &mut |count, norm| hear(referee, count, norm));
                stop != Stop::Running
            };
            self.end_pass(step, (correction_scale, from_zero, true), referee, has_ended).await?;
        }
        if stop == Stop::Running {
            while stop == Stop::Running {
                let usual_pause = if batches.done < expected { expected } else { usize::MAX };
                let pause = if step.viewer.is_some() { batches.done + in_an_iteration as usize } else { usual_pause };
                let remainders = (&mut self.remainders, step.matrix);
                stop = batches
                    .run(&mut self.programs, remainders, pause.min(limits.most), |count, norm| {
                        hear(referee, count, norm)
                    })
                    .await?;
                if let Some(viewer) = step.viewer.filter(|_| stop == Stop::Running) {
                    viewer(&self.preview(correction_scale, from_zero, step.workers).await?);
                }
            }
            self.end_pass(step, (correction_scale, from_zero, false), referee, |_, _, _| true).await?;
        }
        if stop == Stop::Breakdown && step.ranks().are_several() {
            // An overflow may have left NaN in the ghosts of residuals, which nothing else overwrites.
            self.programs.run(Job::Clear).await?;
        }
        self.last_applications.insert((mode, from_zero), batches.done);
        begun.iterate_is_zero = false;
        Ok(Pass { iterations: batches.done as f64 / in_an_iteration, stop: batches.ending(stop) })
    }
}

impl Backend for Iterative {
    fn load<'a>(&'a mut self, step: &'a Step<'a>) -> Task<'a, Loaded> {
        Box::pin(async move {
            // In `double` the working matrix also gives the true residual, so it is never scaled.
            let scale = if self.recipe.precision == Precision::Double { 1.0 } else { unit_scale(step.sample.largest) };
            let to = self.programs.operands.a;
            self.write(Input::Matrix { to, values: step.matrix, wells: &self.lumped(step), scale }).await?;
            self.lacks_wells = true;
            self.remainders = Remainders::new(to, scale);
            Ok(Loaded { scale })
        })
    }

    fn factorise<'a>(&'a mut self, step: &'a Step<'a>, loaded: Loaded) -> Task<'a, Factorised> {
        Box::pin(async move {
            if let (Some(to), Some(values)) = (self.preconditioner_matrix, step.preconditioner_matrix) {
                self.write(Input::Matrix { to, values, wells: &LumpedWells::default(), scale: loaded.scale }).await?;
            }
            let Programs { workspace: Workspace { device, .. }, preconditioner, .. } = &mut self.programs;
            if let Some(smoother) = &mut preconditioner.smoother {
                smoother.load_overlap(&mut **device, step, loaded.scale).await?;
            }
            let stage = preconditioner.pressure_stage.as_ref();
            if let (Some(stage), Some(values)) = (stage, step.weights) {
                let unknowns = step.partition.cells.all * step.partition.block_size;
                let scale = unit_scale(norm(values, step.workers, step.ranks()) / (unknowns as f64).sqrt());
                device.write(Input::Vector { to: stage.weights, values, scale }).await?;
            }
            let parts = Parts { has_strong_wells: !self.strong_wells.by_cell.is_empty() };
            // A GPU then compiles the shaders of a first step side by side.
            for job in typical_jobs(Mode { parts, is_weighted: false }) {
                self.programs.prepare(job)?;
            }
            self.programs.run(Job::SetUp { weights_are_given: step.weights.is_some() }).await?;
            let finished = self.programs.device().stamp();
            let parts = Parts { has_strong_wells: self.load_strong_wells(step).await? };
            Ok(Factorised { from: loaded, parts, finished })
        })
    }

    fn begin<'a>(
        &'a mut self,
        step: &'a Step<'a>,
        (loaded, factorised): (Loaded, &Factorised),
        guess: Option<&'a [f64]>,
    ) -> Task<'a, Begun> {
        let mut begun = Begun { loaded, parts: factorised.parts, iterate_is_zero: guess.is_none(), squares: None };
        Box::pin(async move {
            if self.lacks_wells {
                let (to, wells) = (self.programs.operands.a, &self.lumped(step));
                self.write(Input::WellsOfMatrix { to, wells, scale: loaded.scale }).await?;
                self.lacks_wells = false;
            }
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
                (scalars[iterate.squares_scale], scalars[iterate.matrix_scale]) =
                    (unit_scale(step.rhs_norm), loaded.scale.recip());
                self.write(Input::Scalars(&scalars)).await?;
                self.write(Input::Vector { to: iterate.x, values, scale: 1.0 }).await?;
                self.remainders.send_the_rest(self.programs.device(), step.matrix).await?;
                self.programs.run(Job::TrueResidual { with_remainders: self.remainders.are_wanted }).await?;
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
        let (matrix_scale, job) = (factorised.from.scale, Job::Precondition { parts: factorised.parts });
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
            let scale = unit_scale(largest(r.iter().copied(), self.programs.partition.ranks()));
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
