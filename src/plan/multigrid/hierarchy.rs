//! The levels, from the cells down to one that can be inverted.

use super::aggregation::{OVER_CORRECTION, aggregates};
use super::galerkin::{Coarsening, galerkin};
use super::interpolation::interpolation;
use super::level::{Interpolation, Level};
use super::pressure::PressureSystem;
use super::splitting::coarse_points;
use super::strength::strong_couplings;
use crate::host::{Workers, headroom};
use crate::matrix::{Sparse, Step};

/// The most rows in a level that is inverted. Its matrix fits a workgroup's memory.
pub(crate) const DENSE_ROWS: usize = 40;
/// A level's map has a few terms for each entry of the level before, and is indexed with 32 bits.
const MOST_ENTRIES: usize = 1 << 28;
/// With more strong couplings in the mean row, classical coarsening of the cells costs more than it gains.
/// Layered fields have 2 to 2.8. A uniform cube has 6, and three times their terms in its maps.
const MANY_STRONG: f64 = 4.5;
/// Aggregates stop at a rank's border, and so serve only while no more of the strong couplings cross one.
const FEW_CROSSING: f64 = 0.1;

pub(crate) struct Hierarchy {
    pub pressure: usize,
    /// The first starts from the cells.
    pub coarsenings: Vec<Coarsening>,
}

impl Hierarchy {
    /// `None` for a matrix that does not coarsen. `is_lean` asks for aggregates of cells.
    pub fn new(step: &Step, pressure: usize, is_lean: bool) -> Option<Self> {
        let of_cells = headroom(48 * step.matrix.pattern.columns.len() + 256 * step.partition.cells.len());
        let (workers, mut system) = (step.workers, PressureSystem::new(step, pressure));
        // Both are mostly one thread's work, and interpolation does not depend on the rows' scales.
        let ((first, weakening), scales) =
            step.join(|| from_cells(&system.level, is_lean, workers), || system.scales(workers));
        drop(of_cells);
        if !is_worth_a_level(&system.level, &first) {
            return None;
        }
        let mut coarsenings = vec![system.first_coarsening(first, weakening, &scales, workers)];
        drop(system);
        while let Some(Coarsening { coarse: level, .. }) =
            coarsenings.last().filter(|last| last.coarse.rows.all > DENSE_ROWS)
        {
            let _headroom = headroom(384 * level.rows.len());
            let interpolation = classical(level, strong_couplings(level, workers), workers);
            if !is_worth_a_level(level, &interpolation) {
                break;
            }
            coarsenings.push(galerkin(level, interpolation, &[], 1.0, workers));
        }
        Some(Self { pressure, coarsenings })
    }
}

/// The first interpolation, and the weakening that goes with it.
fn from_cells(level: &Level, is_lean: bool, workers: &Workers) -> (Interpolation, f32) {
    let (strong, ranks) = (strong_couplings(level, workers), &level.rows.ranks);
    let crossing = strong.used_columns().filter(|&column| column >= level.rows.owned).count();
    let [all, crossing] = [strong.entries.len(), crossing].map(|count| ranks.sum(count) as f64);
    let has_many = all > MANY_STRONG * level.rows.all as f64;
    if (has_many || is_lean) && crossing <= FEW_CROSSING * all {
        (aggregates(level, &strong, if has_many { 3 } else { 2 }), OVER_CORRECTION)
    } else {
        (classical(level, strong, workers), 1.0)
    }
}

fn classical(level: &Level, mut strong: Sparse, workers: &Workers) -> Interpolation {
    let is_coarse = coarse_points(&mut strong, level);
    interpolation(level, &strong, &is_coarse, workers)
}

/// Whether it loses a fifth of the rows, and keeps some.
fn is_worth_a_level(Level { matrix, rows, .. }: &Level, interpolation: &Interpolation) -> bool {
    !rows.ranks.any(matrix.entries.len() > MOST_ENTRIES) && (1..=rows.all * 4 / 5).contains(&interpolation.coarse.all)
}
