//! The targets of the library's [`log`] records. It installs no logger, and a target that is off
//! costs nothing.

/// A line for each solve, at `Info`. Fallbacks are logged here at `Warn`.
pub const SOLVE: &str = "krylith::solve";
/// The residual after each half iteration, at `Debug`.
pub const ITERATION: &str = "krylith::iteration";
/// The time of each phase, at `Debug`.
pub const PHASE: &str = "krylith::phase";
/// Each GPU kernel's time and bandwidth, at `Trace`. Timing the kernels slows the solve.
pub const KERNEL: &str = "krylith::kernel";
