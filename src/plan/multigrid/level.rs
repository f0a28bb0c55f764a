//! One level's matrix as a rank holds it, and what it learns of its ghosts' rows.

use std::sync::Arc;

use crate::comm::{Halo, Id, Numbering};
use crate::matrix::{Entry, Sparse};

/// With fewer rows than this for each, some ranks hand theirs to others and sit the coarser levels out. A
/// message then costs as much as a sweep.
const LEAST_ROWS_ON_A_RANK: usize = 400;

pub(crate) struct Level {
    /// The own rows. Those of ghosts may follow, with this rank's share of their entries.
    pub matrix: Sparse,
    /// What each entry may yet gain. It is empty if none has any, on any rank.
    pub(super) slack: Vec<f32>,
    pub rows: Numbering,
    /// For the ghosts that `matrix` names.
    pub halo: Arc<Halo>,
}

/// An entry on its way to another rank.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Remote {
    column: Id,
    value: f32,
}

/// Appends the row of each ghost in `halo` to the own ones, up to `rows` in all. Their columns join `columns`.
pub(super) fn append_ghost_rows(matrix: &mut Sparse, (halo, rows): (&Halo, usize), columns: &mut Numbering) {
    let remote = |&Entry { column, value }: &Entry| Remote { column: columns.id(column as usize), value };
    for (ghost, entries) in halo.fetch(|row, out| out.extend(matrix.row(row).iter().map(remote))) {
        matrix.resize(ghost);
        matrix.entries.extend(
            entries.into_iter().map(|Remote { column, value }| Entry { column: columns.number(column), value }),
        );
        matrix.end_row();
    }
    matrix.resize(rows);
    matrix.columns = columns.len();
}

/// The way up from a coarse level, for the own rows.
pub(super) struct Interpolation {
    pub matrix: Sparse,
    pub coarse: Numbering,
}

/// Gives owners to the `count` coarse rows that this rank has chosen. In the numbering that it returns they come
/// first, as own rows or as ghosts.
pub(super) fn place(fine: &Numbering, count: usize) -> Numbering {
    let (ranks, own) = (&fine.ranks, fine.ranks.own());
    let counts = ranks.concat(vec![count]);
    let all: usize = counts.iter().sum();
    let stride = (ranks.count() * LEAST_ROWS_ON_A_RANK).div_ceil(all.max(1)).next_power_of_two();
    let (owner, sum) =
        (own - own % stride, |from: usize, to: usize| counts[from..to.min(counts.len())].iter().sum::<usize>());
    let mut coarse = Numbering::new(ranks, if owner == own { sum(own, own + stride) } else { 0 }, all);
    if owner != own {
        (sum(owner, own)..sum(owner, own + 1)).for_each(|index| _ = coarse.number(Id::new(owner, index)));
    }
    coarse
}

/// An entry of an own row, to which another rank has something to add.
#[derive(Clone, Copy)]
pub(super) struct Share {
    pub entry: Entry,
    pub slack: f32,
}

/// Sends what `shares` gives for each ghost of `halo` to its owner. Returns what has come for own rows, in their order.
pub(super) fn collect_shares(
    halo: &Halo,
    rows: &mut Numbering,
    shares: impl Fn(usize) -> Vec<Share>,
) -> Vec<(usize, Share)> {
    let packed = |Share { entry, slack }| {
        let Id { rank, index } = rows.id(entry.column as usize);
        [rank, index, entry.value.to_bits(), slack.to_bits()]
    };
    let arrivals = halo.collect(|ghost, out| out.extend(shares(ghost).into_iter().map(packed)));
    let all = arrivals.into_iter().flat_map(|(row, shares)| shares.into_iter().map(move |share| (row, share)));
    let unpacked = |(row, [rank, index, value, slack]): (usize, [u32; 4])| {
        let entry = Entry { column: rows.number(Id { rank, index }), value: f32::from_bits(value) };
        (row, Share { entry, slack: f32::from_bits(slack) })
    };
    all.map(unpacked).collect()
}
