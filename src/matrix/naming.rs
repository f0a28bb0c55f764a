//! How the caller names columns, and how those names become this rank's numbers.

use rustc_hash::FxHashSet;

use super::indices::Indices;
use super::view::Matrix;
use crate::host::headroom;

/// All counts are of cells. On one process, a column's name is its number.
#[derive(Clone)]
pub(crate) struct Naming {
    owned: u64,
    /// The name of the first own cell,
    first: u64,
    /// and that past the last cell which may be named.
    end: u64,
    /// The names of the ghosts, rising, unless those are their numbers.
    foreign: Option<Vec<u64>>,
}

impl Naming {
    pub fn local(owned: usize, ghosts: usize) -> Self {
        Self { owned: owned as u64, first: 0, end: (owned + ghosts) as u64, foreign: None }
    }

    /// The ghosts are the cells of other ranks that `matrix` names.
    pub fn global(matrix: &Matrix, first: usize, all: usize) -> Self {
        let mut naming = Self { first: first as u64, end: all as u64, ..Self::local(matrix.cells(), 0) };
        let (ratio, mut foreign) = (matrix.entries_in_a_cell() as i128, FxHashSet::default());
        let (own, named) = (first as i128 * ratio..(first + matrix.cells()) as i128 * ratio, 0..all as i128 * ratio);
        let (is_foreign, mut count) = (|column: i128| !own.contains(&column) && named.contains(&column), 0);
        matrix.columns.mapped(|column| count += usize::from(is_foreign(column)));
        let _headroom = headroom(40 * count.min(all));
        matrix.columns.mapped(|column| foreign.extend(is_foreign(column).then(|| (column / ratio) as u64)));
        naming.foreign.insert(Vec::from_iter(foreign)).sort_unstable();
        naming
    }

    /// For another matrix with the same rows.
    pub fn like(&self, matrix: &Matrix) -> Self {
        if self.foreign.is_some() { Self::global(matrix, self.first as usize, self.end as usize) } else { self.clone() }
    }

    pub fn foreign(&self) -> &[u64] {
        self.foreign.as_deref().unwrap_or_default()
    }

    pub fn ghosts(&self) -> usize {
        self.foreign.as_ref().map_or((self.end - self.owned) as usize, Vec::len)
    }

    /// How many cells may be named.
    pub fn range(&self) -> usize {
        self.end as usize
    }

    /// The names of this rank's own cells.
    pub fn own(&self) -> std::ops::Range<i128> {
        self.first.into()..(self.first + self.owned).into()
    }

    /// A cell has `ratio` of the `columns`. Those out of range get numbers past all ghosts.
    pub(super) fn numbers(&self, columns: Indices, ratio: usize) -> Vec<u32> {
        let Some(foreign) = &self.foreign else { return columns.narrowed() };
        let (ratio, own) = (ratio as u64, self.own());
        let own = own.start * i128::from(ratio)..own.end * i128::from(ratio);
        let ghost =
            |name: u64| Some((self.owned + foreign.binary_search(&(name / ratio)).ok()? as u64) * ratio + name % ratio);
        columns.mapped(|name| match own.contains(&name) {
            true => (name - own.start) as u32,
            false => u64::try_from(name).ok().and_then(ghost).map_or(u32::MAX, |number| number as u32),
        })
    }

    #[inline(always)]
    pub(super) fn name(&self, number: u32, ratio: usize) -> u64 {
        let (number, ratio) = (u64::from(number), ratio as u64);
        match (&self.foreign, number.checked_sub(self.owned * ratio)) {
            (Some(foreign), Some(past)) => foreign[(past / ratio) as usize] * ratio + past % ratio,
            _ => self.first * ratio + number,
        }
    }

    pub(super) fn is_global(&self) -> bool {
        self.foreign.is_some()
    }
}
