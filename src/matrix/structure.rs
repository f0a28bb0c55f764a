//! The analysis of the caller's index arrays: the checks, and the way into a [`Pattern`].

use std::ops::Range;
use std::sync::Arc;

use super::naming::Naming;
use super::pattern::Pattern;
use super::view::{Matrix, Source};
use crate::host::{Workers, headroom, pieces, take_front, zeros};
use crate::model::InputError;

/// Positions of values are 32 bits wide on every device.
const MAX_VALUES: usize = u32::MAX as usize;
/// The top bit of a row number is a flag on the device.
const MAX_ROWS: usize = i32::MAX as usize;

pub(crate) struct Structure {
    pub pattern: Arc<Pattern>,
    pub naming: Naming,
    /// The caller's columns, if they are global.
    names: Option<Vec<u64>>,
    /// Present unless the caller's arrays are the pattern itself.
    gather: Option<Gather>,
}

/// The caller's arrays, and where each of their entries is added in the pattern's values.
struct Gather {
    entry_size: usize,
    offsets: Vec<u32>,
    columns: Vec<u32>,
    targets: Vec<u32>,
}

impl Structure {
    pub fn analyse(matrix: &Matrix, naming: Naming, workers: &Workers) -> Result<Self, InputError> {
        InputError::check_limit("the number of rows", matrix.rows() + naming.ghosts() * matrix.block_size, MAX_ROWS)?;
        InputError::check_limit("the number of stored values", matrix.stored_values(), MAX_VALUES)?;
        let _headroom =
            headroom(if naming.is_global() { 12 } else { 4 } * matrix.columns.len() + 16 * matrix.offsets.len());
        let (offsets, columns) =
            (matrix.offsets.narrowed(), naming.numbers(matrix.columns, matrix.entries_in_a_cell()));
        check_offsets(matrix, &offsets)?;
        let names = naming.is_global().then(|| matrix.columns.mapped(|column| column as u64));
        let in_order = workers
            .map(pieces(0..offsets.len() - 1, 8192), |rows| check_columns(matrix, &naming, &offsets, &columns, rows));
        let in_order = in_order.into_iter().try_fold(true, |all, run| run.map(|run| all && run))?;
        if in_order && matrix.entry_size == matrix.block_size {
            return Ok(Self {
                pattern: Arc::new(Pattern::new(matrix.block_size, offsets, columns)),
                naming,
                names,
                gather: None,
            });
        }
        let _headroom = headroom(20 * columns.len() + 24 * offsets.len());
        let mut gather = Gather { entry_size: matrix.entry_size, offsets, columns, targets: Vec::new() };
        let pattern = gather.block_pattern(matrix.block_size)?;
        gather.targets = workers.map(pattern.jobs(), |rows| gather.targets_in(&pattern, rows)).concat();
        Ok(Self { pattern: Arc::new(pattern), naming, names, gather: Some(gather) })
    }

    /// Whether `matrix` has the index arrays that were analysed, compared in full.
    pub fn describes(&self, matrix: &Matrix, workers: &Workers) -> bool {
        let (entry_size, offsets, columns) = match &self.gather {
            Some(gather) => (gather.entry_size, &gather.offsets, &gather.columns),
            None => (self.pattern.block_size, &self.pattern.offsets, &self.pattern.columns),
        };
        let parts = |known: &[u32]| pieces(0..known.len(), 1 << 15);
        let parts = parts(offsets).map(|part| (true, part)).chain(parts(columns).map(|part| (false, part)));
        let is_same = |(of_offsets, part): (bool, Range<usize>)| match (of_offsets, &self.names) {
            (true, _) => matrix.offsets.continues_with(part.start, &offsets[part]),
            (_, None) => matrix.columns.continues_with(part.start, &columns[part]),
            (_, Some(names)) => matrix.columns.continues_with(part.start, &names[part]),
        };
        (matrix.block_size, matrix.entry_size) == (self.pattern.block_size, entry_size)
            && (matrix.offsets.len(), matrix.columns.len()) == (offsets.len(), columns.len())
            && !workers.map(parts, is_same).contains(&false)
    }

    /// The caller's values, if they lie as the pattern wants them.
    pub(super) fn in_place<'a>(&self, matrix: &Matrix<'a>) -> Option<&'a [f64]> {
        match (matrix.source, &self.gather) {
            (Source::Stored(values), None) => Some(values),
            _ => None,
        }
    }

    /// Writes the values of the block rows `rows`, as the pattern wants them.
    pub(super) fn write_rows(&self, matrix: &Matrix, rows: Range<usize>, out: &mut [f64]) {
        if self.in_place(matrix).is_none() {
            out.fill(0.0);
        }
        match (&self.gather, matrix.source) {
            (None, Source::Stored(values)) => out.copy_from_slice(&values[self.pattern.values_of(&rows)]),
            (None, Source::Assembled(assemble)) => assemble(rows, out),
            (Some(gather), source) => {
                let entries = gather.entries_of(&rows, self.pattern.block_size);
                let area = gather.entry_size.pow(2);
                let mut assembled = Vec::new();
                let given = match source {
                    Source::Stored(values) => &values[entries.start * area..entries.end * area],
                    Source::Assembled(assemble) => {
                        assembled.resize(entries.len() * area, 0.0);
                        assemble(rows.clone(), &mut assembled);
                        &assembled
                    }
                };
                let first = self.pattern.values_of(&rows).start;
                for (entry, &target) in given.chunks_exact(area).zip(&gather.targets[entries]) {
                    let sums = &mut out[target as usize - first..][..area];
                    sums.iter_mut().zip(entry).for_each(|(sum, value)| *sum += value);
                }
            }
        }
    }

    pub(super) fn write_all(&self, matrix: &Matrix, workers: &Workers, out: &mut Vec<f64>) {
        if out.is_empty() {
            *out = zeros(self.pattern.columns.len() * self.pattern.area());
        }
        let mut rest = &mut out[..];
        let jobs = self.pattern.jobs().map(|rows| (take_front(&mut rest, self.pattern.values_of(&rows).len()), rows));
        workers.map(jobs, |(out, rows)| self.write_rows(matrix, rows, out));
    }
}

fn check_offsets(matrix: &Matrix, offsets: &[u32]) -> Result<(), InputError> {
    let entries = matrix.columns.len();
    let wrong = |index: usize| {
        let offset = offsets[index] as usize;
        let floor = if index + 1 == offsets.len() { entries } else { offsets[index.saturating_sub(1)] as usize };
        let ceiling = if index == 0 { 0 } else { entries };
        offset < floor || offset > ceiling
    };
    match (0..offsets.len()).find(|&index| wrong(index)) {
        Some(index) => Err(InputError::RowOffset { index, offset: matrix.offsets.get(index), entries }),
        None => Ok(()),
    }
}

/// Whether each of `rows` rises and holds its diagonal.
fn check_columns(
    matrix: &Matrix,
    naming: &Naming,
    offsets: &[u32],
    columns: &[u32],
    rows: Range<usize>,
) -> Result<bool, InputError> {
    let ratio = matrix.entries_in_a_cell();
    let (count, name) = (offsets.len() - 1 + naming.ghosts() * ratio, |&number: &u32| naming.name(number, ratio));
    let mut in_order = true;
    for row in rows {
        let start = offsets[row] as usize;
        let own = &columns[start..offsets[row + 1] as usize];
        if let Some(at) = own.iter().position(|&column| column as usize >= count) {
            return Err(InputError::Column {
                row,
                column: matrix.columns.get(start + at),
                columns: naming.range() * ratio,
            });
        }
        let rises = own.is_sorted_by(|a, b| a < b) || own.is_sorted_by(|a, b| name(a) < name(b));
        in_order &= rises && own.contains(&(row as u32));
    }
    Ok(in_order)
}

impl Gather {
    fn entries_of(&self, block_rows: &Range<usize>, block_size: usize) -> Range<usize> {
        let ratio = block_size / self.entry_size;
        self.offsets[block_rows.start * ratio] as usize..self.offsets[block_rows.end * ratio] as usize
    }

    fn block_pattern(&self, block_size: usize) -> Result<Pattern, InputError> {
        let ratio = block_size / self.entry_size;
        let (mut offsets, mut columns, mut own) = (vec![0], Vec::new(), Vec::new());
        for row in 0..(self.offsets.len() - 1) / ratio {
            own.clear();
            own.push(row as u32);
            own.extend(self.columns[self.entries_of(&(row..row + 1), block_size)].iter().map(|c| c / ratio as u32));
            own.sort_unstable();
            own.dedup();
            columns.extend(&own);
            let values = columns.len().saturating_mul(block_size * block_size);
            InputError::check_limit("the number of values in whole blocks", values, MAX_VALUES)?;
            offsets.push(columns.len() as u32);
        }
        Ok(Pattern::new(block_size, offsets, columns))
    }

    fn targets_in(&self, pattern: &Pattern, block_rows: Range<usize>) -> Vec<u32> {
        let ratio = pattern.block_size / self.entry_size;
        let row_targets = |row: usize| {
            self.columns[self.offsets[row] as usize..self.offsets[row + 1] as usize].iter().map(move |&column| {
                let column = column as usize;
                let block = pattern.find(row / ratio, column / ratio).expect("the pattern holds every entry");
                (block * pattern.area() + row % ratio * pattern.block_size + column % ratio) as u32
            })
        };
        (block_rows.start * ratio..block_rows.end * ratio).flat_map(row_targets).collect()
    }
}
