//! "Converged" means a right answer, and the reported reduction is the real one.

use krylith::{BackendKind, Error, OwnedMatrix, Report, SegmentMatrix, Solver, System, Well};
use num_rational::BigRational;
use num_traits::ToPrimitive;

use crate::support::*;

fn exact(value: f64) -> BigRational {
    BigRational::from_float(value).unwrap()
}

/// b − Ax with no rounding at all.
fn exact_residual(matrix: &OwnedMatrix, b: &[f64], x: &[f64]) -> Vec<BigRational> {
    let terms = |row: Vec<f64>| row.into_iter().zip(x).filter(|term| term.0 != 0.0).map(|(a, &x)| exact(a) * exact(x));
    dense(matrix).into_iter().zip(b).map(|(row, &b)| exact(b) - terms(row).sum::<BigRational>()).collect()
}

#[track_caller]
fn assert_true(report: &Report, residual: &[BigRational], b: &[f64], tolerance: f64) {
    let squares: f64 = residual.iter().map(|entry| entry.to_f64().unwrap().powi(2)).sum();
    let reduction = (squares / b.iter().map(|b| b * b).sum::<f64>()).sqrt();
    assert!(!report.converged || reduction <= tolerance, "the reduction is {reduction:e}; {report}");
    assert!((0.5..=2.0).contains(&(reduction / report.reduction)), "the reduction is {reduction:e}; {report}");
}

fn outcome<'a>(solver: &mut Solver, system: impl Into<System<'a>>, b: &[f64], x: &mut [f64]) -> Report {
    match solver.solve(system, b, x) {
        Err(Error::NotConverged(report)) => *report,
        other => other.unwrap(),
    }
}

#[test(all_and_fpga(BackendKind::Auto))]
fn a_residual_that_rounds_to_zero_is_not_a_solution(target: Target) {
    let (matrix, b) = target.fit(&sparse(&[[1.0, -1.0, 0.0], [-1.0, 7.0, -6.0], [0.0, -6.0, 6.0]]), &[1.0, 0.0, 0.0]);
    let system = System::new(matrix.view().unwrap());
    for system in [system, system.from_guess()] {
        let mut x = target.fit(&tridiagonal(3), &[2e15 + 1.0, 2e15, 2e15]).1;
        let report = outcome(&mut target.solver(|_| ()), system, &b, &mut x);
        assert!(!report.converged && report.reduction > 0.577, "{report}");
        assert_true(&report, &exact_residual(&matrix, &b, &x), &b, 1e-6);
    }
}

#[test(ALL_TARGETS)]
fn a_few_sealed_cells_do_not_pass_at_a_loose_tolerance(target: Target) {
    for seed in 0..4 {
        let mut open = closed_box([6, 5, 3], 2.0, seed);
        open[0][0].1 += 1.0;
        let matrix = assemble(&side_by_side([open, closed_box([3, 1, 1], 2.0, seed)]));
        let (b, mut x) = (vec![1.0; 93], vec![0.0; 93]);
        let mut solver = target.solver(|options| (options.tolerance, options.max_iterations) = (1e-2, 100));
        let report = outcome(&mut solver, matrix.view().unwrap(), &b, &mut x);
        assert_true(&report, &exact_residual(&matrix, &b, &x), &b, 1e-2);
    }
}

#[test(all_and_fpga(BackendKind::Fpga))]
fn the_reduction_is_true_down_to_the_rounding_unit(target: Target) {
    let (matrix, b) = reservoir([5, 4, 3], 3);
    for tolerance in [1e-11, 1e-13, 1e-15] {
        let mut solver = target.solver(|options| (options.tolerance, options.max_iterations) = (tolerance, 60));
        let mut x = b.clone();
        let report = outcome(&mut solver, matrix.view().unwrap(), &b, &mut x);
        assert!(report.reduction < 1e-11, "{report}");
        assert_true(&report, &exact_residual(&matrix, &b, &x), &b, tolerance);
    }
}

#[test(ALL_TARGETS)]
fn the_reduction_is_true_with_an_ill_conditioned_well(target: Target) {
    let (matrix, b) = (tridiagonal(6), [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
    // D's condition number is about 1e11, and B nearly lies in its range.
    let d = [0.3, 0.7, 0.6, 1.4 + 1e-10];
    let (gather, scatter) = ([0.1, 0.2 + 1e-11], [0.9, 0.4]);
    let segmented = SegmentMatrix::new(1, &[0, 2, 4], &[0, 1, 0, 1], &d);
    for well in [
        Well::standard(&[2], &gather, &scatter, &d),
        Well::multisegment(&[2, 2], &[0, 1], &gather, &scatter, segmented),
    ] {
        let (wells, mut x) = ([well], [0.0; 6]);
        let mut solver = target.solver(|options| options.tolerance = 1e-12);
        let report = solver.solve(System::new(matrix.view().unwrap()).wells(&wells), &b, &mut x).unwrap();
        let ([d11, d12, d21, d22], [b1, b2], [c1, c2]) = (d.map(exact), gather.map(exact), scatter.map(exact));
        let term = (c1 * (&d22 * &b1 - &d12 * &b2) + c2 * (&d11 * b2 - &d21 * b1)) / (d11 * d22 - d12 * d21);
        let mut residual = exact_residual(&matrix, &b, &x);
        residual[2] += term * exact(x[2]);
        assert_true(&report, &residual, &b, 1e-12);
    }
}

/// A field of 14×14 cells whose first and last lines are held at a pressure by `hold`.
fn held_field(scale: f64, hold: impl Fn(&mut Vec<(u32, f64)>) -> f64) -> (OwnedMatrix, Vec<f64>) {
    let (mut rows, mut b) = (closed_box([14, 14, 1], 1.0, 3), vec![0.0; 196]);
    rows.iter_mut().flatten().for_each(|entry| entry.1 *= scale);
    for cell in (0..14).chain(182..196) {
        b[cell] = hold(&mut rows[cell]) * if cell < 14 { 3e7 } else { 1e7 };
    }
    (assemble(&rows), b)
}

fn with_penalty(penalty: f64) -> (OwnedMatrix, Vec<f64>) {
    held_field(1.0, |row| {
        row[0].1 += penalty;
        penalty
    })
}

#[test(all_and_fpga(BackendKind::Auto))]
fn large_rows_do_not_hide_the_others(target: Target) {
    let beside_si_rows = held_field(1e-12, |row| {
        *row = vec![(row[0].0, 1.0)];
        1.0
    });
    for (matrix, b) in [with_penalty(1e6), with_penalty(1e9), with_penalty(1e15), with_penalty(1e30), beside_si_rows] {
        let ((_, expected), (matrix, b)) =
            (target.fit(&matrix, &dense_solve(&dense(&matrix), &b)), target.fit(&matrix, &b));
        let (x, report) = solve_checked(&mut target.solver(|_| ()), &matrix, &b, "large rows");
        assert!(distance(&x, &expected) < 1e-3 && report.equilibrated_reduction <= 1e-4, "{report:?}");
    }
}

#[test(DEFAULT_TARGETS)]
fn wells_a_guess_and_the_absolute_tolerance_are_held_to_the_equilibrated_residual_too(target: Target) {
    let (matrix, b) = with_penalty(1e9);
    let (expected, norm) = (dense_solve(&dense(&matrix), &b), b.iter().map(|b| b * b).sum::<f64>().sqrt());
    let system = System::new(matrix.view().unwrap());
    let solves = |system: System, absolute_tolerance: f64| {
        let tolerance = if absolute_tolerance > 0.0 { 0.0 } else { 1e-6 };
        let mut solver =
            target.solver(|options| (options.tolerance, options.absolute_tolerance) = (tolerance, absolute_tolerance));
        let mut x: Vec<f64> = b.iter().map(|b| b / 1e9).collect();
        let report = solver.solve(system, &b, &mut x).unwrap();
        assert!(distance(&x, &expected) < 1e-3 && report.equilibrated_reduction <= 1e-4, "{report:?}");
    };
    solves(system.from_guess(), 0.0);
    solves(system, 1e-6 * norm);

    // The same penalty, with that of the first line given as wells.
    let held: Vec<[u32; 1]> = (0..14).map(|cell| [cell]).collect();
    let wells: Vec<_> = held.iter().map(|cell| Well::standard(cell, &[1e9], &[-1e9], &[1e9])).collect();
    let (without, _) = held_field(1.0, |row| {
        row[0].1 += if row[0].0 < 14 { 0.0 } else { 1e9 };
        0.0
    });
    solves(System::new(without.view().unwrap()).wells(&wells).from_guess(), 0.0);
}

#[test(DEFAULT_TARGETS)]
fn the_equilibrated_reduction_divides_each_row_by_its_largest_entry(target: Target) {
    let (matrix, b) = reservoir([5, 4, 3], 3);
    let (x, report) = solve_checked(&mut target.solver(|options| options.tolerance = 1e-2), &matrix, &b, "sound");
    let sizes: Vec<f64> = dense(&matrix).iter().map(|row| row.iter().fold(0.0, |a, b| b.abs().max(a))).collect();
    let divided = |vector: &[f64]| vector.iter().zip(&sizes).map(|(value, size)| value / size).collect::<Vec<_>>();
    let expected = distance(&divided(&matrix.times(&x)), &divided(&b));
    assert!((report.equilibrated_reduction / expected - 1.0).abs() < 1e-3, "{expected:e}: {report:?}");
}

/// Rounded to `f32`, the first has another solution and the second an empty row.
#[test([GPU])]
fn a_matrix_that_f32_cannot_hold_is_judged_by_its_own_values(target: Target) {
    for (rows, b) in
        [([[1.0, 1.0], [1.0 + 3e-8, 1.0 + 3e-7]], [0.0, 1.0]), ([[2.0, 1.0], [1e-60, 3e-60]], [1.0, 1e-60])]
    {
        let matrix = from_rows(2, [vec![(0, rows.concat())]]);
        let (x, _) = solve_checked(&mut target.solver(|options| options.tolerance = 1e-2), &matrix, &b, "rounded");
        assert!(distance(&x, &dense_solve(&dense(&matrix), &b)) < 0.1, "{x:?}");
    }
}
