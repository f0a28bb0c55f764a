//! Factorisation and sweeps, a tile to a thread. Twin of `shaders/ilu_factorise.wgsl` and `ilu_apply.wgsl`.

use std::sync::Arc;

use super::Matrix;
use crate::matrix::block::{Block, Column, blocks, blocks_mut, cells, cells_mut, invert, multiply, subtract_product};
use crate::matrix::residual::VECTOR_JOB;
use crate::plan::{FactorPlan, Tile};
use crate::simd::{Real, for_block_size, prefetch, prefetch_beyond};
use crate::workers::{Workers, take_front};

pub(crate) struct Factors<T> {
    plan: Arc<FactorPlan>,
    /// A block for each slot of the plan.
    pub(super) values: Vec<T>,
}

/// Where a row finds the finished rows that it eliminates.
#[derive(Clone, Copy)]
enum Pivots<'a, T> {
    /// In its own tile, and before that in these slots.
    Own {
        earlier: &'a [T],
    },
    Previous(&'a [T]),
    None,
}

impl<T: Real> Factors<T> {
    pub(super) fn new(plan: &Arc<FactorPlan>) -> Self {
        Self { plan: Arc::clone(plan), values: vec![T::ZERO; plan.slots() * plan.block_size.pow(2)] }
    }

    pub(super) fn factorise(&mut self, a: &Matrix<T>, workers: &Workers) {
        for stage in &self.plan.stages {
            let tiles = &self.plan.tiles[stage.clone()];
            let (earlier, rest) = self.values.split_at_mut(tiles[0].first_slot * a.pattern.area());
            factorise_tiles(tiles, a, Pivots::Own { earlier }, rest, workers);
        }
    }

    pub(super) fn sweep(&mut self, a: &Matrix<T>, previous: Option<&Self>, workers: &Workers) {
        let pivots = previous.map_or(Pivots::None, |previous| Pivots::Previous(&previous.values));
        factorise_tiles(&self.plan.tiles, a, pivots, &mut self.values, workers);
    }

    pub(super) fn apply(&self, r: &[T], swept: &mut Vec<T>, z: &mut [T], workers: &Workers) {
        let (plan, size) = (&*self.plan, self.plan.block_size);
        swept.resize(r.len(), T::ZERO);
        let forward = plan.stages.iter().map(|stage| (stage, true));
        let backward = plan.stages.iter().rev().filter(|_| plan.is_coupled()).map(|stage| (stage, false));
        for (stage, forward) in forward.chain(backward) {
            let tiles = &plan.tiles[stage.clone()];
            let rows = tiles[0].first_row..tiles[tiles.len() - 1].rows().end;
            let (before, rest) = swept.split_at_mut(rows.start * size);
            let (mut rest, after) = rest.split_at_mut(rows.len() * size);
            workers.map(tiles.iter().map(|tile| (tile, take_front(&mut rest, tile.rows().len() * size))), |(tile, y)| {
                for_block_size!(size, B => {
                    let (values, y) = (&blocks::<T, B>(&self.values)[tile.slots()], cells_mut::<T, B>(y));
                    let (diagonal, upper) = (y.len(), tile.lower[y.len()] as usize);
                    let (start, end, outside, first) = match (forward, plan.is_coupled()) {
                        (true, false) => (diagonal, values.len(), &[][..], 0),
                        (true, true) => (diagonal, upper, &*before, 0),
                        (false, _) => (upper, values.len(), &*after, rows.end),
                    };
                    if forward {
                        let r = cells::<T, B>(r);
                        for ((y, inverse), &cell) in y.iter_mut().zip(values).zip(&plan.cells[tile.rows()]) {
                            prefetch_beyond(inverse);
                            *y = Column::product(inverse, &r[cell as usize]).get();
                        }
                    }
                    eliminate(&values[start..end], &tile.links[start..end], y, tile.first_row, cells(outside), first);
                })
            });
        }
        workers.map(z.chunks_mut(VECTOR_JOB / size * size).zip(plan.position.chunks(VECTOR_JOB / size)), |(z, positions)| {
            for_block_size!(size, B => {
                let swept = cells::<T, B>(swept);
                cells_mut::<T, B>(z).iter_mut().zip(positions).for_each(|(z, &position)| *z = swept[position as usize]);
            })
        });
    }
}

/// One flat loop over the blocks. Rows are too short and uneven for a loop of their own, whose
/// exit would be mispredicted.
#[inline(always)]
fn eliminate<T: Real, const B: usize>(
    values: &[Block<T, B>],
    links: &[[u32; 2]],
    y: &mut [[T; B]],
    first_row: usize,
    outside: &[[T; B]],
    first_outside: usize,
) {
    for (block, &[row, column]) in values.iter().zip(links) {
        prefetch_beyond(block);
        let known = y
            .get((column as usize).wrapping_sub(first_row))
            .unwrap_or_else(|| &outside[column as usize - first_outside]);
        let term = Column::product(block, known);
        let y = &mut y[row as usize - first_row];
        *y = Column::load(y).minus(term).get();
    }
}

fn factorise_tiles<T: Real>(tiles: &[Tile], a: &Matrix<T>, pivots: Pivots<T>, mut out: &mut [T], workers: &Workers) {
    workers.map(tiles.iter().map(|tile| (tile, take_front(&mut out, tile.slots().len() * a.pattern.area()))), |(tile, out)| {
        for_block_size!(a.pattern.block_size, B => factorise_tile::<T, B>(tile, blocks(&a.values), pivots, blocks_mut(out)))
    });
}

#[inline(always)]
fn factorise_tile<T: Real, const B: usize>(tile: &Tile, a: &[Block<T, B>], pivots: Pivots<T>, out: &mut [Block<T, B>]) {
    const LOOK_AHEAD: usize = 24;
    for (slot, (out, &source)) in out.iter_mut().zip(&tile.sources).enumerate() {
        if let Some(&later) = tile.sources.get(slot + LOOK_AHEAD) {
            prefetch(&a[later as usize]);
        }
        *out = a[source as usize];
    }
    for row in 0..tile.levels.len() {
        for update in tile.updates_of(row) {
            let [target, left, right] = update.map(|slot| slot as usize);
            let right = match pivots {
                Pivots::Own { .. } if right >= tile.first_slot => out[right - tile.first_slot],
                Pivots::Own { earlier: finished } | Pivots::Previous(finished) => blocks::<T, B>(finished)[right],
                Pivots::None => break,
            };
            let left = out[left - tile.first_slot];
            subtract_product(&mut out[target - tile.first_slot], &left, &right);
        }
        let inverse = invert(&out[row]);
        out[row] = inverse;
        out[tile.upper_slots(row)].iter_mut().for_each(|block| *block = multiply(&inverse, block));
    }
    for slot in tile.levels.len()..tile.lower[tile.levels.len()] as usize {
        out[slot] = multiply(&out[tile.links[slot][0] as usize - tile.first_row], &out[slot]);
    }
}
