//! The sparsity pattern that all inner code works on.

use std::ops::Range;

/// Block CSR with rising columns in each row, and every diagonal block present.
///
/// On one of several ranks, the columns past the last row are ghosts. Some may stand first in a row, as they
/// do where the caller's global columns rise.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Pattern {
    pub block_size: usize,
    pub offsets: Vec<u32>,
    pub columns: Vec<u32>,
    /// The entry that holds each row's diagonal block.
    pub diagonal: Vec<u32>,
    /// The rows in runs that suit one thread. Finding them takes as long as a kernel on many threads.
    jobs: Vec<Range<usize>>,
}

impl Pattern {
    /// From rows that rise and hold their diagonal.
    pub fn new(block_size: usize, offsets: Vec<u32>, columns: Vec<u32>) -> Self {
        let mut pattern = Self::with_diagonal(block_size, offsets, columns, Vec::new());
        let diagonal = |row| pattern.find(row, row).expect("the diagonal is stored") as u32;
        pattern.diagonal = (0..pattern.rows()).map(diagonal).collect();
        pattern
    }

    pub fn with_diagonal(block_size: usize, offsets: Vec<u32>, columns: Vec<u32>, diagonal: Vec<u32>) -> Self {
        const VALUES_IN_A_JOB: usize = 40_000;
        let mut pattern = Self { block_size, offsets, columns, diagonal, jobs: Vec::new() };
        pattern.jobs = pattern.runs(0..pattern.rows(), VALUES_IN_A_JOB / (pattern.area() + 2)).collect();
        pattern
    }

    /// The number of block rows.
    pub fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    pub fn unknowns(&self) -> usize {
        self.rows() * self.block_size
    }

    /// The number of values in a block.
    pub fn area(&self) -> usize {
        self.block_size * self.block_size
    }

    #[inline(always)]
    pub fn entries(&self, row: usize) -> Range<usize> {
        self.offsets[row] as usize..self.offsets[row + 1] as usize
    }

    #[inline(always)]
    pub fn entries_of(&self, rows: &Range<usize>) -> Range<usize> {
        self.offsets[rows.start] as usize..self.offsets[rows.end] as usize
    }

    /// Where the values of `rows` lie.
    pub fn values_of(&self, rows: &Range<usize>) -> Range<usize> {
        let entries = self.entries_of(rows);
        entries.start * self.area()..entries.end * self.area()
    }

    /// The entry and the column of each block beside the diagonal, but for the ghosts.
    #[inline(always)]
    pub fn neighbours(&self, row: usize) -> impl Iterator<Item = (usize, usize)> + Clone {
        let is_neighbour = move |&(_, column): &(usize, usize)| column != row && column < self.rows();
        self.entries(row).map(|entry| (entry, self.columns[entry] as usize)).filter(is_neighbour)
    }

    /// It does not find the ghosts that stand first.
    #[inline]
    pub fn find(&self, row: usize, column: usize) -> Option<usize> {
        let mut entries = self.entries(row);
        while self.columns[entries.start] as usize >= self.rows() {
            entries.start += 1;
        }
        self.columns[entries.clone()].binary_search(&(column as u32)).ok().map(|at| entries.start + at)
    }

    /// The scalar row and column of a position in the array of values.
    pub fn locate(&self, value: usize) -> (usize, usize) {
        let (entry, within, size) = (value / self.area(), value % self.area(), self.block_size);
        let row = self.offsets.partition_point(|&offset| offset as usize <= entry) - 1;
        (row * size + within / size, self.columns[entry] as usize * size + within % size)
    }

    /// `rows` in runs of at most `entries` blocks. A longer row is a run of its own.
    pub fn runs(&self, rows: Range<usize>, entries: usize) -> impl Iterator<Item = Range<usize>> + Clone {
        let mut start = rows.start;
        std::iter::from_fn(move || {
            let limit = (self.offsets[start] as usize).saturating_add(entries);
            let fitting = self.offsets[start + 1..=rows.end].partition_point(|&end| end as usize <= limit);
            let run = start..rows.end.min(start + fitting.max(1));
            start = run.end;
            (!run.is_empty()).then_some(run)
        })
    }

    /// All rows, in runs that suit one thread.
    pub fn jobs(&self) -> impl Iterator<Item = Range<usize>> + Clone {
        self.jobs.iter().cloned()
    }

    pub fn jobs_in(&self, rows: Range<usize>) -> impl Iterator<Item = Range<usize>> + Clone {
        let clipped = move |job: Range<usize>| job.start.max(rows.start)..job.end.min(rows.end);
        self.jobs().map(clipped).filter(|job| !job.is_empty())
    }
}
