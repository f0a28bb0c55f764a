//! Everything that can go wrong in a solve.

use super::device_error::DeviceError;
use super::input_error::InputError;
use super::report::Report;

/// The result of a call into the solver.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a solve gave no converged answer. The solver stays usable after each of these.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The tolerance was not met. The solution array holds the best finite iterate.
    #[error("not converged: {} after {} iterations, at a reduction of {:.3e} ({:.3e} with equilibrated rows)", .0.status, .0.iterations, .0.reduction, .0.equilibrated_reduction)]
    NotConverged(Box<Report>),
    /// The system or the options are not valid. The solution array is unchanged.
    #[error(transparent)]
    Input(#[from] InputError),
    /// The device could not be opened, or failed.
    #[error(transparent)]
    Device(#[from] DeviceError),
    /// The host's memory has run out.
    #[error("{}out of memory", .rank.map(|rank| format!("rank {rank}: ")).unwrap_or_default())]
    OutOfMemory {
        /// Where, if there are several ranks.
        rank: Option<usize>,
    },
    /// A message between ranks was lost, or a rank has panicked.
    #[error("{0}")]
    Communication(String),
}
