//! What makes a matrix safe to round to `f32`: an exact scale, and the difference form.
//!
//! The pressure entries of a row nearly cancel, and rounding them destroys what is left. So the
//! product is taken as Σⱼ aᵢⱼ (pⱼ − pᵢ) + sᵢ pᵢ, with the row sum sᵢ formed in `f64`. That suits
//! the pressure alone: the other unknowns can change their meaning from cell to cell.

use std::ops::Range;

use super::block::{blocks, blocks_mut, cells_mut};
use super::pattern::Pattern;
use crate::simd::{Real, for_block_size, prefetch_beyond};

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
    /// Store each block column by column.
    pub transpose: bool,
    /// In place of each row sum, what rounding took from it. A product in `f64` that adds this times
    /// pᵢ has the difference form's result without its subtractions.
    pub remainders: bool,
}

impl Rounding {
    /// Scales and rounds the `values` of `rows`, and forms their row sums. Twin of `round_matrix.wgsl`.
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
                            out[r][c] = T::of(if self.transpose { block[c][r] } else { block[r][c] } * self.scale);
                        }
                    }
                }
                *sums = sum.map(T::of);
            }
        })
    }
}
