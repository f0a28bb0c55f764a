//! One step's wells.

use std::ops::Range;
use std::sync::Arc;

use super::form::PreparedWell;
use super::shape::Shape;
use super::view::Well;
use crate::host::{Workers, headroom};
use crate::matrix::partition::Partition;
use crate::model::InputError;
use crate::simd::Real;

/// A smaller job costs more to hand out than to do.
const VALUES_IN_A_JOB: usize = 2048;

#[derive(Default)]
pub(crate) struct WellSet {
    pub block_size: usize,
    /// Those that add something to the operator.
    pub wells: Vec<PreparedWell>,
    pub layout: Arc<Layout>,
}

/// All of a set but its values. Steps share one for as long as it holds.
#[derive(Default)]
pub(crate) struct Layout {
    /// The index and the shape of each well that adds something.
    shapes: Vec<(usize, Arc<Shape>)>,
    /// The sorted cells of every well. One without equations may have some at the next step, as a
    /// simulator's does when it goes from pressure control to rate control.
    pub cells: Vec<Vec<u32>>,
    /// The cell, the well and the index within it of every perforation in an own cell, in rising order.
    pub by_cell: Vec<[u32; 3]>,
    /// Those of split wells in ghosts. They are read, but their terms are left to their owners.
    pub in_ghosts: Vec<[u32; 3]>,
    owned: usize,
}

impl Layout {
    /// Those of `by_cell` that lie in `cells`.
    pub fn perforations_in(&self, cells: &Range<usize>) -> &[[u32; 3]] {
        let [start, end] =
            [cells.start, cells.end].map(|cell| self.by_cell.partition_point(|at| (at[0] as usize) < cell));
        &self.by_cell[start..end]
    }

    fn shape_of(&self, index: usize) -> Option<&Arc<Shape>> {
        self.shapes.binary_search_by_key(&index, |known| known.0).ok().map(|at| &self.shapes[at].1)
    }
}

impl WellSet {
    /// `last` is the layout of the step before.
    pub fn prepare(
        wells: &[Well],
        partition: &Partition,
        last: &Arc<Layout>,
        workers: &Workers,
    ) -> Result<Self, InputError> {
        let (cell_count, block_size) = (partition.cells.len(), partition.block_size);
        let _headroom = headroom(wells.iter().map(Well::most_bytes).sum());
        let weight = |well: &Well| well.b.len() + well.d.values().len();
        let results = map_in_jobs(wells, weight, workers, |index, well| {
            let prepared = well.prepare(index, [cell_count, block_size], last.shape_of(index));
            let mut cells = well.cells.narrowed();
            cells.sort_unstable();
            prepared.map(|prepared| (prepared, cells)).map_err(|cause| InputError::Well { well: index, cause })
        });
        let (prepared, cells): (Vec<_>, _) = results.into_iter().collect::<Result<_, _>>()?;
        Ok(Self::new([partition.cells.owned, block_size], prepared.into_iter().flatten().collect(), cells, last))
    }

    pub(super) fn new(
        [owned, block_size]: [usize; 2],
        wells: Vec<PreparedWell>,
        cells: Vec<Vec<u32>>,
        last: &Arc<Layout>,
    ) -> Self {
        let shapes = wells.iter().map(|well| (well.index, Arc::as_ptr(&well.shape)));
        if cells == last.cells && shapes.eq(last.shapes.iter().map(|(index, shape)| (*index, Arc::as_ptr(shape)))) {
            return Self { block_size, wells, layout: Arc::clone(last) };
        }
        let perforations = wells.iter().zip(0..).flat_map(|(well, index)| {
            well.shape.perforations.iter().zip(0..).map(move |(&[_, cell], perforation)| [cell, index, perforation])
        });
        let mut by_cell: Vec<_> = perforations.collect();
        by_cell.sort_by_key(|&[cell, ..]| cell);
        let in_ghosts = by_cell.split_off(by_cell.partition_point(|&[cell, ..]| (cell as usize) < owned));
        let shapes = wells.iter().map(|well| (well.index, Arc::clone(&well.shape))).collect();
        Self { block_size, wells, layout: Arc::new(Layout { shapes, cells, by_cell, in_ghosts, owned }) }
    }

    pub fn map<R: Send>(&self, workers: &Workers, work: impl Fn(&PreparedWell) -> R + Sync) -> Vec<R> {
        map_in_jobs(
            &self.wells,
            |well| well.gather.len() + well.factors.links(&well.shape).len(),
            workers,
            |_, well| work(well),
        )
    }

    /// Adds `factor` times each well's `terms` to its cells, in a fixed order.
    pub fn add_terms<T: Real>(&self, factor: f64, terms: &[Vec<f64>], out: &mut [T]) {
        let size = self.block_size;
        for (well, terms) in self.wells.iter().zip(terms) {
            let all = well.shape.perforations.iter().zip(terms.chunks_exact(size));
            for (&[_, cell], terms) in all.filter(|(at, _)| (at[1] as usize) < self.layout.owned) {
                out[cell as usize * size..].iter_mut().zip(terms).for_each(|(out, term)| *out += T::of(factor * term));
            }
        }
    }
}

/// `weight` counts a well's values.
fn map_in_jobs<W: Sync, R: Send>(
    wells: &[W],
    weight: impl Fn(&W) -> usize,
    workers: &Workers,
    work: impl Fn(usize, &W) -> R + Sync,
) -> Vec<R> {
    let (mut jobs, mut start, mut values) = (Vec::new(), 0, 0);
    for (end, well) in (1..).zip(wells) {
        values += weight(well);
        if values >= VALUES_IN_A_JOB || end == wells.len() {
            jobs.push(start..end);
            (start, values) = (end, 0);
        }
    }
    workers.map(jobs, |job| job.map(|at| work(at, &wells[at])).collect::<Vec<_>>()).into_iter().flatten().collect()
}
