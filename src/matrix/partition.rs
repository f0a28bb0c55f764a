//! This rank's part of the cells.
//!
//! A vector holds the own cells and then the ghosts. No product writes a ghost's row, so the ghosts of a residual
//! stay zero and inner products need not leave them out.

use super::naming::Naming;
use super::neighbour::Neighbours;
use super::view::Matrix;
use crate::comm::{Halo, Id, Numbering, Ranks};
use crate::host::headroom;
use crate::model::InputError;

pub(crate) struct Partition {
    pub cells: Numbering,
    pub halo: std::sync::Arc<Halo>,
    pub block_size: usize,
    /// The cells of all lower ranks.
    pub first_cell: usize,
    /// On any rank. Their other ranks' cells are then ghosts too.
    pub has_split_wells: bool,
}

impl Partition {
    /// Without `neighbours` the columns are global.
    pub fn new(ranks: &Ranks, matrix: &Matrix, neighbours: Option<&Neighbours>) -> Result<(Self, Naming), InputError> {
        let counts = ranks.concat(vec![matrix.cells()]).into_iter();
        let ends = Vec::from_iter(counts.scan(0, |end, count| Some(*end + count).inspect(|next| *end = *next)));
        let first_of = |rank: usize| rank.checked_sub(1).map_or(0, |before| ends[before]);
        let (first_cell, mut cells) =
            (first_of(ranks.own()), Numbering::new(ranks, matrix.cells(), ends[ends.len() - 1]));
        let (naming, ghosts) = match neighbours {
            None if ranks.are_several() => {
                let naming = Naming::global(matrix, first_cell, cells.all);
                let id = |&cell: &u64| {
                    let rank = ends.partition_point(|&end| end as u64 <= cell);
                    Id::new(rank, cell as usize - first_of(rank))
                };
                let ghosts = naming.foreign().iter().map(id).collect();
                (naming, ghosts)
            }
            _ => {
                let ghosts = neighbours.map(|all| all.ghosts(ranks, cells.owned)).transpose()?.unwrap_or_default();
                (Naming::local(cells.owned, ghosts.len()), ghosts)
            }
        };
        let _headroom = headroom(128 * ghosts.len());
        ghosts.into_iter().for_each(|id| _ = cells.number(id));
        Ok((Self::of(cells, matrix.block_size, first_cell, false), naming))
    }

    /// The same, with the ghosts that split wells have added to `cells`.
    pub fn with_split_wells(&self, cells: Numbering) -> Self {
        Self::of(cells, self.block_size, self.first_cell, true)
    }

    fn of(cells: Numbering, block_size: usize, first_cell: usize, has_split_wells: bool) -> Self {
        Self { halo: Halo::of(&cells, cells.owned..cells.len()).into(), cells, block_size, first_cell, has_split_wells }
    }

    pub fn ranks(&self) -> &Ranks {
        &self.cells.ranks
    }

    /// The cells in a vector. Even a rank with none has one, so that no vector is empty.
    pub fn stored_cells(&self) -> usize {
        self.cells.len().max(1)
    }

    pub fn vector_length(&self) -> usize {
        self.stored_cells() * self.block_size
    }

    pub fn fill_ghosts(&self, x: &mut [f64]) {
        self.halo.fill(x, self.block_size);
    }

    /// The own ones among about `count` of all cells. An odd stride does not keep to one edge of a grid.
    pub fn sampled(&self, count: usize) -> impl Iterator<Item = usize> + Clone + use<> {
        let stride = (self.cells.all / count) | 1;
        (self.first_cell.next_multiple_of(stride) - self.first_cell..self.cells.owned).step_by(stride)
    }
}
