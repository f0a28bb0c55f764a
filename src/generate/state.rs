//! The rock and the fluids in every cell at one time step.

use fastrand::Rng;
use rayon::prelude::*;

use super::field::correlated;
use super::grid::{CELL_VOLUME, Grid};

/// The phase that fills what the others leave. Pressure takes its place among the unknowns.
pub(super) const OIL: usize = 1;

/// In this many steps the fields turn into independent ones, and the front crosses most of the grid.
const SIMULATION_STEPS: f64 = 60.0;
const CONNATE_WATER: f64 = 0.2;
const FLOODED_WATER: f64 = 0.7;

/// All in SI units, with one value for each cell.
pub(super) struct State {
    pub grid: Grid,
    pub permeability: Vec<f64>,
    pub pore_volume: Vec<f64>,
    pub pressure: Vec<f64>,
    /// One field for each phase: water, oil, then gases.
    pub saturations: Vec<Vec<f64>>,
}

impl State {
    pub fn new(grid: Grid, phases: usize, seed: u64, step: usize) -> Self {
        let progress = step as f64 / SIMULATION_STEPS;
        let angle = progress * std::f64::consts::FRAC_PI_2;
        let rng = &mut Rng::with_seed(seed);

        // A short reach in depth makes layers, and a long one in y makes channels.
        let rock = correlated(grid, [2.0, 6.0, 0.6], 0.0, rng);
        let mut pressure = correlated(grid, [12.0, 25.0, 30.0], angle, rng);
        pressure.iter_mut().for_each(|value| *value = 3e7 + 2e4 * *value);

        let mut fluid = || correlated(grid, [3.0, 6.0, 1.0], angle, rng);
        let mut water = fluid();
        water.par_iter_mut().enumerate().for_each(|(cell, value)| {
            let unswept = (0.4 + 0.12 * *value).clamp(CONNATE_WATER, FLOODED_WATER);
            *value = unswept + (FLOODED_WATER - unswept) * swept(grid, cell, rock[cell], progress);
        });
        let mut oil: Vec<f64> = water.iter().map(|water| 1.0 - water).collect();
        let mut saturations = vec![water];
        for _ in 2..phases {
            let mut gas = fluid();
            for (gas, oil) in gas.iter_mut().zip(&mut oil) {
                // The gases share one budget, so that some oil always remains.
                *gas = (0.05 + 0.05 * *gas).clamp(0.0, 0.2) / (phases - 2) as f64;
                *oil -= *gas;
            }
            saturations.push(gas);
        }
        saturations.insert(OIL, oil);

        Self {
            grid,
            permeability: rock.par_iter().map(|rock| 2e-14 * (2.5 * rock).exp()).collect(),
            pore_volume: rock.iter().map(|rock| CELL_VOLUME * (0.18 + 0.06 * rock).clamp(0.02, 0.4)).collect(),
            pressure,
            saturations,
        }
    }
}

/// From 0 ahead of the injector's water front to 1 behind it. The front is faster in better rock.
fn swept(grid: Grid, cell: usize, rock: f64, progress: f64) -> f64 {
    const FRONT_WIDTH: f64 = 0.1;
    let (position, injector) = (grid.position(cell), grid.injector());
    let offset = |axis: usize| (position[axis] as f64 - injector[axis] as f64) / grid.0[axis] as f64;
    let radius = 0.4 * progress * (0.3 * rock).exp();
    let depth = ((radius - offset(0).hypot(offset(1))) / FRONT_WIDTH).clamp(0.0, 1.0);
    depth * depth * (3.0 - 2.0 * depth)
}
