//! The CPU as a device. Nothing travels and nothing waits: loading is rounding, and queueing is doing.

use std::future::ready;
use std::mem::take;
use std::sync::Arc;

use web_time::Instant;

use super::{dense, formulas, ilu, pressure, product, sliced, vectors};
use crate::host::{Stamp, Task, Workers, zeros};
use crate::matrix::wells::WellSet;
use crate::matrix::{Pattern, Sparse};
use crate::model::{DeviceError, DeviceResult, Precision};
use crate::plan::{FactorPlan, TileShape};
use crate::program::{
    Axpby, Basis, Coefficient, Compiled, CopyIf, Device, Dots, Editor, Factors, Input, Map, Matrix, Op, Pivots,
    Program, Reader, SCALARS, SHARED_SCALARS, Scalar, Scalars, Stencil, Ticket, Traits, Vector, Wells, Width,
};
use crate::simd::Real;

/// The same for any number of threads, so that the result is too. Sixteen threads still find
/// several tiles each in a field of 40,000 cells.
pub(crate) const TILES: TileShape = TileShape { rows: 1024, levels: u32::MAX, is_latency_bound: false };

pub(crate) fn device(precision: Precision, wide_vectors: bool, workers: &Workers) -> Box<dyn Device> {
    match (precision, wide_vectors) {
        (Precision::Double, _) => Box::new(Cpu::<f64, f64>::new(workers)),
        (_, true) => Box::new(Cpu::<f32, f64>::new(workers)),
        (_, false) => Box::new(Cpu::<f32, f32>::new(workers)),
    }
}

/// Stores matrices and factors as `S`, and computes in `T`.
struct Cpu<S, T> {
    workers: Workers,
    scalars: Vec<f64>,
    working: Vec<Vec<T>>,
    wide: Vec<Vec<f64>>,
    matrices: Vec<product::Matrix<S, T>>,
    wells: Vec<Arc<WellSet>>,
    factors: Vec<ilu::Factors<S>>,
    maps: Vec<sliced::Map>,
    stencils: Vec<sliced::Stencil<T>>,
    programs: Vec<Arc<Program>>,
    /// A sweep's unknowns in the order of elimination.
    swept: Vec<T>,
    /// Each cell's weighted sum.
    weighted: Vec<T>,
}

/// Adds `item`, and returns its index.
fn added<I>(list: &mut Vec<I>, item: I) -> usize {
    list.push(item);
    list.len() - 1
}

/// Lets `work` write one vector of a list and read the others.
fn writing<T, R>(vectors: &mut [Vec<T>], y: Vector, work: impl FnOnce(&[Vec<T>], &mut [T]) -> R) -> R {
    let mut own = take(&mut vectors[y.index]);
    let result = work(vectors, &mut own);
    vectors[y.index] = own;
    result
}

fn keep_sums(scalars: &mut [f64], dots: Dots, parts: Vec<[f64; 2]>) {
    for (index, scalar) in dots.into.into_iter().enumerate() {
        scalars[scalar.0] = parts.iter().fold(0.0, |sum, part| sum + part[index]);
    }
}

impl<S: Real, T: Real> Cpu<S, T> {
    fn new(workers: &Workers) -> Self {
        let (working, wide, matrices, wells, factors, maps, stencils, programs, swept, weighted) = Default::default();
        let (workers, scalars) = (workers.clone(), vec![0.0; SCALARS]);
        Self { workers, scalars, working, wide, matrices, wells, factors, maps, stencils, programs, swept, weighted }
    }

    fn shared_scalars(&self) -> Scalars {
        Scalars(std::array::from_fn(|index| self.scalars[index]))
    }

    fn execute(&mut self, op: &Op) {
        let Self { workers, scalars, working, wide, matrices, wells, factors, maps, stencils, swept, weighted, .. } =
            self;
        // The methods have no use for the ghosts of their vectors. The first matrix is the system's.
        let owned = ..matrices[0].pattern.unknowns();
        let value = |coefficient| match coefficient {
            Coefficient::Zero => 0.0,
            Coefficient::One => 1.0,
            Coefficient::Plus(Scalar(index)) => scalars[index],
            Coefficient::Minus(Scalar(index)) => -scalars[index],
        };
        match *op {
            Op::Exchange(..) => unreachable!("linking takes it out"),
            Op::Formulas(ref formulas) => _ = formulas::run(formulas, scalars),
            Op::Clear(Vector { index, width: Width::Wide }) => {
                _ = vectors::over_parts(&mut wide[index], workers, |_, y| y.fill(0.0))
            }
            Op::Clear(y) => _ = vectors::over_parts(&mut working[y.index], workers, |_, y| y.fill(T::ZERO)),
            Op::Axpby(Axpby { a, x, b, y }) => {
                let (a, b) = (value(a), (b != Coefficient::Zero).then(|| value(b)));
                match (x.width, y.width) {
                    (Width::Working, Width::Working) => {
                        writing(working, y, |all, y| vectors::axpby(a, &all[x.index], b, &mut y[owned], workers))
                    }
                    (Width::Working, _) => vectors::axpby(a, &working[x.index], b, &mut wide[y.index][owned], workers),
                    (_, Width::Working) => vectors::axpby(a, &wide[x.index], b, &mut working[y.index][owned], workers),
                    _ => writing(wide, y, |all, y| vectors::axpby(a, &all[x.index], b, y, workers)),
                }
            }
            Op::CopyIf(CopyIf { condition, from, to }) => {
                if scalars[condition.0] != 0.0 {
                    writing(wide, to, |all, to| workers.copy(&all[from.index], to));
                }
            }
            Op::Scale { y, by } => writing(working, y, |all, y| vectors::scale(y, &all[by.index], workers)),
            Op::Dots { y, dots } => keep_sums(
                scalars,
                dots,
                vectors::dots(&working[dots.w.index][owned], &working[y.index][owned], workers),
            ),
            Op::AxpbyTwice { y, a, u, b, v } => writing(working, y, |all, y| {
                vectors::axpby_twice(
                    &mut y[owned],
                    T::of(value(a)),
                    &all[u.index],
                    T::of(value(b)),
                    &all[v.index],
                    workers,
                );
            }),
            Op::Advance { save, a, z, v, r, dots } => {
                let [x, saved] = wide.get_disjoint_mut([save.from.index, save.to.index]).expect("they are two vectors");
                let (a, saved) = (T::of(scalars[a.0]), (scalars[save.condition.0] != 0.0).then_some(&mut saved[owned]));
                let parts = writing(working, r, |all, r| {
                    vectors::advance(
                        a,
                        [z, v, dots.w].map(|vector| &all[vector.index][..]),
                        (&mut x[owned], saved),
                        &mut r[owned],
                        workers,
                    )
                });
                keep_sums(scalars, dots, parts);
            }
            Op::Product { a, x, y, dots } => {
                let w = dots.map_or(x, |dots| dots.w);
                let parts =
                    writing(working, y, |all, y| matrices[a.0].product(&all[x.index], y, &all[w.index], workers));
                dots.into_iter().zip([parts]).for_each(|(dots, parts)| keep_sums(scalars, dots, parts));
            }
            Op::TrueResidual { .. } => unreachable!("`compile` refuses it"),
            Op::Factorise { a, overlap, factors: next, pivots } => {
                let a = [&matrices[a.0].values[..], overlap.map_or(&[], |overlap| &matrices[overlap.0].values)];
                match pivots {
                    Pivots::Own => factors[next.0].factorise(a, workers),
                    Pivots::Nowhere => factors[next.0].factorise_at_once(a, None, workers),
                    Pivots::In(previous) => {
                        let [next, previous] =
                            factors.get_disjoint_mut([next.0, previous.0]).expect("they are two sets");
                        next.factorise_at_once(a, Some(previous), workers);
                    }
                }
            }
            Op::Sweep { factors: own, r, z } => {
                writing(working, z, |all, z| factors[own.0].apply(&all[r.index], swept, None, z, workers))
            }
            Op::AddWellTerms { wells: own, y } => {
                let (set, y) = (&wells[own.0], &mut working[y.index]);
                let size = set.block_size;
                set.add_terms(
                    1.0,
                    &set.map(workers, |well| well.terms(size, |cell, unknown| y[cell * size + unknown].wide())),
                    y,
                );
            }
            Op::BasisDots { basis, y, into } => {
                let parts = vectors::basis_dots(
                    &working[basis.first..][..basis.count],
                    y.map(|y| &working[y.index][owned]),
                    workers,
                );
                (0..into.length).for_each(|at| scalars[into.first + at] = parts.iter().map(|part| part[at]).sum());
            }
            Op::Combine { basis, coefficients, b, y } => {
                let (b, coefficients) = ((b != Coefficient::Zero).then(|| value(b)), &scalars[coefficients.first..]);
                let basis = basis.first..basis.first + basis.count;
                match y.width {
                    Width::Working => writing(working, y, |all, y| {
                        vectors::combine(&all[basis], coefficients, b, &mut y[owned], workers)
                    }),
                    Width::Wide | Width::Pairs => {
                        vectors::combine(&working[basis], coefficients, b, &mut wide[y.index][owned], workers)
                    }
                }
            }
            Op::Map { map, weights, x, y, .. } => writing(working, y, |all, y| {
                let Some(weights) = weights else { return maps[map.0].apply(&all[x.index], y, workers) };
                if weighted.len() != maps[map.0].columns {
                    *weighted = zeros(maps[map.0].columns);
                }
                pressure::weigh(&all[weights.index], &all[x.index], weighted, workers);
                maps[map.0].apply(weighted, y, workers)
            }),
            Op::SweepAndAdd { factors: own, r, unknown, p, z } => writing(working, z, |all, z| {
                factors[own.0].apply(&all[r.index], swept, Some((unknown, &all[p.index])), z, workers)
            }),
            Op::Prepare { stencil, values } => stencils[stencil.0].prepare(&working[values.index], workers),
            Op::Jacobi { stencil, damping, b, x, y, .. } => writing(working, y, |all, y| {
                stencils[stencil.0].jacobi(T::of(damping.into()), &all[b.index], &all[x.index], y, workers)
            }),
            Op::Invert { stencil, values, inverse } => {
                let pattern = stencils[stencil.0].pattern.as_ref().expect("only a small level is inverted");
                writing(working, inverse, |all, inverse| dense::invert(pattern, &all[values.index], inverse))
            }
            Op::DenseProduct { matrix, x, y } => {
                writing(working, y, |all, y| dense::product(&all[matrix.index], &all[x.index], y))
            }
            Op::PressureSystem { a, weights, are_given, columns, values } => {
                let results = working.get_disjoint_mut([weights, columns, values].map(|vector| vector.index));
                pressure::system(
                    &matrices[a.0],
                    are_given,
                    results.expect("they are three vectors").map(Vec::as_mut_slice),
                    workers,
                )
            }
            Op::PressureResidual { a, columns, p, r, out } => writing(working, out, |all, out| {
                pressure::residual(&matrices[a.0], [columns, p, r].map(|vector| &all[vector.index][..]), out, workers)
            }),
            Op::AddPressure { unknown, p, z } => {
                writing(working, z, |all, z| pressure::add(unknown, &all[p.index], z, workers))
            }
        }
    }
}

impl<S: Real, T: Real> Device for Cpu<S, T> {
    fn traits(&self) -> Traits {
        Traits {
            epsilon: T::EPSILON,
            has_true_residual: false,
            is_latency_bound: false,
            longest_vector: usize::MAX,
            batches_ahead: 1,
            values_in_a_batch: 0,
        }
    }

    fn bytes(&self) -> u64 {
        0
    }

    fn vector(&mut self, length: usize, width: Width) -> DeviceResult<Vector> {
        Ok(match width {
            Width::Working => Vector { index: added(&mut self.working, zeros(length)), width },
            Width::Wide | Width::Pairs => Vector { index: added(&mut self.wide, zeros(length)), width: Width::Wide },
        })
    }

    fn constant(&mut self, values: &[f32]) -> DeviceResult<Vector> {
        let index = added(&mut self.working, values.iter().map(|&value| T::of(value.into())).collect());
        Ok(Vector { index, width: Width::Working })
    }

    fn basis(&mut self, length: usize, count: usize) -> DeviceResult<Basis> {
        self.working.extend((0..count).map(|_| zeros(length)));
        Ok(Basis { first: self.working.len() - count, count })
    }

    fn matrix(&mut self, pattern: &Arc<Pattern>, pressure: Option<usize>, _: bool) -> DeviceResult<Matrix> {
        Ok(Matrix(added(&mut self.matrices, product::Matrix::new(pattern, pressure))))
    }

    fn factors(&mut self, plan: &Arc<FactorPlan>) -> DeviceResult<Factors> {
        Ok(Factors(added(&mut self.factors, ilu::Factors::new(plan))))
    }

    fn wells(&mut self) -> Wells {
        Wells(added(&mut self.wells, Arc::default()))
    }

    fn map(&mut self, parts: Vec<Sparse>) -> DeviceResult<Map> {
        Ok(Map(added(&mut self.maps, sliced::Map::new(parts, &self.workers))))
    }

    fn stencil(&mut self, pattern: Sparse) -> DeviceResult<Stencil> {
        Ok(Stencil(added(&mut self.stencils, sliced::Stencil::new(pattern, &self.workers))))
    }

    fn compile(&mut self, program: Program) -> DeviceResult<Compiled> {
        if program.ops.iter().any(|op| matches!(op, Op::TrueResidual { .. })) {
            return Err(DeviceError::Unsupported("the host takes the true residual from the caller's values".into()));
        }
        Ok(Compiled(added(&mut self.programs, Arc::new(program))))
    }

    fn run(&mut self, program: Compiled) -> Task<'_, ()> {
        let program = Arc::clone(&self.programs[program.0]);
        for op in &program.ops {
            if self.scalars[program.guard.0] != 0.0 {
                break;
            }
            self.execute(op);
        }
        Box::pin(ready(Ok(())))
    }

    fn stamp(&mut self) -> Stamp {
        Arc::new(Instant::now().into())
    }

    fn write<'a>(&'a mut self, input: Input<'a>) -> Task<'a, ()> {
        let workers = &self.workers;
        match input {
            Input::Scalars(scalars) => self.scalars[..SHARED_SCALARS].copy_from_slice(&scalars.0),
            Input::Vector { to, values, scale } => match to.width {
                Width::Working => {
                    vectors::axpby(scale, values, None, &mut self.working[to.index][..values.len()], workers)
                }
                Width::Wide | Width::Pairs => {
                    vectors::axpby(scale, values, None, &mut self.wide[to.index][..values.len()], workers)
                }
            },
            Input::Matrix { to, values, wells, scale } => self.matrices[to.0].load(values, wells, scale, workers),
            Input::Wells { to, wells } => self.wells[to.0] = Arc::clone(wells),
            // They came with the matrix.
            Input::WellsOfMatrix { .. } => {}
            // Only the true residual reads them.
            Input::Remainders { .. } | Input::PerforatedRows { .. } => {}
        }
        Box::pin(ready(Ok(())))
    }

    fn request_scalars(&mut self) -> Task<'_, Ticket> {
        Box::pin(ready(Ok(Ticket(0))))
    }

    fn scalars(&mut self, _: Ticket) -> Task<'_, Scalars> {
        Box::pin(async { Ok(self.shared_scalars()) })
    }

    fn read<'a>(&'a mut self, vector: Vector, read: &'a mut Reader<'a>) -> Task<'a, ()> {
        let numbers = match vector.width {
            Width::Working => T::numbers(&self.working[vector.index]),
            Width::Wide | Width::Pairs => f64::numbers(&self.wide[vector.index]),
        };
        read(&self.shared_scalars(), numbers);
        Box::pin(ready(Ok(())))
    }

    fn edit<'a>(&'a mut self, vector: Vector, edit: &'a mut Editor<'a>) -> Task<'a, ()> {
        edit(T::numbers_mut(&mut self.working[vector.index]));
        Box::pin(ready(Ok(())))
    }
}
