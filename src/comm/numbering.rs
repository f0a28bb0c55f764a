//! A rank's numbers for rows: first its own, and then its ghosts, which are other ranks' rows that it refers to.

use rustc_hash::FxHashMap;

use super::ranks::Ranks;

/// A row's owner, and that rank's number for it.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, bytemuck::Pod, bytemuck::Zeroable, serde::Serialize, serde::Deserialize,
)]
#[repr(C)]
pub(crate) struct Id {
    pub rank: u32,
    pub index: u32,
}

#[derive(Clone)]
pub(crate) struct Numbering {
    pub ranks: Ranks,
    pub owned: usize,
    /// What all ranks own.
    pub all: usize,
    ghosts: Vec<Id>,
    numbers: FxHashMap<Id, u32>,
}

impl Id {
    pub fn new(rank: usize, index: usize) -> Self {
        Self { rank: rank as u32, index: index as u32 }
    }
}

impl Numbering {
    /// With no ghosts yet.
    pub fn new(ranks: &Ranks, owned: usize, all: usize) -> Self {
        Self { ranks: ranks.clone(), owned, all, ghosts: Vec::new(), numbers: FxHashMap::default() }
    }

    pub fn len(&self) -> usize {
        self.owned + self.ghosts.len()
    }

    pub fn ghosts(&self) -> &[Id] {
        &self.ghosts
    }

    pub fn id(&self, number: usize) -> Id {
        number.checked_sub(self.owned).map_or(Id::new(self.ranks.own(), number), |ghost| self.ghosts[ghost])
    }

    pub fn find(&self, id: Id) -> Option<u32> {
        if id.rank as usize == self.ranks.own() { Some(id.index) } else { self.numbers.get(&id).copied() }
    }

    /// A row that is not known yet becomes the next ghost.
    pub fn number(&mut self, id: Id) -> u32 {
        self.find(id).unwrap_or_else(|| {
            let next = self.len() as u32;
            self.ghosts.push(id);
            self.numbers.insert(id, next);
            next
        })
    }
}
