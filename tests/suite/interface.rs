//! The ways to hand a system over, and what the solver keeps between steps.

use std::ops::{ControlFlow, Range};
use std::sync::Mutex;

use krylith::{
    Matrix, Method, Options, OwnedMatrix, Phase, Preconditioner, Progress, Solver, Status, System, generate::Reservoir,
};

use crate::support::*;

#[test(DEFAULT_TARGETS)]
fn plain_csr_any_index_type_and_assembly_give_the_same_bits(target: Target) {
    let (matrix, b) = reservoir([16, 14, 8], 3);
    let scalar_row = |row: usize| {
        let entries = matrix.row_offsets[row / 3] as usize..matrix.row_offsets[row / 3 + 1] as usize;
        let scalars = entries.flat_map(|entry| (0..3).map(move |c| (entry, c)));
        scalars
            .map(|(entry, c)| (matrix.columns[entry] * 3 + c as u32, vec![matrix.values[entry * 9 + row % 3 * 3 + c]]))
            .collect()
    };
    let csr = from_rows(1, (0..matrix.rows()).map(scalar_row));
    let offsets: Vec<usize> = matrix.row_offsets.iter().map(|&offset| offset as usize).collect();
    let columns: Vec<i64> = matrix.columns.iter().map(|&column| column.into()).collect();
    let assemble = |rows: Range<usize>, values: &mut [f64]| {
        values
            .iter_mut()
            .zip(&matrix.values[offsets[rows.start] * 9..offsets[rows.end] * 9])
            .for_each(|(sum, value)| *sum += value);
    };
    let solver = || target.solver(|options| (options.tolerance, options.preconditioner) = (1e-2, Preconditioner::Cpr));
    let (expected, _) = solve_checked(&mut solver(), &matrix, &b, target.name);
    for view in [
        Matrix::from_csr(3, &csr.row_offsets, &csr.columns, &csr.values),
        Matrix::from_bsr(3, &offsets, &columns, &matrix.values),
        Matrix::assembled(3, &offsets, &columns, &assemble),
    ] {
        let (mut solver, view, mut x) = (solver(), view.unwrap(), b.clone());
        // The second step streams what the first had to store for its analysis.
        for _ in 0..2 {
            solver.solve(view, &b, &mut x).unwrap();
            assert!(x == expected);
        }
    }
}

#[test]
fn bad_arrays_are_named() {
    let mut solver = Solver::new(Options::default()).unwrap();
    let mut message = |size, offsets: &[i32], columns: &[i32], values: usize, rhs: usize| {
        let values = vec![1.0; values];
        match Matrix::from_bsr(size, offsets, columns, &values) {
            Ok(matrix) => input_error(solver.solve(matrix, &vec![1.0; rhs], &mut vec![0.0; matrix.rows()])),
            Err(error) => error.to_string(),
        }
    };
    assert_eq!(message(7, &[0, 1], &[0], 49, 7), "the block size is 7; it must be from 1 to 6");
    assert_eq!(message(2, &[0, 1], &[0], 3, 2), "the array of values has 3 entries where 4 are needed");
    assert_eq!(message(1, &[], &[], 0, 0), "the array of row offsets has 0 entries where 1 are needed");
    assert_eq!(message(2, &[0, 1], &[0], 4, 3), "the right-hand side has 3 entries where 2 are needed");
    assert_eq!(message(1, &[0, 1, 2], &[0, 2], 2, 2), "row 1 has the column index 2, but there are 2 columns");
    assert_eq!(message(1, &[0, 1, 2], &[0, -1], 2, 2), "row 1 has the column index -1, but there are 2 columns");
    assert!(message(1, &[1, 1, 2], &[0, 1], 2, 2).starts_with("row offset 0 is 1;"));
    assert!(message(1, &[0, 2, 1, 2], &[0, 1], 2, 3).starts_with("row offset 2 is 1;"));
    assert!(message(1, &[0, 1, 1], &[0, 1], 2, 2).starts_with("row offset 2 is 1;"));
    assert!(Solver::new(Options { tolerance: f64::NAN, ..Options::default() }).is_err());
    assert!(Solver::new(Options { min_iterations: 3, max_iterations: 2, ..Options::default() }).is_err());
}

#[test(DEFAULT_TARGETS)]
fn minimum_iterations_and_the_absolute_tolerance_are_honoured(target: Target) {
    let (matrix, b) = reservoir([8, 8, 4], 2);
    let norm = b.iter().map(|b| b * b).sum::<f64>().sqrt();
    let mut solver = target.solver(|options| (options.tolerance, options.min_iterations) = (0.5, 3));
    assert_eq!(solve_checked(&mut solver, &matrix, &b, target.name).1.iterations, 3.0);
    let options = Options { tolerance: 0.0, absolute_tolerance: 1e-3 * norm, ..target.options() };
    solver.set_options(options).unwrap();
    let report = solver.solve(matrix.view().unwrap(), &b, &mut b.clone()).unwrap();
    assert!((1e-6..=1e-3).contains(&report.reduction), "{report}");
    assert_eq!(report.history.len() as f64, report.iterations + 1.0);
    assert!((report.convergence_rate.powf(report.iterations) / report.reduction - 1.0).abs() < 1e-9);
}

#[test(DEFAULT_TARGETS)]
fn a_kept_preconditioner_still_solves_for_the_new_values(target: Target) {
    let field = Reservoir::new([8, 8, 4], 3, 2).unwrap();
    let ((old, b), (new, other_b)) = (field.system(0), field.system(3));
    let (mut solver, mut x, mut y) = (target.solver(|_| ()), b.clone(), b.clone());
    solve_checked(&mut solver, &old, &b, target.name);
    let kept = solver.solve(System::new(new.view().unwrap()).keep_preconditioner(), &b, &mut x).unwrap();
    assert!(reduction(&new, &b, &x) <= 1.01e-6 && kept.times.get(Phase::Factorise).is_zero());
    assert_ne!(kept.history, solve_checked(&mut solver, &new, &b, target.name).1.history);

    let factorised = |solver: &Solver| solver.statistics().milliseconds[&Phase::Factorise].count;
    let (before, zero) = (factorised(&solver), vec![0.0; b.len()]);
    solver
        .solve_many(old.view().unwrap(), [(&zero[..], &mut zero.clone()[..]), (&b, &mut x), (&other_b, &mut y)])
        .unwrap();
    assert!(reduction(&old, &b, &x).max(reduction(&old, &other_b, &y)) <= 1.01e-6);
    assert_eq!(factorised(&solver), before + 1);
}

#[test(DEFAULT_TARGETS)]
fn the_preconditioner_can_come_from_another_matrix(target: Target) {
    let (matrix, b) = reservoir([6, 5, 3], 3);
    let own_block = |cell: usize| {
        let entry =
            (matrix.row_offsets[cell] as usize..).find(|&entry| matrix.columns[entry] as usize == cell).unwrap();
        vec![(cell as u32, matrix.values[entry * 9..][..9].to_vec())]
    };
    let diagonal = from_rows(3, (0..matrix.block_rows()).map(own_block));
    let solver =
        |preconditioner| target.solver(|options| (options.preconditioner, options.tolerance) = (preconditioner, 1e-2));
    let (system, mut x) =
        (System::new(matrix.view().unwrap()).preconditioner_matrix(diagonal.view().unwrap()), b.clone());
    solver(Preconditioner::Ilu0).solve(system, &b, &mut x).unwrap();
    assert!(distance(&x, &solve_checked(&mut solver(Preconditioner::Jacobi), &matrix, &b, target.name).0) < 1e-9);
}

#[test(DEFAULT_TARGETS)]
fn a_monitor_hears_each_half_iteration_and_can_cancel(target: Target) {
    let (matrix, b) = reservoir([8, 8, 4], 3);
    let heard = Mutex::new(Vec::new());
    let monitor = |progress: Progress| {
        heard.lock().unwrap().push(progress.iterations);
        if progress.iterations < 2.0 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    let (mut solver, mut x) = (target.solver(|options| options.preconditioner = Preconditioner::Jacobi), b.clone());
    let report =
        not_converged(solver.solve(System::new(matrix.view().unwrap()).monitor(&monitor), &b, &mut x), target.name);
    assert!(report.status == Status::Cancelled && report.iterations < 20.0, "{report}");
    assert_eq!(heard.into_inner().unwrap()[..4], [0.5, 1.0, 1.5, 2.0]);
    assert!((reduction(&matrix, &b, &x) / report.reduction - 1.0).abs() < 1e-6);
}

#[test(DEFAULT_TARGETS)]
fn a_viewer_sees_each_iterate_and_changes_no_result(target: Target) {
    let (matrix, b) = reservoir([8, 8, 4], 3);
    for method in [Method::Bicgstab, Method::Gmres] {
        let solver = || {
            target.solver(|options| {
                (options.method, options.preconditioner, options.tolerance) = (method, Preconditioner::Dilu, 1e-3)
            })
        };
        let (expected, plain) = solve_checked(&mut solver(), &matrix, &b, target.name);
        let (seen, mut x) = (Mutex::new(Vec::new()), b.clone());
        let viewer = |x: &[f64]| seen.lock().unwrap().push(x.to_vec());
        solver().solve(System::new(matrix.view().unwrap()).view_iterates(&viewer), &b, &mut x).unwrap();
        let seen = seen.into_inner().unwrap();
        assert_eq!((seen.len() as f64, &x, seen.last().unwrap()), (plain.iterations.ceil(), &expected, &expected));
        for progress in plain.history.iter().filter(|at| at.iterations > 0.0 && at.iterations.fract() == 0.0) {
            let found = reduction(&matrix, &b, &seen[progress.iterations as usize - 1]);
            assert!((found / progress.reduction - 1.0).abs() < 0.05, "{method}: {progress:?}");
        }
    }
}

#[test]
fn a_plan_from_a_reservoir_at_rest_is_made_anew_at_once() {
    let (flowing, b) = reservoir([16, 16, 6], 3);
    let mut at_rest = flowing.clone();
    for (cell, ends) in flowing.row_offsets.windows(2).enumerate() {
        for entry in ends[0] as usize..ends[1] as usize {
            if (1..256).contains(&cell.abs_diff(flowing.columns[entry] as usize)) {
                at_rest.values[9 * entry..][..9].fill(0.0);
            }
        }
    }
    let solver = || CPU.solver(|options| options.pressure_index = Some(1));
    let (fresh, mut kept) = (solve_checked(&mut solver(), &flowing, &b, "fresh").1, solver());
    let reports = [&at_rest, &flowing, &flowing].map(|matrix| solve_checked(&mut kept, matrix, &b, "kept").1);
    assert_eq!(reports.each_ref().map(|report| report.times.get(Phase::Analyse).is_zero()), [false, false, true]);
    assert_eq!(reports[1].iterations, fresh.iterations);
}

#[test]
fn a_plan_that_has_aged_is_made_anew() {
    // The strong direction turns, so that the first aggregates and tiles are the worst possible.
    let anisotropic = |[along_x, along_y]: [f64; 2]| -> OwnedMatrix {
        let row = |i: u32| {
            let sides = [
                (i % 96 >= 1, i.wrapping_sub(1), along_x),
                (i % 96 < 95, i + 1, along_x),
                (i >= 96, i.wrapping_sub(96), along_y),
                (i < 95 * 96, i + 96, along_y),
            ];
            let neighbours = sides.into_iter().filter(|side| side.0).map(|(_, j, strength)| (j, vec![-strength]));
            neighbours.chain([(i, vec![2.0 * (along_x + along_y)])]).collect()
        };
        from_rows(1, (0..96 * 96).map(row))
    };
    let (mut solver, b) = (CPU.solver(|_| ()), random_values(&mut fastrand::Rng::with_seed(1), 96 * 96));
    let strengths = [[[1.0, 1e-4]; 6], [[1e-4, 1.0]; 6]].concat();
    let counts: Vec<f64> = strengths
        .into_iter()
        .map(|strengths| solve_checked(&mut solver, &anisotropic(strengths), &b, "drift").1.iterations)
        .collect();
    assert!(counts[6] > 3.0 * counts[11], "{counts:?}");
    assert_eq!(solver.statistics().milliseconds[&Phase::Analyse].count, 2);
}

#[test]
fn statistics_cover_every_solve() {
    let (matrix, b) = reservoir([5, 4, 3], 2);
    let mut solver = CPU.solver(|_| ());
    let first = solve_checked(&mut solver, &matrix, &b, "statistics").1;
    solver.set_options(Options { max_iterations: 1, ..solver.options().clone() }).unwrap();
    let second = not_converged(solver.solve(matrix.view().unwrap(), &b, &mut b.clone()), "statistics");
    let (statistics, step) =
        (solver.statistics(), |report: &krylith::Report| report.times.get(Phase::Step).as_secs_f64() * 1e3);
    let iterations = statistics.iterations;
    assert_eq!(
        (iterations.count, iterations.min, iterations.max, statistics.not_converged),
        (2, 1.0, first.iterations, 1)
    );
    assert_eq!(statistics.milliseconds[&Phase::Step].mean(), (step(&first) + step(&second)) / 2.0);
    assert!(statistics.to_string().ends_with("2 solves, 1 not converged, 0 with a fallback"));
}
