//! The V-cycle, with two sweeps of damped Jacobi on the way up and none on the way down.
//!
//! The finest level is not smoothed: CPR's block smoother follows, and stands in for that.

use crate::logging::PHASE;
use crate::model::DeviceResult;
use crate::plan::{Coarsening, DENSE_ROWS};
use crate::program::{Device, Map, Op, Program, Stencil, Traits, Vector, Width};

/// Near Chebyshev's for eigenvalues from 0.45 to 2. Two sweeps with the best single factor take up to an eighth more iterations.
const DAMPINGS: [f32; 2] = [0.6, 1.5];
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
        let Traits { is_latency_bound, longest_vector, .. } = device.traits();
        let is_small = |coarsening: &Coarsening| coarsening.coarse.rows() <= FOLDED_ROWS.min(longest_vector.isqrt());
        let small = coarsenings[..coarsenings.len() - 1].iter().position(is_small);
        let folded = small.filter(|_| is_latency_bound).map(|level| Folded::new(device, &coarsenings, level));
        let levels = coarsenings.into_iter().map(|coarsening| Level::new(device, coarsening));
        let levels: Vec<Level> = levels.collect::<DeviceResult<_>>()?;
        let last_rows = levels[levels.len() - 1].rows;
        let inverse = (last_rows <= DENSE_ROWS).then(|| device.vector(last_rows.pow(2), Width::Working)).transpose()?;
        let for_level = |level: &Level| Work::new(device, &vec![0.0; level.rows]);
        let work = levels.iter().map(for_level).collect::<DeviceResult<_>>()?;
        Ok(Self { folded: folded.transpose()?, work, levels, inverse })
    }

    /// From the values of the finest matrix.
    pub fn set_up(&self, program: &mut Program, finest: Vector) {
        let mut fine = finest;
        for &Level { galerkin, stencil, values, .. } in &self.levels {
            program.map(values, galerkin, fine);
            program.push(Op::Prepare { stencil, values });
            fine = values;
        }
        if let (Some(inverse), Some(&Level { stencil, values, .. })) = (self.inverse, self.levels.last()) {
            program.push(Op::Invert { stencil, values, inverse });
        }
    }

    /// The end of the set-up.
    pub fn fold(&self, program: &mut Program) {
        if let Some(Folded { level, work }) = &self.folded {
            self.correct(program, *level, work, self.inverse);
        }
    }

    /// x ≈ A⁻¹ b on the finest level, where b is each cell's weighted sum of r.
    pub fn apply(&self, program: &mut Program, x: Vector, weights: Vector, r: Vector) {
        let (coarsest, its_inverse) = match &self.folded {
            Some(Folded { level, work }) => (*level, Some(work[0].x)),
            None => (self.levels.len() - 1, self.inverse),
        };
        let work = &self.work[..=coarsest];
        program.push(Op::Map { map: self.levels[0].restriction, weights: Some(weights), x: r, y: work[0].b });
        for level in 1..=coarsest {
            program.map(work[level].b, self.levels[level].restriction, work[level - 1].b);
        }
        self.correct(program, 0, work, its_inverse);
        program.map(x, self.levels[0].interpolation, work[0].x);
    }

    /// The way up, from every level's b. `work` starts at `level`, and `inverse` is that of its last level.
    fn correct(&self, program: &mut Program, level: usize, work: &[Work], inverse: Option<Vector>) {
        let (Level { stencil, values, .. }, Work { b, x, scratch }) = (self.levels[level], work[0]);
        match (work.get(1), inverse) {
            (None, Some(matrix)) => return program.push(Op::DenseProduct { matrix, x: b, y: x }),
            (None, None) => program.push(Op::Clear(x)),
            (Some(coarse), _) => {
                self.correct(program, level + 1, &work[1..], inverse);
                program.map(x, self.levels[level + 1].interpolation, coarse.x);
            }
        }
        program.push(Op::Jacobi { stencil, values, damping: DAMPINGS[0], b, x, y: scratch });
        program.push(Op::Jacobi { stencil, values, damping: DAMPINGS[1], b, x: scratch, y: x });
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
    fn new(device: &mut dyn Device, b: &[f32]) -> DeviceResult<Self> {
        let mut vector = || device.vector(b.len(), Width::Working);
        Ok(Self { x: vector()?, scratch: vector()?, b: device.constant(b)? })
    }
}

impl Folded {
    /// The way down does not depend on the step, and so is taken here.
    fn new(device: &mut dyn Device, coarsenings: &[Coarsening], level: usize) -> DeviceResult<Self> {
        let columns = coarsenings[level].coarse.rows();
        let mut b: Vec<f32> = (0..columns * columns).map(|at| f32::from(at % (columns + 1) == 0)).collect();
        let mut work = vec![Work::new(device, &b)?];
        for Coarsening { restriction, .. } in &coarsenings[level + 1..] {
            let mut coarse = vec![0.0; restriction.rows() * columns];
            for (row, sums) in coarse.chunks_exact_mut(columns).enumerate() {
                for entry in restriction.row(row) {
                    sums.iter_mut()
                        .zip(&b[entry.column as usize * columns..])
                        .for_each(|(sum, b)| *sum += entry.value * b);
                }
            }
            b = coarse;
            work.push(Work::new(device, &b)?);
        }
        Ok(Self { level, work })
    }
}
