//! SciPy's `save_npz` format: a zip archive of the arrays of one sparse matrix.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};

use rayon::prelude::*;
use zip::result::ZipError;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::entries::{Entry, assemble, check_compressed, check_indices, choose_block_size, scalars};
use super::error::{Fault, quoted};
use super::limits::{check_expansion, matrix_order};
use super::npy::{self, Array};
use crate::matrix::OwnedMatrix;

pub(super) fn read_matrix(file: BufReader<File>, block_size: Option<usize>) -> Result<OwnedMatrix, Fault> {
    let mut archive = Archive::open(file)?;
    let format = archive.read("format", |array| array.text())?;
    if !matches!(&format[..], b"bsr" | b"csr" | b"csc" | b"coo" | b"dia") {
        let format = quoted(&format);
        return Err(format!("the format {format} is not supported; save `matrix.tocsr()`").into());
    }
    let shape = archive.read("shape", |array| match array.shape[..] {
        [axes] if axes <= npy::MAX_DIMENSIONS as u64 => {
            Ok(array.indices()?.into_iter().map(u64::from).collect::<Vec<_>>())
        }
        _ => Err(misshapen(&array.shape)),
    })?;
    let (data_shape, mut values) = archive.read("data", |array| Ok((array.shape.clone(), array.values()?)))?;
    let order = matrix_order(&shape, values.len() as u64)?;
    let divides = |side: u64| side > 0 && side <= u32::MAX.into() && shape[0].is_multiple_of(side);
    let block = match data_shape[..] {
        [_] if format != b"bsr" && format != b"dia" => [1, 1],
        [_, _] if format == b"dia" => [1, 1],
        [_, height, width] if format == b"bsr" && divides(height) && divides(width) => {
            [height as usize, width as usize]
        }
        _ => return Err(format!("`data` has the shape {data_shape:?}, which does not fit the matrix").into()),
    };
    let block_size = choose_block_size(block_size, block, order)?;
    if format == b"coo" {
        return read_coordinates(&mut archive, order, block_size, &values);
    } else if format == b"dia" {
        return read_diagonals(&mut archive, order, block_size, data_shape[0] as usize, &values);
    }

    let (row_offsets, mut columns) = (archive.indices("indptr")?, archive.indices("indices")?);
    let offset_count = order / block[0] + 1;
    check_length("indptr", row_offsets.len(), offset_count)?;
    check_length("indices", columns.len(), data_shape[0] as usize)?;
    // SciPy allows spare room after the last row.
    columns.truncate(row_offsets[offset_count - 1] as usize);
    values.truncate(columns.len() * block[0] * block[1]);
    check_compressed(&row_offsets, &columns, order / block[1])?;
    if format != b"csc" && block == [block_size; 2] && is_canonical(&row_offsets, &columns) {
        return Ok(OwnedMatrix { block_size, row_offsets, columns, values });
    }
    if format == b"bsr" {
        return assemble(order, block_size, scalars(block, &row_offsets, &columns, &values));
    }
    // Faster than walking blocks of one value.
    let entries = row_offsets.windows(2).zip(0..=u32::MAX).flat_map(|(ends, row)| {
        let own = ends[0] as usize..ends[1] as usize;
        columns[own.clone()].iter().zip(&values[own]).map(move |(&column, &value)| Entry { row, column, value })
    });
    if format == b"csc" {
        assemble(order, block_size, entries.map(Entry::transposed))
    } else {
        assemble(order, block_size, entries)
    }
}

fn read_coordinates(
    archive: &mut Archive,
    order: usize,
    block_size: usize,
    values: &[f64],
) -> Result<OwnedMatrix, Fault> {
    // SciPy stores either two arrays, or one with a row for each axis.
    let (first, second);
    let (rows, columns) = if archive.0.index_for_name("coords.npy").is_some() {
        first = archive.read("coords", |array| match array.shape[..] {
            [2, _] => array.indices(),
            _ => Err(misshapen(&array.shape)),
        })?;
        first.split_at(first.len() / 2)
    } else {
        (first, second) = (archive.indices("row")?, archive.indices("col")?);
        (&first[..], &second[..])
    };
    for (name, indices) in [("row", rows), ("col", columns)] {
        check_length(name, indices.len(), values.len())?;
        check_indices(name, indices, order)?;
    }
    let entries = rows.iter().zip(columns).zip(values);
    assemble(order, block_size, entries.map(|((&row, &column), &value)| Entry { row, column, value }))
}

/// Each row of `values` is a diagonal, indexed by column. Zeros are its padding, so they are dropped as in SciPy.
fn read_diagonals(
    archive: &mut Archive,
    order: usize,
    block_size: usize,
    count: usize,
    values: &[f64],
) -> Result<OwnedMatrix, Fault> {
    let offsets = archive.read("offsets", |array| array.signed())?;
    check_length("offsets", offsets.len(), count)?;
    let diagonals = offsets.iter().zip(values.chunks((values.len() / count.max(1)).max(1)));
    let entries = diagonals.flat_map(|(&offset, diagonal)| {
        (0..order as u32).zip(diagonal).filter_map(move |(column, &value)| {
            let row = u32::try_from(i64::from(column).checked_sub(offset)?).ok()?;
            ((row as usize) < order && value != 0.0).then_some(Entry { row, column, value })
        })
    });
    assemble(order, block_size, entries)
}

fn misshapen(shape: &[u64]) -> Fault {
    format!("its shape {shape:?} does not fit a matrix").into()
}

fn check_length(name: &str, length: usize, expected: usize) -> Result<(), String> {
    if length != expected {
        return Err(format!("`{name}` has {length} items, but should have {expected}"));
    }
    Ok(())
}

/// Whether every row is sorted and free of duplicates, so that the arrays can be used as they are.
fn is_canonical(row_offsets: &[u32], columns: &[u32]) -> bool {
    row_offsets.par_windows(2).all(|ends| columns[ends[0] as usize..ends[1] as usize].is_sorted_by(|a, b| a < b))
}

struct Archive(ZipArchive<BufReader<File>>);

impl Archive {
    /// Holds the sizes that the archive declares to the limit. No array is read past its own.
    fn open(file: BufReader<File>) -> Result<Self, Fault> {
        let metadata = file.get_ref().metadata()?;
        if !metadata.is_file() {
            return Err(Fault::invalid("an archive cannot be read from a pipe; save it to a file"));
        }
        let damaged = |error| format!("the archive is truncated or damaged: {error}");
        let mut zip = ZipArchive::new(file).map_err(damaged)?;
        let mut expanded: u64 = 0;
        for index in 0..zip.len() {
            expanded = expanded.saturating_add(zip.by_index_raw(index).map_err(damaged)?.size());
        }
        check_expansion(metadata.len(), expanded)?;
        Ok(Self(zip))
    }

    fn indices(&mut self, name: &str) -> Result<Vec<u32>, Fault> {
        self.read(name, |array| array.indices())
    }

    fn read<T>(
        &mut self,
        name: &str,
        decode: impl FnOnce(Array<&mut dyn Read>) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let mut member = self.0.by_name(&format!("{name}.npy")).map_err(|error| match error {
            ZipError::FileNotFound => format!("there is no array `{name}`; write the file with scipy.sparse.save_npz"),
            _ => format!("array `{name}`: {error}"),
        })?;
        let size = member.size();
        Array::open(&mut member as &mut dyn Read, size).and_then(decode).map_err(|fault| match fault {
            Fault::Io(error) => io::Error::new(error.kind(), format!("array `{name}`: {error}")).into(),
            Fault::Invalid { cause, .. } => format!("array `{name}`: {cause}").into(),
        })
    }
}

/// Writes BSR without compression, which gains little on full-precision values and is slow to read.
pub(super) fn write_matrix(out: &mut dyn Write, matrix: &OwnedMatrix) -> io::Result<()> {
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
    let mut zip = ZipWriter::new_stream(out);
    for (name, indices) in [("indices.npy", &matrix.columns), ("indptr.npy", &matrix.row_offsets)] {
        // SciPy's index types are signed.
        let fits_signed = indices.iter().all(|&index| i32::try_from(index).is_ok());
        zip.start_file(name, options)?;
        npy::write_array(
            &mut zip,
            if fits_signed { "i4" } else { "u4" },
            &[indices.len()],
            bytemuck::cast_slice(indices),
        )?;
    }
    zip.start_file("format.npy", options)?;
    npy::write_array(&mut zip, "S3", &[], b"bsr")?;
    zip.start_file("shape.npy", options)?;
    npy::write_array(&mut zip, "i8", &[2], bytemuck::cast_slice(&[matrix.rows() as i64; 2]))?;
    zip.start_file("data.npy", options)?;
    npy::write_values(&mut zip, &[matrix.columns.len(), matrix.block_size, matrix.block_size], &matrix.values)?;
    zip.finish()?;
    Ok(())
}
