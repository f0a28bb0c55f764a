//! The multigrid cycle, as a list of stages that any device can run.
//!
//! Plain aggregation with damped Jacobi smoothing. Its coarse corrections are too short, more so
//! with each level, so they are lengthened and the larger levels are visited twice (a W-cycle).

use super::hierarchy::Hierarchy;

/// The factor on the correction of the cells' pressures.
pub(crate) const OVER_CORRECTION: f64 = 1.15;
/// The factor on the correction of a level that is visited twice.
const REVISITED_CORRECTION: f32 = 1.5;
/// Each further one doubles the dispatches of a cycle, and saves next to no iteration.
const REVISITED_LEVELS: usize = 3;
/// Jacobi's damping.
pub(crate) const DAMPING: f64 = 0.8;
/// A coarse pivot below this share of its diagonal is taken for zero, as in a closed reservoir.
pub(crate) const SINGULAR_PIVOT: f64 = 1e-6;

/// The first small level, with all below it, is one stage of the cycle. A GPU runs them in one
/// workgroup, at a cost for each step that a level earns back if it is visited often.
fn is_small(hierarchy: &Hierarchy, level: usize) -> bool {
    hierarchy.levels[level].len() <= if level < 2 { 512 } else { 768 }
}

/// A level has a right-hand side and two copies of its solution, since Jacobi cannot work in place.
/// Whatever writes a right-hand side also writes one smoothing step from zero to copy 0.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stage {
    /// Restricts the residual of `copy` to the next level.
    Down { level: usize, copy: usize },
    /// Corrects `copy` by the next level's `coarse_copy` times `factor`, and smooths it into the other copy.
    Up { level: usize, copy: usize, coarse_copy: usize, factor: f32 },
    /// Solves the last level exactly, into copy 0.
    Dense,
    /// Runs [`Cycle::small`].
    Small,
}

/// Stages that solve one level approximately.
#[derive(Clone, Default)]
pub(crate) struct Visit {
    pub level: usize,
    pub stages: Vec<Stage>,
    /// The copy that holds the result.
    pub result: usize,
}

#[derive(Clone)]
pub(crate) struct Cycle {
    pub whole: Visit,
    pub small: Option<Visit>,
}

impl Cycle {
    /// Where `stages_are_costly` whatever their size, the level above the small ones corrects only
    /// once. That halves the stages below it, and costs about one iteration in ten.
    pub fn new(hierarchy: &Hierarchy, stages_are_costly: bool) -> Self {
        let first_small = (0..hierarchy.levels.len()).find(|&level| is_small(hierarchy, level));
        let revisited = first_small
            .filter(|_| stages_are_costly)
            .map_or(REVISITED_LEVELS, |small| small.saturating_sub(1).clamp(1, REVISITED_LEVELS));
        let start = |level, small: Option<&Visit>| {
            let mut stages = Vec::new();
            Visit { level, result: visit(hierarchy, level, revisited, small, &mut stages), stages }
        };
        let small = first_small.map(|level| start(level, None));
        Self { whole: start(0, small.as_ref()), small }
    }
}

/// Returns the copy that holds the level's solution.
fn visit(
    hierarchy: &Hierarchy,
    level: usize,
    revisited: usize,
    small: Option<&Visit>,
    stages: &mut Vec<Stage>,
) -> usize {
    if let Some(small) = small.filter(|small| small.level == level) {
        stages.push(Stage::Small);
        return small.result;
    }
    let Some(next) = hierarchy.levels.get(level + 1) else {
        stages.extend(hierarchy.ends_dense.then_some(Stage::Dense));
        return 0;
    };
    let rows = hierarchy.levels[level].len();
    // Two visits to a level that barely shrinks would make the work grow with every level.
    let twice = rows >= 3 * next.len() && (level < revisited || is_small(hierarchy, level));
    // The second visit mends what the longer correction overshoots. Without it the overshoot
    // compounds from level to level, and triples the iterations on a field with sealing faults.
    let factor = if twice { REVISITED_CORRECTION } else { 1.0 };
    (0..=usize::from(twice)).fold(0, |copy, _| {
        stages.push(Stage::Down { level, copy });
        let coarse_copy = visit(hierarchy, level + 1, revisited, small, stages);
        stages.push(Stage::Up { level, copy, coarse_copy, factor });
        1 - copy
    })
}
