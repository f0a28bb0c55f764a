//! A back end solves one recipe on one device, and refinement drives it to the tolerance.

mod batches;
mod interface;
mod iterate;
mod iterative;
mod programs;
mod refinement;
mod remainders;

pub(crate) use interface::{Account, Backend, Factorised, Loaded};
#[cfg(any(test, all(feature = "fpga", not(target_family = "wasm"))))]
pub(crate) use interface::{Begun, Goal, Pass, Referee};
pub(crate) use iterative::Iterative;
pub(crate) use programs::all_formulas;
pub(crate) use refinement::Refinement;
