//! The ILU family: block Jacobi, DILU, ILU0, and Chow and Patel's iterative ILU0
//! (SIAM J. Sci. Comput. 37(2), 2015). They differ only in their plan and in how it is run.

use std::sync::Arc;

use crate::host::headroom;
use crate::matrix::wells::LumpedWells;
use crate::matrix::{Step, Values};
use crate::model::{DeviceResult, InputError, Method, Preconditioner, Recipe};
use crate::plan::{FactorPlan, Fill, Overlap, TileShape, Tiling};
use crate::program::{Device, Factors, Input, Matrix, Op, Passage, Pivots, Program, Vector, Workspace};

pub(crate) struct Ilu {
    factors: Factors,
    /// Chow–Patel's other set of factors, and its number of sweeps.
    iterated: Option<(Factors, u32)>,
    /// With its blocks on the device.
    overlap: Option<(Overlap, Matrix)>,
}

pub(crate) struct IluPlan(FactorPlan, Option<Overlap>);

impl Ilu {
    pub fn plan(recipe: &Recipe, step: &Step, shape: TileShape) -> Result<IluPlan, InputError> {
        let plan = |values: &Values| Self::plan_factors(recipe, values, shape, step);
        // Overlap is not symmetric, and a caller's own matrix says which couplings to keep.
        let may_overlap = recipe.preconditioner != Preconditioner::Jacobi && recipe.method != Method::Cg;
        match (step.preconditioner_matrix, recipe.pressure) {
            (None, Some(pressure)) if may_overlap && step.ranks().are_several() => {
                Overlap::plan(step, pressure, plan).map(|(factors, overlap)| IluPlan(factors, overlap))
            }
            (other, _) => Ok(IluPlan(plan(other.unwrap_or(step.matrix))?, None)),
        }
    }

    fn plan_factors(
        recipe: &Recipe,
        values: &Values,
        shape: TileShape,
        Step { workers, .. }: &Step,
    ) -> Result<FactorPlan, InputError> {
        let _headroom = headroom(48 * values.pattern.columns.len() + 64 * values.pattern.rows());
        let tiling = match recipe.preconditioner {
            Preconditioner::Jacobi => Tiling::diagonal(values.pattern, shape.rows),
            _ => Tiling::new(recipe, values, shape, workers),
        };
        let fill = match recipe.preconditioner {
            Preconditioner::Ilu0 | Preconditioner::ChowPatel => Fill::Pattern,
            _ => Fill::Diagonal,
        };
        FactorPlan::new(values.pattern, &tiling, fill, workers)
    }

    pub fn new(workspace: &mut Workspace, recipe: &Recipe, IluPlan(plan, overlap): IluPlan) -> DeviceResult<Self> {
        let overlapping =
            |own: Overlap| workspace.device.matrix(&own.structure.pattern, None, false).map(|blocks| (own, blocks));
        let (overlap, plan) = (overlap.map(overlapping).transpose()?, Arc::new(plan));
        let mut factors = || workspace.device.factors(&plan);
        let iterated = (recipe.preconditioner == Preconditioner::ChowPatel).then(&mut factors).transpose()?;
        Ok(Self { factors: factors()?, iterated: iterated.map(|other| (other, recipe.sweeps)), overlap })
    }

    /// Before the set-up.
    pub async fn load_overlap(&mut self, device: &mut dyn Device, step: &Step<'_>, scale: f64) -> DeviceResult<()> {
        let Some((plan, to)) = &mut self.overlap else { return Ok(()) };
        plan.fetch(step.matrix);
        let (blocks, spare) = (plan.blocks.view().expect("it was analysed"), Default::default());
        let values = &Values::new(&plan.structure, &blocks, step.workers, &spare);
        device.write(Input::Matrix { to: *to, values, wells: &LumpedWells::default(), scale }).await
    }

    pub fn set_up(&self, program: &mut Program, a: Matrix) {
        let overlap = self.overlap.as_ref().map(|&(_, blocks)| blocks);
        let Some((other, sweeps)) = self.iterated else {
            return program.push(Op::Factorise { a, overlap, factors: self.factors, pivots: Pivots::Own });
        };
        // The two sets take turns, so that the last sweep always ends in the same one.
        for sweep in 0..=sweeps {
            let ends_here = (sweeps - sweep).is_multiple_of(2);
            let (factors, previous) = if ends_here { (self.factors, other) } else { (other, self.factors) };
            program.push(Op::Factorise {
                a,
                overlap,
                factors,
                pivots: if sweep == 0 { Pivots::Nowhere } else { Pivots::In(previous) },
            });
        }
    }

    /// z = M⁻¹ r.
    pub fn apply(&self, program: &mut Program, z: Vector, r: Vector) {
        program.push(Op::Sweep { factors: self.factors, r, z });
        if let Some((overlap, _)) = &self.overlap {
            program.exchange(&overlap.halo, Passage::AddToOwners(overlap.blocks.block_size), z);
        }
    }
}
