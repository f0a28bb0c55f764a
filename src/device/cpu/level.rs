//! One multigrid level, with eight rows side by side. Taken one by one its rows are so short and
//! uneven that most of the time goes into mispredicting their ends.

use std::array::from_fn;
use std::ops::Range;

use crate::host::Workers;
use crate::matrix::block::{cells, cells_mut};
use crate::plan::Hierarchy;
use crate::plan::cycle::DAMPING;
use crate::simd::{Real, vectorised};

const LANES: usize = 8;
const SLICES_IN_A_JOB: usize = 40;

type Lanes<T> = [T; LANES];

/// A list for each row. Those of a slice are padded to one length.
struct Slices {
    offsets: Vec<usize>,
    items: Vec<Lanes<u32>>,
}

impl Slices {
    fn new<I: Iterator<Item = u32>>(rows: usize, padding: u32, list: impl Fn(usize) -> I) -> Self {
        let (mut offsets, mut items) = (vec![0], Vec::new());
        for first in (0..rows).step_by(LANES) {
            let start = items.len();
            for row in first..rows.min(first + LANES) {
                for (at, item) in (start..).zip(list(row)) {
                    if at == items.len() {
                        items.push([padding; LANES]);
                    }
                    items[at][row - first] = item;
                }
            }
            offsets.push(items.len());
        }
        Self { offsets, items }
    }

    #[inline(always)]
    fn of(&self, slice: usize) -> Range<usize> {
        self.offsets[slice]..self.offsets[slice + 1]
    }
}

#[inline(always)]
fn gather<T: Real>(values: &[T], at: &Lanes<u32>) -> Lanes<T> {
    let mut lanes = [T::ZERO; LANES];
    for lane in 0..LANES {
        lanes[lane] = values[at[lane] as usize];
    }
    lanes
}

/// Sets each slice of `out` to `value` of its index.
#[inline(always)]
fn fill<T: Real>(out: &mut [T], workers: &Workers, value: impl Fn(usize) -> Lanes<T> + Sync) {
    workers.map(cells_mut::<T, LANES>(out).chunks_mut(SLICES_IN_A_JOB).enumerate(), |(job, out)| {
        vectorised!(for (at, out) in out.iter_mut().enumerate() {
            *out = value(job * SLICES_IN_A_JOB + at);
        })
    });
}

/// The matrix, in difference form.
struct Operator<T> {
    /// Beside the diagonal.
    columns: Slices,
    values: Vec<T>,
    row_sums: Vec<T>,
}

impl<T: Real> Operator<T> {
    #[inline(always)]
    fn residual(&self, rhs: &[T], x: &[T], slice: usize) -> Lanes<T> {
        let [mut rest, own, sums] = [cells::<T, LANES>(rhs)[slice], cells(x)[slice], cells(&self.row_sums)[slice]];
        for lane in 0..LANES {
            rest[lane] -= sums[lane] * own[lane];
        }
        let entries = self.columns.of(slice);
        for (values, columns) in
            cells::<T, LANES>(&self.values)[entries.clone()].iter().zip(&self.columns.items[entries])
        {
            let others = gather(x, columns);
            for lane in 0..LANES {
                rest[lane] -= values[lane] * (others[lane] - own[lane]);
            }
        }
        rest
    }
}

/// Its vectors fill whole slices, and end in a zero for what belongs to no row.
pub(super) struct Level<T> {
    operator: Operator<T>,
    /// Where the operator's values and row sums come from, among the entries of the hierarchy.
    value_entries: Vec<Lanes<u32>>,
    sum_entries: Vec<Lanes<u32>>,
    /// Counted in the level before, and in the next.
    members: Slices,
    aggregate: Vec<Lanes<u32>>,
    smoother: Vec<T>,
    pub rhs: Vec<T>,
    pub copies: [Vec<T>; 2],
    /// A residual or a corrected solution.
    pub scratch: Vec<T>,
}

/// The index of the zero that ends a vector of `rows`.
pub(super) fn nowhere(rows: usize) -> usize {
    rows.next_multiple_of(LANES)
}

impl<T: Real> Level<T> {
    /// `zero_entry` is one whose value stays zero.
    pub fn new(h: &Hierarchy, level: usize, zero_entry: u32) -> Self {
        let (rows, first) = (h.levels[level].len(), h.levels[level].start);
        let entries = |row: usize| h.entries_of(&(first + row..first + row + 1)).map(|entry| entry as u32);
        let column = |entry: u32| h.columns.items[entry as usize] - first as u32;
        let beside = Slices::new(rows, zero_entry, |row| entries(row).filter(move |&at| column(at) != row as u32));
        let columns = beside.items.iter().map(|at| at.map(|entry| if entry == zero_entry { 0 } else { column(entry) }));
        let each_row = |padding: u32, item: &dyn Fn(usize) -> Option<u32>| -> Vec<Lanes<u32>> {
            let padded = |row| Some(row).filter(|&row| row < rows).and_then(item).unwrap_or(padding);
            (0..rows).step_by(LANES).map(|first| from_fn(|lane| padded(first + lane))).collect()
        };
        let fine = level.checked_sub(1).map_or(0..h.cells.rows(), |before| h.levels[before].clone());
        let coarse = h.levels.get(level + 1).cloned().unwrap_or_default();
        let in_coarse = |row: usize| Some(h.aggregate[first + row] as usize).filter(|at| coarse.contains(at));
        let zeros = || vec![T::ZERO; nowhere(rows) + 1];
        Self {
            operator: Operator {
                values: vec![T::ZERO; beside.items.len() * LANES],
                columns: Slices { items: columns.collect(), offsets: beside.offsets },
                row_sums: zeros(),
            },
            value_entries: beside.items,
            sum_entries: each_row(zero_entry, &|row| entries(row).find(|&entry| column(entry) == row as u32)),
            members: Slices::new(rows, nowhere(fine.len()) as u32, |row| {
                h.members.get(first + row).iter().map(|member| member - fine.start as u32)
            }),
            aggregate: each_row(nowhere(coarse.len()) as u32, &|row| {
                in_coarse(row).map(|at| (at - coarse.start) as u32)
            }),
            smoother: zeros(),
            rhs: zeros(),
            copies: [zeros(), zeros()],
            scratch: zeros(),
        }
    }

    /// Takes its share of the hierarchy's `entries`.
    pub fn refresh(&mut self, entries: &[T], workers: &Workers) {
        let Self { operator, value_entries, sum_entries, smoother, .. } = self;
        fill(
            &mut operator.values,
            workers,
            #[inline(always)]
            |at| gather(entries, &value_entries[at]),
        );
        fill(
            &mut operator.row_sums,
            workers,
            #[inline(always)]
            |slice| gather(entries, &sum_entries[slice]),
        );
        fill(smoother, workers, |slice| {
            let (mut diagonal, mut others) = (cells::<T, LANES>(&operator.row_sums)[slice].map(T::wide), [0.0; LANES]);
            for values in &cells::<T, LANES>(&operator.values)[operator.columns.of(slice)] {
                for lane in 0..LANES {
                    diagonal[lane] -= values[lane].wide();
                    others[lane] += values[lane].wide().abs();
                }
            }
            from_fn(|lane| {
                // Half the row's magnitude where that is more, which keeps Jacobi from diverging.
                let size = diagonal[lane].abs().max((diagonal[lane].abs() + others[lane]) / 2.0);
                T::of(if size > 0.0 { DAMPING / size.copysign(diagonal[lane]) } else { 0.0 })
            })
        });
    }

    /// Sums `fine` over the aggregates, and takes the first smoothing step.
    pub fn restrict(&mut self, fine: &[T], workers: &Workers) {
        let Self { members, smoother, rhs, copies: [x, _], .. } = self;
        let [rhs, x] = [rhs, x].map(|vector| cells_mut::<T, LANES>(vector).chunks_mut(SLICES_IN_A_JOB));
        workers.map(rhs.zip(x).enumerate(), |(job, (rhs, x))| {
            vectorised!(for (slice, (rhs, x)) in (job * SLICES_IN_A_JOB..).zip(rhs.iter_mut().zip(x)) {
                let mut sum = [T::ZERO; LANES];
                for members in &members.items[members.of(slice)] {
                    sum.iter_mut().zip(gather(fine, members)).for_each(|(sum, term)| *sum += term);
                }
                let smoother = cells::<T, LANES>(smoother)[slice];
                (*rhs, *x) = (sum, from_fn(|lane| smoother[lane] * sum[lane]));
            })
        });
    }

    /// Leaves the residual of `copy` in `scratch`.
    pub fn find_residual(&mut self, copy: usize, workers: &Workers) {
        let Self { operator, rhs, copies, scratch, .. } = self;
        let x = &copies[copy][..];
        fill(
            scratch,
            workers,
            #[inline(always)]
            |slice| operator.residual(rhs, x, slice),
        );
    }

    /// Corrects `copy` by `factor` times the next level's solution, and smooths it into the other copy.
    pub fn correct(&mut self, copy: usize, coarse: &[T], factor: T, workers: &Workers) {
        let Self { operator, aggregate, smoother, rhs, copies, scratch, .. } = self;
        fill(
            scratch,
            workers,
            #[inline(always)]
            |slice| {
                let (own, coarse) = (cells::<T, LANES>(&copies[copy])[slice], gather(coarse, &aggregate[slice]));
                from_fn(|lane| own[lane] + factor * coarse[lane])
            },
        );
        fill(
            &mut copies[1 - copy],
            workers,
            #[inline(always)]
            |slice| {
                let (own, smoother) = (cells::<T, LANES>(scratch)[slice], cells::<T, LANES>(smoother)[slice]);
                let residual = operator.residual(rhs, scratch, slice);
                from_fn(|lane| own[lane] + smoother[lane] * residual[lane])
            },
        );
    }
}
