//! Synthetic reservoir systems of any size, for trials and benchmarks.
//!
//! ```
//! let reservoir = krylith::generate::Reservoir::new([12, 10, 4], 3, 1)?;
//! let (matrix, rhs) = reservoir.system(0);
//! assert_eq!((matrix.block_rows(), rhs.len()), (480, 1440));
//! # Ok::<(), krylith::generate::ReservoirError>(())
//! ```

mod field;
mod grid;
mod jacobian;
mod state;

use self::grid::Grid;
use self::state::State;
use crate::matrix::{MAX_BLOCK_SIZE, OwnedMatrix};

/// Keeps block offsets within `u32`, and the values within the address space.
const MAX_CELLS: usize = if usize::BITS > 32 { 100_000_000 } else { 1_000_000 };

/// A box of layered, log-normal rock with an injector in the middle and a producer in each corner.
///
/// Its systems are fully implicit Jacobians of two-point upwind fluxes, in SI units and unscaled.
/// The equations of a block are water, oil and then gases. Its unknowns are water saturation,
/// pressure (index 1) and the gas saturations. Block size 1 gives the pressure equation alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reservoir {
    cells: [usize; 3],
    block_size: usize,
    seed: u64,
}

/// Why a [`Reservoir`] cannot be made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReservoirError {
    /// One side of the grid is 0.
    #[error("the grid {0:?} has no cells")]
    EmptyGrid([usize; 3]),
    /// The grid has more than 100 million cells, or 1 million on a 32-bit target.
    #[error("the grid {0:?} has more than {MAX_CELLS} cells")]
    GridTooLarge([usize; 3]),
    /// The block size is not from 1 to 6.
    #[error("the block size must be from 1 to {MAX_BLOCK_SIZE}, not {0}")]
    BlockSize(usize),
}

impl Reservoir {
    /// A reservoir of `cells` along x, y and z (depth), numbered with x fastest.
    pub fn new(cells: [usize; 3], block_size: usize, seed: u64) -> Result<Self, ReservoirError> {
        if cells.contains(&0) {
            Err(ReservoirError::EmptyGrid(cells))
        } else if cells.into_iter().fold(1, usize::saturating_mul) > MAX_CELLS {
            Err(ReservoirError::GridTooLarge(cells))
        } else if !(1..=MAX_BLOCK_SIZE).contains(&block_size) {
            Err(ReservoirError::BlockSize(block_size))
        } else {
            Ok(Self { cells, block_size, seed })
        }
    }

    /// The Jacobian and the residual at a time step.
    ///
    /// All steps share one pattern. From each to the next a water front advances and the pressure
    /// field turns a little, so that steps 0 to 60 imitate a simulation. The result does not depend
    /// on the number of threads.
    pub fn system(&self, step: usize) -> (OwnedMatrix, Vec<f64>) {
        let state = State::new(Grid(self.cells), self.block_size.max(2), self.seed, step);
        jacobian::linearise(&state, self.block_size)
    }
}
