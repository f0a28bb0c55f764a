//! What the CPU, the GPU and the FPGA have in common. Each phase of a step takes what the one before gave.

use crate::algorithm::{Parts, Stop};
use crate::host::{MaybeSend, Stamp, Task};
use crate::matrix::Step;
use crate::model::{DeviceError, Ordering, Times};
use crate::verdict::{Residual, Squares};

/// Set up for one pattern and one recipe. It holds an iterate, which it improves pass by pass. The
/// verdict is not its to give.
pub(crate) trait Backend: MaybeSend {
    /// Takes over the step's matrix and wells.
    fn load<'a>(&'a mut self, step: &'a Step<'a>) -> Task<'a, Loaded>;

    /// Builds the preconditioner.
    fn factorise<'a>(&'a mut self, step: &'a Step<'a>, loaded: Loaded) -> Task<'a, Factorised>;

    /// Takes over the right-hand side and the first iterate, which without a guess is zero.
    fn begin<'a>(
        &'a mut self,
        step: &'a Step<'a>,
        ready: (Loaded, &Factorised),
        guess: Option<&'a [f64]>,
    ) -> Task<'a, Begun>;

    /// Runs the method once from the iterate's true residual, and hands the new iterate to `referee`.
    fn pass<'a>(
        &'a mut self,
        step: &'a Step<'a>,
        begun: &'a mut Begun,
        goal: Goal,
        referee: &'a mut dyn Referee,
    ) -> Task<'a, Pass>;

    /// z = M⁻¹ r.
    fn precondition<'a>(&'a mut self, _: &Factorised, _r: &'a [f64], _z: &'a mut [f64]) -> Task<'a, ()> {
        Box::pin(async { Err(DeviceError::Unsupported("applying the preconditioner alone".into())) })
    }

    /// Whether its preconditioner is CPR, on a matrix that coarsens.
    fn has_pressure_stage(&self) -> bool {
        false
    }

    /// Hands over the account of the work since the last call, if it keeps one.
    fn take_account(&mut self) -> Account {
        Account::default()
    }

    /// What it holds on a GPU or an FPGA.
    fn device_bytes(&self) -> u64;
}

#[derive(Clone, Copy)]
pub(crate) struct Loaded {
    /// The power of two that the matrix was multiplied by.
    pub scale: f64,
}

pub(crate) struct Factorised {
    /// What it was built from. Later steps may load other values, and keep it.
    pub from: Loaded,
    pub parts: Parts,
    pub finished: Stamp,
}

pub(crate) struct Begun {
    pub loaded: Loaded,
    pub parts: Parts,
    pub iterate_is_zero: bool,
    /// Of a guess's true residual, if the device has summed them.
    pub squares: Option<Squares>,
}

/// What one pass is to achieve. Norms are those of the referee's row weights, if it has any.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Goal {
    pub first_norm: f64,
    pub target_norm: f64,
    /// These three are in iterations.
    pub least: f64,
    pub most: f64,
    /// Without a new best residual.
    pub patience: f64,
    /// The verdict is too fine for a matrix that is rounded to `f32`.
    pub needs_remainders: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Pass {
    pub iterations: f64,
    pub stop: Stop,
}

/// Who follows a pass, and judges its result.
pub(crate) trait Referee: Send {
    /// That of the iterate that the pass starts from.
    fn residual(&self) -> Residual<'_>;
    fn row_weights(&self) -> Option<&[f64]>;
    /// Hears the method's own residual norm after some iterations of this pass. Returns whether to go on.
    fn hear(&mut self, iterations: f64, norm: f64) -> bool;
    /// `squares` are those of the true residual, if the device has summed them.
    fn judge(&mut self, iterate: &[f64], squares: Option<Squares>);
}

/// What only the back end knows about its work.
#[derive(Default)]
pub(crate) struct Account {
    pub times: Times,
    pub kernel_cycles: u64,
    /// The ordering that it made of the recipe's, if it has a choice.
    pub ordering: Option<Ordering>,
}
