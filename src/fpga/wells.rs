//! Wells folded into the matrix, since the card knows no other operator.

use super::layout::{BLOCK, Block};
use super::limits::{self, Limits};
use crate::host::Groups;
use crate::matrix::block::{blocks, blocks_mut};
use crate::matrix::wells::WellSet;
use crate::matrix::{Pattern, Step};
use crate::model::DeviceResult;

/// The distinct cells of each well. They decide the folded pattern.
pub(super) fn cells(wells: &WellSet) -> Vec<Vec<u32>> {
    let distinct = |perforations: &[[u32; 2]]| {
        let mut cells: Vec<_> = perforations.iter().map(|&[_, cell]| cell).collect();
        cells.sort_unstable();
        cells.dedup();
        cells
    };
    wells.wells.iter().map(|well| distinct(&well.shape.perforations)).collect()
}

/// A − Σ CᵀD⁻¹B, in which each well joins all its cells.
pub(super) struct Folded {
    pub pattern: Pattern,
    pub values: Vec<f64>,
    /// Where each entry of A goes.
    targets: Vec<u32>,
}

impl Folded {
    pub fn new(a: &Pattern, wells: &[Vec<u32>], limits: &Limits) -> DeviceResult<Self> {
        for cells in wells {
            limits::check("the number of entries that a well adds to a row", BLOCK * cells.len(), limits.row_entries)?;
        }
        let pairs = wells.iter().flat_map(|cells| cells.iter().flat_map(move |&i| cells.iter().map(move |&j| (i, j))));
        let added = Groups::new(a.rows(), pairs);
        let (mut offsets, mut columns) = (vec![0], Vec::new());
        for row in 0..a.rows() {
            let mut own = [&a.columns[a.entries(row)], added.get(row)].concat();
            own.sort_unstable();
            own.dedup();
            columns.extend(own);
            offsets.push(columns.len() as u32);
        }
        let pattern = Pattern::new(BLOCK, offsets, columns);
        let entries = (0..a.rows()).flat_map(|row| a.columns[a.entries(row)].iter().map(move |&column| (row, column)));
        let targets = entries.map(|(row, column)| entry(&pattern, row as u32, column) as u32).collect();
        let values = vec![0.0; pattern.columns.len() * pattern.area()];
        Ok(Self { pattern, values, targets })
    }

    /// `wells` are the cells of the step's wells, and the same that this was made for.
    pub fn load(&mut self, step: &Step, wells: &[Vec<u32>]) {
        self.values.fill(0.0);
        let out: &mut [Block] = blocks_mut(&mut self.values);
        self.targets.iter().zip(blocks(step.matrix.all())).for_each(|(&target, block)| out[target as usize] = *block);
        for (well, cells) in step.wells.wells.iter().zip(wells) {
            // A column of the well's term is what it makes of a unit vector, whatever its kind.
            for (&column, c) in cells.iter().flat_map(|cell| (0..BLOCK).map(move |c| (cell, c))) {
                let terms = well.terms(BLOCK, |cell, unknown| ([cell, unknown] == [column as usize, c]).into());
                for (&[_, row], terms) in well.shape.perforations.iter().zip(terms.chunks_exact(BLOCK)) {
                    let block = &mut out[entry(&self.pattern, row, column)];
                    block.iter_mut().zip(terms).for_each(|(line, term)| line[c] -= term);
                }
            }
        }
    }
}

fn entry(pattern: &Pattern, row: u32, column: u32) -> usize {
    pattern.find(row as usize, column as usize).expect("the folded pattern holds A and each well")
}
