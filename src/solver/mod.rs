//! The public solver: it checks a step, carries out what the policy decides, and reports.

mod analysis;
mod checks;
#[cfg(not(target_family = "wasm"))]
mod cluster;
mod devices;
mod driver;
mod interface;
mod slots;
mod step;
mod system;

pub use interface::Solver;
pub use system::System;
