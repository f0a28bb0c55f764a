//! A block-CSR matrix that owns its arrays.

/// A square block-CSR matrix that owns its arrays, as read from a file or generated.
#[derive(Clone, Debug, PartialEq)]
pub struct OwnedMatrix {
    /// The number of rows, and of columns, in each block.
    pub block_size: usize,
    /// Block row `i` holds the blocks `row_offsets[i]..row_offsets[i + 1]`.
    pub row_offsets: Vec<u32>,
    /// The block column of each block, from 0.
    pub columns: Vec<u32>,
    /// The blocks one after another, each in row-major order.
    pub values: Vec<f64>,
}

impl OwnedMatrix {
    /// The number of block rows.
    pub fn block_rows(&self) -> usize {
        self.row_offsets.len().saturating_sub(1)
    }

    /// The number of scalar rows, which is the length of a right-hand side.
    pub fn rows(&self) -> usize {
        self.block_rows() * self.block_size
    }
}
