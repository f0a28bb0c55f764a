//! Puts each rank's own rows at their global places, which are those of a serial run.

use std::path::Path;

use super::files::Piece;
use super::index::{self, Cell};
use crate::io::entries::{Entry, assemble, choose_block_size, scalars_of};
use crate::io::error::{Fault, FileError};
use crate::io::limits::{matrix_order, zeroed};
use crate::matrix::OwnedMatrix;

const MIXED: &str = "are these the pieces of different runs?";

pub fn join_matrix(
    pieces: &[Piece],
    block_size: Option<usize>,
    read: impl Fn(&Path) -> Result<OwnedMatrix, FileError>,
) -> Result<OwnedMatrix, FileError> {
    let matrices = pieces.iter().map(|piece| read(&piece.values)).collect::<Result<Vec<_>, _>>()?;
    let numbering = Numbering::read(pieces, matrices.iter().map(OwnedMatrix::rows))?;
    let entries = matrices.iter().zip(&numbering.cells).flat_map(|(matrix, cells)| {
        scalars_of(matrix).filter_map(|Entry { row, column, value }| {
            let ((row, is_owned), (column, _)) = (numbering.place(cells, row), numbering.place(cells, column));
            is_owned.then_some(Entry { row, column, value })
        })
    });
    let stored = matrices.iter().max_by_key(|matrix| matrix.rows()).map_or(1, |matrix| matrix.block_size);
    let join = || assemble(numbering.rows, choose_block_size(block_size, [stored; 2], numbering.rows)?, entries);
    join().map_err(|fault| fault.in_file(&pieces[0].values))
}

pub fn join_vector(
    pieces: &[Piece],
    read: impl Fn(&Path) -> Result<Vec<f64>, FileError>,
) -> Result<Vec<f64>, FileError> {
    let vectors = pieces.iter().map(|piece| read(&piece.values)).collect::<Result<Vec<_>, _>>()?;
    let numbering = Numbering::read(pieces, vectors.iter().map(Vec::len))?;
    let mut whole = zeroed(numbering.rows).map_err(|error| Fault::from(error).in_file(&pieces[0].values))?;
    for (vector, cells) in vectors.iter().zip(&numbering.cells) {
        for (row, &value) in (0..).zip(vector) {
            if let (row, true) = numbering.place(cells, row) {
                whole[row as usize] = value;
            }
        }
    }
    Ok(whole)
}

/// The cells of all ranks, checked against each other and against the pieces' sizes.
struct Numbering {
    cells: Vec<Vec<Cell>>,
    cell_size: u32,
    rows: usize,
}

impl Numbering {
    fn read(pieces: &[Piece], piece_rows: impl Iterator<Item = usize>) -> Result<Self, FileError> {
        let cells = pieces.iter().map(|piece| index::read(&piece.index)).collect::<Result<Vec<_>, _>>()?;
        let in_index = |rank: usize, cause| Fault::invalid(cause).in_file(&pieces[rank].index);
        let mut cell_size = None;
        for (rank, (count, rows)) in cells.iter().map(Vec::len).zip(piece_rows).enumerate() {
            cell_size = cell_size.or(rows.checked_div(count));
            if rows != count * cell_size.unwrap_or(0).max(1) {
                let piece = pieces[rank].values.display();
                return Err(in_index(
                    rank,
                    format!("its {count} cells do not fit the {rows} rows of {piece}; {MIXED}"),
                ));
            }
        }
        let cell_size = cell_size.unwrap_or(1);
        let rows = (count_owned(&cells).map_err(|(rank, cause)| in_index(rank, cause))? * cell_size) as u64;
        let rows = matrix_order(&[rows; 2], rows).map_err(|cause| in_index(0, cause))?;
        Ok(Self { cells, cell_size: cell_size as u32, rows })
    }

    /// The global row of a rank's row, and whether that rank owns it.
    fn place(&self, cells: &[Cell], row: u32) -> (u32, bool) {
        let cell = cells[(row / self.cell_size) as usize];
        (cell.global * self.cell_size + row % self.cell_size, cell.is_owned)
    }
}

/// Each cell from 0 to the last that any rank lists must have one owner. An error comes with a rank to blame.
fn count_owned(cells: &[Vec<Cell>]) -> Result<usize, (usize, String)> {
    let all = cells.iter().enumerate().flat_map(|(rank, cells)| cells.iter().map(move |cell| (rank, cell)));
    let mut owners: Vec<_> =
        all.clone().filter(|(_, cell)| cell.is_owned).map(|(rank, cell)| (cell.global, rank)).collect();
    owners.sort_unstable();
    if let Some([(cell, first), (_, second)]) = owners.array_windows().find(|[a, b]| a.0 == b.0) {
        return Err((*second, format!("ranks {first} and {second} both own cell {cell}; {MIXED}")));
    }
    let unowned = (0..).zip(&owners).take_while(|(cell, owner)| *cell == owner.0).count();
    match all.clone().find(|(_, cell)| cell.global as usize >= unowned) {
        Some((rank, _)) => {
            let next = cells.len();
            Err((
                rank,
                format!("no rank owns cell {unowned} of this parallel run; is the piece of rank {next} missing?"),
            ))
        }
        None => Ok(owners.len()),
    }
}
