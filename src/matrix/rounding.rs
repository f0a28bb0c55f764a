//! What makes a matrix safe to round to `f32`: an exact scale, and the difference form.
//!
//! The pressure entries of a row nearly cancel, and rounding them destroys what is left. So the
//! product is taken as Σⱼ aᵢⱼ (pⱼ − pᵢ) + sᵢ pᵢ, with the row sum sᵢ formed in `f64`. That suits
//! the pressure alone: the other unknowns can change their meaning from cell to cell.

use std::iter::Peekable;
use std::ops::Range;

use super::block::{blocks, blocks_mut, cells_mut};
use super::pattern::Pattern;
use crate::simd::{Real, for_block_size, prefetch_beyond};

/// A row sum below this share of the diagonal is rounding noise. Taken as zero, it makes a sealed
/// compartment exactly singular on every level, where it can be told from one that is nearly so.
pub(crate) const ROW_SUM_NOISE: f64 = 1e-14;

/// The power of two that brings `magnitude` near 1. Scaling by it is exact.
pub(crate) fn unit_scale(magnitude: f64) -> f64 {
    if magnitude > 0.0 && magnitude.is_finite() {
        let exponent = ((magnitude.to_bits() >> 52) as i64 - 1023).clamp(-1000, 1000);
        f64::from_bits(((1023 - exponent) as u64) << 52)
    } else {
        1.0
    }
}

/// The cell and the row sums of each perforation in some rows, by rising cells.
pub(crate) trait WellSums<'a>: Iterator<Item = (usize, &'a [f64])> {}
impl<'a, I: Iterator<Item = (usize, &'a [f64])>> WellSums<'a> for I {}

#[inline(always)]
fn take_wells<'a, const B: usize>(
    sums: &mut [f64; B],
    scale: f64,
    row: usize,
    wells: &mut Peekable<impl WellSums<'a>>,
) {
    while let Some((_, own)) = wells.next_if(|&(cell, _)| cell == row) {
        (0..B).for_each(|r| sums[r] -= scale * own[r]);
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Rounding {
    pub scale: f64,
    /// The unknown whose row sums are wanted.
    pub pressure: usize,
    /// In place of each row sum, what rounding took from it. A product in `f64` that adds this times
    /// pᵢ has the difference form's result without its subtractions.
    pub remainders: bool,
}

impl Rounding {
    /// Scales and rounds the `values` of `rows`, to blocks that lie column by column, and forms their row sums.
    pub fn apply<'a, S: Real, T: Real>(
        self,
        pattern: &Pattern,
        rows: Range<usize>,
        values: &[f64],
        wells: impl WellSums<'a>,
        out: &mut [S],
        sums: &mut [T],
    ) {
        let mut wells = wells.peekable();
        for_block_size!(pattern.block_size, B => {
            let (given, out) = (blocks::<f64, B>(values), blocks_mut::<S, B>(out));
            let first = pattern.offsets[rows.start] as usize;
            let pressure = Some(self.pressure).filter(|&pressure| pressure < B).unwrap_or(0);
            for (row, sums) in rows.zip(cells_mut::<T, B>(sums)) {
                let entries = pattern.entries(row);
                let entries = entries.start - first..entries.end - first;
                let mut sum = [0.0; B];
                for (block, out) in given[entries.clone()].iter().zip(&mut out[entries]) {
                    prefetch_beyond(block);
                    for r in 0..B {
                        let value = block[r][pressure] * self.scale;
                        sum[r] += if self.remainders { value - S::of(value).wide() } else { value };
                        for c in 0..B {
                            out[r][c] = S::of(block[c][r] * self.scale);
                        }
                    }
                }
                take_wells(&mut sum, self.scale, row, &mut wells);
                *sums = sum.map(T::of);
            }
        })
    }
}

/// The sum of the unknown `pressure`'s entries in each scalar row of `rows`, as `narrow` makes it.
#[inline(always)]
pub(crate) fn row_sums<'a, T: Real>(
    pattern: &Pattern,
    rows: Range<usize>,
    values: &[f64],
    wells: impl WellSums<'a>,
    pressure: usize,
    narrow: impl Fn(f64) -> T,
) -> Vec<T> {
    let (mut sums, mut wells) = (vec![T::ZERO; rows.len() * pattern.block_size], wells.peekable());
    for_block_size!(pattern.block_size, B => {
        let (mut rest, pressure) = (blocks::<f64, B>(values), Some(pressure).filter(|&pressure| pressure < B).unwrap_or(0));
        for (row, sums) in rows.zip(cells_mut::<T, B>(&mut sums)) {
            let (own, mut sum) = (rest.split_off(..pattern.entries(row).len()).unwrap_or_default(), [0.0; B]);
            own.iter().for_each(|block| (0..B).for_each(|r| sum[r] += block[r][pressure]));
            take_wells(&mut sum, 1.0, row, &mut wells);
            (0..B).for_each(|r| sums[r] = narrow(sum[r]));
        }
    });
    sums
}
