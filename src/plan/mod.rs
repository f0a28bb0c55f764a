//! What is worked out once for a pattern and kept over many steps. Pure host code.

mod aggregates;
pub(crate) mod cycle;
mod factors;
mod hierarchy;
mod orderings;
mod strength;
mod tiles;

pub(crate) use aggregates::sum_of_sources;
pub(crate) use cycle::Cycle;
pub(crate) use factors::{FactorPlan, Fill, Tile};
pub(crate) use hierarchy::{DENSE_ROWS, Hierarchy};
pub(crate) use orderings::{TileShape, Tiling};
#[cfg(all(feature = "fpga", not(target_family = "wasm")))]
pub(crate) use {factors::positions, orderings::independent_sets};
