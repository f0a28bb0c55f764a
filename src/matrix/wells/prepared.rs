//! Wells checked and brought into one form, whatever their kind.

use super::dense::{add_product, inverse};
use super::form::{GivenD, PreparedWell};
use super::segments::{self, Factors, Links, SparseRows};
use super::view::{SegmentMatrix, Well, WellMatrix};
use crate::host::Workers;
use crate::matrix::indices::Indices;
use crate::model::InputError;
use crate::simd::Real;

/// A dense inverse of this size takes seconds.
const MAX_DENSE_EQUATIONS: usize = 2048;
/// Written out in full, a D of this size takes 2 GiB.
const MAX_WRITTEN_OUT: usize = 1 << 14;

/// One step's wells.
#[derive(Default)]
pub(crate) struct WellSet {
    pub block_size: usize,
    /// Those that add something to the operator.
    pub wells: Vec<PreparedWell>,
    /// The sorted cells of every well. One without equations may have some at the next step, as a
    /// simulator's does when it goes from pressure control to rate control.
    pub cells: Vec<Vec<u32>>,
    /// The cell, the well and the index within it of every perforation, in rising order.
    pub by_cell: Vec<[u32; 3]>,
}

impl WellSet {
    pub fn prepare(wells: &[Well], block_size: usize, cells: usize, workers: &Workers) -> Result<Self, InputError> {
        let prepared = workers.map(wells.iter().enumerate(), |(index, well)| well.prepare(index, block_size, cells));
        let named = prepared
            .into_iter()
            .enumerate()
            .map(|(well, prepared)| prepared.map_err(|cause| InputError::Well { well, cause }));
        let prepared: Vec<PreparedWell> = named.filter_map(Result::transpose).collect::<Result<_, _>>()?;
        let mut cells: Vec<_> = wells.iter().map(|well| well.cells.narrowed()).collect();
        cells.iter_mut().for_each(|cells| cells.sort_unstable());
        let perforations = prepared.iter().zip(0..).flat_map(|(well, index)| {
            well.perforations.iter().zip(0..).map(move |(&[_, cell], perforation)| [cell, index, perforation])
        });
        let mut by_cell: Vec<_> = perforations.collect();
        by_cell.sort_by_key(|&[cell, ..]| cell);
        Ok(Self { block_size, wells: prepared, cells, by_cell })
    }

    /// Adds `factor` Σ CᵀD⁻¹B x to `out`, in a fixed order. `x` takes a cell and one of its unknowns.
    pub fn add_product<T: Real>(
        &self,
        factor: f64,
        x: impl Fn(usize, usize) -> f64 + Sync,
        out: &mut [T],
        workers: &Workers,
    ) {
        const WELLS_IN_A_JOB: usize = 8;
        let size = self.block_size;
        let terms = workers.map(self.wells.chunks(WELLS_IN_A_JOB), |wells| {
            let mut terms = Vec::new();
            wells.iter().for_each(|well| well.apply(size, &x, &mut terms));
            terms
        });
        for (wells, terms) in self.wells.chunks(WELLS_IN_A_JOB).zip(terms) {
            let mut terms = terms.chunks_exact(size);
            for well in wells {
                for (&[_, cell], terms) in well.perforations.iter().zip(&mut terms) {
                    out[cell as usize * size..]
                        .iter_mut()
                        .zip(terms)
                        .for_each(|(out, term)| *out += T::of(factor * term));
                }
            }
        }
    }
}

impl Well<'_> {
    /// `None` for a well that adds nothing.
    fn prepare(&self, index: usize, size: usize, cell_count: usize) -> Result<Option<PreparedWell>, String> {
        let (equations, d_values) = match self.d {
            WellMatrix::Dense(d) | WellMatrix::Inverse(d) if d.len().isqrt().pow(2) != d.len() => {
                return Err(format!("D has {} entries, which is no square matrix", d.len()));
            }
            WellMatrix::Dense(d) | WellMatrix::Inverse(d) => (d.len().isqrt(), d),
            WellMatrix::Segmented { d, .. } => (d.equations, d.values),
        };
        if equations > MAX_DENSE_EQUATIONS {
            return Err(format!("it has {equations} equations, over the limit of {MAX_DENSE_EQUATIONS}"));
        }
        let cells = in_range(self.cells, cell_count, "cell")?;
        for (name, values) in [("B", self.b), ("C", self.c)] {
            if values.len() != cells.len() * equations * size {
                let (found, perforations) = (values.len(), cells.len());
                return Err(format!("{name} has {found} entries, not {perforations} blocks of {equations}×{size}"));
            }
        }
        for (name, values) in [("B", self.b), ("C", self.c), ("D", d_values)] {
            if let Some(at) = values.iter().position(|value| !value.is_finite()) {
                return Err(format!("entry {at} of {name} is {}", values[at]));
            }
        }
        if cells.is_empty() || equations == 0 {
            return Ok(None);
        }
        let blocks = Blocks { index, size, equations, cells: &cells, b: self.b, c: self.c };
        let well = match self.d {
            WellMatrix::Inverse(inverse) => blocks.standard(inverse.to_vec(), GivenD::Inverse),
            WellMatrix::Dense(d) => blocks.inverting(d.to_vec())?,
            WellMatrix::Segmented { segments, d } => {
                let rows = d.rows()?;
                if segments.len() != cells.len() {
                    return Err(format!("it has {} cells but {} segment numbers", cells.len(), segments.len()));
                }
                let segments = in_range(segments, rows.len(), "segment")?;
                match segments::factorise(&rows, equations) {
                    Some(factors) => {
                        let row_places = |row: usize| rows[row].keys().map(move |&column| [row, column]);
                        let places = (0..rows.len()).flat_map(row_places).collect();
                        let values = rows.iter().flat_map(|row| row.values().flatten().copied()).collect();
                        blocks.with_factors(&segments, factors, GivenD::Blocks { places, values })
                    }
                    None => blocks.as_one_segment(&segments, rows.len(), &d)?,
                }
            }
        };
        let finite = well.gather.iter().all(|value| value.is_finite());
        if finite { Ok(Some(well)) } else { Err("D⁻¹B overflows".into()) }
    }
}

fn in_range(indices: Indices, count: usize, what: &str) -> Result<Vec<u32>, String> {
    let narrowed = indices.narrowed();
    match narrowed.iter().position(|&index| index as usize >= count) {
        Some(at) => Err(format!("it names {what} {}, but there are {count}", indices.get(at))),
        None => Ok(narrowed),
    }
}

impl SegmentMatrix<'_> {
    /// The whole of D, row by row.
    pub(crate) fn dense(&self) -> Result<Vec<f64>, String> {
        let (rows, each) = (self.rows()?, self.equations);
        let equations = rows.len().saturating_mul(each);
        if equations > MAX_WRITTEN_OUT {
            return Err(format!("D has {equations} rows, and {MAX_WRITTEN_OUT} can be saved"));
        }
        let mut d = vec![0.0; equations * equations];
        for (row, blocks) in rows.iter().enumerate() {
            for (column, block) in blocks {
                for (line, values) in block.chunks_exact(each.max(1)).enumerate() {
                    d[(row * each + line) * equations + column * each..][..each].copy_from_slice(values);
                }
            }
        }
        Ok(d)
    }

    fn rows(&self) -> Result<SparseRows, String> {
        let (offsets, area) = (self.offsets.narrowed(), self.equations.pow(2));
        let ends = (offsets.first().copied(), offsets.last().map(|&end| end as usize));
        if ends != (Some(0), Some(self.columns.len())) || !offsets.is_sorted() {
            return Err("the row offsets of D must rise from 0 to the number of its blocks".into());
        }
        if self.values.len() != self.columns.len() * area {
            return Err(format!("D has {} values for {} blocks", self.values.len(), self.columns.len()));
        }
        let columns = in_range(self.columns, offsets.len() - 1, "segment")?;
        let mut rows = vec![std::collections::BTreeMap::new(); offsets.len() - 1];
        for (row, range) in rows.iter_mut().zip(offsets.windows(2)) {
            for (entry, &column) in columns[..range[1] as usize].iter().enumerate().skip(range[0] as usize) {
                let sums = row.entry(column as usize).or_insert_with(|| vec![0.0; area]);
                sums.iter_mut().zip(&self.values[entry * area..]).for_each(|(sum, value)| *sum += value);
            }
        }
        Ok(rows)
    }
}

/// A well's perforations, checked.
#[derive(Clone, Copy)]
struct Blocks<'a> {
    index: usize,
    size: usize,
    equations: usize,
    cells: &'a [u32],
    b: &'a [f64],
    c: &'a [f64],
}

impl Blocks<'_> {
    fn standard(self, d_inverse: Vec<f64>, d: GivenD) -> PreparedWell {
        let factors = Factors { pivot_inverses: vec![d_inverse], links: Links::default() };
        self.with_factors(&vec![0; self.cells.len()], factors, d)
    }

    fn inverting(self, d: Vec<f64>) -> Result<PreparedWell, String> {
        let d_inverse = inverse(&d, self.equations).ok_or("D is singular")?;
        Ok(self.standard(d_inverse, GivenD::Blocks { places: vec![[0, 0]], values: d }))
    }

    fn with_factors(self, segments: &[u32], factors: Factors, d: GivenD) -> PreparedWell {
        let area = self.equations * self.size;
        let mut order: Vec<usize> = (0..self.cells.len()).collect();
        order.sort_by_key(|&at| (segments[at], self.cells[at]));
        let mut gather = vec![0.0; self.b.len()];
        for (out, &at) in gather.chunks_exact_mut(area).zip(&order) {
            add_product(
                out,
                1.0,
                &factors.pivot_inverses[segments[at] as usize],
                &self.b[at * area..][..area],
                self.size,
            );
        }
        PreparedWell {
            index: self.index,
            equations: self.equations,
            segments: factors.pivot_inverses.len(),
            perforations: order.iter().map(|&at| [segments[at], self.cells[at]]).collect(),
            gather,
            scatter: order.iter().flat_map(|&at| &self.c[at * area..][..area]).copied().collect(),
            links: factors.links,
            b: order.iter().flat_map(|&at| &self.b[at * area..][..area]).copied().collect(),
            d,
            pivot_inverses: factors.pivot_inverses.concat(),
        }
    }

    /// Inverts D as a whole, which can pivot between segments.
    fn as_one_segment(self, segments: &[u32], count: usize, d: &SegmentMatrix) -> Result<PreparedWell, String> {
        let (each, equations) = (self.equations, count * self.equations);
        if equations > MAX_DENSE_EQUATIONS {
            return Err(format!(
                "D is singular, or needs pivoting between segments and has over {MAX_DENSE_EQUATIONS} rows"
            ));
        }
        let d = d.dense()?;
        let area = each * self.size;
        let widened = |blocks: &[f64]| {
            let mut wide = vec![0.0; blocks.len() * count];
            for (at, block) in blocks.chunks_exact(area).enumerate() {
                wide[(at * count + segments[at] as usize) * area..][..area].copy_from_slice(block);
            }
            wide
        };
        let (b, c) = (widened(self.b), widened(self.c));
        Blocks { equations, b: &b, c: &c, ..self }.inverting(d)
    }
}
