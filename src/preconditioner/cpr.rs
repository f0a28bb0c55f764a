//! Constrained pressure residual (Wallis, 1983): multigrid on the pressure, then the block smoother
//! on what is left.

use std::sync::Arc;

use super::ilu::Ilu;
use super::multigrid::Cycle;
use crate::backend::state::{MINUS_ONE, ONE, ZERO};
use crate::backend::{DeviceResult, Exchange, Kernels, Step};
use crate::matrix::norm::norm;
use crate::matrix::rounding::unit_scale;
use crate::plan::Hierarchy;

pub(crate) struct PressureStage<K: Kernels> {
    multigrid: K::Multigrid,
    pressure: usize,
    /// One for each pressure and zero elsewhere, once it is written.
    unit_pressure: Option<K::Vector>,
    /// The operator's pressure row sums during an update, and the residual that is left during an application.
    scratch: K::Vector,
    weights: K::Vector,
}

impl<K: Exchange> PressureStage<K> {
    pub(super) fn new(k: &mut K, hierarchy: Hierarchy, cycle: &Cycle) -> DeviceResult<Self> {
        let (length, pressure) = (hierarchy.cells.unknowns(), hierarchy.pressure);
        let multigrid = k.multigrid(&Arc::new(hierarchy), cycle)?;
        Ok(Self { multigrid, pressure, unit_pressure: None, scratch: k.vector(length)?, weights: k.vector(length)? })
    }

    pub(super) async fn update(&mut self, k: &mut K, a: &mut K::Matrix, step: &Step<'_>) -> DeviceResult<()> {
        let unit_pressure = match &mut self.unit_pressure {
            Some(vector) => vector,
            unwritten => {
                let (size, mut vector) = (step.matrix.pattern.block_size, k.vector(step.rhs.len())?);
                let values: Vec<f64> = (0..step.rhs.len()).map(|row| f64::from(row % size == self.pressure)).collect();
                k.load_vector(&mut vector, &values, 1.0).await?;
                unwritten.insert(vector)
            }
        };
        if let Some(weights) = step.weights {
            let typical = norm(weights, step.workers) / (weights.len() as f64).sqrt();
            k.load_vector(&mut self.weights, weights, unit_scale(typical)).await?;
        }
        // The wells enter the pressure system here, lumped on its diagonal. That is exact for a
        // pressure that is constant along a well, as the aggregates make it for the wells they know.
        k.row_sums(a, unit_pressure, &mut self.scratch);
        k.refresh_multigrid(&mut self.multigrid, a, &self.scratch, &mut self.weights, step.weights.is_some());
        Ok(())
    }
}

impl<K: Kernels> PressureStage<K> {
    /// z = p + M⁻¹ (r − A p), where p is the cycle's pressure correction.
    pub(super) fn apply(
        &mut self,
        k: &mut K,
        a: &mut K::Matrix,
        smoother: &Ilu<K>,
        has_new_wells: bool,
        r: &K::Vector,
        z: &mut K::Vector,
    ) {
        k.pressure_cycle(&mut self.multigrid, &self.weights, r);
        if has_new_wells {
            // p varies along a well that has no aggregate, and the smoother must see the residual that this leaves.
            k.scale(ZERO, r, z);
            k.add_pressure(&self.multigrid, z);
            k.product(a, z, &mut self.scratch, r);
            k.scale(MINUS_ONE, &self.scratch, z);
            k.axpy(ONE, r, z);
            k.ilu_apply(&smoother.factors, z, &mut self.scratch);
            k.copy(&self.scratch, z);
        } else {
            k.pressure_residual(&self.multigrid, r, &mut self.scratch);
            k.ilu_apply(&smoother.factors, &self.scratch, z);
        }
        k.add_pressure(&self.multigrid, z);
    }
}
