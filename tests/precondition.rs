//! The preconditioner applied alone.

use krylith::generate::Reservoir;
use krylith::{BackendKind, Error, Options, Ordering, OwnedMatrix, Precision, Preconditioner, Solver};

fn built(matrix: &OwnedMatrix, options: Options) -> Solver {
    let mut solver = Solver::new(Options { max_iterations: 0, ..options }).unwrap();
    let outcome = solver.solve(matrix.view().unwrap(), &vec![1.0; matrix.rows()], &mut vec![0.0; matrix.rows()]);
    assert!(matches!(outcome, Err(Error::NotConverged(_))), "{outcome:?}");
    solver
}

fn applied(solver: &mut Solver, r: &[f64]) -> Vec<f64> {
    let mut z = vec![f64::NAN; r.len()];
    solver.precondition(r, &mut z).unwrap();
    z
}

fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    let error: f64 = found.iter().zip(expected).map(|(a, b)| (a - b).powi(2)).sum();
    let relative = (error / expected.iter().map(|b| b * b).sum::<f64>()).sqrt();
    assert!(relative <= tolerance, "off by {relative:e}");
}

#[test]
fn ilu0_inverts_a_tridiagonal_matrix_in_the_callers_units() {
    let mut matrix = OwnedMatrix { block_size: 1, row_offsets: vec![0], columns: Vec::new(), values: Vec::new() };
    for row in 0..50_u32 {
        for column in row.saturating_sub(1)..50.min(row + 2) {
            matrix.columns.push(column);
            matrix.values.push(if row == column { 4e60 } else { -1e60 });
        }
        matrix.row_offsets.push(matrix.columns.len() as u32);
    }
    let x: Vec<f64> = (0..50).map(f64::from).collect();
    for backend in [BackendKind::Cpu, BackendKind::Gpu] {
        for (precision, tolerance) in [(Precision::Double, 1e-14), (Precision::Mixed, 1e-6), (Precision::Single, 1e-6)]
        {
            let (preconditioner, ordering) = (Preconditioner::Ilu0, Ordering::Levels);
            let options = Options { backend, precision, preconditioner, ordering, ..Options::default() };
            assert_close(&applied(&mut built(&matrix, options), &matrix.times(&x)), &x, tolerance);
        }
    }
}

#[test]
fn cpr_is_linear_and_a_solve_does_not_disturb_it() {
    let (matrix, rhs) = Reservoir::new([12, 10, 6], 3, 1).unwrap().system(0);
    for backend in [BackendKind::Cpu, BackendKind::Gpu] {
        let (preconditioner, precision) = (Preconditioner::Cpr, Precision::Double);
        let options = Options { backend, preconditioner, precision, ..Options::default() };
        let mut solver = built(&matrix, options.clone());
        let whole = applied(&mut solver, &rhs);

        solver.set_options(options).unwrap();
        solver.solve(matrix.view().unwrap(), &rhs, &mut vec![0.0; rhs.len()]).unwrap();
        let [even, odd] = [0, 1].map(|parity| {
            let part: Vec<_> = rhs.iter().enumerate().map(|(row, b)| b * f64::from(row % 2 == parity)).collect();
            applied(&mut solver, &part)
        });
        assert_close(&even.iter().zip(&odd).map(|(a, b)| a + b).collect::<Vec<_>>(), &whole, 1e-9);
    }
}

#[test]
fn misuse_is_refused() {
    let (matrix, rhs) = Reservoir::new([3, 2, 1], 2, 1).unwrap().system(0);
    let refuses = |solver: &mut Solver, r: &[f64], length| {
        matches!(solver.precondition(r, &mut vec![0.0; length]), Err(Error::Input(_)))
    };
    assert!(refuses(&mut Solver::new(Options::default()).unwrap(), &rhs, 12));
    let solver = &mut built(&matrix, Options::default());
    assert!(refuses(solver, &rhs[1..], 11) && refuses(solver, &rhs, 11) && refuses(solver, &[f64::NAN; 12], 12));
    assert!(!refuses(solver, &rhs, 12));
}
