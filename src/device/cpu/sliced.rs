//! The matrices of the multigrid levels, with eight rows side by side (SELL-C-σ). Taken one by one,
//! their rows are so short and uneven that most of the time goes into mispredicting their ends.

use std::array::from_fn;
use std::hint::select_unpredictable;

use crate::host::{Workers, headroom, pieces, take_front};
use crate::matrix::Sparse;
use crate::plan::DENSE_ROWS;
use crate::simd::{Real, prefetch_beyond, vectorised};

const LANES: usize = 8;
/// Rows are sorted by length within a window of so many, so that little is padding.
const WINDOW: usize = 256;
const ROWS_IN_A_JOB: usize = 2 * WINDOW;

type Lanes<T> = [T; LANES];

/// The rows of one job.
struct Part<V> {
    rows: usize,
    slices: Vec<Slice>,
    columns: Vec<Lanes<u32>>,
    values: Vec<Lanes<V>>,
}

struct Slice {
    /// Counted in the part. The last slice may repeat one.
    rows: Lanes<u16>,
    length: u32,
}

/// Twin of `shaders/map.wgsl`.
pub(super) struct Map {
    parts: Vec<Part<f32>>,
    pub columns: usize,
}

/// Twin of `shaders/jacobi.wgsl`. Undamped, a sweep is y = (I − D⁻¹A) x + D⁻¹b.
pub(super) struct Stencil<T> {
    parts: Vec<(Part<T>, Sources, Vec<Lanes<T>>)>,
    /// Only of a level that can be inverted.
    pub pattern: Option<Sparse>,
}

/// Where each value comes from. Padding has `u32::MAX`.
type Sources = Vec<Lanes<u32>>;

impl<V: Copy> Part<V> {
    /// `value` takes an entry's index.
    fn all(matrix: &Sparse, padding: V, value: impl Fn(usize) -> V + Sync, workers: &Workers) -> Vec<Self>
    where
        V: Send + Sync,
    {
        let _headroom = headroom(32 * matrix.entries.len() + 32 * matrix.rows());
        workers.map(pieces(0..matrix.rows(), ROWS_IN_A_JOB), |rows| {
            let range = |row: u16| matrix.range(rows.start + row as usize);
            let mut order: Vec<u32> = (0..rows.len() as u16)
                .map(|row| (range(row).len().min(0xffff) as u32) << 16 | u32::from(row))
                .collect();
            order.chunks_mut(WINDOW).for_each(<[u32]>::sort_unstable);
            let slice = |own: &[u32]| {
                let rows = from_fn(|lane| own[lane.min(own.len() - 1)] as u16);
                Slice { rows, length: rows.into_iter().map(|row| range(row).len() as u32).max().unwrap_or(0) }
            };
            let slices: Vec<Slice> = order.chunks(LANES).map(slice).collect();
            let total = slices.iter().map(|slice| slice.length as usize).sum();
            let (mut columns, mut values, mut start) = (vec![[0; LANES]; total], vec![[padding; LANES]; total], 0);
            for slice in &slices {
                for (lane, &row) in slice.rows.iter().enumerate() {
                    for (at, entry) in (start..).zip(range(row)) {
                        (columns[at][lane], values[at][lane]) = (matrix.entries[entry].column, value(entry));
                    }
                }
                start += slice.length as usize;
            }
            Self { rows: rows.len(), slices, columns, values }
        })
    }
}

impl<V: Real> Part<V> {
    /// y = M x + `first`, which takes a slice's index and its rows.
    #[inline(always)]
    fn multiply<T: Real>(&self, x: &[T], y: &mut [T], first: impl Fn(usize, &Lanes<u16>) -> Lanes<T>) {
        let (mut columns, mut values) = (&self.columns[..], &self.values[..]);
        for (index, Slice { rows, length }) in self.slices.iter().enumerate() {
            let (own_columns, own_values);
            ((own_columns, columns), (own_values, values)) =
                (columns.split_at(*length as usize), values.split_at(*length as usize));
            let mut sums = first(index, rows);
            for (columns, values) in own_columns.iter().zip(own_values) {
                prefetch_beyond(columns);
                prefetch_beyond(values);
                let mut gathered = [T::ZERO; LANES];
                for lane in 0..LANES {
                    gathered[lane] = x[columns[lane] as usize];
                }
                for lane in 0..LANES {
                    sums[lane] += T::of(values[lane].wide()) * gathered[lane];
                }
            }
            rows.iter().zip(sums).for_each(|(&row, sum)| y[row as usize] = sum);
        }
    }
}

impl Map {
    pub fn new(given: Vec<Sparse>, workers: &Workers) -> Self {
        let (columns, sliced) =
            (given[0].columns, |given: Sparse| Part::all(&given, 0.0, |entry| given.entries[entry].value, workers));
        Self { parts: workers.map(given, sliced).into_iter().flatten().collect(), columns }
    }

    pub fn apply<T: Real>(&self, x: &[T], mut y: &mut [T], workers: &Workers) {
        workers.map(self.parts.iter().map(|part| (part, take_front(&mut y, part.rows))), |(part, y)| {
            vectorised!(part.multiply(x, y, |_, _| [T::ZERO; LANES]))
        });
    }
}

impl<T: Real> Stencil<T> {
    pub fn new(pattern: Sparse, workers: &Workers) -> Self {
        let with_room = |Part { rows, slices, columns, values: sources }: Part<u32>| {
            let (values, factors) = (vec![[T::ZERO; LANES]; sources.len()], vec![[T::ZERO; LANES]; slices.len()]);
            (Part { rows, slices, columns, values }, sources, factors)
        };
        let parts = workers.map(Part::all(&pattern, u32::MAX, |entry| entry as u32, workers), with_room);
        Self { parts, pattern: (pattern.rows() <= DENSE_ROWS).then_some(pattern) }
    }

    pub fn prepare(&mut self, values: &[T], workers: &Workers) {
        let last = values.len().saturating_sub(1);
        workers.map(&mut self.parts, |(part, sources, factors)| {
            vectorised!({
                for (own, sources) in part.values.iter_mut().zip(&*sources) {
                    for lane in 0..LANES {
                        let value = values[last.min(sources[lane] as usize)];
                        own[lane] = select_unpredictable(sources[lane] == u32::MAX, T::ZERO, value);
                    }
                }
                let mut rest = &mut part.values[..];
                for (slice, factors) in part.slices.iter().zip(factors) {
                    let own = take_front(&mut rest, slice.length as usize);
                    let mut others = [T::ZERO; LANES];
                    let mut diagonals = own[0];
                    for values in &own[1..] {
                        for lane in 0..LANES {
                            diagonals[lane] -= values[lane];
                            others[lane] += values[lane].abs();
                        }
                    }
                    own[0] = diagonals;
                    for lane in 0..LANES {
                        let (diagonal, half) = (own[0][lane], (own[0][lane].abs() + others[lane]) * T::of(0.5));
                        let size = if half > diagonal.abs() { half } else { diagonal.abs() };
                        let signed = T::of(if diagonal < T::ZERO { -1.0 } else { 1.0 });
                        factors[lane] = if size > T::ZERO { signed / size } else { T::ZERO };
                    }
                    for own in &mut *own {
                        let values = *own;
                        *own = from_fn(|lane| T::ZERO - factors[lane] * values[lane]);
                    }
                    own[0].iter_mut().for_each(|diagonal| *diagonal += T::ONE);
                }
            })
        });
    }

    pub fn jacobi(&self, damping: T, b: &[T], x: &[T], y: &mut [T], workers: &Workers) {
        let vectors = b.chunks(ROWS_IN_A_JOB).zip(x.chunks(ROWS_IN_A_JOB)).zip(y.chunks_mut(ROWS_IN_A_JOB));
        workers.map(self.parts.iter().zip(vectors), |((part, _, factors), ((b, own_x), y))| {
            vectorised!({
                part.multiply(
                    x,
                    y,
                    #[inline(always)]
                    |slice, rows| {
                        let mut first = factors[slice];
                        (0..LANES).for_each(|lane| first[lane] = first[lane] * b[rows[lane] as usize]);
                        first
                    },
                );
                y.iter_mut().zip(own_x).for_each(|(y, &x)| *y = x + damping * (*y - x));
            })
        });
    }
}
