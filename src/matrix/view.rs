//! The matrix as the caller holds it.

use std::fmt;
use std::ops::Range;

use super::indices::{Index, Indices};
use super::owned::OwnedMatrix;
use crate::model::InputError;

/// The largest number of unknowns in a cell.
pub const MAX_BLOCK_SIZE: usize = 6;

/// Adds the blocks of a range of block rows to a zeroed slice; see [`Matrix::assembled`].
pub type Assembler<'a> = dyn Fn(Range<usize>, &mut [f64]) + Sync + 'a;

/// A square sparse matrix in the caller's own arrays, or one rank's rows of it.
///
/// Columns may come in any order, repeated entries are summed, and diagonal entries may be missing.
/// Block CSR with rising columns and every diagonal block stored is used as it lies; anything else
/// costs one copy at each solve.
#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    pub(super) block_size: usize,
    /// The size of the entries that the arrays describe: `block_size`, or 1 for plain CSR.
    pub(super) entry_size: usize,
    pub(super) offsets: Indices<'a>,
    pub(super) columns: Indices<'a>,
    pub(super) source: Source<'a>,
}

#[derive(Clone, Copy)]
pub(super) enum Source<'a> {
    Stored(&'a [f64]),
    Assembled(&'a Assembler<'a>),
}

impl fmt::Debug for Matrix<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Matrix")
            .field("rows", &self.rows())
            .field("block_size", &self.block_size)
            .finish_non_exhaustive()
    }
}

impl<'a> Matrix<'a> {
    /// Borrows block-CSR arrays: block row `i` has the blocks `row_offsets[i]..row_offsets[i + 1]`,
    /// block `k` stands in block column `columns[k]`, and `values` holds each block row by row.
    pub fn from_bsr(
        block_size: usize,
        row_offsets: &'a [impl Index],
        columns: &'a [impl Index],
        values: &'a [f64],
    ) -> Result<Self, InputError> {
        let (offsets, columns) = (Index::indices(row_offsets), Index::indices(columns));
        Self { block_size, entry_size: block_size, offsets, columns, source: Source::Stored(values) }.checked()
    }

    /// Borrows plain CSR arrays, in which each `block_size` consecutive unknowns belong to one cell.
    pub fn from_csr(
        block_size: usize,
        row_offsets: &'a [impl Index],
        columns: &'a [impl Index],
        values: &'a [f64],
    ) -> Result<Self, InputError> {
        let (offsets, columns) = (Index::indices(row_offsets), Index::indices(columns));
        Self { block_size, entry_size: 1, offsets, columns, source: Source::Stored(values) }.checked()
    }

    /// A block-CSR matrix whose values the caller never stores.
    ///
    /// The solver calls `assemble(block_rows, values)` from its threads, for a few hundred rows at
    /// a time, and what it writes goes from the processor's cache straight to upload memory.
    /// `values` is zeroed, and starts at the first block of `block_rows.start`. A solve may ask for
    /// a row more than once, and must get the same values each time.
    pub fn assembled(
        block_size: usize,
        row_offsets: &'a [impl Index],
        columns: &'a [impl Index],
        assemble: &'a Assembler<'a>,
    ) -> Result<Self, InputError> {
        let (offsets, columns) = (Index::indices(row_offsets), Index::indices(columns));
        Self { block_size, entry_size: block_size, offsets, columns, source: Source::Assembled(assemble) }.checked()
    }

    /// The number of scalar rows, which is the length of a right-hand side.
    pub fn rows(&self) -> usize {
        (self.offsets.len() - 1) * self.entry_size
    }

    /// The number of unknowns in a cell.
    pub fn block_size(&self) -> usize {
        self.block_size
    }

    pub(crate) fn cells(&self) -> usize {
        self.rows() / self.block_size
    }

    /// How many of the arrays' rows make a cell.
    pub(super) fn entries_in_a_cell(&self) -> usize {
        self.block_size / self.entry_size
    }

    /// The number of scalar values stored.
    pub fn stored_values(&self) -> usize {
        self.columns.len().saturating_mul(self.entry_size.pow(2))
    }

    /// Checks what takes no pass over the arrays. The indices are checked when a pattern is analysed.
    fn checked(self) -> Result<Self, InputError> {
        if !(1..=MAX_BLOCK_SIZE).contains(&self.block_size) {
            return Err(InputError::BlockSize(self.block_size));
        }
        InputError::check_length("the array of row offsets", self.offsets.len().max(1), self.offsets.len())?;
        if !self.rows().is_multiple_of(self.block_size) {
            return Err(InputError::RaggedBlocks { rows: self.rows(), block_size: self.block_size });
        }
        if let Source::Stored(values) = self.source {
            InputError::check_length("the array of values", self.stored_values(), values.len())?;
        }
        Ok(self)
    }
}

impl OwnedMatrix {
    /// Borrows this matrix for a solve.
    pub fn view(&self) -> Result<Matrix<'_>, InputError> {
        Matrix::from_bsr(self.block_size, &self.row_offsets, &self.columns, &self.values)
    }

    /// The product with `x`.
    ///
    /// # Panics
    /// If `x` is too short, or the arrays do not describe a matrix.
    pub fn times(&self, x: &[f64]) -> Vec<f64> {
        let size = self.block_size;
        let row = |row: usize| {
            let blocks = self.row_offsets[row / size] as usize..self.row_offsets[row / size + 1] as usize;
            blocks
                .flat_map(|block| {
                    let entries = &self.values[(block * size + row % size) * size..][..size];
                    entries.iter().zip(&x[self.columns[block] as usize * size..][..size])
                })
                .map(|(a, x)| a * x)
                .sum()
        };
        (0..self.rows()).map(row).collect()
    }
}
