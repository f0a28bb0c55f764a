//! What is worked out once for a pattern and kept over many steps. Pure host code.

mod factors;
mod multigrid;
mod orderings;
mod overlap;
mod strength;
mod tiles;

pub(crate) use factors::{FactorPlan, Fill, Tile};
pub(crate) use multigrid::{Coarsening, DENSE_ROWS, Hierarchy};
pub(crate) use orderings::{TileShape, Tiling};
pub(crate) use overlap::Overlap;
#[cfg(all(feature = "fpga", not(target_family = "wasm")))]
pub(crate) use {factors::positions, orderings::independent_sets};
