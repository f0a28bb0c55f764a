//! The devices. [`Backend`] is a whole step; [`Kernels`] is what methods are made of.

pub(crate) mod cpu;
#[cfg_attr(any(target_family = "wasm", not(feature = "fpga")), path = "fpga/absent.rs")]
pub(crate) mod fpga;
pub(crate) mod gpu;
pub(crate) mod host_iterate;
mod iterative;
mod kernels;
pub(crate) mod state;

use std::pin::Pin;
use std::sync::{Arc, OnceLock};

pub(crate) use iterative::Iterative;
pub(crate) use kernels::{Exchange, Kernels};
use web_time::Instant;

use crate::matrix::Values;
use crate::matrix::wells::WellSet;
use crate::verdict::{Residual, Squares};
use crate::workers::Workers;
use crate::{DeviceError, Method, Ordering, Precision, Preconditioner, Times, Viewer};

pub(crate) type DeviceResult<T> = Result<T, DeviceError>;

/// wgpu's objects, and so our futures, are `Send` everywhere but on the web.
#[cfg(not(target_family = "wasm"))]
pub(crate) type Task<'a, T, E = DeviceError> = Pin<Box<dyn Future<Output = Result<T, E>> + Send + 'a>>;
#[cfg(target_family = "wasm")]
pub(crate) type Task<'a, T, E = DeviceError> = Pin<Box<dyn Future<Output = Result<T, E>> + 'a>>;

/// When the device got past some point, once the host has learnt of it.
pub(crate) type Stamp = Arc<OnceLock<Instant>>;

/// Hears the half iterations done in a pass and the residual norm; returns whether to go on.
pub(crate) type Observer<'a> = dyn FnMut(u32, f64) -> bool + Send + 'a;

/// One way to solve, with nothing left on `auto`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Recipe {
    pub method: Method,
    pub preconditioner: Preconditioner,
    pub ordering: Ordering,
    pub precision: Precision,
    /// Iterate in `f64`, whatever the matrix and its factors are stored in.
    pub wide_vectors: bool,
    pub sweeps: u32,
    /// The unknown that behaves like a pressure, if there is one.
    pub pressure: Option<usize>,
}

impl Recipe {
    pub fn multigrid_pressure(&self) -> Option<usize> {
        self.pressure.filter(|_| self.preconditioner == Preconditioner::Cpr)
    }
}

/// What CPR makes of its pressure stage in one step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PressureUse {
    /// The smoother works alone.
    Skipped,
    AsPlanned,
    /// Some well was not there when the aggregates were found.
    WithNewWells,
}

/// The numbers of one solve, borrowed until it ends.
pub(crate) struct Step<'a> {
    pub matrix: &'a Values<'a>,
    pub wells: &'a Arc<WellSet>,
    pub rhs: &'a [f64],
    pub rhs_norm: f64,
    /// What the preconditioner is built from, if not `matrix`.
    pub preconditioner_matrix: Option<&'a Values<'a>>,
    pub weights: Option<&'a [f64]>,
    pub viewer: Option<&'a Viewer<'a>>,
    pub workers: &'a Workers,
}

/// What one pass of a method is to achieve.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Goal {
    /// The true residual norm at the start.
    pub norm: f64,
    pub target: f64,
    pub min_halves: u32,
    pub max_halves: u32,
    /// Give up after this many half iterations without a new best residual.
    pub patience: u32,
}

/// What it did achieve.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pass {
    pub halves: u32,
    pub stop: state::Stop,
    /// Of the new iterate's true residual, if the device has summed them.
    pub squares: Option<Squares>,
}

/// What only the back end knows about its work.
#[derive(Default)]
pub(crate) struct Account {
    pub times: Times,
    pub kernel_cycles: u64,
    /// The ordering that it made of the recipe's.
    pub ordering: Ordering,
}

/// A device that is set up for one pattern and one recipe. It holds an iterate, which it improves
/// pass by pass. The verdict is not its to give.
pub(crate) trait Backend: wgpu::WasmNotSend {
    /// Takes over the step's matrix and wells.
    fn load<'a>(&'a mut self, step: &'a Step<'a>) -> Task<'a, ()>;
    /// Whether its preconditioner is CPR, on a matrix that coarsens.
    fn has_pressure_stage(&self) -> bool {
        false
    }
    /// Builds the preconditioner from what was loaded.
    fn factorise<'a>(&'a mut self, step: &'a Step<'a>, pressure_use: PressureUse) -> Task<'a, Stamp>;
    /// Takes over the right-hand side and the first iterate. It may sum the squares of a guess's residual.
    fn begin<'a>(&'a mut self, step: &'a Step<'a>, guess: Option<&'a [f64]>) -> Task<'a, Option<Squares>>;
    /// Improves the iterate, whose true residual is `residual`.
    fn pass<'a>(
        &'a mut self,
        step: &'a Step<'a>,
        residual: Residual<'a>,
        goal: Goal,
        observer: &'a mut Observer<'a>,
    ) -> Task<'a, Pass>;
    /// Shows the iterate of the last pass.
    fn with_iterate(&self, read: &mut dyn FnMut(&[f64])) -> DeviceResult<()>;
    /// z = M⁻¹ r, with the preconditioner that was built last.
    fn precondition<'a>(&'a mut self, _r: &'a [f64], _z: &'a mut [f64]) -> Task<'a, ()> {
        Box::pin(async { Err(DeviceError::Unsupported("applying the preconditioner alone".into())) })
    }
    /// Hands over the account of the work since the last call, if it keeps one.
    fn take_account(&mut self) -> Account {
        Account::default()
    }
    /// The bytes that it holds on a GPU or an FPGA.
    fn device_bytes(&self) -> u64 {
        0
    }
}
