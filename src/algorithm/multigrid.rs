//! The V-cycle, with two sweeps of damped Jacobi on the way up and none on the way down.
//!
//! The finest level is not smoothed: CPR's block smoother follows, and stands in for that.

use std::sync::Arc;

use crate::comm::Halo;
use crate::host::headroom;
use crate::logging::PHASE;
use crate::matrix::Sparse;
use crate::model::DeviceResult;
use crate::plan::{Coarsening, DENSE_ROWS};
use crate::program::Passage::{AddToOwners, Fill};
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
struct Level {
    /// The own ones. A rank that has none only passes on what it adds to its ghosts.
    rows: usize,
    /// Of its vectors.
    length: usize,
    restriction: Map,
    interpolation: Map,
    transfers_halo: Arc<Halo>,
    galerkin: Map,
    values_halo: Arc<Halo>,
    stencil: Stencil,
    stencil_halo: Arc<Halo>,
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
        let _headroom = headroom(
            32 * coarsenings[0].coarse.rows.len() + 32 * FOLDED_ROWS.min(coarsenings[0].coarse.rows.owned).pow(2),
        );
        let Traits { is_latency_bound, longest_vector, .. } = device.traits();
        let is_whole_within = |coarsening: &Coarsening, most: usize| {
            let rows = &coarsening.coarse.rows;
            rows.owned == rows.all && rows.all <= most
        };
        let last = &coarsenings[coarsenings.len() - 1];
        let is_small = |coarsening: &Coarsening| is_whole_within(coarsening, FOLDED_ROWS.min(longest_vector.isqrt()));
        let small = (0..coarsenings.len() - 1).find(|&level| coarsenings[level..].iter().all(is_small));
        let folded = small.filter(|_| is_latency_bound).map(|level| Folded::new(device, &coarsenings, level));
        let inverse =
            is_whole_within(last, DENSE_ROWS).then(|| device.vector(last.coarse.rows.all.pow(2), Width::Working));
        let levels = coarsenings.into_iter().map(|coarsening| Level::new(device, coarsening));
        let levels: Vec<Level> = levels.collect::<DeviceResult<_>>()?;
        let for_level = |level: &Level| Work::new(device, &vec![0.0; level.length]);
        let work = levels.iter().map(for_level).collect::<DeviceResult<_>>()?;
        Ok(Self { folded: folded.transpose()?, work, levels, inverse: inverse.transpose()? })
    }

    /// From the values of the finest matrix.
    pub fn set_up(&self, program: &mut Program, finest: Vector) {
        let mut fine = finest;
        for &Level { galerkin, ref values_halo, stencil, values, .. } in &self.levels {
            program.push(Op::Map { map: galerkin, weights: None, columns: 1, x: fine, y: values });
            program.exchange(values_halo, AddToOwners(1), values);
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
            self.correct(program, *level, work, self.levels[*level].rows, self.inverse);
        }
    }

    /// x ≈ A⁻¹ b on the finest level, where b is each cell's weighted sum of r.
    pub fn apply(&self, program: &mut Program, x: Vector, weights: Vector, r: Vector) {
        let (coarsest, its_inverse) = match &self.folded {
            Some(Folded { level, work }) => (*level, Some(work[0].x)),
            None => (self.levels.len() - 1, self.inverse),
        };
        let (work, mut weights, mut fine) = (&self.work[..=coarsest], Some(weights), r);
        for (level, &Work { b, .. }) in self.levels.iter().zip(work) {
            program.push(Op::Map { map: level.restriction, weights: weights.take(), columns: 1, x: fine, y: b });
            program.exchange(&level.transfers_halo, AddToOwners(1), b);
            fine = b;
        }
        self.correct(program, 0, work, 1, its_inverse);
        self.levels[0].interpolate(program, 1, x, work[0].x);
    }

    /// The way up, from every level's b. `work` starts at `level`, and `inverse` is that of its last level.
    fn correct(&self, program: &mut Program, level: usize, work: &[Work], columns: usize, inverse: Option<Vector>) {
        let (&Level { rows, stencil, values, ref stencil_halo, .. }, Work { b, x, scratch }) =
            (&self.levels[level], work[0]);
        match (work.get(1), inverse) {
            (None, Some(matrix)) => return program.push(Op::DenseProduct { matrix, x: b, y: x }),
            (None, None) => program.push(Op::Clear(x)),
            (Some(coarse), _) => {
                self.correct(program, level + 1, &work[1..], columns, inverse);
                self.levels[level + 1].interpolate(program, columns, x, coarse.x);
            }
        }
        for (damping, x, y) in [(DAMPINGS[0], x, scratch), (DAMPINGS[1], scratch, x)] {
            if rows > 0 {
                program.exchange(stencil_halo, Fill(1), x);
                program.push(Op::Jacobi { stencil, values, damping, columns, b, x, y });
            }
        }
    }
}

impl Level {
    fn new(device: &mut dyn Device, coarsening: Coarsening) -> DeviceResult<Self> {
        let Coarsening { interpolation, restriction, halo, galerkin, values_halo, coarse } = coarsening;
        let (rows, terms) = (coarse.rows.owned, galerkin.iter().map(|part| part.entries.len()).sum::<usize>());
        log::debug!(target: PHASE, "a level of {rows} rows and {} entries, from {terms} terms", coarse.matrix.entries.len());
        Ok(Self {
            rows,
            length: coarse.rows.len().max(1),
            restriction: device.map(vec![restriction])?,
            interpolation: device.map(vec![interpolation])?,
            transfers_halo: halo,
            values: device.vector(galerkin.iter().map(Sparse::rows).sum(), Width::Working)?,
            galerkin: device.map(galerkin)?,
            values_halo,
            stencil: device.stencil(coarse.matrix)?,
            stencil_halo: coarse.halo,
        })
    }

    fn interpolate(&self, program: &mut Program, columns: usize, fine: Vector, x: Vector) {
        program.exchange(&self.transfers_halo, Fill(1), x);
        program.push(Op::Map { map: self.interpolation, weights: None, columns, x, y: fine });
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
        let columns = coarsenings[level].coarse.rows.all;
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
