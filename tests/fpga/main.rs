//! The FPGA back end through the public interface, with the model in the card's place.

mod card;
mod faults;
mod limits;
mod solves;

use std::path::{Path, PathBuf};

use krylith::generate::Reservoir;
use krylith::{BackendKind, DeviceError, Error, Options, OwnedMatrix, Report, Solver};

const MODEL: &str = include_str!("../../fpga/model.cl");

fn on_model() -> Options {
    Options { backend: BackendKind::Fpga, bitstream: Some("model".into()), ..Options::default() }
}

fn scratch(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

/// Options for a model that is built with the macro `name` set to `value`.
fn on_variant(name: &str, value: u32) -> Options {
    let path = scratch(&format!("{name}-{value}.cl"));
    std::fs::write(&path, format!("#define {name} {value}\n{MODEL}")).unwrap();
    Options { bitstream: Some(path), ..on_model() }
}

fn reservoir() -> (OwnedMatrix, Vec<f64>) {
    Reservoir::new([8, 7, 4], 3, 1).unwrap().system(0)
}

/// A diagonally dominant matrix of 3×3 blocks, full or else diagonal, in the `columns` of each row.
fn matrix(rows: u32, is_full: bool, columns: impl Fn(u32) -> Vec<u32>) -> (OwnedMatrix, Vec<f64>) {
    let mut a = OwnedMatrix { block_size: 3, row_offsets: vec![0], columns: Vec::new(), values: Vec::new() };
    for row in 0..rows {
        let mut own = columns(row);
        own.retain(|&column| column < rows && column != row);
        own.push(row);
        own.sort_unstable();
        own.dedup();
        for &column in &own {
            a.values.extend((0..9).map(|at| match (at % 4 == 0, column == row) {
                (true, true) => 4.0 * own.len() as f64,
                (false, _) if !is_full => 0.0,
                _ => -0.3 - 0.1 * f64::from((row + 2 * column + at) % 7),
            }));
        }
        a.columns.extend(own);
        a.row_offsets.push(a.columns.len() as u32);
    }
    let rhs = (0..3 * rows).map(|row| f64::from(row % 5) - 1.5).collect();
    (a, rhs)
}

fn solve(solver: &mut Solver, (a, rhs): &(OwnedMatrix, Vec<f64>)) -> krylith::Result<Report> {
    let mut x = vec![0.0; rhs.len()];
    let report = solver.solve(a.view()?, rhs, &mut x)?;
    let norm = |vector: &[f64]| vector.iter().fold(0.0, |norm: f64, &value| norm.hypot(value));
    let residual: Vec<_> = a.times(&x).iter().zip(rhs).map(|(ax, b)| b - ax).collect();
    assert!(norm(&residual) <= 1.001 * solver.options().tolerance * norm(rhs));
    Ok(report)
}

fn solve_once(options: Options, system: &(OwnedMatrix, Vec<f64>)) -> krylith::Result<Report> {
    solve(&mut Solver::new(options)?, system)
}

#[track_caller]
fn device_error(outcome: krylith::Result<Report>) -> DeviceError {
    match outcome {
        Err(Error::Device(cause)) => cause,
        other => panic!("expected a device error, found {other:?}"),
    }
}
