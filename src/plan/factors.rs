//! Where the blocks of an incomplete factorisation lie, and which products update them.
//!
//! The whole ILU family has the form M = D (I + L)(I + U). A row is factorised by subtracting its
//! `updates`, inverting the diagonal block, and multiplying the other blocks by that inverse.

use std::ops::Range;

use super::orderings::{Couplings, Tiling, schedule};
use crate::host::{Groups, Workers, headroom, zeros};
use crate::matrix::Pattern;
use crate::model::InputError;

/// Which blocks the elimination changes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fill {
    /// DILU.
    Diagonal,
    /// ILU0.
    Pattern,
}

pub(crate) struct FactorPlan {
    pub block_size: usize,
    pub fill: Fill,
    pub tiles: Vec<Tile>,
    /// Runs of tiles that do not depend on each other.
    pub wavefronts: Vec<Range<usize>>,
    /// Where each cell stands in the order of elimination.
    pub position: Vec<u32>,
    /// The cell at each position.
    pub cells: Vec<u32>,
}

/// Rows that one workgroup or thread sweeps, sorted by level.
///
/// Its blocks fill consecutive slots in the order in which a sweep reads them: the diagonal blocks,
/// the lower part by rising rows and columns, and the upper part by falling rows and columns.
#[derive(Default)]
pub(crate) struct Tile {
    pub first_row: usize,
    pub first_slot: usize,
    /// Rows of one level do not depend on each other.
    pub levels: Vec<u32>,
    /// Row `i` has the slots `lower[i]..lower[i + 1]` and `upper[i + 1]..upper[i]`, counted in the tile.
    pub lower: Vec<u32>,
    pub upper: Vec<u32>,
    /// The positions of each slot's row and column.
    pub places: Vec<[u32; 2]>,
    /// The matrix entry that each slot starts from.
    pub sources: Vec<u32>,
    /// Row `i` has the updates `update_offsets[i]..update_offsets[i + 1]`.
    pub update_offsets: Vec<u32>,
    /// `[target, left, right]`, counted over all tiles: target −= left · right, by rising pivot.
    pub updates: Vec<[u32; 3]>,
}

impl Tile {
    pub fn rows(&self) -> Range<usize> {
        self.first_row..self.first_row + self.levels.len()
    }

    pub fn level_count(&self) -> u32 {
        self.levels.last().map_or(0, |last| last + 1)
    }

    pub fn slots(&self) -> Range<usize> {
        self.first_slot..self.first_slot + self.places.len()
    }

    #[inline(always)]
    pub fn lower_slots(&self, row: usize) -> Range<usize> {
        self.lower[row] as usize..self.lower[row + 1] as usize
    }

    #[inline(always)]
    pub fn upper_slots(&self, row: usize) -> Range<usize> {
        self.upper[row + 1] as usize..self.upper[row] as usize
    }

    #[inline(always)]
    pub fn updates_of(&self, row: usize) -> &[[u32; 3]] {
        &self.updates[self.update_offsets[row] as usize..self.update_offsets[row + 1] as usize]
    }

    /// The slot, counted in the tile, of `row`'s block in the column at `position`.
    fn find(&self, row: usize, position: u32) -> Option<usize> {
        let own = (self.first_row + row) as u32;
        let slots = if position < own { self.lower_slots(row) } else { self.upper_slots(row) };
        let order = |place: &[u32; 2]| if position < own { place[1].cmp(&position) } else { position.cmp(&place[1]) };
        if position == own {
            Some(row)
        } else {
            self.places[slots.clone()].binary_search_by(order).ok().map(|at| slots.start + at)
        }
    }
}

/// ILU0 takes work cubic in the length of the rows. This bounds its list of updates to 3 GiB.
const MAX_UPDATES: usize = 1 << 28;

impl FactorPlan {
    pub fn new(pattern: &Pattern, tiling: &Tiling, fill: Fill, workers: &Workers) -> Result<Self, InputError> {
        let mut position = positions(&tiling.tiles.items);
        let kept = workers.map(0..tiling.tiles.len(), |tile| KeptRows::new(pattern, tiling, tile, &position));
        let cells: Vec<u32> = kept
            .iter()
            .flat_map(|tile| tile.order.iter().map(|&row| tiling.tiles.items[tile.first + row as usize]))
            .collect();
        position = positions(&cells);
        let mut tiles = workers.map(&kept, |kept| kept.lay_out(pattern, &cells, &position));
        let mut slots = 0;
        for tile in &mut tiles {
            tile.first_slot = slots;
            slots += tile.places.len();
        }
        let mut plan = Self {
            block_size: pattern.block_size,
            fill,
            tiles,
            wavefronts: tiling.wavefronts.clone(),
            position,
            cells,
        };
        let mut _headroom = None;
        if fill == Fill::Pattern {
            let bound =
                workers.map(&plan.tiles, |tile| plan.most_updates(tile)).into_iter().fold(0, usize::saturating_add);
            InputError::check_limit("the number of block products in ILU0 (DILU needs fewer)", bound, MAX_UPDATES)?;
            _headroom = Some(headroom(24 * bound));
        }
        let updates = workers.map(&plan.tiles, |tile| plan.updates(tile, fill));
        for (tile, (offsets, updates)) in plan.tiles.iter_mut().zip(updates) {
            (tile.update_offsets, tile.updates) = (offsets, updates);
        }
        Ok(plan)
    }

    pub fn slots(&self) -> usize {
        self.tiles.last().map_or(0, |tile| tile.slots().end)
    }

    /// Whether any tile reads another.
    pub fn is_coupled(&self) -> bool {
        self.wavefronts.len() > 1
    }

    /// The tile that holds `position`, which is usually `near`, and the row within it.
    fn row_at<'a>(&'a self, position: u32, near: &'a Tile) -> (&'a Tile, usize) {
        let position = position as usize;
        let search = || &self.tiles[self.tiles.partition_point(|tile| tile.first_row <= position) - 1];
        let tile = if near.rows().contains(&position) { near } else { search() };
        (tile, position - tile.first_row)
    }

    fn most_updates(&self, tile: &Tile) -> usize {
        let of_row = |row| {
            let length = tile.lower_slots(row).len() + 1 + tile.upper_slots(row).len();
            tile.places[tile.lower_slots(row)].iter().map(move |place| {
                let (other, pivot) = self.row_at(place[1], tile);
                other.upper_slots(pivot).len().min(length)
            })
        };
        (0..tile.levels.len()).flat_map(of_row).fold(0, usize::saturating_add)
    }

    fn updates(&self, tile: &Tile, fill: Fill) -> (Vec<u32>, Vec<[u32; 3]>) {
        let (mut offsets, mut updates) = (vec![0], Vec::new());
        for row in 0..tile.levels.len() {
            let (lower, upper) = (tile.lower_slots(row), tile.upper_slots(row));
            for left in lower.clone() {
                let (other, pivot) = self.row_at(tile.places[left][1], tile);
                let mut push = |target: Option<usize>, right: Option<usize>| {
                    if let (Some(target), Some(right)) = (target, right) {
                        updates.push(
                            [tile.first_slot + target, tile.first_slot + left, other.first_slot + right]
                                .map(|slot| slot as u32),
                        );
                    }
                };
                // Walk the shorter row and search the longer, or one dense row makes this quadratic.
                let targets = (left + 1..lower.end).chain([row]).chain(upper.clone());
                if fill == Fill::Diagonal {
                    push(Some(row), other.find(pivot, tile.places[row][1]));
                } else if other.upper_slots(pivot).len() <= lower.end - left + upper.len() {
                    other
                        .upper_slots(pivot)
                        .for_each(|right| push(tile.find(row, other.places[right][1]), Some(right)));
                } else {
                    targets.for_each(|target| push(Some(target), other.find(pivot, tile.places[target][1])));
                }
            }
            offsets.push(updates.len() as u32);
        }
        (offsets, updates)
    }
}

/// Where each cell stands in `cells`.
pub(crate) fn positions(cells: &[u32]) -> Vec<u32> {
    let mut position = zeros(cells.len());
    cells.iter().zip(0..).for_each(|(&cell, at)| position[cell as usize] = at);
    position
}

/// One tile's rows in the tiling's order, with the matrix entries that the factors keep.
struct KeptRows {
    first: usize,
    entries: Groups,
    levels: Vec<u32>,
    /// The rows sorted by level, which is the order of elimination.
    order: Vec<u32>,
}

impl KeptRows {
    fn new(pattern: &Pattern, tiling: &Tiling, tile: usize, position: &[u32]) -> Self {
        let (first, cells) = (tiling.tiles.offsets[tile] as usize, tiling.tiles.get(tile));
        let local = |entry: usize| {
            (position[pattern.columns[entry] as usize] as usize).checked_sub(first).filter(|&row| row < cells.len())
        };
        // A well folded into the matrix makes a dense corner, whose rows would hold up the whole
        // tile. So a row keeps about as many blocks as the average row has.
        let most_each_side = (pattern.columns.len() / pattern.rows() / 2 + 1).max(4);
        let mut entries = Groups { offsets: vec![0], items: Vec::with_capacity(cells.len() * 6) };
        let mut side = Vec::new();
        for (row, &cell) in cells.iter().enumerate() {
            let neighbours = pattern.neighbours(cell as usize).map(|(entry, _)| entry);
            match &tiling.couplings {
                Couplings::All => entries.items.extend(neighbours.map(|entry| entry as u32)),
                Couplings::None => {}
                Couplings::Inside { strengths, .. } => {
                    for lower in [true, false] {
                        side.extend(
                            neighbours
                                .clone()
                                .filter(|&entry| local(entry).is_some_and(|other| (other < row) == lower)),
                        );
                        if side.len() > most_each_side {
                            let above = |entry: usize| {
                                if lower {
                                    pattern.find(pattern.columns[entry] as usize, cell as usize)
                                } else {
                                    Some(entry)
                                }
                            };
                            let strength = |entry| above(entry).map_or(0.0, |entry| strengths[entry]);
                            side.sort_by(|&a, &b| strength(b).total_cmp(&strength(a)));
                        }
                        entries.items.extend(side.drain(..).take(most_each_side).map(|entry| entry as u32));
                    }
                }
            }
            entries.offsets.push(entries.items.len() as u32);
        }
        let mut levels =
            schedule(cells.len(), |row| entries.get(row).iter().filter_map(|&entry| local(entry as usize)));
        if let Couplings::Inside { most_levels, .. } = tiling.couplings
            && levels.iter().any(|&level| level >= most_levels)
        {
            // A workgroup waits at each level, so the levels wrap around, as in a cyclic colouring.
            // That loses only the fill across each seam, and the rare coupling within a level.
            levels.iter_mut().for_each(|level| *level %= most_levels);
            let apart = |&(row, entry): &(u32, u32)| {
                local(entry as usize).is_some_and(|other| levels[other] != levels[row as usize])
            };
            let all = (0..cells.len()).flat_map(|row| entries.get(row).iter().map(move |&entry| (row as u32, entry)));
            entries = Groups::new(cells.len(), all.filter(apart));
        }
        Self { first, order: Groups::of_positions(&levels).items, entries, levels }
    }

    fn lay_out(&self, pattern: &Pattern, cells: &[u32], position: &[u32]) -> Tile {
        let own = self.first as u32..(self.first + self.order.len()) as u32;
        let mut tile = Tile { first_row: self.first, lower: vec![own.len() as u32], ..Tile::default() };
        let slots = own.len() + self.entries.items.len();
        (tile.places, tile.sources) = (Vec::with_capacity(slots), Vec::with_capacity(slots));
        tile.places.extend(own.clone().map(|at| [at, at]));
        tile.sources.extend(own.clone().map(|at| pattern.diagonal[cells[at as usize] as usize]));
        let (mut blocks, mut upper, mut upper_ends) = (Vec::new(), Vec::new(), vec![0]);
        for (&row, at) in self.order.iter().zip(own) {
            tile.levels.push(self.levels[row as usize]);
            let entries = self.entries.get(row as usize).iter();
            blocks.extend(entries.map(|&entry| ([at, position[pattern.columns[entry as usize] as usize]], entry)));
            blocks.sort_unstable_by_key(|(place, _)| place[1]);
            for (place, entry) in blocks.drain(..) {
                if place[1] < at {
                    tile.places.push(place);
                    tile.sources.push(entry);
                } else {
                    upper.push((place, entry));
                }
            }
            tile.lower.push(tile.places.len() as u32);
            upper_ends.push(upper.len());
        }
        tile.places.extend(upper.iter().rev().map(|block| block.0));
        tile.sources.extend(upper.iter().rev().map(|block| block.1));
        tile.upper = upper_ends.iter().map(|end| (tile.places.len() - end) as u32).collect();
        tile
    }
}
