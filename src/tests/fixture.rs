//! Steps and devices for the tests here.

use std::sync::{Arc, Mutex};

use pollster::block_on;

use crate::comm::Ranks;
use crate::generate::Reservoir;
use crate::host::Workers;
use crate::matrix::norm::norm;
use crate::matrix::wells::WellSet;
use crate::matrix::{OwnedMatrix, Partition, Sample, Step, Structure, Values, Well};
use crate::model::{Method, Ordering, Precision, Preconditioner, Recipe};
use crate::program::{Device, Vector};

pub fn with_step<R>(matrix: &OwnedMatrix, wells: &[Well], rhs: &[f64], test: impl FnOnce(&Step) -> R) -> R {
    let (view, spare, workers) = (matrix.view().unwrap(), Mutex::default(), &Workers::Serial);
    let (partition, naming) = Partition::new(&Ranks::default(), &view, None).unwrap();
    let (partition, structure) = (&Arc::new(partition), Structure::analyse(&view, naming, workers).unwrap());
    let wells = &Arc::new(WellSet::prepare(wells, partition, &Arc::default(), workers).unwrap());
    let (matrix, rhs_norm) = (&Values::new(&structure, &view, workers, &spare), norm(rhs, workers, partition.ranks()));
    let sample = &Sample::new(matrix, partition);
    test(&Step {
        partition,
        led_elsewhere: &[],
        matrix,
        sample,
        wells,
        rhs,
        rhs_norm,
        preconditioner_matrix: None,
        weights: None,
        viewer: None,
        workers,
    })
}

/// A reservoir with a well, whose pressure is of the same size as its other unknowns.
pub fn with_reservoir<R>(cells: [usize; 3], size: usize, test: impl FnOnce(&Step) -> R) -> R {
    let (mut matrix, rhs) = Reservoir::new(cells, size, 5).unwrap().system(0);
    matrix.values.iter_mut().skip(1.min(size - 1)).step_by(size).for_each(|value| *value *= 1e6);
    let blocks = |scale: f64| (0..8 * size).map(|at| scale * (at as f64).sin()).collect::<Vec<_>>();
    let (b, c) = (blocks(1.0), blocks(1e-4));
    with_step(&matrix, &[Well::standard(&[9, 2, 30, 2], &b, &c, &[3.0, 1.0, -1.0, 2.0])], &rhs, test)
}

pub fn recipe(precision: Precision, wide_vectors: bool, size: usize) -> Recipe {
    let (method, preconditioner, ordering) = (Method::Bicgstab, Preconditioner::None, Ordering::None);
    Recipe {
        method,
        preconditioner,
        ordering,
        precision,
        wide_vectors,
        restart: 9,
        is_lean: false,
        keeps_remainders: true,
        couples_tiles: false,
        sweeps: 2,
        pressure: Some(1.min(size - 1)),
    }
}

pub fn read(device: &mut dyn Device, vector: Vector) -> Vec<f64> {
    let mut values = Vec::new();
    block_on(device.read(vector, &mut |_, numbers| values = numbers.widened())).unwrap();
    values
}

pub fn distance(a: &[f64], b: &[f64]) -> f64 {
    let squares = |values: &mut dyn Iterator<Item = f64>| values.map(|value| value * value).sum::<f64>();
    (squares(&mut a.iter().zip(b).map(|(a, b)| a - b)) / squares(&mut b.iter().copied())).sqrt()
}
