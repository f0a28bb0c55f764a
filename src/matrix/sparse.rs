//! A scalar sparse matrix in `f32`, as the multigrid plan makes them.

use std::ops::Range;

use crate::host::{Workers, pieces, zeros};

#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Entry {
    pub column: u32,
    pub value: f32,
}

/// CSR. A row's columns are distinct, and in any order.
pub(crate) struct Sparse {
    pub offsets: Vec<u32>,
    pub entries: Vec<Entry>,
    pub columns: usize,
}

impl Sparse {
    /// With no rows yet.
    pub fn new(columns: usize) -> Self {
        Self { offsets: vec![0], entries: Vec::new(), columns }
    }

    /// `fill` appends the entries of one row.
    pub fn from_rows(
        [rows, columns]: [usize; 2],
        workers: &Workers,
        fill: impl Fn(usize, &mut Vec<Entry>) + Sync,
    ) -> Self {
        let parts = workers.map(pieces(0..rows, 4096), |rows| {
            let mut part = Self::new(columns);
            part.entries.reserve(8 * rows.len());
            for row in rows {
                fill(row, &mut part.entries);
                part.end_row();
            }
            part
        });
        Self::stacked(parts, columns, workers)
    }

    /// The rows of each part, one part after another.
    pub fn stacked(parts: Vec<Self>, columns: usize, workers: &Workers) -> Self {
        let entries = workers.concat(&parts.iter().map(|part| &part.entries[..]).collect::<Vec<_>>());
        Self { offsets: Self::stacked_offsets(&parts), entries, columns }
    }

    pub fn stacked_offsets(parts: &[Self]) -> Vec<u32> {
        let mut offsets = Vec::with_capacity(1 + parts.iter().map(Self::rows).sum::<usize>());
        offsets.push(0);
        for part in parts {
            let before = offsets[offsets.len() - 1];
            offsets.extend(part.offsets[1..].iter().map(|offset| before + offset));
        }
        offsets
    }

    /// The entries since the last call make a row.
    pub fn end_row(&mut self) {
        self.offsets.push(self.entries.len() as u32);
    }

    /// Adds empty rows, or drops the last ones.
    pub fn resize(&mut self, rows: usize) {
        self.offsets.resize(rows + 1, self.entries.len() as u32);
        self.entries.truncate(self.offsets[rows] as usize);
    }

    pub fn used_columns(&self) -> impl Iterator<Item = usize> {
        self.entries.iter().map(|entry| entry.column as usize)
    }

    pub fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    #[inline(always)]
    pub fn range(&self, row: usize) -> Range<usize> {
        self.offsets[row] as usize..self.offsets[row + 1] as usize
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &[Entry] {
        &self.entries[self.range(row)]
    }

    /// Of the first `rows`.
    pub fn transposed(&self, rows: usize) -> Self {
        let (mut offsets, count) = (zeros::<u32>(self.columns + 2), self.offsets[rows] as usize);
        self.entries[..count].iter().for_each(|entry| offsets[entry.column as usize + 2] += 1);
        for column in 2..offsets.len() {
            offsets[column] += offsets[column - 1];
        }
        let mut entries = zeros(count);
        for row in 0..rows {
            for &Entry { column, value } in self.row(row) {
                let next = &mut offsets[column as usize + 1];
                entries[*next as usize] = Entry { column: row as u32, value };
                *next += 1;
            }
        }
        offsets.pop();
        Self { offsets, entries, columns: rows }
    }
}
