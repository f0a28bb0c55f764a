//! The terms in which `auto` tells a back end what to do.

use super::options::{Method, Ordering, Precision, Preconditioner};
use super::report::Status;

/// One way to solve, with nothing left on `auto`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Recipe {
    pub method: Method,
    pub preconditioner: Preconditioner,
    pub ordering: Ordering,
    pub precision: Precision,
    /// Iterate in `f64`, whatever the matrix and its factors are stored in.
    pub wide_vectors: bool,
    /// The length of a cycle of GMRES, at most 30.
    pub restart: usize,
    /// The multigrid's first level is aggregates of cells, which saves memory and planning time.
    pub is_lean: bool,
    /// A GPU has room for what rounding to `f32` takes from the matrix.
    pub keeps_remainders: bool,
    /// The factors keep the couplings between tiles, which then go colour by colour.
    pub couples_tiles: bool,
    pub sweeps: u32,
    /// The unknown that behaves like a pressure, if there is one.
    pub pressure: Option<usize>,
}

impl Recipe {
    pub fn multigrid_pressure(&self) -> Option<usize> {
        self.pressure.filter(|_| self.preconditioner == Preconditioner::Cpr)
    }
}

/// How much of the last step's work still holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reuse {
    Nothing,
    Preconditioner,
    /// Only the right-hand side is new.
    Everything,
}

/// How long one attempt may go on, in iterations.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Effort {
    /// Without a new best residual.
    pub patience: f64,
    pub pace: Option<Pace>,
}

impl Effort {
    pub const UNLIMITED: Self = Self { patience: f64::INFINITY, pace: None };
}

/// Ends a slow attempt in time to leave another its chance.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Pace {
    /// The iterations before it is first judged.
    pub grace: f64,
    /// Its rate so far must finish within so many iterations,
    pub budget: f64,
    /// unless it takes no more than so many for each digit.
    pub excused_rate: f64,
}

impl Pace {
    pub fn is_missed(self, iterations: f64, digits_gained: f64, digits_needed: f64) -> bool {
        iterations * digits_needed > self.budget * digits_gained && iterations > self.excused_rate * digits_gained
    }
}

/// How one attempt ended.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Attempted {
    pub status: Status,
    /// It was ended for its pace, and counts as stalled.
    pub was_too_slow: bool,
    pub iterations: f64,
    pub digits_gained: f64,
}
