//! What makes a matrix safe to round to `f32`: an exact scale, and the difference form.
//!
//! The pressure entries of a row nearly cancel, and rounding them destroys what is left. So the
//! product is taken as Σⱼ aᵢⱼ (pⱼ − pᵢ) + sᵢ pᵢ, with the row sum sᵢ formed in `f64`. That suits
//! the pressure alone: the other unknowns can change their meaning from cell to cell.

use std::ops::Range;

use super::block::{blocks, blocks_mut, cells_mut};
use super::pattern::Pattern;
use crate::simd::{Real, for_block_size, prefetch_beyond};

/// A row sum below this share of the diagonal is rounding noise. Taken as zero, it makes a sealed
/// compartment exactly singular on every level, where it can be told from one that is nearly so.
pub(crate) const ROW_SUM_NOISE: f64 = 1e-14;
/// So is one within this many rounding units of the wells' share in it.
pub(crate) const WELL_NOISE: f64 = 8.0;

/// The power of two that brings `magnitude` near 1. Scaling by it is exact.
pub(crate) fn unit_scale(magnitude: f64) -> f64 {
    if magnitude > 0.0 && magnitude.is_finite() {
        let exponent = ((magnitude.to_bits() >> 52) as i64 - 1023).clamp(-1000, 1000);
        f64::from_bits(((1023 - exponent) as u64) << 52)
    } else {
        1.0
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
    pub fn apply<T: Real>(self, pattern: &Pattern, rows: Range<usize>, values: &[f64], out: &mut [T], sums: &mut [T]) {
        for_block_size!(pattern.block_size, B => {
            let (given, out) = (blocks::<f64, B>(values), blocks_mut::<T, B>(out));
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
                        sum[r] += if self.remainders { value - T::of(value).wide() } else { value };
                        for c in 0..B {
                            out[r][c] = T::of(block[c][r] * self.scale);
                        }
                    }
                }
                *sums = sum.map(T::of);
            }
        })
    }
}

/// The sum of the unknown `pressure`'s entries in each scalar row of `rows`, as `narrow` makes it.
#[inline(always)]
pub(crate) fn row_sums<T: Real>(
    pattern: &Pattern,
    rows: Range<usize>,
    values: &[f64],
    pressure: usize,
    narrow: impl Fn(f64) -> T,
) -> Vec<T> {
    let mut sums = vec![T::ZERO; rows.len() * pattern.block_size];
    for_block_size!(pattern.block_size, B => {
        let (mut rest, pressure) = (blocks::<f64, B>(values), pressure.min(B - 1));
        for (ends, sums) in pattern.offsets[rows.start..=rows.end].windows(2).zip(cells_mut::<T, B>(&mut sums)) {
            let (own, mut sum) = (rest.split_off(..(ends[1] - ends[0]) as usize).unwrap_or_default(), [0.0; B]);
            own.iter().for_each(|block| (0..B).for_each(|r| sum[r] += block[r][pressure]));
            (0..B).for_each(|r| sums[r] = narrow(sum[r]));
        }
    });
    sums
}
