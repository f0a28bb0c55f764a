//! A matrix with the particulars of one solve.

use std::fmt;

use crate::host::Workers;
use crate::matrix::{Matrix, Neighbour, Well};
use crate::model::{Monitor, Reuse, Viewer};
use crate::policy::uses_threads;

/// A matrix with wells, a guess or other particulars. A plain [`Matrix`] converts into one.
#[derive(Clone, Copy)]
#[must_use]
pub struct System<'a> {
    pub(super) matrix: Matrix<'a>,
    pub(super) wells: &'a [Well<'a>],
    pub(super) neighbours: Option<&'a [Neighbour<'a>]>,
    /// Its pattern is known to be the last step's.
    pub(super) is_analysed: bool,
    pub(super) from_guess: bool,
    pub(super) weights: Option<&'a [f64]>,
    pub(super) preconditioner_matrix: Option<Matrix<'a>>,
    pub(super) keep_preconditioner: bool,
    pub(super) monitor: Option<&'a Monitor<'a>>,
    pub(super) viewer: Option<&'a Viewer<'a>>,
    pub(super) output: Option<&'a wgpu::Buffer>,
}

impl fmt::Debug for System<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("System").field("matrix", &self.matrix).field("wells", &self.wells.len()).finish_non_exhaustive()
    }
}

impl<'a> From<Matrix<'a>> for System<'a> {
    fn from(matrix: Matrix<'a>) -> Self {
        Self::new(matrix)
    }
}

impl<'a> System<'a> {
    /// The system Ax = b, to be solved from zero.
    pub fn new(matrix: Matrix<'a>) -> Self {
        Self {
            matrix,
            wells: &[],
            neighbours: None,
            is_analysed: false,
            from_guess: false,
            weights: None,
            preconditioner_matrix: None,
            keep_preconditioner: false,
            monitor: None,
            viewer: None,
            output: None,
        }
    }

    /// Solves (A − Σ CᵀD⁻¹B) x = b. The wells may differ at each solve, with no new analysis.
    pub fn wells(self, wells: &'a [Well<'a>]) -> Self {
        Self { wells, ..self }
    }

    /// On one of several ranks: the columns and the wells' cells are local, and not global. The own cells count
    /// from 0, and the ghosts follow in any order.
    ///
    /// The matrix, the right-hand side and the weights have only the own rows. The solution has the ghosts too,
    /// and a solve fills them.
    pub fn neighbours(self, neighbours: &'a [Neighbour<'a>]) -> Self {
        Self { neighbours: Some(neighbours), ..self }
    }

    /// Starts from what the solution array holds, instead of from zero.
    pub fn from_guess(self) -> Self {
        Self { from_guess: true, ..self }
    }

    /// CPR's weight for each equation, such as true-IMPES ones, in place of quasi-IMPES weights.
    pub fn cpr_weights(self, weights: &'a [f64]) -> Self {
        Self { weights: Some(weights), ..self }
    }

    /// Builds the preconditioner from another matrix of the same size, with a pattern of its own.
    pub fn preconditioner_matrix(self, matrix: Matrix<'a>) -> Self {
        Self { preconditioner_matrix: Some(matrix), ..self }
    }

    /// Uses the last solve's preconditioner again, if the pattern is the same. The answer is still
    /// for the new values.
    pub fn keep_preconditioner(self) -> Self {
        Self { keep_preconditioner: true, ..self }
    }

    /// Also writes the solution to the start of `buffer`, as `f32` in the caller's order, ready for
    /// whatever the application submits next. The buffer needs `COPY_DST`, and must belong to the
    /// device given to [`Solver::with_gpu`](crate::Solver::with_gpu). It is written whichever back end solves.
    pub fn also_into(self, buffer: &'a wgpu::Buffer) -> Self {
        Self { output: Some(buffer), ..self }
    }

    /// Shows `viewer` the iterate after each iteration, and last of all the result. That changes no
    /// result, but a GPU must wait and send each one. An FPGA shows only the end of each run.
    pub fn view_iterates(self, viewer: &'a Viewer<'a>) -> Self {
        Self { viewer: Some(viewer), ..self }
    }

    pub(super) fn reuse(&self) -> Reuse {
        if self.keep_preconditioner { Reuse::Preconditioner } else { Reuse::Nothing }
    }

    /// Those of `all` that it is large enough for.
    pub(super) fn workers<'w>(&self, all: &'w Workers) -> &'w Workers {
        if uses_threads(self.matrix.stored_values()) { all } else { &Workers::Serial }
    }

    /// Reports progress to `monitor`, which can cancel.
    pub fn monitor(self, monitor: &'a Monitor<'a>) -> Self {
        Self { monitor: Some(monitor), ..self }
    }
}
