//! One layer of square cells, numbered row by row from the top left.

use std::f64::consts::TAU;

/// Cells in a row.
pub const WIDTH: usize = 96;
/// Rows of cells.
pub const HEIGHT: usize = 64;
pub(crate) const CELLS: usize = WIDTH * HEIGHT;

/// The cell itself and those that share a face with it, in rising order.
pub(crate) fn stencil(cell: usize) -> impl Iterator<Item = usize> {
    let (x, y) = (cell % WIDTH, cell / WIDTH);
    let above = (y > 0).then(|| cell - WIDTH);
    let left = (x > 0).then(|| cell - 1);
    let right = (x + 1 < WIDTH).then_some(cell + 1);
    let below = (y + 1 < HEIGHT).then_some(cell + WIDTH);
    [above, left, Some(cell), right, below].into_iter().flatten()
}

/// A log-normal permeability in millidarcy. Its logarithm is a sum of random waves, which are
/// longer along x, so that the water finds channels.
pub(crate) fn permeability(seed: u64) -> Vec<f64> {
    const WAVES: usize = 80;
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut wave = || {
        let (sin, cos) = (TAU * rng.f64()).sin_cos();
        let number = 0.12 * 12f64.powf(rng.f64());
        [0.4 * number * cos, number * sin, TAU * rng.f64()]
    };
    let waves: [_; WAVES] = std::array::from_fn(|_| wave());
    let at = |cell: usize| {
        let (x, y) = ((cell % WIDTH) as f64, (cell / WIDTH) as f64);
        let sum: f64 = waves.iter().map(|[along_x, along_y, phase]| (along_x * x + along_y * y + phase).cos()).sum();
        100.0 * (1.6 * sum * (2.0 / WAVES as f64).sqrt()).exp()
    };
    (0..CELLS).map(at).collect()
}
