//! What a front end shows and edits.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use krylith::{BackendKind, Options, Preconditioner};

use crate::equations::{Cell, PRESSURE, Role, SATURATION, UNTOUCHED, Well};
use crate::rock::{self, CELLS, HEIGHT, WIDTH};

/// The choices that a front end offers.
pub const PRECONDITIONERS: [Preconditioner; 5] = [
    Preconditioner::Cpr,
    Preconditioner::Dilu,
    Preconditioner::Ilu0,
    Preconditioner::ChowPatel,
    Preconditioner::Jacobi,
];

/// A click this many cells from a well means that well.
const REACH: usize = 2;

/// A quantity to draw.
#[derive(Clone, Copy, Debug)]
pub enum Map {
    Saturation,
    Pressure,
    Permeability,
}

impl Map {
    pub const ALL: [Self; 3] = [Self::Saturation, Self::Pressure, Self::Permeability];

    pub fn title(self) -> &'static str {
        match self {
            Self::Saturation => "Water saturation, 0 to 1",
            Self::Pressure => "Pressure, 100 to 300 bar",
            Self::Permeability => "Permeability, 1 to 10,000 mD",
        }
    }
}

/// The reservoir, the controls, and the progress of the running time step.
pub struct Scene {
    /// Clearing this cancels the running solve, and its time step with it.
    pub running: bool,
    /// Read before each solve.
    pub options: Options,
    pub wells: Vec<Well>,
    pub day: f64,
    /// For each solve of the latest time step, the iteration and log₁₀ of the residual's reduction.
    pub curves: Vec<Vec<[f64; 2]>>,
    /// The latest solve's report or error.
    pub status: String,
    /// Names the rock.
    pub seed: u64,
    pub(crate) permeability: Vec<f64>,
    pub(crate) cells: Vec<Cell>,
}

impl Default for Scene {
    fn default() -> Self {
        let well = |x: usize, y: usize, role| Well { cell: y * WIDTH + x, role };
        let mut wells = vec![well(WIDTH / 2, HEIGHT / 2, Role::Injector)];
        wells.extend([5, WIDTH - 6].into_iter().flat_map(|x| [5, HEIGHT - 6].map(|y| well(x, y, Role::Producer))));
        let options = Options {
            backend: BackendKind::Gpu,
            preconditioner: PRECONDITIONERS[0],
            pressure_index: Some(PRESSURE),
            tolerance: 1e-3,
            ..Options::default()
        };
        let (seed, cells, curves, status) = (1, vec![UNTOUCHED; CELLS], Vec::new(), String::new());
        Self {
            running: true,
            options,
            wells,
            day: 0.0,
            curves,
            status,
            seed,
            permeability: rock::permeability(seed),
            cells,
        }
    }
}

impl Scene {
    /// Starts again in new rock, with the same wells.
    pub fn restart(&mut self) {
        self.seed += 1;
        (self.permeability, self.day) = (rock::permeability(self.seed), 0.0);
        self.cells.fill(UNTOUCHED);
    }

    /// Removes the well at a place given in shares of the map's sides, or else drills one there.
    pub fn toggle_well(&mut self, across: f32, down: f32, role: Role) {
        let [x, y] =
            [(across, WIDTH), (down, HEIGHT)].map(|(share, side)| ((share * side as f32) as usize).min(side - 1));
        let is_near = |well: &Well| (well.cell % WIDTH).abs_diff(x).max((well.cell / WIDTH).abs_diff(y)) <= REACH;
        match self.wells.iter().position(is_near) {
            Some(near) => drop(self.wells.remove(near)),
            None => self.wells.push(Well { cell: y * WIDTH + x, role }),
        }
    }

    /// Red, green, blue and alpha for each cell.
    pub fn pixels(&self, map: Map) -> Vec<u8> {
        let (low, high) = (Role::Producer.pressure(), Role::Injector.pressure());
        let pixel = |(cell, permeability): (&Cell, &f64)| {
            let colour = match map {
                Map::Saturation => colorous::YELLOW_GREEN_BLUE.eval_continuous(cell[SATURATION]),
                Map::Pressure => colorous::INFERNO.eval_continuous((cell[PRESSURE] - low) / (high - low)),
                Map::Permeability => colorous::CIVIDIS.eval_continuous(permeability.log10() / 4.0),
            };
            [colour.r, colour.g, colour.b, u8::MAX]
        };
        self.cells.iter().zip(&self.permeability).flat_map(pixel).collect()
    }
}

impl Well {
    /// The middle of its cell, in shares of the map's sides.
    pub fn place(&self) -> [f32; 2] {
        [(self.cell % WIDTH, WIDTH), (self.cell / WIDTH, HEIGHT)].map(|(at, side)| (at as f32 + 0.5) / side as f32)
    }
}

/// A scene that the front end and the simulator both hold. Neither keeps it locked over an `await`.
#[derive(Clone, Default)]
pub struct SharedScene(Arc<Mutex<Scene>>);

impl SharedScene {
    pub fn lock(&self) -> MutexGuard<'_, Scene> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
