//! A block-sparse linear solver for any GPU and for the CPU.
//!
//! Make one [`Solver`] and give it each new system. It analyses a pattern once, notices when the
//! pattern changes, and calls an answer converged only if the true residual in `f64` says so.
//!
//! ```
//! use krylith::{Matrix, Options, Solver};
//!
//! // Two cells with two unknowns each, as block CSR with row-major blocks.
//! let (row_offsets, columns) = ([0, 2, 4], [0, 1, 0, 1]);
//! let mut values = [
//!     4.0, 1.0, 0.0, 4.0,   -1.0, 0.0, 0.0, -1.0,
//!     -1.0, 0.0, 0.0, -1.0,   4.0, 0.0, 1.0, 4.0,
//! ];
//! let (b, mut x) = ([4.0, 3.0, 3.0, 4.0], [0.0; 4]);
//!
//! let mut solver = Solver::new(Options { tolerance: 1e-10, ..Options::default() })?;
//! let report = solver.solve(Matrix::from_bsr(2, &row_offsets, &columns, &values)?, &b, &mut x)?;
//! assert!(report.reduction <= 1e-10 && (x[0] - 1.0).abs() < 1e-9);
//!
//! // New values on the same pattern need no new analysis.
//! values[0] = 5.0;
//! solver.solve(Matrix::from_bsr(2, &row_offsets, &columns, &values)?, &b, &mut x)?;
//! # Ok::<(), krylith::Error>(())
//! ```
//!
//! [`System`] adds wells, a guess and other particulars of one solve. [`Gpu`] shares an
//! application's device, and [`Solver::solve_async`] solves without blocking.

#![warn(missing_docs)]
#![cfg_attr(target_family = "wasm", allow(dead_code, reason = "the web lacks the blocking calls that use it"))]

// The unit tests run under the harness too, so that those which need a GPU can be ignored at run time.
#[cfg(test)]
#[macro_use]
extern crate test_attribute;
#[cfg(test)]
#[path = "../tests/harness/mod.rs"]
mod harness;
#[cfg(test)]
use harness::main;
#[cfg(test)]
extern crate self as krylith;

mod algorithm;
mod backend;
mod comm;
mod device;
#[cfg_attr(any(target_family = "wasm", not(feature = "fpga")), path = "fpga/absent.rs")]
mod fpga;
pub mod generate;
mod host;
#[cfg(feature = "io")]
pub mod io;
pub mod logging;
mod matrix;
mod model;
#[cfg(feature = "mpi")]
mod mpi;
mod plan;
mod policy;
mod program;
mod shader_list;
mod simd;
mod solver;
#[cfg(test)]
mod tests;
mod verdict;

pub use comm::Communicator;
pub use device::gpu::{DeviceInfo, Gpu, devices};
#[cfg(all(feature = "fpga", not(target_family = "wasm")))]
pub use fpga::{OpenClDevice, opencl_devices};
pub use matrix::{Assembler, Index, Indices, MAX_BLOCK_SIZE, Matrix, Neighbour, OwnedMatrix, SegmentMatrix, Well};
pub use model::{
    BackendKind, Banks, DeviceError, Error, InputError, Method, Monitor, Options, Ordering, Phase, Place, Precision,
    Preconditioner, Progress, Report, Result, Statistics, Status, Summary, Times, Viewer,
};
#[cfg(feature = "mpi")]
pub use mpi::Mpi;
#[doc(hidden)]
pub use shader_list::{ShaderSource, shader_sources};
pub use solver::{Solver, System};
/// The version of wgpu that a shared device must come from.
pub use wgpu;
