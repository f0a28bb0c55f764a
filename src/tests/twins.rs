//! Each shader against its CPU twin, and each fusion against its parts.

use std::sync::Arc;

use pollster::block_on;
use strum::VariantArray;

use super::fixture::{distance, read, recipe, with_reservoir};
use crate::algorithm::{
    Convergence, Equation, Limits, Parts, Preconditioning, krylov_method, plan_multigrid, plan_smoother,
};
use crate::device::gpu::Gpu;
use crate::device::{cpu, gpu};
use crate::matrix::Step;
use crate::matrix::wells::LumpedWells;
use crate::model::{Method, Ordering, Precision, Preconditioner, Recipe};
use crate::plan::TileShape;
use crate::program::{
    Axpby, Coefficient, CopyIf, Device, Input, Linked, Matrix, Op, Program, Scalar, Scalars, Vector, Workspace,
};

type Case<'a> = (&'a str, &'a dyn Fn(&mut Program));

/// A device with a matrix, and what has been found on it.
struct Bench {
    workspace: Workspace,
    partition: Arc<crate::matrix::Partition>,
    a: Matrix,
    /// The reference runs each operation on its own.
    fuses: bool,
    random: fastrand::Rng,
    results: Vec<(String, Vec<f64>)>,
}

impl Bench {
    fn new(device: Box<dyn Device>, fuses: bool, recipe: Recipe, step: &Step) -> Self {
        let mut workspace = Workspace::new(device, step.rhs.len());
        let (a, scale) = (workspace.device.matrix(step.matrix.pattern, recipe.pressure, false).unwrap(), 4.0);
        let wells = &LumpedWells { set: Arc::clone(step.wells), pressure: recipe.pressure };
        block_on(workspace.device.write(Input::Matrix { to: a, values: step.matrix, wells, scale })).unwrap();
        block_on(workspace.device.write(Input::WellsOfMatrix { to: a, wells, scale })).unwrap();
        Self {
            workspace,
            partition: Arc::clone(step.partition),
            a,
            fuses,
            random: fastrand::Rng::with_seed(1),
            results: Vec::new(),
        }
    }

    fn write(&mut self, to: Vector, values: &[f64]) {
        block_on(self.workspace.device.write(Input::Vector { to, values, scale: 1.0 })).unwrap();
    }

    fn random_vector(&mut self, is_wide: bool) -> Vector {
        let vector = if is_wide { self.workspace.wide_vector() } else { self.workspace.vector() }.unwrap();
        let values: Vec<_> = (0..self.workspace.unknowns).map(|_| self.random.f64() - 0.3).collect();
        self.write(vector, &values);
        vector
    }

    fn run(&mut self, guard: Scalar, record: impl FnOnce(&mut Program)) -> Scalars {
        let (mut program, device) = (Program { ops: Vec::new(), guard }, &mut *self.workspace.device);
        record(&mut program);
        if self.fuses {
            block_on(Linked::new(program, device, &self.partition).unwrap().run(device)).unwrap();
        } else {
            let compiled = device.compile(program).unwrap();
            block_on(device.run(compiled)).unwrap();
        }
        let ticket = block_on(device.request_scalars()).unwrap();
        block_on(device.scalars(ticket)).unwrap()
    }

    fn note(&mut self, name: &str, vector: Vector) {
        self.results.push((name.into(), read(&mut *self.workspace.device, vector)));
    }

    fn vector_operations(&mut self, step: &Step) {
        let ([u, v, w, y], [x, saved]) =
            ([false; 4].map(|wide| self.random_vector(wide)), [true; 2].map(|wide| self.random_vector(wide)));
        let (matrix, [a, b, flag, first, second]) = (self.a, self.workspace.scalars());
        self.run(Scalar::ZERO, |program| {
            [(a, 0.25), (b, -1.5), (flag, 1.0)].into_iter().for_each(|(at, value)| program.formulas().set(at, value))
        });
        let (wells, basis, sums) =
            (self.workspace.device.wells(), self.workspace.basis(2).unwrap(), self.workspace.array(4));
        block_on(self.workspace.device.write(Input::Wells { to: wells, wells: step.wells })).unwrap();
        let both_dots = |program: &mut Program| {
            program.dot(first, w, y);
            program.dot(second, y, y);
        };
        let (minus_a, plus_b) = (Coefficient::Minus(a), Coefficient::Plus(b));
        let cases: [Case; 11] = [
            ("dots", &both_dots),
            ("axpby", &|program| program.push(Op::Axpby(Axpby { a: minus_a, x: u, b: plus_b, y }))),
            ("narrowing", &|program| program.multiple(y, b, x)),
            ("scale", &|program| program.push(Op::Scale { y, by: u })),
            ("axpby twice", &|program| {
                program.subtract(y, a, u);
                program.scale_and_add(y, v, b);
            }),
            ("advance", &|program| {
                program.push(Op::CopyIf(CopyIf { condition: flag, from: x, to: saved }));
                program.add(x, a, u);
                program.subtract(y, a, v);
                both_dots(program);
            }),
            ("clear and copy", &|program| {
                program.push(Op::Clear(y));
                program.add(y, a, u);
                program.push(Op::CopyIf(CopyIf { condition: flag, from: saved, to: x }));
            }),
            ("basis dots", &|program| {
                [u, v].into_iter().zip(0..).for_each(|(vector, at)| program.copy(basis.at(at), vector));
                program.push(Op::BasisDots { basis, y: [w, y], into: sums });
                program.formulas().set(first, sums.scalar(0) + sums.scalar(1) * 2.0);
                program.formulas().set(second, sums.scalar(2) + sums.scalar(3) * 2.0);
            }),
            ("combine", &|program| program.push(Op::Combine { basis, coefficients: sums, b: plus_b, y })),
            ("well terms", &|program| program.push(Op::AddWellTerms { wells, y })),
            ("product", &|program| {
                program.product(y, matrix, u);
                both_dots(program);
            }),
        ];
        for (name, record) in cases {
            let scalars = self.run(Scalar::ZERO, record);
            self.results.push((format!("the sums after {name}"), vec![scalars[first], scalars[second]]));
            [y, x, saved].into_iter().for_each(|vector| self.note(name, vector));
        }
    }

    fn preconditioner(&mut self, recipe: Recipe, step: &Step) -> Preconditioning {
        let plan = plan_smoother(&recipe, step, TileShape { rows: 100, levels: 8, is_latency_bound: true }).unwrap();
        let smoother = Preconditioning::new(&mut self.workspace, &recipe, plan, self.a, self.a).unwrap();
        let preconditioner = smoother.with_multigrid(&mut self.workspace, step, plan_multigrid(&recipe, step)).unwrap();
        self.run(Scalar::ZERO, |program| preconditioner.set_up(program, false));
        preconditioner
    }

    fn preconditioners(&mut self, recipe: Recipe, step: &Step, choices: &[(Preconditioner, Ordering)]) {
        let ([u, r, z], a) = ([false; 3].map(|wide| self.random_vector(wide)), self.a);
        self.run(Scalar::ZERO, |program| program.product(r, a, u));
        for &(preconditioner, ordering) in choices {
            let built = self.preconditioner(Recipe { preconditioner, ordering, ..recipe }, step);
            self.run(Scalar::ZERO, |program| built.apply(program, Parts::default(), z, r));
            self.note(&format!("{preconditioner} in {ordering}"), z);
        }
    }

    /// Five applications, with two more queued after the method has stopped.
    fn method(&mut self, method: Method, recipe: Recipe, step: &Step) {
        let (convergence, a) = (&Convergence::new(&mut self.workspace), self.a);
        let krylov = krylov_method(method, recipe.restart, &mut self.workspace).unwrap();
        let x = self.workspace.device.vector(self.workspace.unknowns, krylov.iterate_width()).unwrap();
        let r = self.random_vector(false);
        let preconditioner = &self.preconditioner(Recipe { preconditioner: Preconditioner::Dilu, ..recipe }, step);
        let equation = Equation { a, x, r, convergence, preconditioner, parts: Parts::default(), row_weights: None };
        let limits = Limits { target_norm: 0.0, epsilon: 0.0, least: 0, most: 5, patience: 9 };
        block_on(self.workspace.device.write(Input::Scalars(&convergence.first_scalars(limits)))).unwrap();
        let scalars =
            self.run(Scalar::STOP, |program| (0..7).for_each(|index| krylov.application(program, &equation, index)));
        assert_eq!(scalars[convergence.applications], 5.0, "{method}");
        self.results.push((
            format!("the norms in {method}"),
            (1..=5).map(|count| convergence.norm_after(&scalars, count)).collect(),
        ));
        self.run(Scalar::ZERO, |program| krylov.form_iterate(program, &equation));
        self.note(&format!("the iterate in {method}"), x);
    }
}

/// A GPU without `f64` is held to the same answers in `f32`.
fn assert_twins_agree(
    gpu: Option<&Gpu>,
    recipe: Recipe,
    cells: [usize; 3],
    size: usize,
    work: impl Fn(&mut Bench, Recipe, &Step),
) {
    let single = Recipe { precision: Precision::Single, wide_vectors: false, ..recipe };
    let recipe = if gpu.is_none_or(Gpu::has_f64) { recipe } else { single };
    with_reservoir(cells, size, |step| {
        let device = match gpu {
            Some(gpu) => gpu::device(gpu, &recipe, step).unwrap(),
            None => cpu::device(recipe.precision, recipe.wide_vectors, step.workers),
        };
        let [ours, reference] =
            [(device, true), (cpu::device(Precision::Double, true, step.workers), false)].map(|(device, fuses)| {
                let mut bench = Bench::new(device, fuses, recipe, step);
                work(&mut bench, recipe, step);
                bench.results
            });
        assert!(!ours.is_empty());
        for ((name, ours), (_, twin)) in ours.iter().zip(&reference) {
            let rounded = if name.contains(" in ") { 2e-3 } else { 1e-5 };
            let (found, allowed) =
                (distance(ours, twin), if recipe.precision == Precision::Double { 1e-10 } else { rounded });
            assert!(found < allowed, "{name}, {size}×{size}, {}: {found:e}", recipe.precision);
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

fn everything_in_each_precision(gpu: Option<&Gpu>) {
    for (precision, wide_vectors) in
        [(Precision::Double, true), (Precision::Mixed, true), (Precision::Mixed, false), (Precision::Single, false)]
    {
        let recipe = recipe(precision, wide_vectors, 3);
        assert_twins_agree(gpu, recipe, [9, 7, 5], 3, |bench, recipe, step| {
            bench.vector_operations(step);
            bench.preconditioners(recipe, step, &EVERY_KIND);
        });
        for &method in &Method::VARIANTS[1..] {
            assert_twins_agree(gpu, recipe, [9, 7, 5], 3, |bench, recipe, step| bench.method(method, recipe, step));
        }
    }
}

#[test]
fn each_kernel_and_recurrence_matches_its_twin_in_each_precision(gpu: &Gpu) {
    everything_in_each_precision(Some(gpu));
}

#[test]
fn on_the_cpu_each_fusion_and_precision_matches_the_plain_operations() {
    everything_in_each_precision(None);
}

#[test]
fn each_kernel_matches_its_twin_at_each_block_size(gpu: &Gpu) {
    for size in [1, 2, 4, 5, 6] {
        assert_twins_agree(Some(gpu), recipe(Precision::Double, true, size), [9, 7, 5], size, |bench, recipe, step| {
            bench.preconditioners(recipe, step, &EVERY_KIND[5..]);
        });
    }
}

#[test]
fn a_cycle_over_large_and_small_levels_matches_its_twin(gpu: &Gpu) {
    assert_twins_agree(Some(gpu), recipe(Precision::Double, true, 2), [30, 28, 14], 2, |bench, recipe, step| {
        bench.preconditioners(recipe, step, &EVERY_KIND[5..]);
    });
}

#[test]
fn chow_patel_approaches_the_exact_factors() {
    with_reservoir([6, 5, 4], 3, |step| {
        let errors = [0, 1, 2, 4, 8, 16].map(|sweeps| {
            let recipe = Recipe { sweeps, ..recipe(Precision::Double, true, 3) };
            let mut bench = Bench::new(cpu::device(Precision::Double, true, step.workers), true, recipe, step);
            bench.preconditioners(
                recipe,
                step,
                &[(Preconditioner::ChowPatel, Ordering::Levels), (Preconditioner::Ilu0, Ordering::Levels)],
            );
            distance(&bench.results[0].1, &bench.results[1].1)
        });
        // There are 13 levels, and each sweep makes one more of them exact.
        assert!(errors.is_sorted_by(|a, b| a > b) && errors[0] > 1e-3 && errors[5] < 1e-14, "{errors:?}");
    });
}
