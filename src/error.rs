//! Everything that can go wrong in a solve.

use std::fmt;

use crate::Report;

/// The result of a call into the solver.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a solve gave no converged answer. The solver stays usable after each of these.
#[derive(Debug, thiserror::Error)]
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
}

/// A fault in what the caller passed. Rows, columns and wells count from 0.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message describes its fields")]
pub enum InputError {
    #[error("the block size is {0}; it must be from 1 to 6")]
    BlockSize(usize),
    #[error("{rows} rows do not divide into blocks of {block_size}")]
    RaggedBlocks { rows: usize, block_size: usize },
    #[error("{what} has {found} entries where {expected} are needed")]
    Length { what: &'static str, expected: usize, found: usize },
    #[error("row offset {index} is {offset}; offsets must rise from 0 to the number of column indices, {entries}")]
    RowOffset { index: usize, offset: i128, entries: usize },
    #[error("row {row} has the column index {column}, but there are {columns} columns")]
    Column { row: usize, column: i128, columns: usize },
    #[error("{place} is {value}")]
    NotFinite { place: Place, value: f64 },
    #[error("{what} is {found}, over the limit of {limit}")]
    TooLarge { what: &'static str, found: u64, limit: u64 },
    #[error("well {well}: {cause}")]
    Well { well: usize, cause: String },
    #[error("{0}")]
    Option(String),
}

/// Where a number stands in the input. Rows and columns are scalar ones, from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Place {
    Matrix { row: usize, column: usize },
    PreconditionerMatrix { row: usize, column: usize },
    RightHandSide { row: usize },
    Guess { row: usize },
    Weights { row: usize },
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Matrix { row, column } => write!(f, "the matrix at row {row}, column {column}"),
            Self::PreconditionerMatrix { row, column } => {
                write!(f, "the preconditioner's matrix at row {row}, column {column}")
            }
            Self::RightHandSide { row } => write!(f, "the right-hand side at row {row}"),
            Self::Guess { row } => write!(f, "the guess at row {row}"),
            Self::Weights { row } => write!(f, "the CPR weight at row {row}"),
        }?;
        write!(f, " (counting from 0)")
    }
}

/// A fault of the device or its driver.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DeviceError {
    /// No device matches the request, or it could not be opened.
    #[error("no device: {0}")]
    Unavailable(String),
    /// The device lacks a feature, or the system is past one of its limits.
    #[error("the device cannot take this: {0}")]
    Unsupported(String),
    /// An allocation failed.
    #[error("the device is out of memory")]
    OutOfMemory,
    /// The device was lost, or refused a command.
    #[error("the device failed: {0}")]
    Failed(String),
    /// The FPGA's answer lacks the kernel's signature, and has this in its place. Fatal.
    #[error("the FPGA answered with the signature {0:#08x}: the bitstream holds another kernel, or it did not run")]
    BadSignature(u32),
    /// The FPGA's timer ended the run after this many cycles. Fatal.
    #[error("the FPGA kernel was aborted after {0} cycles")]
    Aborted(u32),
    /// A queue or memory inside the FPGA overran, and set these error bits. Fatal.
    #[error("the FPGA kernel overflowed (error bits {0:#x})")]
    Overflow(u64),
    /// The FPGA's iteration broke down. The next solve may use it again.
    #[error("the FPGA kernel ended with a residual norm that is not finite")]
    NonFiniteNorm,
    /// The FPGA is not used again after this fatal error.
    #[error("the FPGA is disabled since an earlier error: {0}")]
    Disabled(Box<DeviceError>),
}

impl InputError {
    pub(crate) fn check_length(what: &'static str, expected: usize, found: usize) -> Result<(), Self> {
        if expected == found { Ok(()) } else { Err(Self::Length { what, expected, found }) }
    }

    pub(crate) fn check_limit(what: &'static str, found: usize, limit: usize) -> Result<(), Self> {
        let (found, limit) = (found as u64, limit as u64);
        if found <= limit { Ok(()) } else { Err(Self::TooLarge { what, found, limit }) }
    }

    pub(crate) fn check_finite(values: &[f64], place: impl Fn(usize) -> Place) -> Result<(), Self> {
        match values.iter().position(|value| !value.is_finite()) {
            Some(at) => Err(Self::NotFinite { place: place(at), value: values[at] }),
            None => Ok(()),
        }
    }
}
