//! The ILU family: block Jacobi, DILU, ILU0, and Chow and Patel's iterative ILU0
//! (SIAM J. Sci. Comput. 37(2), 2015). They differ only in their plan and in how it is run.

use std::sync::Arc;

use crate::host::Workers;
use crate::matrix::Values;
use crate::model::{DeviceResult, InputError, Preconditioner, Recipe};
use crate::plan::{FactorPlan, Fill, TileShape, Tiling};
use crate::program::{Factors, Matrix, Op, Pivots, Program, Vector, Workspace};

pub(super) struct Ilu {
    factors: Factors,
    /// Chow–Patel's other set of factors, and its number of sweeps.
    iterated: Option<(Factors, u32)>,
}

impl Ilu {
    pub fn plan(
        recipe: &Recipe,
        values: &Values,
        shape: TileShape,
        workers: &Workers,
    ) -> Result<FactorPlan, InputError> {
        let tiling = match recipe.preconditioner {
            Preconditioner::Jacobi => Tiling::diagonal(values.pattern, shape.rows),
            _ => Tiling::new(recipe.ordering, values, shape, recipe.multigrid_pressure(), workers),
        };
        let fill = match recipe.preconditioner {
            Preconditioner::Ilu0 | Preconditioner::ChowPatel => Fill::Pattern,
            _ => Fill::Diagonal,
        };
        FactorPlan::new(values.pattern, &tiling, fill, workers)
    }

    pub fn new(workspace: &mut Workspace, recipe: &Recipe, plan: FactorPlan) -> DeviceResult<Self> {
        let plan = Arc::new(plan);
        let mut factors = || workspace.device.factors(&plan);
        let iterated = (recipe.preconditioner == Preconditioner::ChowPatel).then(&mut factors).transpose()?;
        Ok(Self { factors: factors()?, iterated: iterated.map(|other| (other, recipe.sweeps)) })
    }

    pub fn set_up(&self, program: &mut Program, a: Matrix) {
        let Some((other, sweeps)) = self.iterated else {
            return program.push(Op::Factorise { a, factors: self.factors, pivots: Pivots::Own });
        };
        // The two sets take turns, so that the last sweep always ends in the same one.
        for sweep in 0..=sweeps {
            let ends_here = (sweeps - sweep).is_multiple_of(2);
            let (factors, previous) = if ends_here { (self.factors, other) } else { (other, self.factors) };
            program.push(Op::Factorise {
                a,
                factors,
                pivots: if sweep == 0 { Pivots::Nowhere } else { Pivots::In(previous) },
            });
        }
    }

    /// z = M⁻¹ r.
    pub fn apply(&self, program: &mut Program, z: Vector, r: Vector) {
        program.push(Op::Sweep { factors: self.factors, r, z });
    }
}
