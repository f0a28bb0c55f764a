//! The preconditioners, each written once for every device.

mod cpr;
mod ilu;
pub(crate) mod multigrid;

use self::cpr::PressureStage;
use self::ilu::Ilu;
use self::multigrid::Cycle;
use crate::backend::{DeviceResult, Exchange, Kernels, PressureUse, Recipe, Step};
use crate::plan::{FactorPlan, Hierarchy, TileShape};
use crate::{InputError, Preconditioner};

/// Nothing, a member of the ILU family, or CPR with one as its smoother.
pub(crate) struct Built<K: Kernels> {
    smoother: Option<Ilu<K>>,
    pressure: Option<PressureStage<K>>,
    pressure_use: PressureUse,
}

/// What is found from one step's values, and kept while later steps change them.
pub(crate) struct Plans {
    factors: Option<FactorPlan>,
    multigrid: Option<(Cycle, Hierarchy)>,
}

impl Plans {
    pub fn new(recipe: &Recipe, step: &Step, shape: TileShape) -> Result<Self, InputError> {
        let pressure = recipe.multigrid_pressure();
        if pressure.is_some() {
            // Both plans read all values. Gathering them is parallel work, which must not wait for itself.
            step.matrix.all();
        }
        let (factors, hierarchy) = step.workers.join(
            || (recipe.preconditioner != Preconditioner::None).then(|| ilu::plan(recipe, step, shape)),
            || pressure.map(|pressure| Hierarchy::new(step.matrix, pressure, step.weights, step.wells, step.workers)),
        );
        // A matrix that does not coarsen is left to the smoother.
        Ok(Self {
            factors: factors.transpose()?,
            multigrid: hierarchy
                .filter(|hierarchy| !hierarchy.levels.is_empty())
                .map(|hierarchy| (Cycle::new(&hierarchy, shape.is_parallel), hierarchy)),
        })
    }
}

impl<K: Exchange> Built<K> {
    pub fn new(k: &mut K, recipe: &Recipe, plans: Plans) -> DeviceResult<Self> {
        Ok(Self {
            smoother: plans.factors.map(|plan| Ilu::new(k, recipe, plan)).transpose()?,
            pressure: plans.multigrid.map(|(cycle, hierarchy)| PressureStage::new(k, hierarchy, &cycle)).transpose()?,
            pressure_use: PressureUse::Skipped,
        })
    }

    /// The smoother is built from `other`, if there is one. The pressure stage never is: its task is
    /// the long-range coupling that such a matrix leaves out.
    pub async fn update(
        &mut self,
        k: &mut K,
        a: &mut K::Matrix,
        other: Option<&K::Matrix>,
        pressure_use: PressureUse,
        step: &Step<'_>,
    ) -> DeviceResult<()> {
        self.pressure_use = pressure_use;
        k.resume();
        if let Some(smoother) = &mut self.smoother {
            smoother.update(k, other.unwrap_or(a));
        }
        if let Some(pressure) = self.pressure.as_mut().filter(|_| self.pressure_use != PressureUse::Skipped) {
            pressure.update(k, a, step).await?;
        }
        Ok(())
    }
}

impl<K: Kernels> Built<K> {
    pub fn has_pressure_stage(&self) -> bool {
        self.pressure.is_some()
    }

    /// z = M⁻¹ r.
    pub fn apply(&mut self, k: &mut K, a: &mut K::Matrix, r: &K::Vector, z: &mut K::Vector) {
        match (&self.smoother, self.pressure.as_mut().filter(|_| self.pressure_use != PressureUse::Skipped)) {
            (None, _) => k.copy(r, z),
            (Some(smoother), None) => k.ilu_apply(&smoother.factors, r, z),
            (Some(smoother), Some(pressure)) => {
                pressure.apply(k, a, smoother, self.pressure_use == PressureUse::WithNewWells, r, z)
            }
        }
    }
}
