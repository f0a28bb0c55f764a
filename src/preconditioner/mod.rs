//! The preconditioners, each written once for every device.

mod cpr;
mod ilu;
pub(crate) mod multigrid;

use self::cpr::PressureStage;
use self::ilu::Ilu;
use crate::backend::{DeviceResult, Exchange, Kernels, Recipe, Step};
use crate::{Preconditioner, Result};

/// Nothing, a member of the ILU family, or CPR with one as its smoother.
pub(crate) struct Built<K: Kernels> {
    smoother: Option<Ilu<K>>,
    pressure: Option<PressureStage<K>>,
}

impl<K: Exchange> Built<K> {
    /// Plans from the step's values, which later steps may change.
    pub fn new(k: &mut K, recipe: &Recipe, step: &Step) -> Result<Self> {
        let smoother =
            (recipe.preconditioner != Preconditioner::None).then(|| Ilu::new(k, recipe, step)).transpose()?;
        let pressure = recipe.pressure.filter(|_| recipe.preconditioner == Preconditioner::Cpr);
        Ok(Self { smoother, pressure: pressure.map_or(Ok(None), |pressure| PressureStage::new(k, pressure, step))? })
    }

    /// The smoother is built from `other`, if there is one. The pressure stage never is: its task is
    /// the long-range coupling that such a matrix leaves out.
    pub async fn update(
        &mut self,
        k: &mut K,
        a: &mut K::Matrix,
        other: Option<&K::Matrix>,
        step: &Step<'_>,
    ) -> DeviceResult<()> {
        k.resume();
        if let Some(smoother) = &mut self.smoother {
            smoother.update(k, other.unwrap_or(a));
        }
        if let Some(pressure) = &mut self.pressure {
            pressure.update(k, a, step).await?;
        }
        Ok(())
    }
}

impl<K: Kernels> Built<K> {
    /// z = M⁻¹ r.
    pub fn apply(&mut self, k: &mut K, r: &K::Vector, z: &mut K::Vector) {
        match (&self.smoother, &mut self.pressure) {
            (None, _) => k.copy(r, z),
            (Some(smoother), None) => k.ilu_apply(&smoother.factors, r, z),
            (Some(smoother), Some(pressure)) => pressure.apply(k, smoother, r, z),
        }
    }
}
