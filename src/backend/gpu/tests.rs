//! Each shader against its CPU twin.

use std::sync::{Arc, Mutex};

use super::staging::Readback;
use super::{Gpu, Shaders};
use crate::backend::cpu::Cpu;
use crate::backend::state::{ALPHA, BEST_NORM, BETA, OMEGA, Phase, RESIDUAL_SCALE, RHO, SOLUTION_SCALE, State};
use crate::backend::{Exchange, PressureUse, Recipe, Step};
use crate::generate::Reservoir;
use crate::matrix::wells::WellSet;
use crate::matrix::{Structure, Values};
use crate::plan::TileShape;
use crate::preconditioner::{Built, Plans};
use crate::simd::Real;
use crate::workers::Workers;
use crate::{Method, Ordering, Precision, Preconditioner, Well};

trait Twin: Exchange {
    fn read(&mut self, vector: &Self::Vector) -> Vec<f64>;
}

impl<S: Real, T: Real> Twin for Cpu<S, T> {
    fn read(&mut self, vector: &Vec<T>) -> Vec<f64> {
        vector.iter().map(|value| value.wide()).collect()
    }
}

impl Twin for Shaders {
    fn read(&mut self, vector: &super::Vector) -> Vec<f64> {
        let engine = &mut self.context.engine;
        let mut readback = Readback::new(engine, vector.bytes());
        readback.request(engine, &[(&vector.buffer, vector.bytes())]);
        pollster::block_on(readback.arrived(engine)).unwrap();
        vector.float.decode(&readback.view().unwrap()).take(vector.length).collect()
    }
}

type Results = Vec<(String, Vec<f64>)>;

/// The sum that the last kernel left.
async fn sum(k: &mut impl Twin) -> Vec<f64> {
    k.scalars(Phase::Project(RHO));
    k.request_state().unwrap();
    vec![-k.next_state().await.unwrap().scalars[RHO]]
}

/// Runs each kernel on seeded vectors, and returns what each gave.
async fn run_kernels<K: Twin>(
    mut k: K,
    recipe: Recipe,
    step: &Step<'_>,
    choices: &[(Preconditioner, Ordering)],
) -> Results {
    let (k, length, mut random) = (&mut k, step.rhs.len(), fastrand::Rng::with_seed(1));
    let mut a = k.operator(step.matrix.pattern, recipe.pressure).unwrap();
    // In `double` the working matrix also gives the true residual, so it is never scaled.
    let scale = if recipe.precision == Precision::Double { 1.0 } else { 4.0 };
    k.load_matrix(&mut a, step.matrix, scale).await.unwrap();
    k.load_wells(&mut a, step.wells, scale).await.unwrap();
    let [mut x, mut y, mut z, mut w] = [(); 4].map(|()| k.vector(length).unwrap());
    k.begin(&mut a, step, None).await.unwrap();
    let mut state = State::default();
    for (scalar, value) in
        [(ALPHA, 0.3), (OMEGA, -1.7), (BETA, 0.9), (RESIDUAL_SCALE, 2.0), (SOLUTION_SCALE, 0.5), (BEST_NORM, 1.0)]
    {
        state.scalars[scalar] = value;
    }
    k.start_pass(&mut a, step, crate::verdict::Residual::Rhs, &state, &mut w).await.unwrap();
    let mut results = vec![("first residual".to_string(), k.read(&w))];
    let mut note = |name: &str, values| results.push((name.to_string(), values));
    for vector in [&mut x, &mut y, &mut z, &mut w] {
        k.load_vector(vector, &(0..length).map(|_| random.f64() - 0.3).collect::<Vec<_>>(), 1.0).await.unwrap();
    }
    k.dot(&x, &y);
    note("dot", sum(k).await);
    k.norm(&x);
    note("norm", sum(k).await);
    k.axpy(ALPHA, &x, &mut y);
    note("axpy", k.read(&y));
    k.custom(&mut y, &x, &z);
    note("custom", k.read(&y));
    k.bicgstab_update(ALPHA, &x, &z, &mut y, &w);
    note("bicgstab_update's sum", sum(k).await);
    note("bicgstab_update", k.read(&y));
    k.scale(OMEGA, &x, &mut y);
    note("scale", k.read(&y));
    k.product(&mut a, &x, &mut y, &x);
    note("spmv_blocked's sum", sum(k).await);
    note("spmv_blocked", k.read(&y));
    for &(preconditioner, ordering) in choices {
        let recipe = Recipe { preconditioner, ordering, ..recipe };
        let plans = Plans::new(&recipe, step, TileShape { rows: 100, levels: 8, is_parallel: true }).unwrap();
        let mut built = Built::new(k, &recipe, plans).unwrap();
        built.update(k, &mut a, None, PressureUse::AsPlanned, step).await.unwrap();
        built.apply(k, &mut a, &y, &mut z);
        note(&format!("{preconditioner} in {ordering}"), k.read(&z));
    }
    k.advance(BETA, &w);
    k.end_pass(&mut a, step, false).await.unwrap();
    k.with_iterate(&mut |iterate| note("iterate", iterate.to_vec())).unwrap();
    results
}

/// Calls `test` with a reservoir whose pressure is of the same size as its other unknowns.
fn with_step<R>(cells: [usize; 3], size: usize, test: impl FnOnce(&Step) -> R) -> R {
    let ((mut matrix, rhs), workers) = (Reservoir::new(cells, size, 5).unwrap().system(0), &Workers::Serial);
    matrix.values.iter_mut().skip(1.min(size - 1)).step_by(size).for_each(|value| *value *= 1e6);
    let (view, spare) = (matrix.view().unwrap(), Mutex::default());
    let structure = Structure::analyse(&view, workers).unwrap();
    let blocks: Vec<f64> = (0..6 * size).map(|at| 1e-4 * (at as f64).sin()).collect();
    let wells = [Well::standard(&[9, 2, 30], &blocks, &blocks, &[3.0, 1.0, -1.0, 2.0])];
    let wells = &Arc::new(WellSet::prepare(&wells, size, matrix.block_rows(), workers).unwrap());
    let matrix = &Values::new(&structure, &view, workers, &spare);
    test(&Step {
        matrix,
        wells,
        rhs: &rhs,
        rhs_norm: 1.0,
        preconditioner_matrix: None,
        weights: None,
        viewer: None,
        workers,
    })
}

fn recipe(precision: Precision, wide_vectors: bool, size: usize) -> Recipe {
    let (method, preconditioner, ordering) = (Method::Bicgstab, Preconditioner::None, Ordering::None);
    Recipe { method, preconditioner, ordering, precision, wide_vectors, sweeps: 2, pressure: Some(1.min(size - 1)) }
}

fn distance(a: &[f64], b: &[f64]) -> f64 {
    let squares = |values: &mut dyn Iterator<Item = f64>| values.map(|value| value * value).sum::<f64>();
    (squares(&mut a.iter().zip(b).map(|(a, b)| a - b)) / squares(&mut b.iter().copied())).sqrt()
}

/// A device without `f64` is held to the same answers in `f32`.
fn assert_twins_agree(
    gpu: &Gpu,
    precision: Precision,
    wide_vectors: bool,
    cells: [usize; 3],
    size: usize,
    choices: &[(Preconditioner, Ordering)],
) {
    let recipe =
        if gpu.has_f64() { recipe(precision, wide_vectors, size) } else { recipe(Precision::Single, false, size) };
    with_step(cells, size, |step| {
        let ours = pollster::block_on(run_kernels(Shaders::new(gpu, &recipe, step).unwrap(), recipe, step, choices));
        let twins = pollster::block_on(run_kernels(Cpu::<f64, f64>::new(step.workers), recipe, step, choices));
        for ((name, ours), (_, twin)) in ours.iter().zip(&twins) {
            let allowed = if recipe.precision == Precision::Double {
                1e-10
            } else if name.contains(" in ") {
                2e-3
            } else {
                1e-5
            };
            assert!(distance(ours, twin) < allowed, "{name}, {size}×{size}, {precision}: {:e}", distance(ours, twin));
        }
    });
}

const EVERY_KIND: [(Preconditioner, Ordering); 6] = [
    (Preconditioner::Jacobi, Ordering::None),
    (Preconditioner::Dilu, Ordering::Tiles),
    (Preconditioner::Ilu0, Ordering::None),
    (Preconditioner::Ilu0, Ordering::Colors),
    (Preconditioner::ChowPatel, Ordering::Levels),
    (Preconditioner::Cpr, Ordering::Tiles),
];

#[test]
fn each_kernel_matches_its_twin_in_each_precision(gpu: &Gpu) {
    for (precision, wide_vectors) in
        [(Precision::Double, true), (Precision::Mixed, true), (Precision::Mixed, false), (Precision::Single, false)]
    {
        assert_twins_agree(gpu, precision, wide_vectors, [9, 7, 5], 3, &EVERY_KIND);
    }
}

#[test]
fn each_kernel_matches_its_twin_at_each_block_size(gpu: &Gpu) {
    for size in [1, 2, 4, 5, 6] {
        assert_twins_agree(gpu, Precision::Double, true, [9, 7, 5], size, &EVERY_KIND[5..]);
    }
}

#[test]
fn a_cycle_over_large_and_small_levels_matches_its_twin(gpu: &Gpu) {
    assert_twins_agree(gpu, Precision::Double, true, [30, 28, 14], 2, &EVERY_KIND[5..]);
}

#[test]
fn chow_patel_approaches_the_exact_factors() {
    with_step([6, 5, 4], 3, |step| {
        let errors = [0, 1, 2, 4, 8, 16].map(|sweeps| {
            let choices = [(Preconditioner::Ilu0, Ordering::Levels), (Preconditioner::ChowPatel, Ordering::Levels)];
            let recipe = Recipe { sweeps, ..recipe(Precision::Double, true, 3) };
            let results = pollster::block_on(run_kernels(Cpu::<f64, f64>::new(step.workers), recipe, step, &choices));
            let applied = |name: &str| &results.iter().find(|result| result.0.starts_with(name)).unwrap().1;
            distance(applied("chow-patel"), applied("ilu0"))
        });
        // There are 13 levels, and each sweep makes one more of them exact.
        assert!(errors.is_sorted_by(|a, b| a > b) && errors[0] > 1e-3 && errors[5] < 1e-14, "{errors:?}");
    });
}
