//! The preconditioner applied alone.

use krylith::generate::Reservoir;
use krylith::{Error, Options, Ordering, OwnedMatrix, Precision, Preconditioner, Solver};

use crate::support::*;

fn built(matrix: &OwnedMatrix, target: Target, preconditioner: Preconditioner, ordering: Ordering) -> Solver {
    let mut solver = target.solver(|options| {
        (options.preconditioner, options.ordering, options.max_iterations) = (preconditioner, ordering, 0)
    });
    let outcome = solver.solve(matrix.view().unwrap(), &vec![1.0; matrix.rows()], &mut vec![0.0; matrix.rows()]);
    assert!(matches!(outcome, Err(Error::NotConverged(_))), "{outcome:?}");
    solver
}

fn applied(solver: &mut Solver, r: &[f64]) -> Vec<f64> {
    let mut z = vec![f64::NAN; r.len()];
    solver.precondition(r, &mut z).unwrap();
    z
}

#[test([CPU_DOUBLE, CPU_MIXED, CPU_SINGLE, GPU_DOUBLE, GPU_MIXED, GPU_SINGLE])]
fn ilu0_inverts_a_tridiagonal_matrix_in_the_callers_units(target: Target) {
    let mut matrix = tridiagonal(50);
    matrix.values.iter_mut().for_each(|value| *value *= 1e60);
    let x: Vec<f64> = (0..50).map(f64::from).collect();
    let mut solver = built(&matrix, target, Preconditioner::Ilu0, Ordering::Levels);
    let error = distance(&applied(&mut solver, &matrix.times(&x)), &x);
    assert!(error <= if target.precision == Precision::Double { 1e-14 } else { 1e-6 }, "off by {error:e}");
}

#[test([CPU_DOUBLE, GPU_DOUBLE, GPU_SINGLE])]
fn cpr_is_linear_and_a_solve_does_not_disturb_it(target: Target) {
    let (matrix, rhs) = Reservoir::new([12, 10, 6], 3, 1).unwrap().system(0);
    let mut solver = built(&matrix, target, Preconditioner::Cpr, Ordering::Auto);
    let whole = applied(&mut solver, &rhs);

    solver.set_options(Options { preconditioner: Preconditioner::Cpr, ..target.options() }).unwrap();
    solver.solve(matrix.view().unwrap(), &rhs, &mut vec![0.0; rhs.len()]).unwrap();
    let [even, odd] = [0, 1].map(|parity| {
        let part: Vec<_> = rhs.iter().enumerate().map(|(row, b)| b * f64::from(row % 2 == parity)).collect();
        applied(&mut solver, &part)
    });
    let error = distance(&even.iter().zip(&odd).map(|(a, b)| a + b).collect::<Vec<_>>(), &whole);
    assert!(error <= if target.precision == Precision::Double { 1e-9 } else { 1e-4 }, "off by {error:e}");
}

#[test]
fn misuse_is_refused() {
    let (matrix, rhs) = Reservoir::new([3, 2, 1], 2, 1).unwrap().system(0);
    let refuses = |solver: &mut Solver, r: &[f64], length| {
        matches!(solver.precondition(r, &mut vec![0.0; length]), Err(Error::Input(_)))
    };
    assert!(refuses(&mut Solver::new(Options::default()).unwrap(), &rhs, 12));
    let solver = &mut built(&matrix, CPU, Preconditioner::Auto, Ordering::Auto);
    assert!(refuses(solver, &rhs[1..], 11) && refuses(solver, &rhs, 11) && refuses(solver, &[f64::NAN; 12], 12));
    assert!(!refuses(solver, &rhs, 12));
}
