//! A recipe's preconditioner: nothing, a member of the ILU family, or CPR with one as its smoother.

use super::cpr::PressureStage;
use super::ilu::{Ilu, IluPlan};
use crate::matrix::Step;
use crate::model::{DeviceResult, InputError, Preconditioner, Recipe};
use crate::plan::{Hierarchy, TileShape};
use crate::program::{Matrix, Op, Program, Vector, Wells, Workspace};

/// Planning reads one step's values, and its results are kept while later steps change them.
pub(crate) fn plan_smoother(recipe: &Recipe, step: &Step, shape: TileShape) -> Result<Option<IluPlan>, InputError> {
    (recipe.preconditioner != Preconditioner::None).then(|| Ilu::plan(recipe, step, shape)).transpose()
}

/// A matrix that does not coarsen is left to the smoother.
pub(crate) fn plan_multigrid(recipe: &Recipe, step: &Step) -> Option<Hierarchy> {
    Hierarchy::new(step, recipe.multigrid_pressure()?, recipe.is_lean)
}

/// The parts of a preconditioner that one step uses.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Parts {
    pub has_strong_wells: bool,
}

pub(crate) struct Preconditioning {
    a: Matrix,
    /// The smoother may be built from another matrix. The pressure stage never is: its task is the
    /// long-range coupling that such a matrix leaves out.
    smoothed: Matrix,
    pub smoother: Option<Ilu>,
    /// See `matrix/wells/smoothing.rs`.
    pub strong_wells: Wells,
    pub pressure_stage: Option<PressureStage>,
}

impl Preconditioning {
    pub fn new(
        workspace: &mut Workspace,
        recipe: &Recipe,
        plan: Option<IluPlan>,
        a: Matrix,
        smoothed: Matrix,
    ) -> DeviceResult<Self> {
        let smoother = plan.map(|plan| Ilu::new(workspace, recipe, plan)).transpose()?;
        Ok(Self { a, smoothed, smoother, pressure_stage: None, strong_wells: workspace.device.wells() })
    }

    pub fn with_multigrid(
        self,
        workspace: &mut Workspace,
        step: &Step,
        hierarchy: Option<Hierarchy>,
    ) -> DeviceResult<Self> {
        Ok(Self {
            pressure_stage: hierarchy.map(|hierarchy| PressureStage::new(workspace, step, hierarchy)).transpose()?,
            ..self
        })
    }

    pub fn none(a: Matrix) -> Self {
        Self { a, smoothed: a, smoother: None, strong_wells: Wells(0), pressure_stage: None }
    }

    pub fn set_up(&self, program: &mut Program, weights_are_given: bool) {
        let stage = &self.pressure_stage;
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
        match &self.pressure_stage {
            None => smooth(program, z, r),
            Some(stage) => stage.apply(program, self.a, smooth, z, r),
        }
    }
}
