//! What every back end must do under default options, in each precision that it takes.

mod support;

use krylith::{Matrix, Options, OwnedMatrix, Solver, Status, System};
use support::*;

/// Runs each case on the GPU and the CPU, and on the FPGA's model through the back end named.
macro_rules! suite {
    ($($case:ident: $backend:ident,)*) => {
        mod gpu_and_cpu {$(
            #[test]
            fn $case() {
                super::$case(&super::all_targets());
            }
        )*}

        #[cfg(feature = "fpga")]
        mod fpga {$(
            #[test]
            #[ignore = "needs OpenCL"]
            fn $case() {
                super::$case(&[super::Target::fpga_model(krylith::BackendKind::$backend)]);
            }
        )*}
    };
}

suite! {
    a_reservoir_reaches_each_tolerance: Fpga,
    new_values_are_solved_for_and_runs_repeat_bit_for_bit: Fpga,
    the_iteration_limit_leaves_the_best_finite_iterate: Fpga,
    a_zero_right_hand_side_and_an_exact_guess_take_no_iteration: Fpga,
    a_good_guess_saves_iterations: Fpga,
    values_that_are_not_finite_are_named_and_the_next_step_solves: Fpga,
    a_new_pattern_of_the_same_size_is_noticed: Fpga,
    an_exact_preconditioner_ends_at_a_half_iteration: Fpga,
    unsorted_and_repeated_entries_are_summed: Fpga,
    units_beyond_the_range_of_f32_make_no_difference: Fpga,
    // The card has no sturdier method and takes no tiny system, so for these the CPU stands by.
    missing_diagonals_and_zero_pivots_are_solved: Auto,
    no_rows_and_one_row_are_solved: Auto,
    a_false_recursive_residual_is_never_reported_as_converged: Auto,
    a_system_without_a_solution_fails_promptly: Auto,
}

fn tight(options: &mut Options) {
    options.tolerance = 1e-12;
}

#[track_caller]
fn solves_to(targets: &[Target], matrix: &OwnedMatrix, b: &[f64], expected: &[f64]) {
    for target in targets {
        let ((_, expected), (matrix, b)) = (target.fit(matrix, expected), target.fit(matrix, b));
        let (x, _) = solve_checked(&mut target.solver(tight), &matrix, &b, target.name);
        assert!(distance(&x, &expected) < 1e-7, "{}: {x:?}", target.name);
    }
}

fn a_reservoir_reaches_each_tolerance(targets: &[Target]) {
    let (matrix, b) = reservoir([7, 6, 4], 3);
    for target in targets {
        for tolerance in [1e-2, 1e-6, 1e-10] {
            let (_, report) =
                solve_checked(&mut target.solver(|options| options.tolerance = tolerance), &matrix, &b, target.name);
            assert_eq!((report.backend, &report.fallbacks[..]), (target.options.backend, &[][..]), "{}", target.name);
        }
    }
}

fn new_values_are_solved_for_and_runs_repeat_bit_for_bit(targets: &[Target]) {
    let reservoir = krylith::generate::Reservoir::new([6, 5, 4], 3, 1).unwrap();
    for target in targets {
        let run = || {
            let mut solver = target.solver(|_| ());
            let solutions = [0, 20, 40]
                .map(|step| reservoir.system(step))
                .map(|(a, b)| solve_checked(&mut solver, &a, &b, target.name).0);
            assert_eq!(solver.statistics().milliseconds[&krylith::Phase::Analyse].count, 1, "{}", target.name);
            solutions
        };
        assert_eq!(run(), run(), "{}", target.name);
    }
}

fn the_iteration_limit_leaves_the_best_finite_iterate(targets: &[Target]) {
    let (matrix, b) = reservoir([8, 8, 4], 3);
    for target in targets {
        let mut best = 1.0;
        for limit in 0..4 {
            let (mut solver, mut x) = (
                target.solver(|options| (options.tolerance, options.max_iterations) = (1e-13, limit)),
                vec![f64::NAN; b.len()],
            );
            let report = not_converged(solver.solve(matrix.view().unwrap(), &b, &mut x), target.name);
            assert_eq!((report.status, report.iterations), (Status::IterationLimit, limit.into()), "{}", target.name);
            assert!((reduction(&matrix, &b, &x) / report.reduction - 1.0).abs() < 1e-6, "{}", target.name);
            assert!(report.reduction <= best * 1.001, "{}: {} after {best}", target.name, report.reduction);
            best = report.reduction;
        }
        assert!(best < 0.1, "{}", target.name);
    }
}

fn a_zero_right_hand_side_and_an_exact_guess_take_no_iteration(targets: &[Target]) {
    let (matrix, _) = reservoir([3, 2, 2], 3);
    let exact: Vec<f64> = (0..matrix.rows()).map(|row| row as f64).collect();
    for target in targets {
        let (mut solver, system) = (target.solver(|_| ()), System::new(matrix.view().unwrap()).from_guess());
        for (b, expected) in [(vec![0.0; exact.len()], vec![0.0; exact.len()]), (matrix.times(&exact), exact.clone())] {
            let mut x = exact.clone();
            assert_eq!((solver.solve(system, &b, &mut x).unwrap().iterations, x), (0.0, expected), "{}", target.name);
        }
    }
}

fn a_good_guess_saves_iterations(targets: &[Target]) {
    let (matrix, b) = reservoir([7, 6, 4], 3);
    for target in targets {
        let (mut x, _) =
            solve_checked(&mut target.solver(|options| options.tolerance = 1e-5), &matrix, &b, target.name);
        let mut solver = target.solver(|options| options.tolerance = 1e-7);
        let report = solver.solve(System::new(matrix.view().unwrap()).from_guess(), &b, &mut x).unwrap();
        assert!(reduction(&matrix, &b, &x) <= 1.01e-7 && report.history[0].reduction <= 1.01e-5, "{}", target.name);
        assert!(
            report.iterations < solve_checked(&mut solver, &matrix, &b, target.name).1.iterations,
            "{}",
            target.name
        );
    }
}

fn values_that_are_not_finite_are_named_and_the_next_step_solves(targets: &[Target]) {
    let (good, b) = reservoir([3, 2, 2], 3);
    for target in targets {
        let mut solver = target.solver(|_| ());
        for bad in [f64::NAN, f64::INFINITY] {
            let (mut matrix, mut vector, mut x) = (good.clone(), b.clone(), vec![7.0; b.len()]);
            (matrix.values[9 + 5], vector[4]) = (bad, bad);
            for rhs in [&b, &vec![0.0; b.len()]] {
                let message = input_error(solver.solve(matrix.view().unwrap(), rhs, &mut x));
                assert!(message.starts_with("the matrix at row 1, column 5"), "{}: {message}", target.name);
            }
            assert!(
                input_error(solver.solve(good.view().unwrap(), &vector, &mut x))
                    .starts_with("the right-hand side at row 4")
            );
            assert!(
                input_error(solver.solve(System::new(good.view().unwrap()).from_guess(), &b, &mut vector))
                    .starts_with("the guess at row 4")
            );
            assert!(x.iter().all(|&x| x == 7.0), "{}", target.name);
            solve_checked(&mut solver, &good, &b, target.name);
        }
    }
}

fn a_new_pattern_of_the_same_size_is_noticed(targets: &[Target]) {
    let first = sparse(&[[4.0, 1.0, 0.0], [0.0, 4.0, 0.0], [0.0, 0.0, 4.0]]);
    let second = OwnedMatrix { columns: vec![0, 2, 1, 2], ..first.clone() };
    for target in targets {
        let mut solver = target.solver(tight);
        for (matrix, b) in [&first, &second, &first].map(|matrix| target.fit(matrix, &[1.0, 2.0, 3.0])) {
            solve_checked(&mut solver, &matrix, &b, target.name);
        }
    }
}

fn an_exact_preconditioner_ends_at_a_half_iteration(targets: &[Target]) {
    solves_to(targets, &tridiagonal(3), &[2.0, 4.0, 10.0], &[1.0, 2.0, 3.0]);
    for target in targets {
        let mut solver = target.solver(|options| options.preconditioner = krylith::Preconditioner::Ilu0);
        let (matrix, b) = target.fit(&tridiagonal(3), &[2.0, 4.0, 10.0]);
        assert_eq!(solve_checked(&mut solver, &matrix, &b, target.name).1.iterations, 0.5);
    }
}

fn missing_diagonals_and_zero_pivots_are_solved(targets: &[Target]) {
    solves_to(targets, &sparse(&[[0.0, 1.0], [-1.0, 0.0]]), &[1.0, 2.0], &[-2.0, 1.0]);
    solves_to(
        targets,
        &sparse(&[[1.0, 1.0, 0.0], [1.0, 1.0, 1.0], [0.0, 1.0, 1.0]]),
        &[3.0, 6.0, 5.0],
        &[1.0, 2.0, 3.0],
    );
    let blocks = from_rows(2, [vec![(0, vec![0.0, 1.0, 1.0, 0.0])], vec![(1, vec![1e-12, 0.0, 0.0, 1e-12])]]);
    solves_to(targets, &blocks, &[2.0, 1.0, 3e-12, 4e-12], &[1.0, 2.0, 3.0, 4.0]);
}

fn unsorted_and_repeated_entries_are_summed(targets: &[Target]) {
    let entries =
        [vec![(1, -1.0), (0, 3.0), (0, 1.0)], vec![(2, -1.0), (1, 4.0)], vec![(2, 4.0), (1, -0.5), (1, -0.5)]];
    let matrix =
        from_rows(1, entries.map(|row| row.into_iter().map(|(column, value)| (column, vec![value])).collect()));
    solves_to(targets, &matrix, &[2.0, 5.0, 10.0], &[1.0, 2.0, 3.0]);
}

fn no_rows_and_one_row_are_solved(targets: &[Target]) {
    solves_to(targets, &sparse(&[[4.0]]), &[2.0], &[0.5]);
    for target in targets {
        assert!(
            target
                .solver(|_| ())
                .solve(Matrix::from_bsr(3, &[0], &[0; 0], &[]).unwrap(), &[], &mut [])
                .unwrap()
                .converged
        );
    }
}

fn units_beyond_the_range_of_f32_make_no_difference(targets: &[Target]) {
    let (matrix, b) = reservoir([4, 3, 3], 3);
    for target in targets {
        let (x, report) = solve_checked(&mut target.solver(|_| ()), &matrix, &b, target.name);
        for (of_matrix, of_rhs) in [(200, 200), (-200, -100), (0, 900), (0, -900)] {
            let scaled =
                |values: &[f64], power| values.iter().map(|value| value * 2f64.powi(power)).collect::<Vec<_>>();
            let (matrix, mut y) =
                (OwnedMatrix { values: scaled(&matrix.values, of_matrix), ..matrix.clone() }, x.clone());
            let again = target.solver(|_| ()).solve(matrix.view().unwrap(), &scaled(&b, of_rhs), &mut y).unwrap();
            assert!(
                distance(&scaled(&y, of_matrix - of_rhs), &x) < 1e-9 && again.iterations == report.iterations,
                "{}",
                target.name
            );
        }
    }
}

fn a_false_recursive_residual_is_never_reported_as_converged(targets: &[Target]) {
    let hilbert = from_rows(1, (0..14).map(|i| (0..14).map(|j| (j, vec![1.0 / f64::from(i + j + 1)])).collect()));
    let b: Vec<f64> = (0..14).map(|i| (-1f64).powi(i)).collect();
    for target in targets {
        let (hilbert, b) = target.fit(&hilbert, &b);
        let mut x = vec![0.0; b.len()];
        let report = not_converged(target.solver(tight).solve(hilbert.view().unwrap(), &b, &mut x), target.name);
        assert!(
            report.reduction > 1e-12 && report.reduction <= 1.0 && x.iter().all(|x| x.is_finite()),
            "{}",
            target.name
        );
    }
}

fn a_system_without_a_solution_fails_promptly(targets: &[Target]) {
    for matrix in [sparse(&[[1.0, 1.0], [1.0, 1.0]]), sparse(&[[1.0, 1.0], [0.0, 0.0]])] {
        for target in targets {
            let mut x = [0.0; 2];
            let report =
                not_converged(target.solver(|_| ()).solve(matrix.view().unwrap(), &[1.0, 2.0], &mut x), target.name);
            assert!(report.iterations < 200.0 && x.iter().all(|x| x.is_finite()), "{}: {report}", target.name);
        }
    }
}

fn solves_ones(solver: &mut Solver, matrix: &OwnedMatrix, case: &str) {
    solve_checked(solver, matrix, &matrix.times(&vec![1.0; matrix.rows()]), case);
}

#[test]
fn one_very_long_row_and_column_are_solved() {
    let n = 100_000;
    for hub in [0, n - 1] {
        let row = |i: u32| match i == hub {
            true => (0..n).map(|j| (j, vec![if j == hub { 2e5 } else { -1.0 }])).collect(),
            false => vec![(hub, vec![-1.0]), (i, vec![2.0 + f64::from(i % 3)])],
        };
        let arrow = from_rows(1, (0..n).map(row));
        default_targets().iter().for_each(|target| solves_ones(&mut target.solver(|_| ()), &arrow, target.name));
        solves_ones(&mut default_targets()[0].solver(natural_ilu0), &arrow, "natural order");
    }
}

fn natural_ilu0(options: &mut Options) {
    (options.preconditioner, options.ordering) = (krylith::Preconditioner::Ilu0, krylith::Ordering::Levels);
}

#[test]
fn a_chain_of_a_million_rows_is_solved() {
    let chain = tridiagonal(1_000_000);
    for target in default_targets() {
        // A software driver would take minutes over all of them.
        let matrix = if target.is_software() { &tridiagonal(50_000) } else { &chain };
        solves_ones(&mut target.solver(|_| ()), matrix, target.name);
    }
    solves_ones(&mut default_targets()[0].solver(natural_ilu0), &chain, "natural order");
}

#[test]
fn a_matrix_that_does_not_coarsen_is_left_to_the_smoother() {
    let diagonal = from_rows(1, (0..200_000).map(|i| vec![(i, vec![1.0 + f64::from(i % 7)])]));
    for target in default_targets() {
        let mut solver = target.solver(|options| options.preconditioner = krylith::Preconditioner::Cpr);
        let (_, report) = solve_checked(&mut solver, &diagonal, &vec![1.0; 200_000], target.name);
        assert!(report.iterations == 0.5 && report.device_bytes < 100 << 20, "{}: {report}", target.name);
    }
}
