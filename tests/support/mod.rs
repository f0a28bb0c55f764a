//! Targets, test systems and a dense reference, for all the integration tests.
#![allow(dead_code, reason = "each test program uses a part")]

mod fields;
mod ranks;
mod targets;

#[allow(unused_imports, reason = "each test program uses a part")]
pub use fields::*;
use krylith::{Error, OwnedMatrix, Report, Solver, generate::Reservoir};
#[allow(unused_imports, reason = "each test program uses a part")]
pub use ranks::*;
pub use targets::*;

pub fn reservoir(cells: [usize; 3], block_size: usize) -> (OwnedMatrix, Vec<f64>) {
    Reservoir::new(cells, block_size, 7).unwrap().system(0)
}

/// Stores the entries that are not zero.
pub fn sparse<const N: usize>(rows: &[[f64; N]]) -> OwnedMatrix {
    from_rows(
        1,
        rows.iter().map(|row| {
            row.iter()
                .zip(0..)
                .filter(|(value, _)| **value != 0.0)
                .map(|(&value, column)| (column, vec![value]))
                .collect()
        }),
    )
}

pub fn from_rows(block_size: usize, rows: impl IntoIterator<Item = Vec<(u32, Vec<f64>)>>) -> OwnedMatrix {
    let mut matrix = OwnedMatrix { block_size, row_offsets: vec![0], columns: Vec::new(), values: Vec::new() };
    for row in rows {
        for (column, block) in row {
            matrix.columns.push(column);
            matrix.values.extend(block);
        }
        matrix.row_offsets.push(matrix.columns.len() as u32);
    }
    matrix
}

/// The tridiagonal (−1, 4, −1).
pub fn tridiagonal(rows: u32) -> OwnedMatrix {
    let row =
        |i: u32| (i.saturating_sub(1)..rows.min(i + 2)).map(|j| (j, vec![if i == j { 4.0 } else { -1.0 }])).collect();
    from_rows(1, (0..rows).map(row))
}

/// Multiplies each scalar row by a random power of ten, from −`digits` to `digits`.
pub fn with_scaled_rows(matrix: &OwnedMatrix, b: &[f64], digits: f64, seed: u64) -> (OwnedMatrix, Vec<f64>) {
    let (mut random, size, mut matrix) = (fastrand::Rng::with_seed(seed), matrix.block_size, matrix.clone());
    let scales: Vec<f64> = random_values(&mut random, b.len()).iter().map(|power| 10f64.powf(digits * power)).collect();
    for (ends, scales) in matrix.row_offsets.windows(2).zip(scales.chunks_exact(size)) {
        let rows = matrix.values[ends[0] as usize * size * size..ends[1] as usize * size * size].chunks_exact_mut(size);
        rows.zip(scales.iter().cycle()).for_each(|(row, scale)| row.iter_mut().for_each(|value| *value *= scale));
    }
    (matrix, b.iter().zip(scales).map(|(b, scale)| b * scale).collect())
}

/// After other values on the same pattern, a solver must do as well as a new one.
pub fn assert_nothing_learnt_hurts(target: Target, matrix: &OwnedMatrix, b: &[f64]) {
    let iterations = |solver: &mut Solver, matrix, b: &[f64]| solve_checked(solver, matrix, b, "learnt").1.iterations;
    let fresh = iterations(&mut target.solver(|_| ()), matrix, b);
    let (mut solver, (scaled, scaled_b)) = (target.solver(|_| ()), with_scaled_rows(matrix, b, 1.0, 1));
    // What counts is what these teach, even if they fail.
    (0..2).for_each(|_| _ = solver.solve(scaled.view().unwrap(), &scaled_b, &mut b.to_vec()));
    solver.set_options(krylith::Options { max_iterations: 50, ..solver.options().clone() }).unwrap();
    assert_eq!(iterations(&mut solver, matrix, b), fresh);

    let mut swapped = matrix.clone();
    swapped.values.chunks_exact_mut(matrix.block_size).for_each(|row| row.swap(0, 1));
    assert_eq!(iterations(&mut solver, &swapped, b), iterations(&mut target.solver(|_| ()), &swapped, b));
}

pub fn random_values(random: &mut fastrand::Rng, count: usize) -> Vec<f64> {
    (0..count).map(|_| 2.0 * random.f64() - 1.0).collect()
}

/// Diagonally dominant, with an unsymmetric pattern, columns in any order and some repeated.
pub fn random_matrix(random: &mut fastrand::Rng, cells: u32, size: usize) -> OwnedMatrix {
    let row = |cell: u32| {
        let mut row: Vec<_> =
            (0..random.usize(0..6)).map(|_| (random.u32(0..cells), random_values(random, size * size))).collect();
        let mut diagonal = random_values(random, size * size);
        // Off the block's own diagonal, so that inverting it needs pivoting.
        (0..size).for_each(|k| diagonal[k * size + (k + 1) % size] += 2.0 * (size * (row.len() + 1)) as f64);
        row.push((cell, diagonal));
        random.shuffle(&mut row);
        row
    };
    from_rows(size, (0..cells).map(row).collect::<Vec<_>>())
}

pub fn dense(matrix: &OwnedMatrix) -> Vec<Vec<f64>> {
    let (size, mut rows) = (matrix.block_size, vec![vec![0.0; matrix.rows()]; matrix.rows()]);
    for (cell, ends) in matrix.row_offsets.windows(2).enumerate() {
        for entry in ends[0] as usize..ends[1] as usize {
            for (at, value) in matrix.values[entry * size * size..][..size * size].iter().enumerate() {
                rows[cell * size + at / size][matrix.columns[entry] as usize * size + at % size] += value;
            }
        }
    }
    rows
}

/// Gaussian elimination with partial pivoting.
pub fn dense_solve(a: &[Vec<f64>], b: &[f64]) -> Vec<f64> {
    let n = b.len();
    let mut rows: Vec<Vec<f64>> = a.iter().zip(b).map(|(row, &b)| row.iter().copied().chain([b]).collect()).collect();
    for k in 0..n {
        let best = (k..n).max_by(|&i, &j| rows[i][k].abs().total_cmp(&rows[j][k].abs())).unwrap();
        rows.swap(k, best);
        let pivot = rows[k].clone();
        for row in rows[k + 1..].iter_mut().filter(|row| row[k] != 0.0) {
            let factor = row[k] / pivot[k];
            row.iter_mut().zip(&pivot).for_each(|(value, pivot)| *value -= factor * pivot);
        }
    }
    let mut x = vec![0.0; n];
    for k in (0..n).rev() {
        x[k] = (rows[k][n] - (k + 1..n).map(|j| rows[k][j] * x[j]).sum::<f64>()) / rows[k][k];
    }
    x
}

pub fn distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt() / b.iter().map(|b| b * b).sum::<f64>().sqrt()
}

/// ‖b − Ax‖ / ‖b‖, by other code than the solver's.
pub fn reduction(matrix: &OwnedMatrix, b: &[f64], x: &[f64]) -> f64 {
    distance(&matrix.times(x), b)
}

/// Solves from zero, and checks that the report is true and meets the tolerance.
#[track_caller]
pub fn solve_checked(solver: &mut Solver, matrix: &OwnedMatrix, b: &[f64], case: &str) -> (Vec<f64>, Report) {
    let mut x = vec![f64::NAN; b.len()];
    let report = solver.solve(matrix.view().unwrap(), b, &mut x).unwrap_or_else(|error| panic!("{case}: {error}"));
    let (found, tolerance) = (reduction(matrix, b, &x), solver.options().tolerance);
    assert!(found <= 1.01 * tolerance, "{case}: the reduction is {found:e}; {report}");
    assert!((found - report.reduction).abs() <= 0.05 * tolerance, "{case}: the reduction is {found:e}; {report}");
    (x, report)
}

#[track_caller]
pub fn not_converged(outcome: krylith::Result<Report>, case: &str) -> Report {
    match outcome {
        Err(Error::NotConverged(report)) => *report,
        other => panic!("{case}: {other:?}"),
    }
}

#[track_caller]
pub fn input_error(outcome: krylith::Result<Report>) -> String {
    match outcome {
        Err(Error::Input(error)) => error.to_string(),
        other => panic!("expected an input error, got {other:?}"),
    }
}
