//! The faults of a caller's input.

use std::fmt;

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
    /// An option has a value that it cannot take, alone or with the others.
    #[error("{0}")]
    Option(String),
    #[error("the norm of the right-hand side overflows f64")]
    RhsOverflow,
    #[error("the output buffer {0}")]
    OutputBuffer(String),
    #[error("no solve has built a preconditioner yet")]
    NoPreconditioner,
    #[error("threads and GPUs do not survive a fork; make a new solver in this process")]
    Forked,
    #[error("neighbour {rank}: {cause}")]
    Neighbour { rank: usize, cause: String },
    /// See [`Solver::refuse`](crate::Solver::refuse).
    #[error("{0}")]
    Refused(String),
    /// One of several ranks has bad input, and every rank gets this. Rows count from that rank's first.
    #[error("rank {rank}: {cause}")]
    OnRank { rank: usize, cause: String },
}

/// Where a number stands in the input. Rows and columns are scalar ones, from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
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
