//! The operations that methods and preconditioners are made of. Each is a shader with a CPU twin.

use std::sync::Arc;

use wgpu::{WasmNotSend, WasmNotSendSync};

use super::state::{Phase, Scalar, State};
use super::{DeviceResult, Stamp, Step};
use crate::matrix::wells::WellSet;
use crate::matrix::{Pattern, Values};
use crate::plan::{FactorPlan, Hierarchy, TileShape};
use crate::preconditioner::multigrid::Cycle;
use crate::verdict::{Residual, Squares};

/// A call only queues its work, and does nothing once the state's stop flag is set. Errors show at
/// the next call of [`Exchange`] that waits. "Sums" are left for the next [`Kernels::scalars`].
pub(crate) trait Kernels: WasmNotSend + 'static {
    /// In the working precision.
    type Vector: WasmNotSendSync;
    /// In the working precision, with its wells.
    type Matrix: WasmNotSendSync;
    type Factors: WasmNotSendSync;
    type Multigrid: WasmNotSendSync;

    const TILES: TileShape;

    /// A vector of zeros.
    fn vector(&mut self, length: usize) -> DeviceResult<Self::Vector>;
    /// Products with it take the unknown `pressure` in difference form.
    fn matrix(&mut self, pattern: &Arc<Pattern>, pressure: Option<usize>) -> DeviceResult<Self::Matrix>;
    /// A matrix that also serves the true residual.
    fn operator(&mut self, pattern: &Arc<Pattern>, pressure: Option<usize>) -> DeviceResult<Self::Matrix> {
        self.matrix(pattern, pressure)
    }
    fn factors(&mut self, plan: &Arc<FactorPlan>) -> DeviceResult<Self::Factors>;
    fn multigrid(&mut self, hierarchy: &Arc<Hierarchy>, cycle: &Cycle) -> DeviceResult<Self::Multigrid>;

    fn copy(&mut self, from: &Self::Vector, to: &mut Self::Vector);
    /// Sum: a·b.
    fn dot(&mut self, a: &Self::Vector, b: &Self::Vector);
    /// Sum: a·a.
    fn norm(&mut self, a: &Self::Vector);
    /// y = y + a x.
    fn axpy(&mut self, a: Scalar, x: &Self::Vector, y: &mut Self::Vector);
    /// y = a x.
    fn scale(&mut self, a: Scalar, x: &Self::Vector, y: &mut Self::Vector);
    /// p = (p − ωv)β + r.
    fn custom(&mut self, p: &mut Self::Vector, v: &Self::Vector, r: &Self::Vector);
    /// y = (A − Σ CᵀD⁻¹B) x. Sums: w·y and y·y.
    fn product(&mut self, a: &mut Self::Matrix, x: &Self::Vector, y: &mut Self::Vector, w: &Self::Vector);
    /// y = (A − Σ CᵀD⁻¹B) `unit_pressure`, which is one for each pressure and zero elsewhere.
    fn row_sums(&mut self, a: &mut Self::Matrix, unit_pressure: &Self::Vector, y: &mut Self::Vector) {
        self.product(a, unit_pressure, y, unit_pressure);
    }
    /// Adds a z to the iterate.
    fn advance(&mut self, a: Scalar, z: &Self::Vector);
    /// Adds a z to the iterate, saving it first if it is the best so far, and takes a v from r.
    /// Sums: r·r and w·r.
    fn bicgstab_update(
        &mut self,
        a: Scalar,
        z: &Self::Vector,
        v: &Self::Vector,
        r: &mut Self::Vector,
        w: &Self::Vector,
    );
    fn scalars(&mut self, phase: Phase);
    /// Clears the stop flag.
    fn resume(&mut self);

    /// The incomplete factorisation of `a`, exact on the plan's pattern.
    fn factorise(&mut self, a: &Self::Matrix, factors: &mut Self::Factors);
    /// Factorises all rows at once, each with the other rows of `previous`, or with none.
    fn chow_patel_sweep(&mut self, a: &Self::Matrix, previous: Option<&Self::Factors>, next: &mut Self::Factors);
    /// z = M⁻¹ r.
    fn ilu_apply(&mut self, factors: &Self::Factors, r: &Self::Vector, z: &mut Self::Vector);

    /// Finds the weights unless they are given, and from them every level's matrix and smoother.
    fn refresh_multigrid(
        &mut self,
        m: &mut Self::Multigrid,
        a: &Self::Matrix,
        row_sums: &Self::Vector,
        weights: &mut Self::Vector,
        are_given: bool,
    );
    /// Runs the cycle on the weighted residual. The pressure correction p stays in `m`.
    fn pressure_cycle(&mut self, m: &mut Self::Multigrid, weights: &Self::Vector, r: &Self::Vector);
    /// out = r − A p.
    fn pressure_residual(&mut self, m: &Self::Multigrid, r: &Self::Vector, out: &mut Self::Vector);
    /// z = z + p.
    fn add_pressure(&mut self, m: &Self::Multigrid, z: &mut Self::Vector);
}

/// The traffic between host and device, and the iterate, which is kept in the highest precision at hand.
pub(crate) trait Exchange: Kernels {
    /// How many batches of steps to keep queued, so that the device never waits for the host.
    const BATCHES_AHEAD: usize;

    /// The rounding unit of the working precision.
    fn epsilon(&self) -> f64;
    /// The least and the most steps that are worth queueing as one batch.
    fn batch_steps(&self) -> (u32, u32);
    fn device_bytes(&self) -> u64;

    /// Sets `vector` to `values` times `scale`.
    fn load_vector(
        &mut self,
        vector: &mut Self::Vector,
        values: &[f64],
        scale: f64,
    ) -> impl Future<Output = DeviceResult<()>> + WasmNotSend;
    /// Sets `values` to `vector` times `scale`. Not for use between a pass and its `fetch`.
    fn read_vector(
        &mut self,
        vector: &Self::Vector,
        values: &mut [f64],
        scale: f64,
    ) -> impl Future<Output = DeviceResult<()>> + WasmNotSend;
    /// Sets `a` to `values` times `scale`.
    fn load_matrix(
        &mut self,
        a: &mut Self::Matrix,
        values: &Values,
        scale: f64,
    ) -> impl Future<Output = DeviceResult<()>> + WasmNotSend;
    fn load_wells(
        &mut self,
        a: &mut Self::Matrix,
        wells: &Arc<WellSet>,
        scale: f64,
    ) -> impl Future<Output = DeviceResult<()>> + WasmNotSend;
    /// Starts the queued work.
    fn stamp(&mut self) -> DeviceResult<Stamp>;

    /// Sets the iterate.
    fn begin(
        &mut self,
        a: &mut Self::Matrix,
        step: &Step,
        guess: Option<&[f64]>,
    ) -> impl Future<Output = DeviceResult<Option<Squares>>> + WasmNotSend;
    /// Sets the state, and `r` to the true residual times its scale.
    fn start_pass(
        &mut self,
        a: &mut Self::Matrix,
        step: &Step,
        residual: Residual,
        state: &State,
        r: &mut Self::Vector,
    ) -> impl Future<Output = DeviceResult<()>> + WasmNotSend;
    /// Starts the queued work, and has the state sent back after it.
    fn request_state(&mut self) -> DeviceResult<()>;
    /// The oldest state that was requested in this pass.
    fn next_state(&mut self) -> impl Future<Output = DeviceResult<State>> + WasmNotSend;
    /// The iterate in the middle of a pass, for which no state may be on its way.
    fn read_iterate(&mut self) -> impl Future<Output = DeviceResult<Vec<f64>>> + WasmNotSend;
    /// Goes back to the saved iterate if asked to.
    fn end_pass(
        &mut self,
        a: &mut Self::Matrix,
        step: &Step,
        use_saved: bool,
    ) -> impl Future<Output = DeviceResult<Option<Squares>>> + WasmNotSend;
    fn with_iterate(&self, read: &mut dyn FnMut(&[f64])) -> DeviceResult<()>;
}
