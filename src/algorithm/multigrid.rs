//! The V-cycle, with two sweeps of damped Jacobi on the way up and none on the way down.
//!
//! The finest level is not smoothed: CPR's block smoother follows, and stands in for that.

use crate::logging::PHASE;
use crate::model::DeviceResult;
use crate::plan::{Coarsening, DENSE_ROWS};
use crate::program::{Device, Map, Op, Program, Stencil, Traits, Vector, Width};

/// From 0.7 to 1 the iterations differ by under a twentieth.
const DAMPING: f32 = 0.85;
/// On a parallel device, the cycle from a level of at most so many rows is written out as one matrix.
const FOLDED_ROWS: usize = 700;

pub(super) struct Multigrid {
    levels: Vec<Level>,
    /// Of the last level, unless that did not get small enough.
    inverse: Option<Vector>,
    work: Vec<Work>,
    folded: Option<Folded>,
}

/// A coarse level, and the way to it from the one before.
#[derive(Clone, Copy)]
struct Level {
    rows: usize,
    restriction: Map,
    interpolation: Map,
    galerkin: Map,
    stencil: Stencil,
    values: Vector,
}

/// One level's A x = b.
#[derive(Clone, Copy)]
struct Work {
    b: Vector,
    x: Vector,
    scratch: Vector,
}

/// The cycle from `level` on, run once a step on all columns of the identity. Its x is then the cycle's matrix.
struct Folded {
    level: usize,
    work: Vec<Work>,
}

impl Multigrid {
    pub fn new(device: &mut dyn Device, coarsenings: Vec<Coarsening>) -> DeviceResult<Self> {
        let levels = coarsenings.into_iter().map(|coarsening| Level::new(device, coarsening));
        let levels: Vec<Level> = levels.collect::<DeviceResult<_>>()?;
        let last_rows = levels[levels.len() - 1].rows;
        let inverse = (last_rows <= DENSE_ROWS).then(|| device.vector(last_rows.pow(2), Width::Working)).transpose()?;
        let Traits { is_latency_bound, longest_vector, .. } = device.traits();
        let small =
            levels[..levels.len() - 1].iter().position(|level| level.rows <= FOLDED_ROWS.min(longest_vector.isqrt()));
        let folded = small.filter(|_| is_latency_bound).map(|level| Folded::new(device, &levels, level));
        Ok(Self { folded: folded.transpose()?, work: Work::for_each_level(device, &levels, 1)?, levels, inverse })
    }

    /// From the values of the finest matrix.
    pub fn set_up(&self, program: &mut Program, finest: Vector) {
        let mut fine = finest;
        for &Level { galerkin, stencil, values, .. } in &self.levels {
            program.map(values, galerkin, fine);
            program.push(Op::Prepare { stencil, values, damping: DAMPING });
            fine = values;
        }
        if let (Some(inverse), Some(&Level { stencil, values, .. })) = (self.inverse, self.levels.last()) {
            program.push(Op::Invert { stencil, values, inverse });
        }
    }

    /// The end of the set-up.
    pub fn fold(&self, program: &mut Program) {
        if let Some(Folded { level, work }) = &self.folded {
            self.cycle(program, *level, work, None);
        }
    }

    /// x ≈ A⁻¹ b on the finest level, where b is each cell's weighted sum of r.
    pub fn apply(&self, program: &mut Program, x: Vector, weights: Vector, r: Vector) {
        let (Level { restriction, interpolation, .. }, coarse) = (self.levels[0], self.work[0]);
        program.push(Op::Map { map: restriction, weights: Some(weights), x: r, y: coarse.b });
        self.cycle(program, 0, &self.work, self.folded.as_ref());
        program.map(x, interpolation, coarse.x);
    }

    /// `work` starts at `level`.
    fn cycle(&self, program: &mut Program, level: usize, work: &[Work], folded: Option<&Folded>) {
        let (Level { stencil, values, .. }, Work { b, x, scratch }) = (self.levels[level], work[0]);
        let is_last = level + 1 == self.levels.len();
        let written_out = folded.filter(|folded| folded.level == level).map(|folded| folded.work[0].x);
        if let Some(matrix) = written_out.or(self.inverse.filter(|_| is_last)) {
            return program.push(Op::DenseProduct { matrix, x: b, y: x });
        }
        if is_last {
            program.push(Op::Clear(x));
        } else {
            let (Level { restriction, interpolation, .. }, coarse) = (self.levels[level + 1], work[1]);
            program.map(coarse.b, restriction, b);
            self.cycle(program, level + 1, &work[1..], folded);
            program.map(x, interpolation, coarse.x);
        }
        program.push(Op::Jacobi { stencil, values, damping: DAMPING, b, x, y: scratch });
        program.push(Op::Jacobi { stencil, values, damping: DAMPING, b, x: scratch, y: x });
    }
}

impl Level {
    fn new(device: &mut dyn Device, coarsening: Coarsening) -> DeviceResult<Self> {
        let Coarsening { interpolation, restriction, galerkin, coarse, .. } = coarsening;
        log::debug!(target: PHASE, "a level of {} rows and {} entries, from {} terms", coarse.rows(), coarse.entries.len(), galerkin.iter().map(|part| part.entries.len()).sum::<usize>());
        Ok(Self {
            rows: coarse.rows(),
            restriction: device.map(vec![restriction])?,
            interpolation: device.map(vec![interpolation])?,
            galerkin: device.map(galerkin)?,
            values: device.vector(coarse.entries.len(), Width::Working)?,
            stencil: device.stencil(coarse)?,
        })
    }
}

impl Work {
    fn for_each_level(device: &mut dyn Device, levels: &[Level], columns: usize) -> DeviceResult<Vec<Self>> {
        let for_level = |level: &Level| {
            let mut vector = || device.vector(level.rows * columns, Width::Working);
            Ok(Self { b: vector()?, x: vector()?, scratch: vector()? })
        };
        levels.iter().map(for_level).collect()
    }
}

impl Folded {
    fn new(device: &mut dyn Device, levels: &[Level], level: usize) -> DeviceResult<Self> {
        let rows = levels[level].rows;
        let mut work = Work::for_each_level(device, &levels[level..], rows)?;
        work[0].b = device.constant(&(0..rows * rows).map(|at| f32::from(at % (rows + 1) == 0)).collect::<Vec<_>>())?;
        Ok(Self { level, work })
    }
}
