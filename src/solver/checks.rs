//! The checks of a step's vectors and options.

use super::system::System;
use crate::comm::Ranks;
use crate::host::Workers;
use crate::matrix::Neighbour;
use crate::matrix::norm::norm;
use crate::model::{InputError, Options, Place};

/// Returns the norm of the right-hand side.
pub(super) fn check(
    system: &System,
    options: &Options,
    rhs: &[f64],
    x: &[f64],
    workers: &Workers,
    ranks: &Ranks,
) -> Result<f64, InputError> {
    let (rows, block_size) = (system.matrix.rows(), system.matrix.block_size());
    InputError::check_length("the right-hand side", rows, rhs.len())?;
    InputError::check_length(
        "the solution",
        rows + system.neighbours.map_or(0, Neighbour::ghosts) * block_size,
        x.len(),
    )?;
    if let Some(index) = options.pressure_index.filter(|&index| index >= block_size) {
        return Err(InputError::Option(format!("the pressure index is {index}, but a cell has {block_size} unknowns")));
    }
    if let Some(other) = &system.preconditioner_matrix {
        InputError::check_length("a column of the preconditioner's matrix", rows, other.rows())?;
        InputError::check_length("a row of a block of the preconditioner's matrix", block_size, other.block_size())?;
    }
    let finite_norm = |vector: &[f64], place: fn(usize) -> Place| match norm(vector, workers, ranks) {
        norm if norm.is_finite() => Ok(norm),
        _ => InputError::check_finite(vector, place).inspect(|()| ranks.wait_for_errors()).map(|()| f64::INFINITY),
    };
    if let Some(weights) = system.weights {
        InputError::check_length("the array of CPR weights", rows, weights.len())?;
        finite_norm(weights, |row| Place::Weights { row })?;
    }
    if system.from_guess {
        finite_norm(&x[..rows], |row| Place::Guess { row })?;
    }
    match finite_norm(rhs, |row| Place::RightHandSide { row })? {
        f64::INFINITY => Err(InputError::RhsOverflow),
        norm => Ok(norm),
    }
}

#[cfg(not(target_family = "wasm"))]
pub(super) fn check_preconditioning(rows: usize, r: &[f64], z: &[f64]) -> Result<(), InputError> {
    InputError::check_length("the vector to precondition", rows, r.len())?;
    InputError::check_length("the preconditioned vector", rows, z.len())?;
    InputError::check_finite(r, |row| Place::RightHandSide { row })
}
