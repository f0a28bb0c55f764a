//! Additive Schwarz with harmonic extension (Cai and Sarkis, 1999), for partitions that cut strong couplings.
//!
//! A rank's factors take in the rows of the ghosts beyond those cuts. It solves for its own residual alone, and what
//! it finds for the ghosts is added to their owners' results. The better known restricted form pieces different
//! solutions together, and their jumps across the cuts leave large residuals: Norne then takes hundreds of iterations.

use std::sync::{Arc, Mutex};

use super::factors::FactorPlan;
use crate::comm::{Halo, Numbering};
use crate::host::{headroom, take_front};
use crate::matrix::block::{blocks, invert};
use crate::matrix::{Naming, OwnedMatrix, Step, Structure, Values};
use crate::model::InputError;
use crate::simd::for_block_size;

/// A cut is strong from this share on. Norne in consecutive ranges then takes 13 to 18 iterations, and not 25 to 38. At
/// half this share it takes hardly fewer, for twice the ghosts.
const STRONG_CUT: f64 = 0.6;

pub(crate) struct Overlap {
    /// For the ghosts that the factors have.
    pub halo: Arc<Halo>,
    /// The blocks of their rows, as the diagonal of a matrix.
    pub blocks: OwnedMatrix,
    pub structure: Structure,
}

impl Overlap {
    /// The factors of the own rows and the ghosts' beyond strong cuts, if this rank has anything to do with one.
    /// Their sources count on past the matrix's blocks, into the overlap's.
    pub fn plan(
        step: &Step,
        pressure: usize,
        plan: impl FnOnce(&Values) -> Result<FactorPlan, InputError>,
    ) -> Result<(FactorPlan, Option<Self>), InputError> {
        let (pattern, cells) = (&**step.matrix.pattern, &step.partition.cells);
        // Any ghost of a residual is zero, and those of the result are free, so the overlap numbers its own.
        let mut rows = Numbering::new(step.ranks(), cells.owned, cells.all);
        beyond_strong_cuts(step, pressure).into_iter().for_each(|ghost| _ = rows.number(cells.id(ghost)));
        let halo = Halo::of(&rows, rows.owned..rows.len());
        if halo.is_empty() {
            return Ok((plan(step.matrix)?, None));
        }
        let _headroom = headroom((pattern.columns.len() + 16 * rows.ghosts().len()) * (16 * pattern.area() + 32));
        let ids = |row: usize| pattern.columns[pattern.entries(row)].iter().map(|&column| cells.id(column as usize));
        let of_ghosts = halo.fetch(|row, out| out.extend(ids(row)));
        // A device needs at least one.
        let count = of_ghosts.iter().map(|(_, columns)| columns.len() as u32).sum::<u32>().max(1);
        let (row_offsets, columns, values) =
            ((0..=count).collect(), (0..count).collect(), vec![0.0; count as usize * pattern.area()]);
        let blocks = OwnedMatrix { block_size: pattern.block_size, row_offsets, columns, values };
        let mut overlap = Self { halo: halo.into(), structure: analysed(&blocks, step)?, blocks };
        overlap.fetch(step.matrix);

        let mut wider = OwnedMatrix {
            block_size: pattern.block_size,
            row_offsets: vec![0],
            columns: Vec::new(),
            values: Vec::new(),
        };
        let (own, mut sources, mut next) = (step.matrix.all(), Vec::new(), 0..);
        for columns in (0..rows.owned).map(|row| ids(row).collect()).chain(of_ghosts.into_iter().map(|ghost| ghost.1)) {
            let entries = columns.into_iter().zip(&mut next).filter_map(|(id, source)| Some((rows.find(id)?, source)));
            let mut entries: Vec<(u32, u32)> = entries.collect();
            entries.sort_unstable();
            for (column, source) in entries {
                let first = source as usize * pattern.area();
                let block =
                    first.checked_sub(own.len()).map_or_else(|| &own[first..], |first| &overlap.blocks.values[first..]);
                wider.values.extend(&block[..pattern.area()]);
                wider.columns.push(column);
                sources.push(source);
            }
            wider.row_offsets.push(sources.len() as u32);
        }
        let mut plan = plan(&Values::new(&analysed(&wider, step)?, &wider.view()?, step.workers, &Mutex::default()))?;
        plan.tiles.iter_mut().flat_map(|tile| &mut tile.sources).for_each(|source| *source = sources[*source as usize]);
        Ok((plan, Some(overlap)))
    }

    /// Gets the step's blocks from their owners.
    pub fn fetch(&mut self, matrix: &Values) {
        let mut rest = &mut self.blocks.values[..];
        for (_, row) in
            self.halo.fetch(|row, out| matrix.with_rows(row..row + 1, |values| out.extend_from_slice(values)))
        {
            take_front(&mut rest, row.len()).copy_from_slice(&row);
        }
    }
}

fn analysed(matrix: &OwnedMatrix, step: &Step) -> Result<Structure, InputError> {
    Structure::analyse(&matrix.view()?, Naming::local(matrix.block_rows(), 0), step.workers)
}

/// The ghosts that hold most of some own cell's pressure, by its diagonal entry of Aᵢᵢ⁻¹ Aᵢⱼ.
fn beyond_strong_cuts(step: &Step, pressure: usize) -> Vec<usize> {
    let (pattern, mut ghosts) = (&**step.matrix.pattern, Vec::new());
    let is_ghost = |&column: &u32| column as usize >= pattern.rows();
    for row in (0..pattern.rows()).filter(|&row| pattern.columns[pattern.entries(row)].iter().any(is_ghost)) {
        step.matrix.with_rows(row..row + 1, |values| {
            for_block_size!(pattern.block_size, B => {
                let (blocks, entries) = (blocks::<f64, B>(values), pattern.entries(row));
                // Row-major blocks read as column-major are transposed, so this is a row of the inverse.
                let weights = invert(&blocks[pattern.diagonal[row] as usize - entries.start])[pressure];
                for (block, column) in blocks.iter().zip(&pattern.columns[entries]) {
                    let share: f64 = (0..B).map(|r| weights[r] * block[r][pressure]).sum();
                    ghosts.extend((is_ghost(column) && share.abs() > STRONG_CUT).then_some(*column as usize));
                }
            })
        });
    }
    ghosts
}
