//! How strongly two cells are coupled.

use crate::matrix::Values;
use crate::matrix::block::{Block, blocks, blocks_mut, invert, multiply};
use crate::simd::for_block_size;
use crate::workers::{Workers, take_front};

/// √|tr(Aᵢᵢ⁻¹ Aᵢⱼ Aⱼⱼ⁻¹ Aⱼᵢ)| for each entry: the share of Aᵢᵢ that eliminating j takes away,
/// whatever the units of equations and unknowns.
pub(super) fn strengths(values: &Values, workers: &Workers) -> Vec<f32> {
    // Row-major blocks read as column-major are transposed, which leaves the trace as it is.
    let (pattern, all) = (values.pattern, values.all());
    let mut inverses = vec![0.0; pattern.rows() * pattern.area()];
    let mut rest = &mut inverses[..];
    workers.map(
        pattern.jobs().map(|rows| (take_front(&mut rest, rows.len() * pattern.area()), rows)),
        |(out, rows)| {
            for_block_size!(pattern.block_size, B => {
                for (out, &entry) in blocks_mut::<f64, B>(out).iter_mut().zip(&pattern.diagonal[rows]) {
                    *out = invert(&blocks::<f64, B>(all)[entry as usize]);
                }
            })
        },
    );
    let mut strengths = vec![0.0; pattern.columns.len()];
    let mut rest = &mut strengths[..];
    workers.map(
        pattern.jobs().map(|rows| (take_front(&mut rest, pattern.entries_of(&rows).len()), rows)),
        |(out, rows)| {
            for_block_size!(pattern.block_size, B => {
                let (a, inverses) = (blocks::<f64, B>(all), blocks::<f64, B>(&inverses));
                let first = pattern.offsets[rows.start] as usize;
                for row in rows {
                    for (entry, column) in pattern.neighbours(row) {
                        if let Some(mirror) = pattern.find(column, row) {
                            let there = multiply(&a[entry], &inverses[row]);
                            let back = multiply(&a[mirror], &inverses[column]);
                            let strength = trace_of_product(&there, &back).abs().sqrt() as f32;
                            out[entry - first] = if strength.is_finite() { strength } else { 0.0 };
                        }
                    }
                }
            })
        },
    );
    strengths
}

#[inline(always)]
fn trace_of_product<const B: usize>(a: &Block<f64, B>, b: &Block<f64, B>) -> f64 {
    (0..B).map(|i| (0..B).map(|j| a[i][j] * b[j][i]).sum::<f64>()).sum()
}
