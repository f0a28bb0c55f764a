//! The multigrid cycle, as a list of stages that any device can run.
//!
//! Plain aggregation with damped Jacobi smoothing. Its coarse corrections are too short, more so
//! with each level, so they are lengthened and the larger levels are visited twice (a W-cycle).

use crate::plan::Hierarchy;

/// The factor on each coarse correction.
pub(crate) const OVER_CORRECTION: f64 = 1.3;
/// Jacobi's damping.
pub(crate) const DAMPING: f64 = 0.8;
/// A coarse pivot below this share of its diagonal is taken for zero, as in a closed reservoir.
pub(crate) const SINGULAR_PIVOT: f64 = 1e-6;

/// Smaller levels are visited once: on a GPU they cost as much as large ones.
const REVISITED_ROWS: usize = 1000;

/// A level has a right-hand side and two copies of its solution, since Jacobi cannot work in place.
/// Whatever writes a right-hand side also writes one smoothing step from zero to copy 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    /// Restricts the residual of `copy` to the next level.
    Down { level: usize, copy: usize },
    /// Corrects `copy` by the next level's `coarse_copy`, and smooths it into the other copy.
    Up { level: usize, copy: usize, coarse_copy: usize },
    /// Solves the last level exactly, into copy 0.
    Dense,
}

pub(crate) struct Cycle {
    pub stages: Vec<Stage>,
    /// The copy of the first level that holds the result.
    pub result: usize,
}

impl Cycle {
    pub fn new(hierarchy: &Hierarchy) -> Self {
        let mut stages = Vec::new();
        let result = visit(hierarchy, 0, &mut stages);
        Self { stages, result }
    }
}

/// Returns the copy that holds the level's solution.
fn visit(hierarchy: &Hierarchy, level: usize, stages: &mut Vec<Stage>) -> usize {
    let Some(next) = hierarchy.levels.get(level + 1) else {
        stages.extend(hierarchy.ends_dense.then_some(Stage::Dense));
        return 0;
    };
    let rows = hierarchy.levels[level].len();
    // Two visits to a level that barely shrinks would make the work grow with every level.
    let limit: usize = std::env::var("K_REVISIT").map_or(REVISITED_ROWS, |v| v.parse().unwrap());
    let twice = (rows > limit || level == 0) && rows >= 3 * next.len();
    (0..=usize::from(twice)).fold(0, |copy, _| {
        stages.push(Stage::Down { level, copy });
        let coarse_copy = visit(hierarchy, level + 1, stages);
        stages.push(Stage::Up { level, copy, coarse_copy });
        1 - copy
    })
}
