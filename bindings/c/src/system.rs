//! A linear system as C describes it, and its translation into the solver's views.

use std::ffi::c_void;

use krylith::{Index, Matrix, Neighbour, SegmentMatrix, System, Well};

use crate::pointers::{self, Arrays};
use crate::status::Failure;

/// A square matrix, or one rank's rows of it, as block CSR or as plain CSR.
///
/// Columns may come in any order, repeated entries are summed, and diagonal entries may be missing.
/// Block CSR with rising columns and every diagonal block stored is used with no copy.
#[repr(C)]
pub struct KrylithMatrix {
    /// The unknowns in a cell, from 1 to 6.
    pub block_size: usize,
    /// The number of block rows, or of scalar rows if `is_scalar`.
    pub rows: usize,
    /// The number of stored blocks, or of stored values if `is_scalar`.
    pub entries: usize,
    /// 32 or 64: the width of the integers in `row_offsets` and `columns`, which count from 0.
    pub index_bits: u32,
    /// `rows + 1` offsets into `columns`.
    pub row_offsets: *const c_void,
    /// The column of each entry.
    pub columns: *const c_void,
    /// Each entry in turn, a block row by row.
    pub values: *const f64,
    /// The arrays are plain CSR, in which each `block_size` consecutive unknowns belong to one cell.
    pub is_scalar: bool,
}

/// A well, which adds -C^T D^-1 B to the operator. Exactly one of `d`, `d_inverse` and `d_segments` is not null.
#[repr(C)]
pub struct KrylithWell {
    /// The length of `cells`.
    pub perforations: usize,
    /// The well's equations, or each segment's. A well with none adds nothing, and needs no D.
    pub equations: usize,
    /// 32 or 64: the width of the integers in `cells` and `segments`.
    pub index_bits: u32,
    /// The block row of each perforation, in any order. Wells may share cells.
    pub cells: *const c_void,
    /// A row-major block of `equations` x block size for each perforation.
    pub b: *const f64,
    /// Like `b`; it is not transposed.
    pub c: *const f64,
    /// D, row-major, `equations` x `equations`.
    pub d: *const f64,
    /// The inverse of D, likewise.
    pub d_inverse: *const f64,
    /// The D of a multisegment well, with a block row for each segment and a block size of `equations`.
    pub d_segments: *const KrylithMatrix,
    /// With `d_segments`, the segment of each perforation. Otherwise it may be null.
    pub segments: *const c_void,
}

/// The system (A - sum of C^T D^-1 B) x = rhs, with the particulars of one solve.
#[repr(C)]
pub struct KrylithSystem {
    /// A.
    pub matrix: KrylithMatrix,
    /// One value for each scalar row.
    pub rhs: *const f64,
    /// The wells, which may differ at each solve with no new analysis.
    pub wells: *const KrylithWell,
    /// The length of `wells`.
    pub well_count: usize,
    /// CPR's weight for each scalar row, such as true-IMPES ones, or null for quasi-IMPES weights.
    pub cpr_weights: *const f64,
    /// Another matrix of the same size to build the preconditioner from, or null.
    pub preconditioner_matrix: *const KrylithMatrix,
    /// Start from what the solution array holds, instead of from zero.
    pub from_guess: bool,
    /// Use the last solve's preconditioner again, if the pattern is the same.
    pub keep_preconditioner: bool,
}

/// Evaluates `$body` with `$index` as the integer type of that width.
macro_rules! with_index_type {
    ($bits:expr, $index:ident => $body:expr) => {
        match $bits {
            32 => {
                type $index = i32;
                $body
            }
            64 => {
                type $index = i64;
                $body
            }
            bits => Err(Failure::input(format!("`index_bits` is {bits}; it must be 32 or 64"))),
        }
    };
}
pub(crate) use with_index_type;

/// Row offsets, columns and values.
pub(crate) type Compressed<'a, I> = (&'a [I], &'a [I], &'a [f64]);

// The methods below share one contract: each pointer in `self` is null or as its comment describes,
// and `I` is `index_bits` wide.

impl KrylithMatrix {
    pub(crate) fn entry_size(&self) -> usize {
        if self.is_scalar {
            1
        } else {
            self.block_size
        }
    }

    pub(crate) fn scalar_rows(&self) -> usize {
        self.rows.saturating_mul(self.entry_size())
    }

    pub(crate) unsafe fn compressed<I>(&self, arrays: &Arrays) -> Result<Compressed<'_, I>, Failure> {
        let size = self.entry_size();
        // SAFETY: these are the lengths that the fields' comments promise.
        unsafe {
            Ok((
                arrays.input(self.row_offsets.cast(), &[self.rows.saturating_add(1)], "row_offsets")?,
                arrays.input(self.columns.cast(), &[self.entries], "columns")?,
                arrays.input(self.values, &[self.entries, size, size], "values")?,
            ))
        }
    }

    unsafe fn view(&self, arrays: &Arrays) -> Result<Matrix<'_>, Failure> {
        with_index_type!(self.index_bits, I => {
            // SAFETY: `I` is `index_bits` wide.
            let (offsets, columns, values) = unsafe { self.compressed::<I>(arrays) }?;
            let new = if self.is_scalar { Matrix::from_csr } else { Matrix::from_bsr };
            Ok(new(self.block_size, offsets, columns, values)?)
        })
    }

    unsafe fn segment_view(&self, equations: usize, arrays: &Arrays) -> Result<SegmentMatrix<'_>, Failure> {
        if self.entry_size() != equations {
            return Err(Failure::input(format!("`d_segments` must have blocks of {equations}×{equations}")));
        }
        with_index_type!(self.index_bits, I => {
            // SAFETY: `I` is `index_bits` wide.
            let (offsets, columns, values) = unsafe { self.compressed::<I>(arrays) }?;
            Ok(SegmentMatrix::new(equations, offsets, columns, values))
        })
    }
}

impl KrylithWell {
    unsafe fn view<'a, I: Index + 'a>(&'a self, block_size: usize, arrays: &Arrays) -> Result<Well<'a>, Failure> {
        let (blocks, square) = ([self.perforations, self.equations, block_size], [self.equations; 2]);
        let indices = |pointer: *const c_void, name| {
            // SAFETY: `cells` and `segments` hold an index for each perforation.
            unsafe { arrays.input(pointer.cast::<I>(), &[self.perforations], name) }
        };
        let cells = indices(self.cells, "cells")?;
        // SAFETY: these are the lengths that the fields' comments promise, and `d_segments` is a matrix.
        unsafe {
            let (b, c) = (arrays.input(self.b, &blocks, "b")?, arrays.input(self.c, &blocks, "c")?);
            match [self.d.is_null(), self.d_inverse.is_null(), self.d_segments.is_null()] {
                _ if self.equations == 0 => Ok(Well::standard(cells, b, c, &[])),
                [false, true, true] => Ok(Well::standard(cells, b, c, arrays.input(self.d, &square, "d")?)),
                [true, false, true] => {
                    Ok(Well::with_inverse(cells, b, c, arrays.input(self.d_inverse, &square, "d_inverse")?))
                }
                [true, true, false] => {
                    let d = pointers::value(self.d_segments, "d_segments")?.segment_view(self.equations, arrays)?;
                    Ok(Well::multisegment(cells, indices(self.segments, "segments")?, b, c, d))
                }
                _ => Err(Failure::input("give exactly one of `d`, `d_inverse` and `d_segments`")),
            }
        }
    }
}

/// A system's arrays, borrowed.
pub(crate) struct Borrowed<'a> {
    without_wells: System<'a>,
    pub rhs: &'a [f64],
    pub wells: Vec<Well<'a>>,
    pub cpr_weights: Option<&'a [f64]>,
    /// With local columns.
    pub neighbours: Option<Vec<Neighbour<'a>>>,
}

impl Borrowed<'_> {
    pub(crate) fn system(&self) -> System<'_> {
        let system = self.without_wells.wells(&self.wells);
        self.neighbours.as_ref().map_or(system, |neighbours| system.neighbours(neighbours))
    }
}

impl KrylithSystem {
    pub(crate) unsafe fn borrow(&self, arrays: &Arrays) -> Result<Borrowed<'_>, Failure> {
        let rows = [self.matrix.scalar_rows()];
        // SAFETY: these are the lengths that the fields' comments promise, and each part keeps the
        // contract of the whole.
        unsafe {
            let mut system = System::new(self.matrix.view(arrays)?);
            let rhs = arrays.input(self.rhs, &rows, "rhs")?;
            let mut wells = Vec::new();
            for (index, well) in arrays.input(self.wells, &[self.well_count], "wells")?.iter().enumerate() {
                let view = with_index_type!(well.index_bits, I => well.view::<I>(self.matrix.block_size, arrays));
                wells.push(view.map_err(|Failure(_, cause)| Failure::input(format!("well {index}: {cause}")))?);
            }
            let mut cpr_weights = None;
            if !self.cpr_weights.is_null() {
                let weights = arrays.input(self.cpr_weights, &rows, "cpr_weights")?;
                (system, cpr_weights) = (system.cpr_weights(weights), Some(weights));
            }
            if !self.preconditioner_matrix.is_null() {
                let matrix = pointers::value(self.preconditioner_matrix, "preconditioner_matrix")?;
                system = system.preconditioner_matrix(matrix.view(arrays)?);
            }
            if self.from_guess {
                system = system.from_guess();
            }
            if self.keep_preconditioner {
                system = system.keep_preconditioner();
            }
            Ok(Borrowed { without_wells: system, rhs, wells, cpr_weights, neighbours: None })
        }
    }
}
