//! The levels, from the cells down to one that can be inverted.

use super::aggregation::{OVER_CORRECTION, aggregates};
use super::galerkin::{Coarsening, galerkin};
use super::interpolation::interpolation;
use super::pressure::PressureSystem;
use super::splitting::coarse_points;
use super::strength::strong_couplings;
use crate::host::Workers;
use crate::matrix::{Sparse, Step};

/// The most rows in a level that is inverted. Its matrix fits a workgroup's memory.
pub(crate) const DENSE_ROWS: usize = 40;
/// A level's map has a few terms for each entry of the level before, and is indexed with 32 bits.
const MOST_ENTRIES: usize = 1 << 28;
/// With more strong couplings in the mean row, classical coarsening of the cells costs more than it gains.
/// Layered fields have 2 to 2.8. A uniform cube has 6, and three times their terms in its maps.
const MANY_STRONG: f64 = 4.5;

pub(crate) struct Hierarchy {
    pub pressure: usize,
    /// The first starts from the cells.
    pub coarsenings: Vec<Coarsening>,
}

impl Hierarchy {
    /// `None` for a matrix that does not coarsen. `is_lean` asks for aggregates of cells.
    pub fn new(step: &Step, pressure: usize, is_lean: bool) -> Option<Self> {
        let (workers, mut system) = (step.workers, PressureSystem::new(step, pressure));
        let from_cells = || {
            let (a, strong) = (&system.matrix, strong_couplings(&system.matrix, workers));
            match (strong.entries.len() as f64 > MANY_STRONG * a.rows() as f64, is_lean) {
                (true, _) => (aggregates(a, &strong, 3), OVER_CORRECTION),
                (false, true) => (aggregates(a, &strong, 2), OVER_CORRECTION),
                (false, false) => (classical(a, &strong, workers), 1.0),
            }
        };
        // Both are mostly one thread's work, and interpolation does not depend on the rows' scales.
        let ((first, weakening), scales) = workers.join(from_cells, || system.scales(workers));
        if !is_worth_a_level(&system.matrix, &first) {
            return None;
        }
        let mut coarsenings = vec![system.first_coarsening(first, weakening, &scales, workers)];
        drop(system);
        while let Some(Coarsening { coarse: a, slack, .. }) =
            coarsenings.last().filter(|last| last.coarse.rows() > DENSE_ROWS)
        {
            let interpolation = classical(a, &strong_couplings(a, workers), workers);
            if !is_worth_a_level(a, &interpolation) {
                break;
            }
            coarsenings.push(galerkin(interpolation.transposed(), (a, slack), interpolation, 1.0, workers));
        }
        Some(Self { pressure, coarsenings })
    }
}

fn classical(a: &Sparse, strong: &Sparse, workers: &Workers) -> Sparse {
    interpolation(a, strong, &coarse_points(strong), workers)
}

/// Whether it loses a fifth of the rows, and keeps some.
fn is_worth_a_level(a: &Sparse, interpolation: &Sparse) -> bool {
    a.entries.len() <= MOST_ENTRIES && (1..=a.rows() * 4 / 5).contains(&interpolation.columns)
}
