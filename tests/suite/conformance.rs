//! What every back end must do under default options, in each precision that it takes.

use krylith::{BackendKind, Matrix, Options, OwnedMatrix, Solver, Status, System};

use crate::support::*;

fn tight(options: &mut Options) {
    options.tolerance = 1e-12;
}

#[track_caller]
fn solves_to(target: Target, matrix: &OwnedMatrix, b: &[f64], expected: &[f64]) {
    let ((_, expected), (matrix, b)) = (target.fit(matrix, expected), target.fit(matrix, b));
    let (x, _) = solve_checked(&mut target.solver(tight), &matrix, &b, target.name);
    assert!(distance(&x, &expected) < 1e-7, "{x:?}");
}

#[test(all_and_fpga(BackendKind::Fpga))]
fn a_reservoir_reaches_each_tolerance(target: Target) {
    let (matrix, b) = reservoir([7, 6, 4], 3);
    for tolerance in [1e-2, 1e-6, 1e-10] {
        let (_, report) =
            solve_checked(&mut target.solver(|options| options.tolerance = tolerance), &matrix, &b, target.name);
        assert_eq!((report.backend, &report.fallbacks[..]), (target.options().backend, &[][..]));
    }
}

#[test(all_and_fpga(BackendKind::Fpga))]
fn new_values_are_solved_for_and_runs_repeat_bit_for_bit(target: Target) {
    let reservoir = krylith::generate::Reservoir::new([6, 5, 4], 3, 1).unwrap();
    let run = || {
        let mut solver = target.solver(|_| ());
        let solutions = [0, 20, 40]
            .map(|step| reservoir.system(step))
            .map(|(a, b)| solve_checked(&mut solver, &a, &b, target.name).0);
        assert_eq!(solver.statistics().milliseconds[&krylith::Phase::Analyse].count, 1);
        solutions
    };
    assert_eq!(run(), run());
}

#[test(all_and_fpga(BackendKind::Fpga))]
fn the_iteration_limit_leaves_the_best_finite_iterate(target: Target) {
    let (matrix, b) = reservoir([8, 8, 4], 3);
    let mut best = 1.0;
    for limit in 0..4 {
        let (mut solver, mut x) = (
            target.solver(|options| (options.tolerance, options.max_iterations) = (1e-13, limit)),
            vec![f64::NAN; b.len()],
        );
        let report = not_converged(solver.solve(matrix.view().unwrap(), &b, &mut x), target.name);
        assert_eq!((report.status, report.iterations), (Status::IterationLimit, limit.into()));
        assert!((reduction(&matrix, &b, &x) / report.reduction - 1.0).abs() < 1e-6);
        assert!(report.reduction <= best * 1.001, "{} after {best}", report.reduction);
        best = report.reduction;
    }
    assert!(best < 0.1);
}

#[test(all_and_fpga(BackendKind::Fpga))]
fn a_zero_right_hand_side_and_an_exact_guess_take_no_iteration(target: Target) {
    let (matrix, _) = reservoir([3, 2, 2], 3);
    let exact: Vec<f64> = (0..matrix.rows()).map(|row| row as f64).collect();
    let (mut solver, system) = (target.solver(|_| ()), System::new(matrix.view().unwrap()).from_guess());
    for (b, expected) in [(vec![0.0; exact.len()], vec![0.0; exact.len()]), (matrix.times(&exact), exact.clone())] {
        let mut x = exact.clone();
        assert_eq!((solver.solve(system, &b, &mut x).unwrap().iterations, x), (0.0, expected));
    }
}

#[test(all_and_fpga(BackendKind::Fpga))]
fn a_good_guess_saves_iterations(target: Target) {
    let (matrix, b) = reservoir([7, 6, 4], 3);
    let (mut x, _) = solve_checked(&mut target.solver(|options| options.tolerance = 1e-5), &matrix, &b, target.name);
    let mut solver = target.solver(|options| options.tolerance = 1e-7);
    let report = solver.solve(System::new(matrix.view().unwrap()).from_guess(), &b, &mut x).unwrap();
    assert!(reduction(&matrix, &b, &x) <= 1.01e-7 && report.history[0].reduction <= 1.01e-5);
    assert!(report.iterations < solve_checked(&mut solver, &matrix, &b, target.name).1.iterations);
}

#[test(all_and_fpga(BackendKind::Fpga))]
fn values_that_are_not_finite_are_named_and_the_next_step_solves(target: Target) {
    let (good, b) = reservoir([3, 2, 2], 3);
    let mut solver = target.solver(|_| ());
    for bad in [f64::NAN, f64::INFINITY] {
        let (mut matrix, mut vector, mut x) = (good.clone(), b.clone(), vec![7.0; b.len()]);
        (matrix.values[9 + 5], vector[4]) = (bad, bad);
        for rhs in [&b, &vec![0.0; b.len()]] {
            let message = input_error(solver.solve(matrix.view().unwrap(), rhs, &mut x));
            assert!(message.starts_with("the matrix at row 1, column 5"), "{message}");
        }
        assert!(
            input_error(solver.solve(good.view().unwrap(), &vector, &mut x))
                .starts_with("the right-hand side at row 4")
        );
        assert!(
            input_error(solver.solve(System::new(good.view().unwrap()).from_guess(), &b, &mut vector))
                .starts_with("the guess at row 4")
        );
        assert!(x.iter().all(|&x| x == 7.0));
        solve_checked(&mut solver, &good, &b, target.name);
    }
}

#[test(all_and_fpga(BackendKind::Fpga))]
fn a_new_pattern_of_the_same_size_is_noticed(target: Target) {
    let first = sparse(&[[4.0, 1.0, 0.0], [0.0, 4.0, 0.0], [0.0, 0.0, 4.0]]);
    let second = OwnedMatrix { columns: vec![0, 2, 1, 2], ..first.clone() };
    let mut solver = target.solver(tight);
    for (matrix, b) in [&first, &second, &first].map(|matrix| target.fit(matrix, &[1.0, 2.0, 3.0])) {
        solve_checked(&mut solver, &matrix, &b, target.name);
    }
}

#[test(all_and_fpga(BackendKind::Fpga))]
fn an_exact_preconditioner_ends_at_a_half_iteration(target: Target) {
    solves_to(target, &tridiagonal(3), &[2.0, 4.0, 10.0], &[1.0, 2.0, 3.0]);
    let mut solver = target.solver(|options| options.preconditioner = krylith::Preconditioner::Ilu0);
    let (matrix, b) = target.fit(&tridiagonal(3), &[2.0, 4.0, 10.0]);
    assert_eq!(solve_checked(&mut solver, &matrix, &b, target.name).1.iterations, 0.5);
}

/// The card has no sturdier method and takes no tiny system, so for the tests with `Auto` the CPU stands by.
#[test(all_and_fpga(BackendKind::Auto))]
fn missing_diagonals_and_zero_pivots_are_solved(target: Target) {
    solves_to(target, &sparse(&[[0.0, 1.0], [-1.0, 0.0]]), &[1.0, 2.0], &[-2.0, 1.0]);
    solves_to(
        target,
        &sparse(&[[1.0, 1.0, 0.0], [1.0, 1.0, 1.0], [0.0, 1.0, 1.0]]),
        &[3.0, 6.0, 5.0],
        &[1.0, 2.0, 3.0],
    );
    let blocks = from_rows(2, [vec![(0, vec![0.0, 1.0, 1.0, 0.0])], vec![(1, vec![1e-12, 0.0, 0.0, 1e-12])]]);
    solves_to(target, &blocks, &[2.0, 1.0, 3e-12, 4e-12], &[1.0, 2.0, 3.0, 4.0]);
}

#[test(all_and_fpga(BackendKind::Fpga))]
fn unsorted_and_repeated_entries_are_summed(target: Target) {
    let entries =
        [vec![(1, -1.0), (0, 3.0), (0, 1.0)], vec![(2, -1.0), (1, 4.0)], vec![(2, 4.0), (1, -0.5), (1, -0.5)]];
    let matrix =
        from_rows(1, entries.map(|row| row.into_iter().map(|(column, value)| (column, vec![value])).collect()));
    solves_to(target, &matrix, &[2.0, 5.0, 10.0], &[1.0, 2.0, 3.0]);
}

#[test(all_and_fpga(BackendKind::Auto))]
fn no_rows_and_one_row_are_solved(target: Target) {
    solves_to(target, &sparse(&[[4.0]]), &[2.0], &[0.5]);
    assert!(
        target.solver(|_| ()).solve(Matrix::from_bsr(3, &[0], &[0; 0], &[]).unwrap(), &[], &mut []).unwrap().converged
    );
}

#[test(all_and_fpga(BackendKind::Fpga))]
fn units_beyond_the_range_of_f32_make_no_difference(target: Target) {
    let (matrix, b) = reservoir([4, 3, 3], 3);
    let (x, report) = solve_checked(&mut target.solver(|_| ()), &matrix, &b, target.name);
    for (of_matrix, of_rhs) in [(200, 200), (-200, -100), (0, 900), (0, -900)] {
        let scaled = |values: &[f64], power| values.iter().map(|value| value * 2f64.powi(power)).collect::<Vec<_>>();
        let (matrix, mut y) = (OwnedMatrix { values: scaled(&matrix.values, of_matrix), ..matrix.clone() }, x.clone());
        let again = target.solver(|_| ()).solve(matrix.view().unwrap(), &scaled(&b, of_rhs), &mut y).unwrap();
        assert!(distance(&scaled(&y, of_matrix - of_rhs), &x) < 1e-9 && again.iterations == report.iterations);
    }
}

#[test(all_and_fpga(BackendKind::Auto))]
fn a_false_recursive_residual_is_never_reported_as_converged(target: Target) {
    let hilbert = from_rows(1, (0..14).map(|i| (0..14).map(|j| (j, vec![1.0 / f64::from(i + j + 1)])).collect()));
    let b: Vec<f64> = (0..14).map(|i| (-1f64).powi(i)).collect();
    let (hilbert, b) = target.fit(&hilbert, &b);
    let mut x = vec![0.0; b.len()];
    let report = not_converged(target.solver(tight).solve(hilbert.view().unwrap(), &b, &mut x), target.name);
    assert!(report.reduction > 1e-12 && report.reduction <= 1.0 && x.iter().all(|x| x.is_finite()));
}

#[test(all_and_fpga(BackendKind::Auto))]
fn a_system_without_a_solution_fails_promptly(target: Target) {
    for matrix in [sparse(&[[1.0, 1.0], [1.0, 1.0]]), sparse(&[[1.0, 1.0], [0.0, 0.0]])] {
        let mut x = [0.0; 2];
        let report =
            not_converged(target.solver(|_| ()).solve(matrix.view().unwrap(), &[1.0, 2.0], &mut x), target.name);
        assert!(report.iterations < 200.0 && x.iter().all(|x| x.is_finite()), "{report}");
    }
}

fn solves_ones(solver: &mut Solver, matrix: &OwnedMatrix, case: &str) {
    solve_checked(solver, matrix, &matrix.times(&vec![1.0; matrix.rows()]), case);
}

#[test(DEFAULT_TARGETS)]
fn one_very_long_row_and_column_are_solved(target: Target) {
    let n = 100_000;
    for hub in [0, n - 1] {
        let row = |i: u32| match i == hub {
            true => (0..n).map(|j| (j, vec![if j == hub { 2e5 } else { -1.0 }])).collect(),
            false => vec![(hub, vec![-1.0]), (i, vec![2.0 + f64::from(i % 3)])],
        };
        let arrow = from_rows(1, (0..n).map(row));
        solves_ones(&mut target.solver(|_| ()), &arrow, target.name);
        if target.gpu().is_none() {
            solves_ones(&mut target.solver(natural_ilu0), &arrow, "natural order");
        }
    }
}

fn natural_ilu0(options: &mut Options) {
    (options.preconditioner, options.ordering) = (krylith::Preconditioner::Ilu0, krylith::Ordering::Levels);
}

#[test(DEFAULT_TARGETS)]
fn a_chain_of_a_million_rows_is_solved(target: Target) {
    // A software driver would take minutes over all of them.
    let chain = tridiagonal(if target.is_software() { 50_000 } else { 1_000_000 });
    solves_ones(&mut target.solver(|_| ()), &chain, target.name);
    if target.gpu().is_none() {
        solves_ones(&mut target.solver(natural_ilu0), &chain, "natural order");
    }
}

#[test(DEFAULT_TARGETS)]
fn a_matrix_that_does_not_coarsen_is_left_to_the_smoother(target: Target) {
    let diagonal = from_rows(1, (0..200_000).map(|i| vec![(i, vec![1.0 + f64::from(i % 7)])]));
    let mut solver = target.solver(|options| options.preconditioner = krylith::Preconditioner::Cpr);
    let (_, report) = solve_checked(&mut solver, &diagonal, &vec![1.0; 200_000], target.name);
    assert!(report.iterations == 1.0 && report.device_bytes < 100 << 20, "{report}");
}
