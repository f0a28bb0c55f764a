//! One step's values, in the order of the pattern.

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rustc_hash::FxHashMap;

use super::pattern::Pattern;
use super::structure::Structure;
use super::view::Matrix;
use crate::host::Workers;
use crate::model::{InputError, Place};
use crate::simd::prefetch;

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
    /// The diagonal blocks of the ghosts that split wells perforate.
    pub(super) ghost_diagonals: FxHashMap<usize, Vec<f64>>,
}

impl<'a> Values<'a> {
    pub fn new(
        structure: &'a Structure,
        matrix: &'a Matrix<'a>,
        workers: &'a Workers,
        spare: &'a Mutex<Vec<f64>>,
    ) -> Self {
        Self {
            pattern: &structure.pattern,
            structure,
            matrix,
            workers,
            spare,
            stored: OnceLock::new(),
            ghost_diagonals: FxHashMap::default(),
        }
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

    pub fn write_rows(&self, rows: Range<usize>, out: &mut [f64]) {
        self.structure.write_rows(self.matrix, rows, out);
    }

    pub fn lie_in_place(&self) -> bool {
        self.structure.in_place(self.matrix).is_some()
    }

    #[inline(always)]
    pub fn with_diagonal<R>(&self, cell: usize, read: impl FnOnce(&[f64]) -> R) -> R {
        let Some(entry) = self.pattern.diagonal.get(cell) else { return read(&self.ghost_diagonals[&cell]) };
        let (at, area) = ((entry - self.pattern.offsets[cell]) as usize, self.pattern.area());
        self.with_rows(cell..cell + 1, |row| read(&row[at * area..][..area]))
    }

    /// Asks for the start of a row that will soon be read.
    pub fn prefetch_row(&self, row: usize) {
        let values =
            self.structure.in_place(self.matrix).map_or(&[][..], |all| &all[self.pattern.values_of(&(row..row + 1))]);
        values.iter().step_by(8).take(8).for_each(|value| prefetch(value));
        prefetch(&self.pattern.diagonal[row]);
    }

    pub fn check_finite(&self, place: fn(usize, usize) -> Place) -> Result<(), InputError> {
        let check = |rows: Range<usize>| {
            let first = self.pattern.values_of(&rows).start;
            self.with_rows(rows, |values| {
                InputError::check_finite(values, |at| {
                    let (row, column) = self.pattern.locate(first + at);
                    place(row, self.structure.naming.name(column as u32, self.pattern.block_size) as usize)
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
