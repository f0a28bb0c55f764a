//! Reading and writing Matrix Market, NumPy and SciPy files, and wells as JSON.
//!
//! Readers tell the format from a file's content, and writers from its extension.
//!
//! ```no_run
//! let matrix = krylith::io::read_matrix("norne.npz", None)?;
//! let rhs = krylith::io::read_vector("norne-rhs.npy")?;
//! assert_eq!(rhs.len(), matrix.rows());
//! krylith::io::write_matrix("norne.mm.gz", &matrix)?;
//! # Ok::<(), krylith::io::FileError>(())
//! ```

mod entries;
mod error;
mod folder;
mod limits;
mod market;
mod names;
mod npy;
mod npz;
mod output;
mod pieces;
mod source;
mod wells;

use std::path::Path;

use rayon::prelude::*;

pub use self::error::FileError;
pub use self::folder::{SystemFiles, find_systems};
pub use self::output::{check_not_an_input, write_atomically};
pub use self::wells::{WellFile, read_wells, write_wells};

use self::error::Fault;
use self::limits::{MAX_BLOCK_SIZE, SWAPPED};
use self::output::{has_extension, write_text};
use self::pieces::Stored;
use self::source::Source;
use crate::matrix::OwnedMatrix;

/// Reads a square matrix from Matrix Market text, gzipped or not, or from SciPy's `.npz`.
///
/// The block size, from 1 to 6, is `block_size` if given, else what the file says, else 1. Columns
/// come back sorted, duplicates are summed, explicit zeros are kept and every value is finite.
///
/// Any rank's piece of a parallel run of Flow stands for the whole, and so does the name without the rank.
pub fn read_matrix(path: impl AsRef<Path>, block_size: Option<usize>) -> Result<OwnedMatrix, FileError> {
    match pieces::find(path.as_ref())? {
        Stored::Whole(path) => read_matrix_file(&path, block_size),
        Stored::InPieces(pieces) => pieces::join_matrix(&pieces, block_size, |path| read_matrix_file(path, None)),
    }
}

fn read_matrix_file(path: &Path, block_size: Option<usize>) -> Result<OwnedMatrix, FileError> {
    let read = || {
        let matrix = match Source::open(path)? {
            Source::Text(text) => market::read_matrix(text, block_size)?,
            Source::Npz(file) => npz::read_matrix(file, block_size)?,
            Source::Npy(_) => {
                return Err(format!("expected a sparse matrix, found a NumPy array; {SWAPPED}").into());
            }
        };
        if !all_finite(&matrix.values)
            && let Some(bad) = entries::scalars_of(&matrix).find(|entry| !entry.value.is_finite())
        {
            let place = format!("row {}, column {} (from 0)", bad.row, bad.column);
            return Err(format!("the value at {place} is {}", bad.value).into());
        }
        Ok(matrix)
    };
    read().map_err(|fault: Fault| fault.in_file(path))
}

/// Reads one row or column of finite values from Matrix Market text, gzipped or not, or from `.npy`.
///
/// The pieces of a parallel run are joined, as by [`read_matrix`].
pub fn read_vector(path: impl AsRef<Path>) -> Result<Vec<f64>, FileError> {
    match pieces::find(path.as_ref())? {
        Stored::Whole(path) => read_vector_file(&path),
        Stored::InPieces(pieces) => pieces::join_vector(&pieces, read_vector_file),
    }
}

fn read_vector_file(path: &Path) -> Result<Vec<f64>, FileError> {
    let read = || {
        let vector = match Source::open(path)? {
            Source::Text(text) => market::read_vector(&text)?,
            Source::Npy(file) => npy::read_vector(file)?,
            Source::Npz(_) => {
                return Err(format!("expected a vector, found an .npz archive; {SWAPPED}").into());
            }
        };
        match vector.iter().position(|value| !value.is_finite()) {
            Some(at) => Err(format!("the value at index {at} (from 0) is {}", vector[at]).into()),
            None => Ok(vector),
        }
    };
    read().map_err(|fault: Fault| fault.in_file(path))
}

/// Writes a vector atomically: `.npy` by extension, else Matrix Market, gzipped if `.gz`.
///
/// Every format reads back to the same bits.
pub fn write_vector(path: impl AsRef<Path>, vector: &[f64]) -> Result<(), FileError> {
    let path = path.as_ref();
    if has_extension(path, "npy") {
        write_atomically(path, |out| npy::write_values(out, &[vector.len()], vector))
    } else {
        write_text(path, |out| market::write_vector(out, vector))
    }
}

/// Writes a matrix atomically: SciPy's BSR if the extension is `.npz`, else Matrix Market with
/// Dune's block comment, gzipped if `.gz`.
pub fn write_matrix(path: impl AsRef<Path>, matrix: &OwnedMatrix) -> Result<(), FileError> {
    let path = path.as_ref();
    check_arrays(matrix).map_err(|cause| Fault::invalid(format!("cannot write the matrix: {cause}")).in_file(path))?;
    if has_extension(path, "npz") {
        write_atomically(path, |out| npz::write_matrix(out, matrix))
    } else {
        write_text(path, |out| market::write_matrix(out, matrix))
    }
}

/// The fields of a matrix are public, so they may disagree.
fn check_arrays(matrix: &OwnedMatrix) -> Result<(), String> {
    let (size, blocks) = (matrix.block_size, matrix.columns.len());
    if !(1..=MAX_BLOCK_SIZE).contains(&size) {
        return Err(format!("its block size is {size}"));
    }
    if blocks.checked_mul(size * size) != Some(matrix.values.len()) {
        return Err(format!("{} values do not fill {blocks} blocks", matrix.values.len()));
    }
    entries::check_compressed(&matrix.row_offsets, &matrix.columns, matrix.block_rows())
}

fn all_finite(values: &[f64]) -> bool {
    // With no early exit inside a chunk, the test vectorises.
    values.par_chunks(1 << 16).all(|chunk| chunk.iter().fold(true, |all, value| all & value.is_finite()))
}
