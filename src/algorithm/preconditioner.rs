//! A recipe's preconditioner: nothing, a member of the ILU family, or CPR with one as its smoother.

use super::cpr::PressureStage;
use super::ilu::Ilu;
use crate::matrix::Step;
use crate::model::{DeviceResult, InputError, Preconditioner, PressureUse, Recipe};
use crate::plan::{FactorPlan, Hierarchy, TileShape};
use crate::program::{Matrix, Op, Program, Vector, Wells, Workspace};

/// What is found from one step's values, and kept while later steps change them.
pub(crate) struct Plans {
    factors: Option<FactorPlan>,
    /// A matrix that does not coarsen is left to the smoother.
    hierarchy: Option<Hierarchy>,
}

impl Plans {
    pub fn new(recipe: &Recipe, step: &Step, shape: TileShape) -> Result<Self, InputError> {
        let (pressure, smoothed) = (recipe.multigrid_pressure(), step.preconditioner_matrix.unwrap_or(step.matrix));
        if pressure.is_some() {
            // Both plans read all values. Gathering them is parallel work, which must not wait for itself.
            step.matrix.all();
        }
        let (factors, hierarchy) = step.workers.join(
            || {
                (recipe.preconditioner != Preconditioner::None)
                    .then(|| Ilu::plan(recipe, smoothed, shape, step.workers))
            },
            || pressure.and_then(|pressure| Hierarchy::new(step, pressure, recipe.is_lean)),
        );
        Ok(Self { factors: factors.transpose()?, hierarchy })
    }
}

/// The parts of a preconditioner that one step uses.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Parts {
    pub pressure_use: PressureUse,
    pub has_strong_wells: bool,
}

impl Parts {
    pub const SMOOTHER: Self = Self { pressure_use: PressureUse::Skipped, has_strong_wells: false };
}

pub(crate) struct Preconditioning {
    a: Matrix,
    /// The smoother may be built from another matrix. The pressure stage never is: its task is the
    /// long-range coupling that such a matrix leaves out.
    smoothed: Matrix,
    smoother: Option<Ilu>,
    /// See `matrix/wells/smoothing.rs`.
    pub strong_wells: Wells,
    pub pressure_stage: Option<PressureStage>,
}

impl Preconditioning {
    pub fn new(
        workspace: &mut Workspace,
        recipe: &Recipe,
        plans: Plans,
        a: Matrix,
        smoothed: Matrix,
    ) -> DeviceResult<Self> {
        let smoother = plans.factors.map(|plan| Ilu::new(workspace, recipe, plan)).transpose()?;
        let stage = plans.hierarchy.map(|hierarchy| PressureStage::new(workspace, hierarchy));
        Ok(Self { a, smoothed, smoother, pressure_stage: stage.transpose()?, strong_wells: workspace.device.wells() })
    }

    pub fn none(a: Matrix) -> Self {
        Self { a, smoothed: a, smoother: None, strong_wells: Wells(0), pressure_stage: None }
    }

    pub fn set_up(&self, program: &mut Program, pressure_use: PressureUse, weights_are_given: bool) {
        let stage = self.stage(pressure_use);
        stage.iter().for_each(|stage| stage.set_up(program, self.a, weights_are_given));
        // Here a GPU runs it beside the inversion of the last level, which occupies one workgroup.
        self.smoother.iter().for_each(|smoother| smoother.set_up(program, self.smoothed));
        stage.iter().for_each(|stage| stage.multigrid.fold(program));
    }

    /// z = M⁻¹ r.
    pub fn apply(&self, program: &mut Program, parts: Parts, z: Vector, r: Vector) {
        let Some(smoother) = &self.smoother else { return program.copy(z, r) };
        let smooth = |program: &mut Program, z, r| {
            smoother.apply(program, z, r);
            if parts.has_strong_wells {
                program.push(Op::AddWellTerms { wells: self.strong_wells, y: z });
            }
        };
        match self.stage(parts.pressure_use) {
            None => smooth(program, z, r),
            Some(stage) => stage.apply(program, self.a, smooth, z, r),
        }
    }

    fn stage(&self, pressure_use: PressureUse) -> Option<&PressureStage> {
        self.pressure_stage.as_ref().filter(|_| pressure_use != PressureUse::Skipped)
    }
}
