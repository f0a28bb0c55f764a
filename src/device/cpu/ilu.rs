//! Factorisation and sweeps, a tile to a thread. Twin of `shaders/ilu_factorise.wgsl` and `ilu_apply.wgsl`.

use std::sync::Arc;

use crate::host::{VECTOR_JOB, Workers, headroom, pieces, take_front, zeros};
use crate::matrix::block::{
    Block, Column, add_product, blocks, blocks_mut, cells, cells_mut, invert, load_block, multiply, padded, store_block,
};
use crate::plan::{FactorPlan, Tile};
use crate::simd::{Isa, Real, for_block_size, prefetch, prefetch_beyond};

pub(crate) struct Factors<T> {
    plan: Arc<FactorPlan>,
    /// A block for each slot of the plan.
    pub(super) values: Vec<T>,
    /// The places of uncoupled tiles, counted in the tile. They are a tenth of a sweep's traffic.
    local_places: Vec<[u16; 2]>,
}

/// Where a row finds the finished rows that it eliminates.
#[derive(Clone, Copy)]
pub(crate) enum Pivots<'a, T> {
    /// In its own tile, and before that in these slots.
    Own {
        earlier: &'a [T],
    },
    Previous(&'a [T]),
    None,
}

impl<S: Real> Factors<S> {
    pub(super) fn new(plan: &Arc<FactorPlan>) -> Self {
        let _headroom = headroom(12 * plan.slots());
        let tiles = plan.tiles.iter().filter(|_| !plan.is_coupled());
        let local = |tile: &Tile| {
            tile.places
                .iter()
                .map(|place| place.map(|at| u16::try_from(at as usize - tile.first_row).expect("a tile is small")))
                .collect::<Vec<_>>()
        };
        Self {
            plan: Arc::clone(plan),
            local_places: tiles.flat_map(local).collect(),
            values: zeros(plan.slots() * plan.block_size.pow(2)),
        }
    }

    /// `a` are the blocks of the matrix, and those of the overlap.
    pub(super) fn factorise(&mut self, a: [&[S]; 2], workers: &Workers) {
        for wavefront in &self.plan.wavefronts {
            let tiles = &self.plan.tiles[wavefront.clone()];
            let (earlier, rest) = self.values.split_at_mut(tiles[0].first_slot * self.plan.block_size.pow(2));
            factorise_tiles(tiles, a, self.plan.block_size, Pivots::Own { earlier }, rest, workers);
        }
    }

    pub(super) fn factorise_at_once(&mut self, a: [&[S]; 2], previous: Option<&Self>, workers: &Workers) {
        let pivots = previous.map_or(Pivots::None, |previous| Pivots::Previous(&previous.values));
        factorise_tiles(&self.plan.tiles, a, self.plan.block_size, pivots, &mut self.values, workers);
    }

    /// `plus` is an unknown, and what to add to it in each cell.
    pub(super) fn apply<T: Real>(
        &self,
        r: &[T],
        swept: &mut Vec<T>,
        plus: Option<(usize, &[T])>,
        z: &mut [T],
        workers: &Workers,
    ) {
        let (plan, size, width) = (&*self.plan, self.plan.block_size, padded(self.plan.block_size));
        if swept.len() != plan.cells.len() * width {
            *swept = zeros(plan.cells.len() * width);
        }
        let forward = plan.wavefronts.iter().map(|wavefront| (wavefront, true));
        let backward = plan.wavefronts.iter().rev().filter(|_| plan.is_coupled()).map(|wavefront| (wavefront, false));
        for (wavefront, forward) in forward.chain(backward) {
            let tiles = &plan.tiles[wavefront.clone()];
            let rows = tiles[0].first_row..tiles[tiles.len() - 1].rows().end;
            let (before, rest) = swept.split_at_mut(rows.start * width);
            let (mut rest, after) = rest.split_at_mut(rows.len() * width);
            workers.map(tiles.iter().map(|tile| (tile, take_front(&mut rest, tile.rows().len() * width))), |(tile, y)| {
                for_block_size!(size, B, isa => {
                    const WIDTH: usize = padded(B);
                    let (values, y) = (&blocks::<S, B>(&self.values)[tile.slots()], cells_mut::<T, WIDTH>(y));
                    let (lower, upper) = (y.len(), tile.lower[y.len()] as usize);
                    let (slots, outside, first_outside) = match (forward, plan.is_coupled()) {
                        (true, false) => (lower..values.len(), &[][..], 0),
                        (true, true) => (lower..upper, cells::<T, WIDTH>(before), 0),
                        (false, _) => (upper..values.len(), cells(after), rows.end),
                    };
                    if forward {
                        let r = cells::<T, B>(r);
                        for ((y, inverse), &cell) in y.iter_mut().zip(values).zip(&plan.cells[tile.rows()]) {
                            prefetch_beyond(inverse);
                            Column::<T, B, _>::product(isa, inverse, &r[cell as usize]).store(y);
                        }
                    }
                    // One flat loop over the blocks. Rows are too short and uneven for a loop of
                    // their own, whose exit would be mispredicted.
                    let (first_row, blocks) = (tile.first_row, &values[slots.clone()]);
                    if plan.is_coupled() {
                        for (block, place) in blocks.iter().zip(&tile.places[slots]) {
                            let (row, column) = (place[0] as usize - first_row, place[1] as usize);
                            let known = y.get(column.wrapping_sub(first_row)).unwrap_or_else(|| &outside[column - first_outside]);
                            let term = Column::<T, B, _>::product(isa, block, known);
                            Column::load(isa, &y[row]).minus(term).store(&mut y[row]);
                        }
                    } else {
                        for (block, &[row, column]) in blocks.iter().zip(&self.local_places[tile.slots()][slots]) {
                            prefetch_beyond(block);
                            let term = Column::<T, B, _>::product(isa, block, &y[column as usize]);
                            Column::load(isa, &y[row as usize]).minus(term).store(&mut y[row as usize]);
                        }
                    }
                })
            });
        }
        workers.map(z.chunks_mut(VECTOR_JOB / size * size).zip(pieces(0..plan.cells.len(), VECTOR_JOB / size)), |(z, rows)| {
            for_block_size!(size, B => {
                let (swept, z) = (cells::<T, { padded(B) }>(swept), cells_mut::<T, B>(z));
                z.iter_mut().zip(&plan.position[rows.clone()]).for_each(|(z, &at)| z.copy_from_slice(&swept[at as usize][..B]));
                if let Some((unknown, p)) = plus {
                    z.iter_mut().zip(&p[rows]).for_each(|(z, &p)| z[unknown] += p);
                }
            })
        });
    }
}

fn factorise_tiles<S: Real>(
    tiles: &[Tile],
    a: [&[S]; 2],
    size: usize,
    pivots: Pivots<S>,
    mut out: &mut [S],
    workers: &Workers,
) {
    let jobs = tiles.iter().enumerate().map(|(at, tile)| {
        let upcoming = tiles.get(at + 1).map_or(&[][..], |next| &next.sources);
        (tile, upcoming, take_front(&mut out, tile.slots().len() * size * size))
    });
    workers.map(jobs, |(tile, upcoming, out)| {
        for_block_size!(size, B, isa => factorise_tile::<S, B, _>(isa, tile, upcoming, a.map(blocks), pivots, blocks_mut(out)))
    });
}

/// The `upcoming` blocks of `a` are fetched meanwhile. They lie scattered, and on a matrix too large
/// for the cache this saves about 2% of a short step.
#[inline(always)]
fn factorise_tile<S: Real, const B: usize, I: Isa>(
    isa: I,
    tile: &Tile,
    upcoming: &[u32],
    [a, overlap]: [&[Block<S, B>]; 2],
    pivots: Pivots<S>,
    out: &mut [Block<S, B>],
) {
    gather_tile(tile, [a, overlap], out);
    let (mut upcoming, next_out) = (upcoming.iter().enumerate(), out.as_ptr_range().end);
    eliminate_tile::<S, B, _>(
        isa,
        tile,
        pivots,
        out,
        #[inline(always)]
        |_, _| {
            // About a third of the blocks are in U.
            for (slot, &source) in upcoming.by_ref().take(3) {
                prefetch(a.as_ptr().wrapping_add(source as usize));
                prefetch(next_out.wrapping_add(slot));
            }
        },
    );
    for slot in tile.levels.len()..tile.lower[tile.levels.len()] as usize {
        multiply::<S, B, I>(&load_block(isa, &out[tile.places[slot][0] as usize - tile.first_row]), &mut out[slot]);
    }
}

/// Copies the block of `a` that each slot starts from.
#[inline(always)]
pub(crate) fn gather_tile<S: Real, const B: usize>(
    tile: &Tile,
    [a, overlap]: [&[Block<S, B>]; 2],
    out: &mut [Block<S, B>],
) {
    const LOOK_AHEAD: usize = 24;
    for (slot, (out, &source)) in out.iter_mut().zip(&tile.sources).enumerate() {
        if let Some(&later) = tile.sources.get(slot + LOOK_AHEAD) {
            prefetch(a.as_ptr().wrapping_add(later as usize));
        }
        *out = *a.get(source as usize).unwrap_or_else(|| &overlap[source as usize - a.len()]);
    }
}

/// Leaves D⁻¹, the lower blocks unscaled, and D⁻¹U. `unscaled` sees each slot of U before it is scaled.
#[inline(always)]
pub(crate) fn eliminate_tile<S: Real, const B: usize, I: Isa>(
    isa: I,
    tile: &Tile,
    pivots: Pivots<S>,
    out: &mut [Block<S, B>],
    mut unscaled: impl FnMut(usize, &Block<S, B>),
) {
    for row in 0..tile.levels.len() {
        let mut diagonal = load_block::<S, B, I>(isa, &out[row]);
        for update in tile.updates_of(row) {
            let (target, left, right) =
                (update[0] as usize - tile.first_slot, update[1] as usize - tile.first_slot, update[2] as usize);
            let right = match pivots {
                Pivots::Own { .. } if right >= tile.first_slot => &out[right - tile.first_slot],
                Pivots::Own { earlier: finished } | Pivots::Previous(finished) => &blocks::<S, B>(finished)[right],
                Pivots::None => break,
            };
            let left = load_block(isa, &out[left]);
            if target == row {
                diagonal = add_product(diagonal, -1.0, &left, right);
            } else {
                store_block(add_product(load_block(isa, &out[target]), -1.0, &left, right), &mut out[target]);
            }
        }
        store_block(diagonal, &mut out[row]);
        out[row] = invert(&out[row]);
        let inverse = load_block::<S, B, I>(isa, &out[row]);
        for (slot, block) in tile.upper_slots(row).zip(&mut out[tile.upper_slots(row)]) {
            unscaled(slot, block);
            multiply(&inverse, block);
        }
    }
}
