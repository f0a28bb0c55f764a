//! The balances of water and oil over one implicit time step, with two-point upwind fluxes.
//!
//! Units are metres, days, bar, centipoise and millidarcy. Each balance is in pore volumes.

use krylith::OwnedMatrix;

use crate::rock::{CELLS, stencil};

/// A cell's unknowns: the water saturation and the pressure.
pub(crate) type Cell = [f64; 2];
pub(crate) const SATURATION: usize = 0;
pub(crate) const PRESSURE: usize = 1;
pub(crate) const UNTOUCHED: Cell = [0.0, 200.0];

/// Of a 10 m cube with a porosity of 0.2.
const PORE_VOLUME: f64 = 200.0;
/// Darcy's constant in these units, times a face's area over the distance between two cells.
const FACE: f64 = 0.008527 * 10.0;
/// Peaceman's 2π / ln(r₀ / r), for a bore of 0.1 m radius.
const WELL_INDEX: f64 = 2.1 * FACE;
const COMPRESSIBILITY: f64 = 1e-4;
const VISCOSITIES: [f64; 2] = [0.5, 3.0];

/// What a well does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Injector,
    Producer,
}

impl Role {
    /// The pressure at which the well is held.
    pub(crate) const fn pressure(self) -> f64 {
        match self {
            Self::Injector => 300.0,
            Self::Producer => 100.0,
        }
    }
}

/// A vertical well through one cell.
#[derive(Clone, Copy, Debug)]
pub struct Well {
    pub cell: usize,
    pub role: Role,
}

/// For water and for oil, the mobility and its derivative by the saturation.
fn mobilities(cell: Cell) -> [[f64; 2]; 2] {
    let (water, oil) = (cell[SATURATION], 1.0 - cell[SATURATION]);
    [
        [water * water / VISCOSITIES[0], 2.0 * water / VISCOSITIES[0]],
        [oil * oil / VISCOSITIES[1], -2.0 * oil / VISCOSITIES[1]],
    ]
}

/// For water and for oil, the amount in a cell and its derivatives by the two unknowns.
fn amounts(cell: Cell) -> [[f64; 3]; 2] {
    let packing = 1.0 + COMPRESSIBILITY * (cell[PRESSURE] - UNTOUCHED[PRESSURE]);
    [(cell[SATURATION], 1.0), (1.0 - cell[SATURATION], -1.0)]
        .map(|(share, slope)| [share * packing, slope * packing, share * COMPRESSIBILITY])
}

/// What stays the same through the Newton iterations of one time step.
pub(crate) struct TimeStep {
    pub permeability: Vec<f64>,
    pub wells: Vec<Well>,
    pub before: Vec<Cell>,
    pub days: f64,
}

/// Two-by-two blocks of zeros on the grid's pattern.
pub(crate) fn empty_jacobian() -> OwnedMatrix {
    let (mut row_offsets, mut columns) = (vec![0], Vec::new());
    for cell in 0..CELLS {
        columns.extend(stencil(cell).map(|other| other as u32));
        row_offsets.push(columns.len() as u32);
    }
    OwnedMatrix { block_size: 2, values: vec![0.0; 4 * columns.len()], row_offsets, columns }
}

impl TimeStep {
    /// Returns the residual at `cells`, and writes its derivatives to `jacobian`.
    pub fn linearise(&self, cells: &[Cell], jacobian: &mut OwnedMatrix) -> Vec<f64> {
        jacobian.values.fill(0.0);
        let blocks = jacobian.values.as_chunks_mut().0.as_chunks_mut().0;
        let rows = jacobian.row_offsets.windows(2).enumerate();
        rows.flat_map(|(cell, row)| self.balance(cell, cells, &mut blocks[row[0] as usize..row[1] as usize])).collect()
    }

    fn balance(&self, cell: usize, cells: &[Cell], blocks: &mut [[Cell; 2]]) -> [f64; 2] {
        let own = stencil(cell).take_while(|&other| other != cell).count();
        let (now, before) = (amounts(cells[cell]), amounts(self.before[cell]));
        let mut residual = [0, 1].map(|phase| now[phase][0] - before[phase][0]);
        blocks[own] = now.map(|[_, by_saturation, by_pressure]| [by_saturation, by_pressure]);

        // A neighbour and a well differ only in that the well's pressure is no unknown.
        let mut connect =
            |conductance: f64, far_pressure: f64, far: Option<usize>, upwind: usize, mobilities: [[f64; 2]; 2]| {
                let (scale, drop) = (conductance * self.days / PORE_VOLUME, cells[cell][PRESSURE] - far_pressure);
                for (phase, [mobility, slope]) in mobilities.into_iter().enumerate() {
                    residual[phase] += scale * mobility * drop;
                    blocks[upwind][phase][SATURATION] += scale * slope * drop;
                    blocks[own][phase][PRESSURE] += scale * mobility;
                    if let Some(far) = far {
                        blocks[far][phase][PRESSURE] -= scale * mobility;
                    }
                }
            };
        for (slot, other) in stencil(cell).enumerate().filter(|&(slot, _)| slot != own) {
            let conductance = FACE * 2.0 / (self.permeability[cell].recip() + self.permeability[other].recip());
            let far_pressure = cells[other][PRESSURE];
            let (upwind, source) = if cells[cell][PRESSURE] >= far_pressure { (own, cell) } else { (slot, other) };
            connect(conductance, far_pressure, Some(slot), upwind, mobilities(cells[source]));
        }
        for well in self.wells.iter().filter(|well| well.cell == cell) {
            let [water, oil] = mobilities(cells[cell]);
            let flowing = match well.role {
                Role::Injector => [[water[0] + oil[0], water[1] + oil[1]], [0.0; 2]],
                Role::Producer => [water, oil],
            };
            connect(WELL_INDEX * self.permeability[cell], well.role.pressure(), None, own, flowing);
        }
        residual
    }
}
