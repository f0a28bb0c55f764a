//! The volume balance of each phase in each cell, and its derivatives.

use rayon::prelude::*;

use super::grid::{CELL_SIZE, CELL_VOLUME};
use super::state::{OIL, State};
use crate::matrix::{MAX_BLOCK_SIZE, OwnedMatrix};

const PRESSURE: usize = OIL;
/// Ten days, in seconds.
const TIME_STEP: f64 = 864_000.0;
/// In Pa·s, for water, oil and four gases.
const VISCOSITY: [f64; MAX_BLOCK_SIZE] = [3e-4, 3e-3, 1e-4, 6e-5, 1.5e-4, 2e-4];
/// In 1/Pa.
const COMPRESSIBILITY: [f64; MAX_BLOCK_SIZE] = [5e-10, 1e-9, 2e-8, 3e-8, 1.5e-8, 1e-8];
/// The share of the permeability that acts along x, y and z.
const ANISOTROPY: [f64; 3] = [1.0, 1.0, 0.1];
/// The cell's pressure less the well's, in Pa.
const PRODUCER_DRAWDOWN: f64 = 1e5;
const INJECTOR_DRAWDOWN: f64 = -4e5;

const CELLS_PER_TASK: usize = 1024;

pub(super) fn linearise(state: &State, block_size: usize) -> (OwnedMatrix, Vec<f64>) {
    let cells = state.grid.cell_count();
    let mut row_offsets = Vec::with_capacity(cells + 1);
    let mut columns = Vec::with_capacity(7 * cells);
    row_offsets.push(0);
    for cell in 0..cells {
        state.grid.stencil(cell).for_each(|(other, _)| columns.push(other as u32));
        row_offsets.push(columns.len() as u32);
    }

    let area = block_size * block_size;
    let mut values = vec![0.0; columns.len() * area];
    let mut residual = vec![0.0; cells * block_size];
    let value_count = |first: usize, end: usize| (row_offsets[end.min(cells)] - row_offsets[first]) as usize * area;
    let mut rest = &mut values[..];
    let tasks: Vec<_> = (0..cells)
        .step_by(CELLS_PER_TASK)
        .filter_map(|first| Some((first, rest.split_off_mut(..value_count(first, first + CELLS_PER_TASK))?)))
        .collect();
    tasks.into_par_iter().zip(residual.par_chunks_mut(CELLS_PER_TASK * block_size)).for_each(
        |((first, values), residual)| {
            for (cell, residual) in (first..).zip(residual.chunks_mut(block_size)) {
                let blocks = &mut values[value_count(first, cell)..value_count(first, cell + 1)];
                add_cell(state, cell, &mut BlockRow { blocks, residual });
            }
        },
    );
    (OwnedMatrix { block_size, row_offsets, columns, values }, residual)
}

/// Adds the accumulation, the fluxes through the faces and the wells of one cell.
fn add_cell(state: &State, cell: usize, row: &mut BlockRow) {
    let State { grid, permeability, pressure, saturations, .. } = state;
    let diagonal = grid.stencil(cell).take_while(|&(other, _)| other < cell).count();
    // Relative permeability is the square of the saturation.
    let mobility = |phase: usize, cell: usize| saturations[phase][cell].powi(2) / VISCOSITY[phase];

    let storage = state.pore_volume[cell] / TIME_STEP;
    for (phase, saturation) in saturations.iter().enumerate() {
        row.add_by_saturation(diagonal, phase, storage);
        row.add_by_pressure(diagonal, phase, storage * saturation[cell] * COMPRESSIBILITY[phase]);
    }

    for (block, (other, axis)) in grid.stencil(cell).enumerate() {
        let Some(axis) = axis else { continue };
        let harmonic_mean = 2.0 / (permeability[cell].recip() + permeability[other].recip());
        let transmissibility = ANISOTROPY[axis] * harmonic_mean * CELL_VOLUME / CELL_SIZE[axis].powi(2);
        let drop = pressure[cell] - pressure[other];
        // Both cells must pick the same side, even at equal pressures.
        let (upwind, upwind_block) =
            if (pressure[cell], cell) > (pressure[other], other) { (cell, diagonal) } else { (other, block) };
        for (phase, saturation) in saturations.iter().enumerate() {
            let conductance = transmissibility * mobility(phase, upwind);
            let mobility_slope = 2.0 * saturation[upwind] / VISCOSITY[phase];
            row.add_residual(phase, conductance * drop);
            row.add_by_pressure(diagonal, phase, conductance);
            row.add_by_pressure(block, phase, -conductance);
            row.add_by_saturation(upwind_block, phase, transmissibility * mobility_slope * drop);
        }
    }

    let [x, y, _] = grid.position(cell);
    let producers = grid.producers().map(|place| (place, PRODUCER_DRAWDOWN));
    let wells = producers.into_iter().chain([(grid.injector(), INJECTOR_DRAWDOWN)]);
    for (_, drawdown) in wells.filter(|&(place, _)| place == [x, y]) {
        for phase in 0..saturations.len() {
            let conductance = permeability[cell] * CELL_SIZE[2] * mobility(phase, cell);
            row.add_residual(phase, conductance * drawdown);
            row.add_by_pressure(diagonal, phase, conductance);
        }
    }
}

/// The equations of one cell. At block size 1 the phases are summed, and pressure is the only unknown.
struct BlockRow<'a> {
    blocks: &'a mut [f64],
    residual: &'a mut [f64],
}

impl BlockRow<'_> {
    fn add_residual(&mut self, phase: usize, rate: f64) {
        self.residual[phase.min(self.residual.len() - 1)] += rate;
    }

    fn add_by_pressure(&mut self, block: usize, phase: usize, derivative: f64) {
        match self.equation(block, phase) {
            [total] => *total += derivative,
            equation => equation[PRESSURE] += derivative,
        }
    }

    /// Adds a derivative by the phase's own saturation. Oil's falls as any other rises.
    fn add_by_saturation(&mut self, block: usize, phase: usize, derivative: f64) {
        match self.equation(block, phase) {
            [_] => {}
            equation if phase == OIL => {
                for (unknown, value) in equation.iter_mut().enumerate() {
                    if unknown != PRESSURE {
                        *value -= derivative;
                    }
                }
            }
            equation => equation[phase] += derivative,
        }
    }

    fn equation(&mut self, block: usize, phase: usize) -> &mut [f64] {
        let size = self.residual.len();
        &mut self.blocks[(block * size + phase.min(size - 1)) * size..][..size]
    }
}
