//! The CPU back end: threads and SIMD. Each kernel is also the twin that its shader is tested against.

mod exchange;
pub(super) mod ilu;
mod level;
mod multigrid;
mod product;
mod scalars;

use std::marker::PhantomData;
use std::sync::Arc;

use self::ilu::Factors;
use self::multigrid::Multigrid;
use self::product::Matrix;
use self::scalars::Scalars;
use super::host_iterate::add_scaled;
use super::state::{ALPHA, BETA, OMEGA, Phase, SOLUTION_SCALE, Scalar, Stop};
use super::{Backend, DeviceResult, Iterative, Kernels, Recipe, Step};
use crate::matrix::Pattern;
use crate::matrix::norm::VECTOR_JOB;
use crate::memory::zeros;
use crate::plan::{FactorPlan, Hierarchy, TileShape};
use crate::preconditioner::multigrid::Cycle;
use crate::simd::{Real, dot, vectorised};
use crate::workers::Workers;
use crate::{Precision, Result};

pub(crate) fn backend(recipe: Recipe, step: &Step) -> Result<Box<dyn Backend>> {
    Ok(match (recipe.precision, recipe.wide_vectors) {
        (Precision::Double, _) => Box::new(Iterative::new(|| Ok(Cpu::<f64, f64>::new(step.workers)), recipe, step)?),
        (_, true) => Box::new(Iterative::new(|| Ok(Cpu::<f32, f64>::new(step.workers)), recipe, step)?),
        (_, false) => Box::new(Iterative::new(|| Ok(Cpu::<f32, f32>::new(step.workers)), recipe, step)?),
    })
}

/// Stores matrices and factors as `S`, and computes in `T`.
pub(crate) struct Cpu<S, T> {
    workers: Workers,
    state: Scalars,
    x: Vec<f64>,
    saved: Vec<f64>,
    /// A sweep's unknowns in the order of elimination.
    swept: Vec<T>,
    stored: PhantomData<S>,
}

impl<S: Real, T: Real> Cpu<S, T> {
    pub fn new(workers: &Workers) -> Self {
        let (state, x) = Default::default();
        Self { workers: workers.clone(), state, x, saved: Vec::new(), swept: Vec::new(), stored: PhantomData }
    }

    fn stopped(&self) -> bool {
        self.state.control.stop != Stop::Running as u32
    }

    /// Runs `work(offset, part)` over `y`, unless the method has stopped.
    fn update(&self, y: &mut [T], work: impl Fn(usize, &mut [T]) + Sync) {
        if !self.stopped() {
            let parts = y.chunks_mut(VECTOR_JOB).enumerate();
            self.workers.map(parts, |(index, y)| vectorised!(work(index * VECTOR_JOB, y)));
        }
    }

    fn scalar(&self, index: Scalar) -> T {
        T::of(self.state.values[index])
    }
}

impl<S: Real, T: Real> Kernels for Cpu<S, T> {
    type Vector = Vec<T>;
    type Matrix = Matrix<S, T>;
    type Factors = Factors<S>;
    type Multigrid = Multigrid<T>;

    /// The same for any number of threads, so that the result is too. Sixteen threads still find
    /// several tiles each in a field of 40,000 cells.
    const TILES: TileShape = TileShape { rows: 1024, levels: u32::MAX, is_parallel: false };

    fn vector(&mut self, length: usize) -> DeviceResult<Vec<T>> {
        Ok(zeros(length))
    }

    fn matrix(&mut self, pattern: &Arc<Pattern>, pressure: Option<usize>) -> DeviceResult<Matrix<S, T>> {
        Ok(Matrix::new(pattern, pressure))
    }

    fn factors(&mut self, plan: &Arc<FactorPlan>) -> DeviceResult<Factors<S>> {
        Ok(Factors::new(plan))
    }

    fn multigrid(&mut self, hierarchy: &Arc<Hierarchy>, cycle: &Cycle) -> DeviceResult<Multigrid<T>> {
        Ok(Multigrid::new(hierarchy, cycle, &self.workers))
    }

    fn copy(&mut self, from: &Vec<T>, to: &mut Vec<T>) {
        self.update(to, |at, to| to.copy_from_slice(&from[at..][..to.len()]));
    }

    fn dot(&mut self, a: &Vec<T>, b: &Vec<T>) {
        let parts = a.chunks(VECTOR_JOB).zip(b.chunks(VECTOR_JOB));
        self.state.set_sums(self.workers.map(parts, |(a, b)| [vectorised!(dot(a, b)), 0.0]));
    }

    fn norm(&mut self, a: &Vec<T>) {
        self.dot(a, a);
    }

    fn axpy(&mut self, a: Scalar, x: &Vec<T>, y: &mut Vec<T>) {
        let a = self.scalar(a);
        self.update(
            y,
            #[inline(always)]
            |at, y| y.iter_mut().zip(&x[at..]).for_each(|(y, &x)| *y += a * x),
        );
    }

    fn scale(&mut self, a: Scalar, x: &Vec<T>, y: &mut Vec<T>) {
        let a = self.scalar(a);
        self.update(
            y,
            #[inline(always)]
            |at, y| y.iter_mut().zip(&x[at..]).for_each(|(y, &x)| *y = a * x),
        );
    }

    fn custom(&mut self, p: &mut Vec<T>, v: &Vec<T>, r: &Vec<T>) {
        let (omega, beta) = (self.scalar(OMEGA), self.scalar(BETA));
        self.update(
            p,
            #[inline(always)]
            |at, p| {
                p.iter_mut().zip(&v[at..]).zip(&r[at..]).for_each(|((p, &v), &r)| *p = (*p - omega * v) * beta + r);
            },
        );
    }

    fn product(&mut self, a: &mut Matrix<S, T>, x: &Vec<T>, y: &mut Vec<T>, w: &Vec<T>) {
        if !self.stopped() {
            self.state.set_sums(a.product(x, y, w, &self.workers));
        }
    }

    fn row_sums(&mut self, a: &mut Matrix<S, T>, unit_pressure: &Vec<T>, y: &mut Vec<T>) {
        a.row_sums(unit_pressure, y, &self.workers);
    }

    fn advance(&mut self, a: Scalar, z: &Vec<T>) {
        if !self.stopped() {
            let factor = self.scalar(a).wide() * self.state.values[SOLUTION_SCALE];
            let parts = self.x.chunks_mut(VECTOR_JOB).zip(z.chunks(VECTOR_JOB));
            self.workers.map(parts, |(x, z)| vectorised!(add_scaled(x, factor, z)));
        }
    }

    fn bicgstab_update(&mut self, a: Scalar, z: &Vec<T>, v: &Vec<T>, r: &mut Vec<T>, w: &Vec<T>) {
        if self.stopped() {
            return;
        }
        let save = a == ALPHA && self.state.control.best_step == self.state.control.steps;
        let a = self.scalar(a);
        let factor = a.wide() * self.state.values[SOLUTION_SCALE];
        self.saved.resize(r.len(), 0.0);
        let parts = r.chunks_mut(VECTOR_JOB).zip(self.x.chunks_mut(VECTOR_JOB)).zip(self.saved.chunks_mut(VECTOR_JOB));
        let sums = self.workers.map(parts.enumerate(), |(index, ((r, x), saved))| {
            vectorised!({
                let part = index * VECTOR_JOB..index * VECTOR_JOB + r.len();
                if save {
                    saved.copy_from_slice(x);
                }
                add_scaled(x, factor, &z[part.clone()]);
                r.iter_mut().zip(&v[part.clone()]).for_each(|(r, &v)| *r -= a * v);
                [dot(r, r), dot(r, &w[part])]
            })
        });
        self.state.set_sums(sums);
    }

    fn scalars(&mut self, phase: Phase) {
        if !self.stopped() {
            self.state.run(phase);
        }
    }

    fn resume(&mut self) {
        self.state.control.stop = Stop::Running as u32;
    }

    fn factorise(&mut self, a: &Matrix<S, T>, factors: &mut Factors<S>) {
        factors.factorise(a, &self.workers);
    }

    fn chow_patel_sweep(&mut self, a: &Matrix<S, T>, previous: Option<&Factors<S>>, next: &mut Factors<S>) {
        next.sweep(a, previous, &self.workers);
    }

    fn ilu_apply(&mut self, factors: &Factors<S>, r: &Vec<T>, z: &mut Vec<T>) {
        if !self.stopped() {
            factors.apply(r, &mut self.swept, z, &self.workers);
        }
    }

    fn refresh_multigrid(
        &mut self,
        m: &mut Multigrid<T>,
        a: &Matrix<S, T>,
        row_sums: &Vec<T>,
        weights: &mut Vec<T>,
        are_given: bool,
    ) {
        m.refresh(a, row_sums, weights, are_given, &self.workers);
    }

    fn pressure_cycle(&mut self, m: &mut Multigrid<T>, weights: &Vec<T>, r: &Vec<T>) {
        m.cycle(weights, r, &self.workers);
    }

    fn pressure_residual(&mut self, m: &Multigrid<T>, r: &Vec<T>, out: &mut Vec<T>) {
        m.residual(r, out, &self.workers);
    }

    fn add_pressure(&mut self, m: &Multigrid<T>, z: &mut Vec<T>) {
        if !self.stopped() {
            m.add_pressure(z, &self.workers);
        }
    }
}
