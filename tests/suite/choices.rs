//! Every method, preconditioner, ordering and block size, against a dense solve or a known count.

use krylith::{Gpu, Method, Options, Ordering, Preconditioner, Solver, System, wgpu};

use crate::support::*;

const PRECONDITIONERS: [Preconditioner; 6] = {
    use Preconditioner::*;
    [None, Jacobi, Ilu0, Dilu, ChowPatel, Cpr]
};
const ORDERINGS: [Ordering; 4] = [Ordering::None, Ordering::Levels, Ordering::Colors, Ordering::Tiles];

fn choose(method: Method, preconditioner: Preconditioner, ordering: Ordering) -> impl Fn(&mut Options) + Copy {
    move |options| (options.method, options.preconditioner, options.ordering) = (method, preconditioner, ordering)
}

/// `cases` seeded systems, each with choices of its own.
fn random_systems_match_a_dense_solve(target: Target, cases: u64, block_sizes: &[usize]) {
    for seed in 0..cases {
        let mut random = fastrand::Rng::with_seed(seed);
        let (size, cells) = (block_sizes[seed as usize % block_sizes.len()], random.u32(1..60));
        let matrix = random_matrix(&mut random, cells, size);
        let b = random_values(&mut random, matrix.rows());
        // Without a preconditioner these spectra surround the origin, which no Krylov method likes.
        let preconditioner = PRECONDITIONERS[random.usize(usize::from(size > 1)..6)];
        let choice = choose(
            [Method::Bicgstab, Method::Gmres][random.usize(0..2)],
            preconditioner,
            ORDERINGS[random.usize(0..4)],
        );
        let mut solver = target.solver(|options| {
            choice(options);
            options.tolerance = 1e-11;
        });
        let case = format!("seed {seed}, {:?}", solver.options());
        let (x, report) = solve_checked(&mut solver, &matrix, &b, &case);
        assert!(distance(&x, &dense_solve(&dense(&matrix), &b)) < 1e-9 && report.fallbacks.is_empty(), "{case}");
    }
}

#[test([CPU_DOUBLE, CPU_MIXED, CPU_SINGLE])]
fn random_systems_on_the_cpu(target: Target) {
    random_systems_match_a_dense_solve(target, 300, &[1, 2, 3, 4, 5, 6]);
}

#[test]
fn random_systems_on_the_gpu(_: &Gpu) {
    random_systems_match_a_dense_solve(GPU, 8, &[1, 2, 3, 4]);
}

#[test]
fn random_systems_on_a_gpu_without_f64(_: &Gpu) {
    random_systems_match_a_dense_solve(PLAIN_GPU, 6, &[6, 5, 4, 3, 2, 1]);
}

#[test(DEFAULT_TARGETS)]
fn each_preconditioner_and_ordering_solves_a_reservoir(target: Target) {
    let (matrix, b) = reservoir([10, 8, 5], 3);
    let iterations = |method, preconditioner, ordering| {
        let case = format!("{method}, {preconditioner}, {ordering}");
        let mut solver = target.solver(|options| {
            choose(method, preconditioner, ordering)(options);
            options.tolerance = 1e-4;
        });
        let (_, report) = solve_checked(&mut solver, &matrix, &b, &case);
        assert_eq!(
            (report.method, report.preconditioner, report.fallbacks),
            (method, preconditioner, vec![]),
            "{case}"
        );
        report.iterations
    };
    let [none, levels, colors, _] =
        ORDERINGS.map(|ordering| iterations(Method::Bicgstab, Preconditioner::Ilu0, ordering));
    assert!((none - levels).abs() <= 1.0 && colors > levels, "{none}, {levels}, {colors}");
    let [jacobi, dilu, chow_patel, cpr] =
        [1, 3, 4, 5].map(|index| iterations(Method::Bicgstab, PRECONDITIONERS[index], Ordering::Tiles));
    assert!(cpr < dilu && dilu.max(chow_patel) < jacobi, "{jacobi}, {dilu}, {chow_patel}, {cpr}");
    assert!(iterations(Method::Gmres, Preconditioner::Cpr, Ordering::Tiles) <= 2.0 * cpr + 1.0);
}

#[test(DEFAULT_TARGETS)]
fn cg_solves_a_symmetric_field_with_each_preconditioner(target: Target) {
    let mut rows = closed_box([12, 10, 6], 2.0, 1);
    rows[0].push((0, 1.0));
    let matrix = assemble(&rows);
    let b = random_values(&mut fastrand::Rng::with_seed(1), matrix.rows());
    let exact = dense_solve(&dense(&matrix), &b);
    let [none, jacobi, ilu0, _, _, cpr] = PRECONDITIONERS.map(|preconditioner| {
        let mut solver = target.solver(choose(Method::Cg, preconditioner, Ordering::Auto));
        let (x, report) = solve_checked(&mut solver, &matrix, &b, &format!("{preconditioner}"));
        assert!(report.method == Method::Cg && distance(&x, &exact) < 1e-4, "{report}");
        report.iterations
    });
    assert!(cpr < ilu0 && ilu0 < jacobi && jacobi < none, "{none}, {jacobi}, {ilu0}, {cpr}");
}

#[test([CPU_DOUBLE, GPU])]
fn cg_ends_in_as_many_iterations_as_there_are_eigenvalues(target: Target) {
    let matrix = from_rows(1, (0..40).map(|row| vec![(row, vec![f64::from(1 + row % 4)])]));
    let mut solver = target.solver(choose(Method::Cg, Preconditioner::None, Ordering::Auto));
    assert_eq!(solve_checked(&mut solver, &matrix, &[1.0; 40], "diagonal").1.iterations, 4.0);
    let rotation = sparse(&[[0.0, 1.0], [-1.0, 0.0]]);
    not_converged(solver.solve(rotation.view().unwrap(), &[1.0, 2.0], &mut [0.0; 2]), "not symmetric");
}

#[test([GPU, PLAIN_GPU])]
fn matrices_and_factors_larger_than_a_binding_give_the_same_answer(target: Target) {
    let (matrix, b) = reservoir([20, 16, 10], 4);
    let limits = wgpu::Limits { max_storage_buffer_binding_size: 400_000, ..Default::default() };
    assert!(matrix.values.len() as u64 * 4 > 2 * limits.max_storage_buffer_binding_size);
    let cases = [
        (Preconditioner::Cpr, Ordering::Tiles),
        (Preconditioner::Ilu0, Ordering::Colors),
        (Preconditioner::ChowPatel, Ordering::Colors),
    ];
    let roomy = target.gpu().unwrap();
    let cramped = open(roomy.has_f64(), limits);
    for (preconditioner, ordering) in cases {
        let [split, whole] = [&cramped, roomy].map(|gpu| {
            let mut options = Options { tolerance: 0.9, min_iterations: 1, ..target.options() };
            choose(Method::Bicgstab, preconditioner, ordering)(&mut options);
            solve_checked(&mut Solver::with_gpu(gpu, options).unwrap(), &matrix, &b, &format!("{preconditioner}")).1
        });
        assert_eq!((split.preconditioner, split.fallbacks), (preconditioner, vec![]));
        assert!((split.history[2].reduction / whole.history[2].reduction - 1.0).abs() < 1e-3, "{preconditioner}");
    }
}

#[test]
fn the_cpu_gives_the_same_bits_for_any_number_of_threads() {
    let (matrix, b) = reservoir([24, 20, 12], 3);
    for (preconditioner, ordering) in [(Preconditioner::Cpr, Ordering::Tiles), (Preconditioner::Ilu0, Ordering::Colors)]
    {
        let solutions = [1, 2, 5].map(|threads| {
            let mut solver = CPU.solver(|options| {
                choose(Method::Auto, preconditioner, ordering)(options);
                (options.threads, options.tolerance) = (Some(threads), 1e-3);
            });
            solve_checked(&mut solver, &matrix, &b, "threads").0
        });
        assert!(solutions[0] == solutions[1] && solutions[0] == solutions[2], "{preconditioner}");
    }
}

#[test]
fn cpr_takes_about_as_many_iterations_on_a_finer_grid() {
    let poisson = |n: u32| {
        let row = |i: u32| {
            let neighbours = [1, n, n * n]
                .into_iter()
                .flat_map(|step| [(i / step % n >= 1).then(|| i - step), (i / step % n + 1 < n).then_some(i + step)]);
            neighbours.flatten().map(|j| (j, vec![-1.0])).chain([(i, vec![6.0])]).collect()
        };
        let matrix = from_rows(1, (0..n * n * n).map(row));
        let (_, report) = solve_checked(&mut CPU.solver(|_| ()), &matrix, &vec![1.0; matrix.rows()], "Poisson");
        assert_eq!(report.preconditioner, Preconditioner::Cpr);
        report.iterations
    };
    let (coarse, fine) = (poisson(24), poisson(72));
    assert!(fine <= 1.5 * coarse && fine <= 18.0, "{coarse} and {fine}");
}

#[test(DEFAULT_TARGETS)]
fn ilu0_in_natural_order_is_exact_on_a_long_chain(target: Target) {
    let matrix = tridiagonal(40_000);
    let ordering = if target.name == PLAIN_GPU.name { Ordering::Levels } else { Ordering::None };
    let mut solver = target.solver(|options| {
        choose(Method::Bicgstab, Preconditioner::Ilu0, ordering)(options);
        (options.tolerance, options.max_iterations) = (1e-5, 1);
    });
    assert_eq!(solve_checked(&mut solver, &matrix, &vec![1.0; 40_000], target.name).1.iterations, 0.5);
}

#[test]
fn cpr_follows_couplings_that_are_stored_on_one_side_only() {
    let iterations = |lower: bool| {
        let row = |i: u32| {
            let upwind = |step: u32| {
                if lower { (i / step % 150 >= 1).then(|| i - step) } else { (i / step % 150 < 149).then_some(i + step) }
            };
            [1, 150].into_iter().filter_map(upwind).map(|j| (j, vec![-1.0])).chain([(i, vec![2.0])]).collect()
        };
        let mut solver = CPU.solver(|options| options.preconditioner = Preconditioner::Cpr);
        solve_checked(&mut solver, &from_rows(1, (0..150 * 150).map(row)), &[1.0; 150 * 150], "upwind").1.iterations
    };
    let (lower, upper) = (iterations(true), iterations(false));
    assert!(lower <= 1.5 * upper, "{lower} and {upper}");
}

#[test]
fn the_pressure_is_found_wherever_it_stands() {
    let (matrix, b) = reservoir([14, 12, 8], 3);
    let iterations = |matrix: &_, pressure_index| {
        let mut solver = CPU.solver(|options| options.pressure_index = pressure_index);
        solve_checked(&mut solver, matrix, &b, "pressure").1.iterations
    };
    let mut rotated = matrix.clone();
    for index in [1, 0, 2] {
        assert_eq!(iterations(&rotated, None), iterations(&rotated, Some(index)));
        assert!(iterations(&rotated, None) < iterations(&rotated, Some((index + 1) % 3)));
        rotated.values.chunks_exact_mut(3).for_each(|row| row.rotate_left(1));
    }
}

#[test(DEFAULT_TARGETS)]
fn the_callers_cpr_weights_are_used(target: Target) {
    let (matrix, b) = reservoir([10, 8, 5], 3);
    let (mut solver, mut x) = (target.solver(|options| options.preconditioner = Preconditioner::Cpr), b.clone());
    let mut iterations = |weights: [f64; 3]| {
        let weights = weights.repeat(matrix.block_rows());
        let report = solver.solve(System::new(matrix.view().unwrap()).cpr_weights(&weights), &b, &mut x).unwrap();
        assert!(reduction(&matrix, &b, &x) <= 1.01e-6);
        report.iterations
    };
    // The sum of the phases' equations is the true-IMPES combination here. Zeros leave only the smoother.
    let (summed, negated, none) = (iterations([1.0; 3]), iterations([-4e60; 3]), iterations([0.0; 3]));
    assert!((summed - negated).abs() <= 0.5 && 1.5 * summed < none, "{summed}, {negated}, {none}");
}

#[test]
fn auto_finds_a_pressure_that_the_first_step_hid() {
    let (matrix, b) = reservoir([20, 20, 8], 1);
    let mut stored = matrix.clone();
    let largest = matrix.values.iter().fold(0.0, |a, b| b.max(a));
    stored.values.iter_mut().filter(|value| **value > 0.0).for_each(|diagonal| *diagonal += largest);
    let mut solver = CPU.solver(|_| ());
    let chosen =
        [&stored, &matrix, &matrix].map(|matrix| solve_checked(&mut solver, matrix, &b, "pressure").1.preconditioner);
    assert_eq!(chosen, [Preconditioner::Dilu, Preconditioner::Cpr, Preconditioner::Cpr]);
}

#[test]
fn auto_leaves_a_slow_cpr_in_time() {
    // Shifted into its spectrum, a chain still looks like a pressure. But multigrid is useless, and ILU0 exact.
    let row = |i: u32| {
        [i.wrapping_sub(1), i, i + 1]
            .into_iter()
            .filter(|&j| j < 20_000)
            .map(|j| (j, vec![if i == j { 1.9 } else { -1.0 }]))
            .collect()
    };
    let (matrix, mut solver) = (from_rows(1, (0..20_000).map(row)), CPU.solver(|options| options.max_iterations = 150));
    let (_, report) =
        solve_checked(&mut solver, &matrix, &random_values(&mut fastrand::Rng::with_seed(2), 20_000), "shifted");
    assert!(report.preconditioner == Preconditioner::Ilu0 && report.fallbacks[0].starts_with("stalled"), "{report:?}");
}

/// One thread takes more of its updates than Mesa's software driver allows loop turns.
#[test(DEFAULT_TARGETS)]
fn ilu0_is_exact_on_a_dense_matrix(target: Target) {
    let mut random = fastrand::Rng::with_seed(1);
    for rows in [150, 400] {
        let entry = |i, j, value: f64| (j, vec![value + if i == j { f64::from(rows) } else { 0.0 }]);
        let matrix = from_rows(1, (0..rows).map(|i| (0..rows).map(|j| entry(i, j, random.f64())).collect()));
        let mut solver = target.solver(|options| {
            choose(Method::Bicgstab, Preconditioner::Ilu0, Ordering::Levels)(options);
            options.tolerance = 1e-5;
        });
        let b = random_values(&mut random, rows as usize);
        assert_eq!(solve_checked(&mut solver, &matrix, &b, "dense").1.iterations, 0.5, "{rows} rows");
    }
}

#[test([CPU, GPU])]
fn what_a_solver_has_learnt_does_not_hold_it_back(target: Target) {
    let (matrix, b) = reservoir([16, 12, 6], 2);
    assert_nothing_learnt_hurts(target, &matrix, &b);
}

#[test]
fn couplings_that_come_and_go_cost_fewer_iterations_once_they_are_known() {
    // Each step has strong pairs of its own, which the tiles of an earlier step cut apart.
    let with_pairs = |seed: u64| {
        let (mut rows, mut random) = (closed_box([40, 40, 12], 0.0, 1), fastrand::Rng::with_seed(seed));
        rows.iter_mut().for_each(|row| row[0].1 += 3.0);
        for (a, b) in
            (0..300).map(|_| random.u32(0..17_600)).flat_map(|cell| [(cell, cell + 1600), (cell + 1600, cell)])
        {
            rows[a as usize][0].1 += 1e4;
            rows[a as usize].iter_mut().filter(|entry| entry.0 == b).for_each(|entry| entry.1 -= 1e4);
        }
        assemble(&rows)
    };
    let b = random_values(&mut fastrand::Rng::with_seed(1), 19_200);
    let [one, three] = [1, 3].map(|threads| {
        let mut solver =
            CPU.solver(|options| (options.preconditioner, options.threads) = (Preconditioner::Dilu, Some(threads)));
        Vec::from_iter((0..12).map(|seed| solve_checked(&mut solver, &with_pairs(seed), &b, "pairs").1.iterations))
    });
    assert!(one == three && 2.0 * one[11] < one[1], "{one:?} and {three:?}");
}
