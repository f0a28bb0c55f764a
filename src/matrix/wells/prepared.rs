//! A caller's well, checked and factorised.

use std::sync::Arc;

use super::factors::Factors;
use super::form::{Blocks, PreparedWell};
use super::merged::merged;
use super::shape::{Indexing, Shape};
use super::view::{SegmentMatrix, Well, WellMatrix};
use crate::matrix::indices::Indices;

/// A dense inverse of this size takes seconds.
const MAX_DENSE_EQUATIONS: usize = 2048;
/// Runs of segments are merged up to this many equations, which keeps a long well's cost linear.
const MAX_MERGED_EQUATIONS: usize = 64;

impl Well<'_> {
    /// `None` for a well that adds nothing. It takes the `known` shape if that is its own.
    pub(super) fn prepare(
        &self,
        index: usize,
        [cell_count, size]: [usize; 2],
        known: Option<&Arc<Shape>>,
    ) -> Result<Option<PreparedWell>, String> {
        let d = self.d.values();
        let Some(given) = self.checked_indexing(cell_count, size, d)? else { return Ok(None) };
        let shape = known.filter(|known| known.given == given).cloned().or_else(|| Shape::new(&given).map(Arc::new));
        let in_order = |shape: &Shape, blocks: &[f64]| {
            let (area, mut sorted) = (shape.equations() * size, Vec::with_capacity(blocks.len()));
            shape.order.iter().for_each(|at| sorted.extend_from_slice(&blocks[at * area..][..area]));
            sorted
        };
        let factorised = |shape: Arc<Shape>, [b, c, d]: [&[f64]; 3]| {
            let [b, c] = [b, c].map(|blocks| in_order(&shape, blocks));
            match self.d {
                WellMatrix::Inverse(_) => {
                    Some(PreparedWell::with_factors(index, &shape, size, [b, c], Factors::from_inverse(d)))
                }
                _ => PreparedWell::new(index, &shape, size, Blocks { b, c, d: d.to_vec() }),
            }
        };
        let in_runs_of = |run: usize| {
            let (given, Blocks { b, c, d }) = merged(&given, [self.b, self.c, d], size, run);
            factorised(Arc::new(Shape::new(&given)?), [&b, &c, &d])
        };
        let can_be_dense = given.segments.saturating_mul(given.equations) <= MAX_DENSE_EQUATIONS;
        let short_runs = (1..)
            .map(|power| 1 << power)
            .take_while(|&run| run < given.segments && run * given.equations <= MAX_MERGED_EQUATIONS);
        let mut runs = short_runs.chain((given.segments > 1 && can_be_dense).then_some(given.segments));
        let unmerged = |shape| factorised(shape, [self.b, self.c, d]);
        let reordered = || Shape::around_singular_blocks(&given, d).map(Arc::new).and_then(unmerged);
        match shape
            .and_then(unmerged)
            .or_else(|| (given.segments > 1).then(reordered)?)
            .or_else(|| runs.find_map(in_runs_of))
        {
            Some(well) if are_finite(&well.gather) => Ok(Some(well.with_row_sums(size))),
            Some(_) => Err("D⁻¹B overflows".into()),
            None if can_be_dense => Err("D is singular".into()),
            None => Err(format!(
                "D is singular, or has over {MAX_DENSE_EQUATIONS} rows and is nearly full or needs pivoting between distant segments"
            )),
        }
    }

    /// Checks all but that D is regular.
    pub(super) fn checked_indexing(
        &self,
        cell_count: usize,
        size: usize,
        d_values: &[f64],
    ) -> Result<Option<Indexing>, String> {
        let equations = match self.d {
            WellMatrix::Segmented { d, .. } => d.equations,
            _ if d_values.len().isqrt().pow(2) == d_values.len() => d_values.len().isqrt(),
            _ => return Err(format!("D has {} entries, which is no square matrix", d_values.len())),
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
        for (name, values) in
            [("B", self.b), ("C", self.c), ("D", d_values)].into_iter().filter(|(_, values)| !are_finite(values))
        {
            if let Some(at) = values.iter().position(|value| !value.is_finite()) {
                return Err(format!("entry {at} of {name} is {}", values[at]));
            }
        }
        if cells.is_empty() || equations == 0 {
            return Ok(None);
        }
        let WellMatrix::Segmented { segments, d } = self.d else {
            let perforations = cells.into_iter().map(|cell| [0, cell]).collect();
            return Ok(Some(Indexing { equations, perforations, segments: 1, places: vec![[0, 0]] }));
        };
        let (places, count) = (d.places()?, d.offsets.len() - 1);
        if segments.len() != cells.len() {
            return Err(format!("it has {} cells but {} segment numbers", cells.len(), segments.len()));
        }
        let perforations = in_range(segments, count, "segment")?.into_iter().zip(cells).map(<[u32; 2]>::from).collect();
        if count > places.len() {
            return Err("D is singular".into());
        }
        Ok(Some(Indexing { equations, perforations, segments: count, places }))
    }
}

/// Without an early exit this loop is vectorised.
fn are_finite(values: &[f64]) -> bool {
    values.iter().fold(true, |all, value| all & (value.abs() <= f64::MAX))
}

fn in_range(indices: Indices, count: usize, what: &str) -> Result<Vec<u32>, String> {
    let narrowed = indices.narrowed();
    match narrowed.iter().position(|&index| index as usize >= count) {
        Some(at) => Err(format!("it names {what} {}, but there are {count}", indices.get(at))),
        None => Ok(narrowed),
    }
}

impl SegmentMatrix<'_> {
    /// The row and the column of each block, checked.
    pub(crate) fn places(&self) -> Result<Vec<[u32; 2]>, String> {
        let offsets = self.offsets.narrowed();
        let ends = (offsets.first().copied(), offsets.last().map(|&end| end as usize));
        if ends != (Some(0), Some(self.columns.len())) || !offsets.is_sorted() {
            return Err("the row offsets of D must rise from 0 to the number of its blocks".into());
        }
        if Some(self.values.len())
            != self.equations.checked_pow(2).and_then(|area| area.checked_mul(self.columns.len()))
        {
            return Err(format!("D has {} values for {} blocks", self.values.len(), self.columns.len()));
        }
        let columns = in_range(self.columns, offsets.len() - 1, "segment")?;
        let rows = offsets.windows(2).zip(0..).flat_map(|(ends, row)| (ends[0]..ends[1]).map(move |_| row));
        Ok(rows.zip(columns).map(<[u32; 2]>::from).collect())
    }
}
