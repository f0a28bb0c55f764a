//! The preconditioners, each written once for every device.

mod ilu;

use self::ilu::Ilu;
use crate::backend::{Kernels, Recipe, Step};
use crate::{Preconditioner, Result};

pub(crate) enum Built<K: Kernels> {
    None,
    Ilu(Ilu<K>),
}

impl<K: Kernels> Built<K> {
    /// Plans from the step's values, which later steps may change.
    pub fn new(k: &mut K, recipe: &Recipe, step: &Step) -> Result<Self> {
        Ok(match recipe.preconditioner {
            Preconditioner::None => Self::None,
            _ => Self::Ilu(Ilu::new(k, recipe, step)?),
        })
    }

    pub fn update(&mut self, k: &mut K, a: &K::Matrix) {
        k.resume();
        match self {
            Self::None => {}
            Self::Ilu(ilu) => ilu.update(k, a),
        }
    }

    /// z = M⁻¹ r.
    pub fn apply(&mut self, k: &mut K, _a: &mut K::Matrix, r: &K::Vector, z: &mut K::Vector) {
        match self {
            Self::None => k.copy(r, z),
            Self::Ilu(ilu) => k.ilu_apply(&ilu.factors, r, z),
        }
    }
}
