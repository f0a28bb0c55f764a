//! The orderings. Each comes down to a sequence of tiles, which one workgroup or thread sweeps.

use std::collections::BTreeSet;
use std::ops::Range;

use super::{strength, tiles};
use crate::host::{Groups, Workers, pieces};
use crate::matrix::{Pattern, Values};
use crate::model::{Ordering, Recipe};

/// They take about twelve colours, so with this many each colour has one for sixteen threads.
const COUPLED_TILES: usize = 192;

/// The largest tile that suits a device.
#[derive(Clone, Copy)]
pub(crate) struct TileShape {
    pub rows: usize,
    /// The most sequential levels in an uncoupled tile.
    pub levels: u32,
    /// Whether the rows of a level are taken side by side. Such a device waits as long for a small
    /// piece of work as for a large one.
    pub is_latency_bound: bool,
}

/// An elimination order, cut into tiles, and the couplings that the factors keep.
pub(crate) struct Tiling {
    /// The cells of each tile, in the order of elimination.
    pub(super) tiles: Groups,
    /// Runs of tiles that do not depend on each other.
    pub(super) wavefronts: Vec<Range<usize>>,
    pub(super) couplings: Couplings,
}

pub(super) enum Couplings {
    All,
    /// Those inside a tile. Where a row has unusually many, the strongest.
    Inside {
        strengths: Vec<f32>,
        most_levels: u32,
    },
    None,
}

impl Tiling {
    pub fn new(recipe: &Recipe, values: &Values, shape: TileShape, workers: &Workers) -> Self {
        let (pattern, capacity, ordering) = (values.pattern, shape.rows, recipe.ordering);
        match ordering {
            Ordering::None if !shape.is_latency_bound => Self::coupled(pattern, natural(pattern, capacity)),
            // Levels give the factors of the caller's order too.
            Ordering::None | Ordering::Levels | Ordering::Colors => {
                Self::of_sets(pattern, independent_sets(ordering, pattern), capacity)
            }
            Ordering::Tiles | Ordering::Auto => {
                let strengths = strength::strengths(values, recipe.multigrid_pressure(), workers);
                if recipe.couples_tiles {
                    let capacity = (pattern.rows() / COUPLED_TILES).clamp(capacity / 4, capacity);
                    return Self::coupled(
                        pattern,
                        by_colors(pattern, &tiles::grow(pattern, &strengths, capacity, workers)),
                    );
                }
                Self::independent(
                    tiles::grow(pattern, &strengths, capacity, workers),
                    Couplings::Inside { strengths, most_levels: shape.levels },
                )
            }
        }
    }

    /// Eliminates `sets` one after another, and keeps every coupling.
    pub fn of_sets(pattern: &Pattern, sets: Groups, capacity: usize) -> Self {
        Self::coupled(pattern, cut(sets, capacity))
    }

    /// No couplings at all, which makes the factorisation block Jacobi.
    pub fn diagonal(pattern: &Pattern, capacity: usize) -> Self {
        Self::independent(natural(pattern, capacity), Couplings::None)
    }

    fn independent(tiles: Groups, couplings: Couplings) -> Self {
        Self { wavefronts: pieces(0..tiles.len(), tiles.len().max(1)).collect(), tiles, couplings }
    }

    /// Moves each tile to the first wavefront after all earlier tiles that it is coupled with.
    fn coupled(pattern: &Pattern, tiles: Groups) -> Self {
        let tile_of = tile_of_each(&tiles);
        let stage_of = schedule(tiles.len(), |tile| {
            tiles.get(tile).iter().flat_map(|&cell| pattern.neighbours(cell as usize)).map(|(_, other)| tile_of[other])
        });
        let wavefronts = Groups::of_positions(&stage_of);
        Self {
            tiles: in_order(&tiles, &wavefronts.items),
            wavefronts: wavefronts.offsets.windows(2).map(|ends| ends[0] as usize..ends[1] as usize).collect(),
            couplings: Couplings::All,
        }
    }
}

fn tile_of_each(tiles: &Groups) -> Vec<usize> {
    let mut tile_of = vec![0; tiles.items.len()];
    tiles.iter().enumerate().for_each(|(tile, cells)| cells.iter().for_each(|&cell| tile_of[cell as usize] = tile));
    tile_of
}

fn in_order(tiles: &Groups, order: &[u32]) -> Groups {
    let cells =
        order.iter().zip(0..).flat_map(|(&old, new)| tiles.get(old as usize).iter().map(move |&cell| (new, cell)));
    Groups::new(tiles.len(), cells)
}

/// The same tiles, in an order that gives few wavefronts.
fn by_colors(pattern: &Pattern, tiles: &Groups) -> Groups {
    let (tile_of, mut offsets, mut columns) = (tile_of_each(tiles), vec![0], Vec::new());
    for (tile, cells) in tiles.iter().enumerate() {
        let others = cells.iter().flat_map(|&cell| pattern.neighbours(cell as usize)).map(|(_, other)| tile_of[other]);
        let coupled = BTreeSet::from_iter(others.filter(|&other| other != tile).chain([tile]));
        columns.extend(coupled.into_iter().map(|other| other as u32));
        offsets.push(columns.len() as u32);
    }
    in_order(tiles, &independent_sets(Ordering::Colors, &Pattern::new(1, offsets, columns)).items)
}

/// The first level at which each node can be eliminated. Nodes that are linked, in either
/// direction, keep their order, so the levels serve the backward sweep too.
pub(super) fn schedule<I: Iterator<Item = usize>>(nodes: usize, places: impl Fn(usize) -> I) -> Vec<u32> {
    let mut level = vec![0; nodes];
    for node in 0..nodes {
        let own =
            places(node).filter(|&other| other < node).fold(level[node], |own: u32, other| own.max(level[other] + 1));
        level[node] = own;
        places(node).filter(|&other| other > node).for_each(|other| level[other] = level[other].max(own + 1));
    }
    level
}

fn natural(pattern: &Pattern, capacity: usize) -> Groups {
    let ends = pieces(0..pattern.rows(), capacity).map(|tile| tile.end as u32);
    Groups { offsets: [0].into_iter().chain(ends).collect(), items: (0..pattern.rows() as u32).collect() }
}

/// The rows by colour, or else by level. No block joins two rows of one set.
pub(crate) fn independent_sets(ordering: Ordering, pattern: &Pattern) -> Groups {
    Groups::of_positions(&if ordering == Ordering::Colors { colors(pattern) } else { levels(pattern) })
}

fn levels(pattern: &Pattern) -> Vec<u32> {
    schedule(pattern.rows(), |row| pattern.neighbours(row).map(|(_, column)| column))
}

/// Greedy colouring: the lowest colour that no earlier neighbour has.
fn colors(pattern: &Pattern) -> Vec<u32> {
    let rows = 0..pattern.rows();
    let above = rows
        .clone()
        .flat_map(|row| pattern.neighbours(row).filter(move |at| at.1 > row).map(move |at| (at.1 as u32, row as u32)));
    let above = Groups::new(pattern.rows(), above);
    let (mut color, mut taken_by) = (vec![0u32; pattern.rows()], vec![usize::MAX; pattern.rows() + 1]);
    for row in rows {
        let left = pattern.neighbours(row).map(|(_, column)| column).filter(|&column| column < row);
        left.chain(above.get(row).iter().map(|&other| other as usize))
            .for_each(|other| taken_by[color[other] as usize] = row);
        color[row] = taken_by.iter().take_while(|&&taker| taker == row).count() as u32;
    }
    color
}

/// Cuts large sets into tiles and merges runs of small ones, so that a long chain of rows does not
/// cost a wavefront for each.
fn cut(sets: Groups, capacity: usize) -> Groups {
    let mut offsets = vec![0];
    let mut open = capacity;
    for ends in sets.offsets.windows(2) {
        let set = ends[0] as usize..ends[1] as usize;
        if open + set.len() <= capacity {
            open += set.len();
            offsets.pop();
            offsets.push(ends[1]);
        } else {
            open = set.len();
            offsets.extend(pieces(set, capacity).map(|tile| tile.end as u32));
        }
    }
    Groups { offsets, items: sets.items }
}
