//! Between scalar entries in any order and block CSR.

use std::collections::TryReserveError;
use std::io;

use bytemuck::Zeroable;
use rayon::prelude::*;

use super::error::Fault;
use super::limits::{MAX_BLOCK_SIZE, zeroed};
use crate::matrix::OwnedMatrix;

/// So many block rows stay in the cache while they are sorted and summed.
const BAND_ROWS: u32 = 256;

/// One scalar of a matrix, with indices from 0.
#[derive(Clone, Copy, Debug, Zeroable)]
pub(super) struct Entry {
    pub row: u32,
    pub column: u32,
    pub value: f64,
}

impl Entry {
    pub fn transposed(self) -> Self {
        Self { row: self.column, column: self.row, ..self }
    }
}

/// The requested block size, or else the largest supported one that tiles the file's own blocks.
pub(super) fn choose_block_size(requested: Option<usize>, stored: [usize; 2], order: usize) -> Result<usize, String> {
    let tiles = |size: &usize| stored.iter().all(|side| side.is_multiple_of(*size));
    let size = requested.or((1..=MAX_BLOCK_SIZE).rfind(tiles)).unwrap_or(1);
    if !(1..=MAX_BLOCK_SIZE).contains(&size) {
        Err(format!("the block size must be from 1 to {MAX_BLOCK_SIZE}, not {size}"))
    } else if !order.is_multiple_of(size) {
        Err(format!("{order} rows do not divide into blocks of size {size}"))
    } else {
        Ok(size)
    }
}

/// The scalars of compressed rows of row-major blocks, in storage order. The arrays must agree.
pub(super) fn scalars<'a>(
    [height, width]: [usize; 2],
    row_offsets: &'a [u32],
    columns: &'a [u32],
    values: &'a [f64],
) -> impl Iterator<Item = Entry> + Clone + 'a {
    row_offsets.windows(2).enumerate().flat_map(move |(block_row, ends)| {
        (ends[0] as usize..ends[1] as usize).flat_map(move |block| {
            (0..height).flat_map(move |i| {
                (0..width).map(move |j| Entry {
                    row: (block_row * height + i) as u32,
                    column: (columns[block] as usize * width + j) as u32,
                    value: values[(block * height + i) * width + j],
                })
            })
        })
    })
}

/// The scalars of a matrix whose arrays agree, in storage order.
pub(super) fn scalars_of(matrix: &OwnedMatrix) -> impl Iterator<Item = Entry> + Clone {
    scalars([matrix.block_size; 2], &matrix.row_offsets, &matrix.columns, &matrix.values)
}

/// Checks that compressed rows can be walked, and that their indices are below `index_bound`.
pub(super) fn check_compressed(offsets: &[u32], indices: &[u32], index_bound: usize) -> Result<(), String> {
    if offsets.first() != Some(&0) {
        return Err("the offsets do not start at 0".into());
    }
    if let Some(at) = offsets.windows(2).position(|ends| ends[0] > ends[1]) {
        return Err(format!("the offsets decrease after position {at}"));
    }
    let end = offsets[offsets.len() - 1];
    if end as usize != indices.len() {
        return Err(format!("the offsets end at {end}, but there are {} indices", indices.len()));
    }
    check_indices("indices", indices, index_bound)
}

pub(super) fn check_indices(name: &str, indices: &[u32], bound: usize) -> Result<(), String> {
    match indices.iter().position(|&index| index as usize >= bound) {
        Some(at) => Err(format!("{name}[{at}] is {}, but must be below {bound}", indices[at])),
        None => Ok(()),
    }
}

/// Sums entries, all within `order`, into sorted blocks. A stored zero keeps its block.
pub(super) fn assemble(
    order: usize,
    block_size: usize,
    entries: impl Iterator<Item = Entry> + Clone,
) -> Result<OwnedMatrix, Fault> {
    if is_scattered(entries.clone()) {
        sum_into_blocks(order, block_size, in_bands(order, block_size, entries)?.iter().copied())
    } else {
        sum_into_blocks(order, block_size, entries)
    }
}

/// Whether the entries follow neither rows nor columns, so that most would miss the cache.
fn is_scattered(entries: impl Iterator<Item = Entry>) -> bool {
    let (_, jumps, count) = entries.fold((Entry::zeroed(), 0u64, 0u64), |(last, jumps, count), entry| {
        let distance = entry.row.abs_diff(last.row).min(entry.column.abs_diff(last.column));
        (entry, jumps + u64::from(distance > BAND_ROWS), count + 1)
    });
    jumps > count / 4
}

/// A copy grouped by bands of block rows. The order within a band stays, and so does that of each sum.
fn in_bands(order: usize, block_size: usize, entries: impl Iterator<Item = Entry> + Clone) -> io::Result<Vec<Entry>> {
    let height = BAND_ROWS * block_size as u32;
    let mut starts: Vec<usize> = zeroed(order / height as usize + 2)?;
    entries.clone().for_each(|entry| starts[(entry.row / height) as usize + 1] += 1);
    for band in 1..starts.len() {
        starts[band] += starts[band - 1];
    }
    let mut grouped = zeroed(starts[starts.len() - 1])?;
    entries.for_each(|entry| {
        let next = &mut starts[(entry.row / height) as usize];
        grouped[*next] = entry;
        *next += 1;
    });
    Ok(grouped)
}

/// The entries are walked twice, for the pattern and for the values, so they are not copied.
/// Files mostly list a block's entries together, and both walks do their work once for such a run.
fn sum_into_blocks(
    order: usize,
    block_size: usize,
    entries: impl Iterator<Item = Entry> + Clone,
) -> Result<OwnedMatrix, Fault> {
    let size = block_size as u32;
    let block_of = |entry: Entry| u64::from(entry.row / size) << 32 | u64::from(entry.column / size);

    let mut blocks = Vec::new();
    entries.clone().map(block_of).try_for_each(|block| {
        if blocks.last() != Some(&block) {
            blocks.try_reserve(1)?;
            blocks.push(block);
        }
        Ok::<_, TryReserveError>(())
    })?;
    let band_of = |block: &u64| (block >> 32) as u32 / BAND_ROWS;
    if blocks.is_sorted_by_key(band_of) {
        let bands: Vec<_> = blocks.chunk_by_mut(|a, b| band_of(a) == band_of(b)).collect();
        bands.into_par_iter().for_each(<[u64]>::sort_unstable);
    } else {
        blocks.par_sort_unstable();
    }
    blocks.dedup();
    blocks.shrink_to_fit();
    if u32::try_from(blocks.len()).is_err() {
        return Err(format!("the matrix has more than {} blocks", u32::MAX).into());
    }

    let mut row_offsets: Vec<u32> = zeroed(order / block_size + 1)?;
    for block in &blocks {
        row_offsets[(block >> 32) as usize + 1] += 1;
    }
    for row in 1..row_offsets.len() {
        row_offsets[row] += row_offsets[row - 1];
    }

    let area = block_size * block_size;
    let mut values: Vec<f64> = zeroed(blocks.len().saturating_mul(area))?;
    let mut at = 0;
    entries.for_each(|entry| {
        let block = block_of(entry);
        if blocks[at] != block {
            let row = (block >> 32) as usize;
            let (start, end) = (row_offsets[row] as usize, row_offsets[row + 1] as usize);
            at = start + blocks[start..end].partition_point(|&other| other < block);
        }
        values[at * area + (entry.row % size * size + entry.column % size) as usize] += entry.value;
    });

    let mut columns = Vec::new();
    columns.try_reserve_exact(blocks.len())?;
    columns.extend(blocks.iter().map(|&block| block as u32));
    Ok(OwnedMatrix { block_size, row_offsets, columns, values })
}
