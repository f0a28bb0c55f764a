//! A well as the caller holds it.

use crate::matrix::indices::{Index, Indices};

/// One well, in the caller's own arrays. It adds −CᵀD⁻¹B to the operator.
///
/// `b` and `c` hold one row-major (well equations × block size) block for each entry of `cells`;
/// C is not transposed. Cells may come in any order and repeat, and wells may share cells.
#[derive(Clone, Copy, Debug)]
pub struct Well<'a> {
    pub(crate) cells: Indices<'a>,
    pub(crate) b: &'a [f64],
    pub(crate) c: &'a [f64],
    pub(crate) d: WellMatrix<'a>,
    /// That of the well which it is a part of.
    pub(crate) id: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum WellMatrix<'a> {
    Dense(&'a [f64]),
    Inverse(&'a [f64]),
    Segmented { segments: Indices<'a>, d: SegmentMatrix<'a> },
}

impl<'a> WellMatrix<'a> {
    pub(super) fn values(&self) -> &'a [f64] {
        let (Self::Dense(values) | Self::Inverse(values) | Self::Segmented { d: SegmentMatrix { values, .. }, .. }) =
            self;
        values
    }
}

/// The D of a multisegment well: block CSR over its segments, not inverted.
#[derive(Clone, Copy, Debug)]
pub struct SegmentMatrix<'a> {
    pub(crate) equations: usize,
    pub(crate) offsets: Indices<'a>,
    pub(crate) columns: Indices<'a>,
    pub(crate) values: &'a [f64],
}

impl<'a> SegmentMatrix<'a> {
    /// Borrows block-CSR arrays with row-major blocks of `equations` × `equations`.
    pub fn new(equations: usize, row_offsets: &'a [impl Index], columns: &'a [impl Index], values: &'a [f64]) -> Self {
        Self { equations, offsets: Index::indices(row_offsets), columns: Index::indices(columns), values }
    }
}

impl<'a> Well<'a> {
    /// A standard well with the square, row-major matrix `d`.
    pub fn standard(cells: &'a [impl Index], b: &'a [f64], c: &'a [f64], d: &'a [f64]) -> Self {
        Self { cells: Index::indices(cells), b, c, d: WellMatrix::Dense(d), id: None }
    }

    /// A standard well whose D is already inverted, as OPM Flow hands it over.
    pub fn with_inverse(cells: &'a [impl Index], b: &'a [f64], c: &'a [f64], d_inverse: &'a [f64]) -> Self {
        Self { cells: Index::indices(cells), b, c, d: WellMatrix::Inverse(d_inverse), id: None }
    }

    /// A multisegment well. `segments` names the segment of each entry of `cells`.
    pub fn multisegment(
        cells: &'a [impl Index],
        segments: &'a [impl Index],
        b: &'a [f64],
        c: &'a [f64],
        d: SegmentMatrix<'a>,
    ) -> Self {
        Self {
            cells: Index::indices(cells),
            b,
            c,
            d: WellMatrix::Segmented { segments: Index::indices(segments), d },
            id: None,
        }
    }

    /// A bound on what it takes once prepared, unless its D fills in.
    pub(super) fn most_bytes(&self) -> usize {
        32 * (self.b.len() + self.c.len()) + 96 * self.d.values().len() + 256 * self.cells.len()
    }

    /// Makes this one part of a well that is split over ranks. All parts with the same `id` are one well.
    /// Each has the perforations in its rank's own cells, if any, and the whole of D.
    #[must_use]
    pub fn part_of(self, id: u64) -> Self {
        Self { id: Some(id), ..self }
    }
}
