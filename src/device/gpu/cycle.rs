//! The multigrid cycle as `shaders/multigrid_cycle.wgsl` takes it.

use std::ops::Range;

use super::engine::MAX_DISPATCH;
use super::shader::GROUP;
use crate::plan::Hierarchy;
use crate::plan::cycle::{Cycle, Stage};

/// About what a large GPU runs at once. Smaller levels spread over that many.
const THREADS: usize = 1 << 17;

/// As in the shader.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Cells,
    Down,
    Up,
    Dense,
    Small,
    UnitVector,
}

/// The shader's `Stage`.
type Words = [usize; 12];

pub(super) struct Launch {
    pub stage: Words,
    pub groups: usize,
    pub bytes: usize,
}

pub(super) struct Program {
    pub launches: Vec<Launch>,
    /// Finds the small levels' dense matrix, by running the `probe_stages`.
    pub probe: Option<Launch>,
    pub probe_stages: Vec<[u32; 12]>,
    /// Where the cycle's result lies in the work buffer.
    pub result: usize,
    pub work_length: usize,
}

/// Part of the work buffer: two copies of the solution and the right-hand sides, for the rows from
/// some level on. Each is followed by two zeros, for what belongs to no aggregate.
#[derive(Clone, Copy)]
struct Vectors {
    /// Where row 0 would lie.
    origin: usize,
    length: usize,
}

impl Vectors {
    fn copy(self, copy: usize) -> usize {
        self.origin + copy * self.length
    }
}

struct Encoder<'a> {
    hierarchy: &'a Hierarchy,
    cycle: &'a Cycle,
    float_bytes: usize,
    probed: Vectors,
}

impl Program {
    pub fn new(hierarchy: &Hierarchy, cycle: &Cycle, float_bytes: usize) -> Self {
        let own = Vectors { origin: 0, length: hierarchy.rows() + 2 };
        let small_rows = cycle.small.as_ref().map_or(0..0, |small| hierarchy.levels[small.level].clone());
        let probed = Vectors { origin: own.copy(3) - small_rows.start, length: own.length - small_rows.start };
        let encoder = Encoder { hierarchy, cycle, float_bytes, probed };
        let threads = THREADS;
        let first = encoder.launch(Kind::Cells, 0, own, [0; 3], 0.0, threads);
        let launches =
            [first].into_iter().chain(cycle.whole.stages.iter().map(|stage| encoder.stage(stage, own, threads)));
        let mut program = Self {
            launches: launches.collect(),
            probe: None,
            probe_stages: vec![[0; 12]],
            result: own.copy(cycle.whole.result),
            work_length: own.copy(3) + small_rows.len() * 3 * probed.length,
        };
        if let Some(small) = &cycle.small {
            let mut first = encoder.launch(Kind::UnitVector, small.level, probed, [0; 3], 0.0, GROUP);
            let stages = [first.stage]
                .into_iter()
                .chain(small.stages.iter().map(|stage| encoder.stage(stage, probed, GROUP).stage));
            program.probe_stages = stages.map(|stage| stage.map(|word| word as u32)).collect();
            first.groups = small_rows.len();
            program.probe = Some(first);
        }
        program
    }
}

impl Encoder<'_> {
    fn stage(&self, stage: &Stage, vectors: Vectors, threads: usize) -> Launch {
        match *stage {
            Stage::Down { level, copy } => self.launch(Kind::Down, level + 1, vectors, [copy, 0, 0], 0.0, threads),
            Stage::Up { level, copy, coarse_copy, factor } => {
                self.launch(Kind::Up, level, vectors, [copy, coarse_copy, 1 - copy], factor, threads)
            }
            Stage::Dense => self.launch(Kind::Dense, self.hierarchy.levels.len() - 1, vectors, [0; 3], 0.0, threads),
            Stage::Small => {
                let small = self.cycle.small.as_ref().expect("a cycle that visits its small levels has some");
                self.launch(Kind::Small, small.level, vectors, [small.result; 3], 0.0, threads)
            }
        }
    }

    /// A stage that writes `level`. `copies` are the solution that it reads, the next level's, and
    /// the one that it writes. About `threads` are there to share the work.
    fn launch(
        &self,
        kind: Kind,
        level: usize,
        vectors: Vectors,
        copies: [usize; 3],
        factor: f32,
        threads: usize,
    ) -> Launch {
        let (h, float) = (self.hierarchy, self.float_bytes);
        let rows = &h.levels[level];
        // Lanes shorten a thread's chain of dependent loads, which is all that a small level costs.
        let (fewest, most) = match kind {
            Kind::Down => (8, 32),
            Kind::Small => (32, 32),
            _ => (4, 8),
        };
        let lanes = 1 << (threads / rows.len()).clamp(fewest, most).ilog2();
        let entry_lanes = if kind == Kind::Down { (lanes / 8).max(2) } else { 1 };
        let [own_x, coarse_x, out] = copies.map(|copy| vectors.copy(copy));
        let x = if kind == Kind::Small { self.probed.copy(copies[0]) } else { own_x };
        let groups = groups_for(rows.len() * lanes);
        let sweep = |rows: &Range<usize>| (h.entries_of(rows).len() + 3 * rows.len()) * (float + 4);
        let (factor, stride) = (factor.to_bits() as usize, 3 * self.probed.length);
        Launch {
            stage: [
                kind as usize,
                rows.start,
                rows.end,
                lanes,
                entry_lanes,
                factor,
                vectors.copy(2),
                x,
                coarse_x,
                out,
                groups,
                stride,
            ],
            groups,
            bytes: match kind {
                Kind::Cells => h.cells.rows() * (2 * h.cells.block_size * float + 4),
                Kind::Down => sweep(&h.levels[level - 1]),
                Kind::Up => sweep(rows),
                Kind::Dense | Kind::Small | Kind::UnitVector => rows.len().pow(2) * float,
            },
        }
    }
}

pub(super) fn groups_for(threads: usize) -> usize {
    threads.div_ceil(GROUP).min(MAX_DISPATCH)
}
