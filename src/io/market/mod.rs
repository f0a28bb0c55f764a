//! Matrix Market text, with the comment in which Dune records the block size.

mod body;
mod fields;
mod header;

use std::io::{self, Write};

use self::header::{Header, Layout, Symmetry};
use super::entries::{Entry, assemble, choose_block_size, scalars_of};
use super::error::Fault;
use super::limits::{matrix_order, vector_length, zeroed};
use crate::matrix::OwnedMatrix;

/// Takes the text so as to free it before the matrix is built.
pub(super) fn read_matrix(text: Vec<u8>, block_size: Option<usize>) -> Result<OwnedMatrix, Fault> {
    let (header, body) = Header::parse(&text)?;
    let at_size_line = |cause| Fault::at_line(header.size_line, cause);
    let order = matrix_order(&header.shape, header.most_values()).map_err(at_size_line)?;
    let block_size = choose_block_size(block_size, header.block, order).map_err(at_size_line)?;
    let lists = body::parse(&header, body)?;
    drop(text);

    let stored = lists.iter().flatten().copied();
    let sign = match header.symmetry {
        Symmetry::General => return assemble(order, block_size, stored),
        Symmetry::Symmetric => 1.0,
        Symmetry::Skew => -1.0,
    };
    let mirrored = stored
        .clone()
        .filter(|entry| entry.row != entry.column)
        .map(|entry| Entry { value: sign * entry.value, ..entry.transposed() });
    assemble(order, block_size, stored.chain(mirrored))
}

pub(super) fn read_vector(text: &[u8]) -> Result<Vec<f64>, Fault> {
    let (header, body) = Header::parse(text)?;
    let length =
        vector_length(&header.shape, header.entries).map_err(|cause| Fault::at_line(header.size_line, cause))?;
    let lists = body::parse(&header, body)?;
    let mut vector: Vec<f64> = zeroed(length)?;
    for entry in lists.iter().flatten() {
        // One of the two indices is 0.
        let slot = &mut vector[entry.row.max(entry.column) as usize];
        // Adding to zero would lose the sign of -0.
        *slot = if header.layout == Layout::Array { entry.value } else { *slot + entry.value };
    }
    Ok(vector)
}

pub(super) fn write_matrix(out: &mut dyn Write, matrix: &OwnedMatrix) -> io::Result<()> {
    writeln!(out, "%%MatrixMarket matrix coordinate real general")?;
    writeln!(out, "% ISTL_STRUCT blocked {0} {0}", matrix.block_size)?;
    writeln!(out, "{0} {0} {1}", matrix.rows(), matrix.values.len())?;
    scalars_of(matrix)
        .try_for_each(|Entry { row, column, value }| writeln!(out, "{} {} {value:e}", row + 1, column + 1))
}

/// `{:e}` prints the fewest digits that read back to the same bits.
pub(super) fn write_vector(out: &mut dyn Write, vector: &[f64]) -> io::Result<()> {
    writeln!(out, "%%MatrixMarket matrix array real general")?;
    writeln!(out, "{} 1", vector.len())?;
    vector.iter().try_for_each(|value| writeln!(out, "{value:e}"))
}
