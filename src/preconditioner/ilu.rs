//! The ILU family: block Jacobi, DILU, ILU0, and Chow and Patel's iterative ILU0
//! (SIAM J. Sci. Comput. 37(2), 2015). They differ only in their plan and in how it is run.

use std::sync::Arc;

use crate::backend::{DeviceResult, Kernels, Recipe, Step};
use crate::plan::{FactorPlan, Fill, TileShape, Tiling};
use crate::{InputError, Preconditioner};

pub(crate) struct Ilu<K: Kernels> {
    pub(super) factors: K::Factors,
    /// Chow–Patel's other set of factors, and its number of sweeps.
    iterated: Option<(K::Factors, u32)>,
}

pub(super) fn plan(recipe: &Recipe, step: &Step, shape: TileShape) -> Result<FactorPlan, InputError> {
    let values = step.preconditioner_matrix.unwrap_or(step.matrix);
    let tiling = match recipe.preconditioner {
        Preconditioner::Jacobi => Tiling::diagonal(values.pattern, shape.rows),
        _ => Tiling::new(recipe.ordering, values, shape, recipe.multigrid_pressure(), step.workers),
    };
    let fill = match recipe.preconditioner {
        Preconditioner::Ilu0 | Preconditioner::ChowPatel => Fill::Pattern,
        _ => Fill::Diagonal,
    };
    FactorPlan::new(values.pattern, &tiling, fill, step.workers)
}

impl<K: Kernels> Ilu<K> {
    pub(super) fn new(k: &mut K, recipe: &Recipe, plan: FactorPlan) -> DeviceResult<Self> {
        let plan = Arc::new(plan);
        let iterated = (recipe.preconditioner == Preconditioner::ChowPatel).then(|| k.factors(&plan)).transpose()?;
        Ok(Self { factors: k.factors(&plan)?, iterated: iterated.map(|other| (other, recipe.sweeps)) })
    }

    pub(super) fn update(&mut self, k: &mut K, a: &K::Matrix) {
        let Some((other, sweeps)) = &mut self.iterated else {
            return k.factorise(a, &mut self.factors);
        };
        // The two sets take turns, so that the last sweep always ends in the same one.
        for sweep in 0..=*sweeps {
            let ends_here = (*sweeps - sweep).is_multiple_of(2);
            let (next, previous) = if ends_here { (&mut self.factors, &*other) } else { (&mut *other, &self.factors) };
            k.chow_patel_sweep(a, (sweep > 0).then_some(previous), next);
        }
    }
}
