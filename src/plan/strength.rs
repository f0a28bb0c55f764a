//! How strongly two cells are coupled.

use super::Groups;
use crate::matrix::block::{Block, blocks, blocks_mut, invert, load_block, multiply};
use crate::matrix::{Pattern, Values};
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
            for_block_size!(pattern.block_size, B, I => {
            let (a, inverses) = (blocks::<f64, B>(all), blocks::<f64, B>(&inverses));
                let first = pattern.offsets[rows.start] as usize;
                for row in rows {
                    for (entry, column) in pattern.neighbours(row) {
                        if let Some(mirror) = pattern.find(column, row) {
                            let (mut there, mut back) = (inverses[row], inverses[column]);
                        multiply::<f64, B, I>(&load_block(&a[entry]), &mut there);
                        multiply::<f64, B, I>(&load_block(&a[mirror]), &mut back);
                            let carried = |block: &Block<f64, B>| (0..B).filter(|&k| k != 1).map(|k| block[k][k].abs()).sum::<f64>();
 let alpha = crate::backend::gpu::knob("K_ALPHA", 0) as f64 / 100.0;
 let strength = (trace_of_product(&there, &back).abs().sqrt() + alpha * (carried(&there) + carried(&back))) as f32;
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

#[derive(Clone, Copy)]
pub(super) struct Coupling {
    pub rows: [u32; 2],
    pub strength: f32,
}

/// Strengths are ranked in this many steps, eight to a factor of two.
const RANKS: u32 = 256;

/// Each coupled pair of rows once. Equal ranks keep their natural order, and so their locality.
pub(super) fn strongest_first(pattern: &Pattern, strengths: &[f32], workers: &Workers) -> Vec<Coupling> {
    let rank = |strength: f32| (2f32.to_bits() >> 20).saturating_sub(strength.to_bits() >> 20).min(RANKS - 1);
    let parts = workers.map(pattern.runs(0..pattern.rows(), 1 << 15), |rows| {
        let mut couplings = Vec::with_capacity(pattern.entries_of(&rows).len() / 2);
        for row in rows {
            for (entry, column) in pattern.neighbours(row) {
                if column > row || (strengths[entry] == 0.0 && pattern.find(column, row).is_none()) {
                    couplings.push(Coupling { rows: [row as u32, column as u32], strength: strengths[entry] });
                }
            }
        }
        let ranked = Groups::new(RANKS as usize, couplings.iter().map(|coupling| rank(coupling.strength)).zip(0..));
        (ranked.items.iter().map(|&at| couplings[at as usize]).collect::<Vec<_>>(), ranked.offsets)
    });
    let mut couplings = Vec::with_capacity(parts.iter().map(|part| part.0.len()).sum());
    for rank in 0..RANKS as usize {
        parts.iter().for_each(|(part, at)| couplings.extend(&part[at[rank] as usize..at[rank + 1] as usize]));
    }
    couplings
}
