//! Bounds that keep a small file from claiming much memory, and the shapes that a file may have.

pub(super) use crate::matrix::MAX_BLOCK_SIZE;
use std::io;

use bytemuck::Zeroable;

/// Rows cost memory even where the file spends no bytes on them.
const MAX_EMPTY_MATRIX_ROWS: u64 = 1 << 20;
const MAX_OMITTED_VECTOR_VALUES: u64 = 1 << 26;

/// Far above what a solver takes, and low enough for the size of a block not to overflow.
pub(super) const MAX_SEGMENT_EQUATIONS: usize = 1 << 14;
/// With an inverted D, each perforation of a multisegment well costs a block for every segment.
pub(super) const MAX_WIDENED_VALUES: usize = 1 << 24;

/// Real systems compress about tenfold, and deflate reaches a thousandfold on filler.
const MAX_EXPANSION: u64 = 100;
const EXPANSION_ALLOWANCE: u64 = 128 << 20;

pub(super) const SWAPPED: &str = "are the matrix and the right-hand side swapped?";

pub(super) fn check_expansion(compressed: u64, expanded: u64) -> Result<(), String> {
    if expanded.saturating_sub(EXPANSION_ALLOWANCE) / MAX_EXPANSION > compressed {
        return Err(format!(
            "the data expands more than {MAX_EXPANSION} times; if it is genuine, store it uncompressed"
        ));
    }
    Ok(())
}

/// The order of the square matrix of this shape, which stores at most `entries` values.
pub(super) fn matrix_order(shape: &[u64], entries: u64) -> Result<usize, String> {
    match *shape {
        [rows, columns] if rows == columns => {
            if rows > u64::from(u32::MAX) {
                Err(format!("{rows} rows are more than the limit of {}", u32::MAX))
            } else if rows.saturating_sub(entries) > MAX_EMPTY_MATRIX_ROWS {
                Err(format!("{rows} rows are too many for {entries} entries: the matrix is singular"))
            } else {
                Ok(rows as usize)
            }
        }
        [length] | [length, 1] | [1, length] => {
            Err(format!("expected a matrix, found a vector of {length} values; {SWAPPED}"))
        }
        _ => Err(format!("the matrix is not square: its shape is {shape:?}")),
    }
}

/// The length of the row or column vector of this shape, which stores at most `entries` values.
pub(super) fn vector_length(shape: &[u64], entries: u64) -> Result<usize, String> {
    match *shape {
        [length] | [length, 1] | [1, length] => {
            if length > u64::from(u32::MAX) {
                Err(format!("{length} values are more than the limit of {}", u32::MAX))
            } else if length.saturating_sub(entries) > MAX_OMITTED_VECTOR_VALUES {
                Err(format!("a length of {length} is too great for {entries} entries"))
            } else {
                Ok(length as usize)
            }
        }
        [rows, columns] if rows == columns => {
            Err(format!("expected a vector, found a {rows} x {columns} matrix; {SWAPPED}"))
        }
        _ => Err(format!("expected one row or one column, found the shape {shape:?}")),
    }
}

/// Zeros whose pages are claimed only when written, or an error where `vec!` would abort.
pub(super) fn zeroed<T: Zeroable>(length: usize) -> io::Result<Vec<T>> {
    bytemuck::allocation::try_zeroed_vec(length)
        .map(crate::host::on_huge_pages)
        .map_err(|()| io::ErrorKind::OutOfMemory.into())
}
