//! The CPU back end's ILU0, in the form that the card wants: A ≈ (I + L)(D + U).

use std::array::from_fn;

use super::layout::{BLOCK, Block};
use super::stream::{Origin, Part, Source};
use crate::device::cpu::ilu::{Pivots, eliminate_tile, gather_tile};
use crate::host::{Groups, Workers, take_front};
use crate::matrix::Pattern;
use crate::matrix::block::{blocks, blocks_mut, transpose};
use crate::model::InputError;
use crate::plan::{FactorPlan, Fill, Tiling};
use crate::simd::{prefetch, vectorised};

/// Small enough that the threads can share a level of a few hundred rows.
const TILE_ROWS: usize = 96;
const AREA: usize = BLOCK * BLOCK;

pub(super) struct Factors {
    plan: FactorPlan,
    /// The plan's slot for each entry of the pattern, and for each cell's pivot.
    slots: Vec<u32>,
    pivots: Vec<u32>,
    /// D⁻¹, L·D and D⁻¹U, each block column by column.
    eliminated: Vec<f64>,
    /// U itself, in the same slots. Multiplying D⁻¹U back would fill the zeros inside its blocks.
    upper: Vec<f64>,
}

impl Factors {
    /// Eliminates `sets` in their order.
    pub fn new(pattern: &Pattern, sets: Groups, workers: &Workers) -> Result<Self, InputError> {
        let plan = FactorPlan::new(pattern, &Tiling::of_sets(pattern, sets, TILE_ROWS), Fill::Pattern, workers)?;
        let mut slots = vec![0; pattern.columns.len()];
        for (slot, &entry) in (0..).zip(plan.tiles.iter().flat_map(|tile| &tile.sources)) {
            slots[entry as usize] = slot;
        }
        let pivots = pattern.diagonal.iter().map(|&entry| slots[entry as usize]).collect();
        let (eliminated, upper) = (vec![0.0; plan.slots() * AREA], vec![0.0; plan.slots() * AREA]);
        Ok(Self { plan, slots, pivots, eliminated, upper })
    }

    pub fn factorise(&mut self, a: &[f64], workers: &Workers) {
        for wavefront in &self.plan.wavefronts {
            let tiles = &self.plan.tiles[wavefront.clone()];
            let first = tiles[0].first_slot * AREA;
            let ((earlier, mut rest), mut upper) = (self.eliminated.split_at_mut(first), &mut self.upper[first..]);
            let jobs = tiles.iter().map(|tile| {
                let length = tile.slots().len() * AREA;
                (tile, blocks_mut(take_front(&mut rest, length)), blocks_mut(take_front(&mut upper, length)))
            });
            workers.map(jobs, |(tile, out, upper): (_, &mut [Block], &mut [Block])| {
                vectorised!(isa => {
                    gather_tile(tile, [blocks(a), &[]], out);
                    out.iter_mut().for_each(|block| *block = transpose(block));
                    eliminate_tile::<f64, BLOCK, _>(isa, tile, Pivots::Own { earlier }, out, |slot, block| upper[slot] = *block);
                })
            });
        }
    }

    /// The numbers of `scale` · `a`, with these factors.
    pub fn source<'a>(&'a self, a: &'a [f64], scale: f64) -> impl Source {
        Scaled { factors: self, a: blocks(a), eliminated: blocks(&self.eliminated), upper: blocks(&self.upper), scale }
    }
}

struct Scaled<'a> {
    factors: &'a Factors,
    a: &'a [Block],
    eliminated: &'a [Block],
    upper: &'a [Block],
    scale: f64,
}

impl Scaled<'_> {
    #[inline(always)]
    fn stored(&self, part: Part, origin: Origin) -> &Block {
        let slot = || self.factors.slots[origin.entry as usize] as usize;
        match part {
            Part::A => &self.a[origin.entry as usize],
            Part::L => &self.eliminated[slot()],
            Part::U => &self.upper[slot()],
        }
    }

    #[inline(always)]
    fn pivot(&self, cell: u32) -> &Block {
        &self.eliminated[self.factors.pivots[cell as usize] as usize]
    }
}

impl Source for Scaled<'_> {
    #[inline(always)]
    fn block(&self, part: Part, origin: Origin) -> Block {
        let block = self.stored(part, origin);
        match part {
            Part::A => from_fn(|r| from_fn(|c| block[r][c] * self.scale)),
            Part::U => from_fn(|r| from_fn(|c| block[c][r] * self.scale)),
            Part::L => {
                let inverse = self.pivot(origin.cell);
                from_fn(|r| from_fn(|c| (0..BLOCK).map(|k| block[k][r] * inverse[c][k]).sum()))
            }
        }
    }

    fn inverse(&self, cell: u32) -> Block {
        let inverse = self.pivot(cell);
        from_fn(|r| from_fn(|c| inverse[c][r] / self.scale))
    }

    #[inline(always)]
    fn announce(&self, part: Part, origin: Origin) {
        let block = self.stored(part, origin);
        prefetch(&block[0][0]);
        prefetch(&block[BLOCK - 1][BLOCK - 1]);
    }
}
