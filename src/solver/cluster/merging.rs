//! The rows of a group as one matrix.
//!
//! The cells are renumbered so that each group's are consecutive. Its driver then has an ordinary system with
//! global columns, which lies in shared memory as the solver wants it.

use std::hash::Hash;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::host::{Workers, headroom, take_front};
use crate::matrix::{Partition, Structure, Values};

pub(super) struct Grouping {
    /// That of each rank.
    pub drivers: Vec<usize>,
    /// Each rank's first cell, in the old numbering and in the new.
    old_firsts: Vec<usize>,
    pub firsts: Vec<usize>,
}

impl Grouping {
    /// From each rank's seat and number of cells. The ranks with none follow the first driver.
    pub fn new(seats: &[impl Eq + Hash], cells: &[usize]) -> Self {
        let (mut driver_of, first_driver) =
            (FxHashMap::default(), cells.iter().position(|&count| count > 0).unwrap_or(0));
        let driver =
            |rank: usize| if cells[rank] > 0 { *driver_of.entry(&seats[rank]).or_insert(rank) } else { first_driver };
        let (drivers, mut order) = (Vec::from_iter((0..cells.len()).map(driver)), Vec::from_iter(0..cells.len()));
        let firsts_in = |order: &[usize]| {
            let (mut firsts, mut next) = (vec![0; cells.len()], 0);
            order.iter().for_each(|&rank| (firsts[rank], next) = (next, next + cells[rank]));
            firsts
        };
        let old_firsts = firsts_in(&order);
        order.sort_by_key(|&rank| drivers[rank]);
        Self { firsts: firsts_in(&order), drivers, old_firsts }
    }

    /// Those of one driver, or the drivers themselves, rising.
    pub fn ranks_where(&self, holds: impl Fn(usize, usize) -> bool) -> Vec<usize> {
        (0..self.drivers.len()).filter(|&rank| holds(rank, self.drivers[rank])).collect()
    }

    /// The new number of each column of `structure`.
    fn columns(&self, structure: &Structure, partition: &Partition) -> Vec<u64> {
        let (owned, naming) = (partition.cells.owned, &structure.naming);
        let of_ghost = |ghost: usize| match naming.foreign().get(ghost) {
            Some(&name) => {
                let rank = self.old_firsts.partition_point(|&first| first as u64 <= name) - 1;
                self.firsts[rank] + name as usize - self.old_firsts[rank]
            }
            None => {
                let id = partition.cells.id(owned + ghost);
                self.firsts[id.rank as usize] + id.index as usize
            }
        };
        let first = self.firsts[partition.ranks().own()];
        (first..first + owned).chain((0..naming.ghosts()).map(of_ghost)).map(|number| number as u64).collect()
    }
}

/// Block CSR without its values.
#[derive(Serialize, Deserialize)]
pub(super) struct Rows {
    pub offsets: Vec<u64>,
    pub columns: Vec<u64>,
}

impl Rows {
    pub fn stacked<'a>(parts: impl Iterator<Item = &'a Self>) -> Self {
        let mut all = Self { offsets: vec![0], columns: Vec::new() };
        for part in parts {
            all.offsets.extend(part.offsets[1..].iter().map(|offset| offset + all.columns.len() as u64));
            all.columns.extend(&part.columns);
        }
        all
    }
}

/// The blocks that change their place within a row, so that its new columns rise: the row, where to, and from where.
pub(super) struct Moves(Vec<[u32; 3]>);

impl Moves {
    pub fn new(structure: &Structure, partition: &Partition, grouping: &Grouping) -> (Self, Rows) {
        let _headroom = headroom(48 * structure.pattern.columns.len() + 32 * partition.cells.len());
        let (pattern, numbers) = (&structure.pattern, grouping.columns(structure, partition));
        let (mut moves, mut columns, mut order) = (Vec::new(), Vec::with_capacity(pattern.columns.len()), Vec::new());
        for row in 0..pattern.rows() {
            order.extend(pattern.entries(row).map(|entry| (numbers[pattern.columns[entry] as usize], entry as u32)));
            order.sort_unstable();
            for (column, from) in order.drain(..) {
                moves.extend(Some([row as u32, columns.len() as u32, from]).filter(|&[_, to, from]| to != from));
                columns.push(column);
            }
        }
        (Self(moves), Rows { offsets: pattern.offsets.iter().map(|&offset| offset.into()).collect(), columns })
    }

    pub fn copy(&self, values: &Values, mut out: &mut [f64], workers: &Workers) {
        let (pattern, area) = (values.pattern, values.pattern.area());
        // The C library passes the cache by only for a very long copy, which is then a fifth quicker.
        let longest = pattern.columns.len().div_ceil(workers.count());
        let jobs: Vec<_> = if values.lie_in_place() {
            pattern.runs(0..pattern.rows(), longest).collect()
        } else {
            pattern.jobs().collect()
        };
        workers.map(
            jobs.into_iter().map(|rows| (take_front(&mut out, pattern.values_of(&rows).len()), rows)),
            |(out, rows)| {
                let (first, mut moved) = (pattern.offsets[rows.start], Vec::new());
                let [start, end] =
                    [rows.start, rows.end].map(|row| self.0.partition_point(|at| (at[0] as usize) < row));
                let block = |entry: u32| (entry - first) as usize * area..(entry + 1 - first) as usize * area;
                values.write_rows(rows, out);
                for in_row in self.0[start..end].chunk_by(|a, b| a[0] == b[0]) {
                    moved.clear();
                    in_row.iter().for_each(|&[.., from]| moved.extend_from_slice(&out[block(from)]));
                    in_row
                        .iter()
                        .zip(moved.chunks_exact(area))
                        .for_each(|(&[_, to, _], moved)| out[block(to)].copy_from_slice(moved));
                }
            },
        );
    }
}
