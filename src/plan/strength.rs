//! How strongly two cells are coupled.

use crate::host::{Groups, Workers, take_front, zeros};
use crate::matrix::block::{Block, blocks, blocks_mut, invert, load_block, multiply};
use crate::matrix::{Pattern, Values};
use crate::simd::for_block_size;

/// In place of the strength of an entry below the diagonal whose mirror image has it.
pub(super) const MIRRORED: f32 = -1.0;

/// √|tr(Aᵢᵢ⁻¹ Aᵢⱼ Aⱼⱼ⁻¹ Aⱼᵢ)| for each entry: the share of Aᵢᵢ that eliminating j takes away,
/// whatever the units of equations and unknowns.
///
/// That overlooks transport, which goes one way only. Where multigrid takes care of the unknown
/// `beside_pressure`, transport is what is left, so the other unknowns' own entries of Aᵢᵢ⁻¹ Aᵢⱼ are added.
pub(super) fn strengths(values: &Values, beside_pressure: Option<usize>, workers: &Workers) -> Vec<f32> {
    // Row-major blocks read as column-major are transposed, which leaves the trace as it is.
    let (pattern, all) = (values.pattern, values.all());
    let mut inverses = zeros(pattern.rows() * pattern.area());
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
    let mut strengths = zeros(pattern.columns.len());
    let mut rest = &mut strengths[..];
    workers.map(
        pattern.jobs().map(|rows| (take_front(&mut rest, pattern.entries_of(&rows).len()), rows)),
        |(out, rows)| {
            for_block_size!(pattern.block_size, B, isa => {
                let (a, inverses) = (blocks::<f64, B>(all), blocks::<f64, B>(&inverses));
                let first = pattern.offsets[rows.start] as usize;
                for row in rows {
                    for (entry, column) in pattern.neighbours(row) {
                        let Some(mirror) = pattern.find(column, row) else { continue };
                        if column < row {
                            out[entry - first] = MIRRORED;
                        } else {
                            let (mut there, mut back) = (inverses[row], inverses[column]);
                            multiply(&load_block(isa, &a[entry]), &mut there);
                            multiply(&load_block(isa, &a[mirror]), &mut back);
                            let carried = |block: &Block<f64, B>| {
                                let others = (0..B).filter(|&k| beside_pressure.is_some_and(|pressure| k != pressure));
                                others.map(|k| block[k][k].abs()).sum::<f64>()
                            };
                            let mutual = trace_of_product(&there, &back).abs().sqrt();
                            let strength = (mutual + carried(&there) + carried(&back)) as f32;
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

#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct Coupling {
    pub rows: [u32; 2],
    pub strength: f32,
}

/// Strengths are ranked in this many steps, eight to a factor of two.
const RANKS: u32 = 256;

/// Each coupled pair of rows once, if it is `wanted`. Equal ranks keep their natural order, and so their locality.
pub(super) fn strongest_first(
    pattern: &Pattern,
    strengths: &[f32],
    wanted: impl Fn(&Coupling) -> bool + Sync,
    workers: &Workers,
) -> Vec<Coupling> {
    let rank = |strength: f32| (2f32.to_bits() >> 20).saturating_sub(strength.to_bits() >> 20).min(RANKS - 1);
    let parts = workers.map(pattern.runs(0..pattern.rows(), 1 << 15), |rows| {
        let mut couplings = Vec::with_capacity(pattern.entries_of(&rows).len() / 2);
        for row in rows {
            for (entry, column) in pattern.neighbours(row) {
                let coupling = Coupling { rows: [row as u32, column as u32], strength: strengths[entry] };
                if coupling.strength != MIRRORED && wanted(&coupling) {
                    couplings.push(coupling);
                }
            }
        }
        let ranked = Groups::new(RANKS as usize, couplings.iter().map(|coupling| rank(coupling.strength)).zip(0..));
        (ranked.items.iter().map(|&at| couplings[at as usize]).collect::<Vec<_>>(), ranked.offsets)
    });
    let of_rank = |rank: usize| parts.iter().map(move |(part, at)| &part[at[rank] as usize..at[rank + 1] as usize]);
    workers.concat(&(0..RANKS as usize).flat_map(of_rank).collect::<Vec<_>>())
}
