//! One step's values, in the order of the pattern.

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::{Matrix, Pattern, Structure};
use crate::workers::Workers;
use crate::{InputError, Place};

/// Borrows the caller's values. Those that must be gathered or assembled are made piece by piece
/// for a back end that streams them, and stored only if something asks for them all.
pub(crate) struct Values<'a> {
    pub pattern: &'a Arc<Pattern>,
    structure: &'a Structure,
    matrix: &'a Matrix<'a>,
    workers: &'a Workers,
    /// Keeps the memory of `stored` from one step to the next.
    spare: &'a Mutex<Vec<f64>>,
    stored: OnceLock<Vec<f64>>,
}

impl<'a> Values<'a> {
    pub fn new(
        structure: &'a Structure,
        matrix: &'a Matrix<'a>,
        workers: &'a Workers,
        spare: &'a Mutex<Vec<f64>>,
    ) -> Self {
        Self { pattern: &structure.pattern, structure, matrix, workers, spare, stored: OnceLock::new() }
    }

    pub fn all(&self) -> &[f64] {
        self.structure.in_place(self.matrix).unwrap_or_else(|| {
            self.stored.get_or_init(|| {
                let mut values = std::mem::take(&mut *self.spare.lock().unwrap_or_else(PoisonError::into_inner));
                self.structure.write_all(self.matrix, self.workers, &mut values);
                values
            })
        })
    }

    pub fn with_rows<R>(&self, rows: Range<usize>, read: impl FnOnce(&[f64]) -> R) -> R {
        let range = self.pattern.values_of(&rows);
        match self.structure.in_place(self.matrix).or(self.stored.get().map(Vec::as_slice)) {
            Some(all) => read(&all[range]),
            None => {
                let mut piece = vec![0.0; range.len()];
                self.structure.write_rows(self.matrix, rows, &mut piece);
                read(&piece)
            }
        }
    }

    /// The largest magnitude in a few rows spread over the matrix.
    pub fn typical_magnitude(&self) -> f64 {
        let rows = self.pattern.rows();
        let largest = |values: &[f64]| values.iter().fold(0.0, |largest, value| value.abs().max(largest));
        let sample = (0..rows).step_by(rows.div_ceil(16).max(1));
        sample.map(|row| self.with_rows(row..row + 1, largest)).fold(0.0, f64::max)
    }

    /// The share of the blocks beside the diagonal that are not all zero, in a sample of the rows.
    pub fn coupled_share(&self) -> f64 {
        let (pattern, mut blocks, mut coupled) = (self.pattern, 0, 0);
        // An odd step, so that the sample does not keep to one edge of a grid.
        for row in (0..pattern.rows()).step_by((pattern.rows() / 60) | 1) {
            self.with_rows(row..row + 1, |values| {
                for (entry, _) in pattern.neighbours(row) {
                    let block = &values[(entry - pattern.entries(row).start) * pattern.area()..][..pattern.area()];
                    blocks += 1;
                    coupled += u32::from(block.iter().any(|&value| value != 0.0));
                }
            });
        }
        if blocks == 0 { 1.0 } else { f64::from(coupled) / f64::from(blocks) }
    }

    pub fn check_finite(&self, place: fn(usize, usize) -> Place) -> Result<(), InputError> {
        let check = |rows: Range<usize>| {
            let first = self.pattern.values_of(&rows).start;
            self.with_rows(rows, |values| {
                InputError::check_finite(values, |at| {
                    let (row, column) = self.pattern.locate(first + at);
                    place(row, column)
                })
            })
        };
        self.workers.map(self.pattern.jobs(), check).into_iter().collect()
    }
}

impl Drop for Values<'_> {
    fn drop(&mut self) {
        if let Some(values) = self.stored.take() {
            *self.spare.lock().unwrap_or_else(PoisonError::into_inner) = values;
        }
    }
}
