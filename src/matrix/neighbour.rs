//! What a rank with local columns says of its ghosts.

use super::indices::{Index, Indices};
use crate::comm::{Id, Ranks};
use crate::model::InputError;

/// The cells that this rank shares with one other; see [`System::neighbours`](crate::System::neighbours).
#[derive(Clone, Copy, Debug)]
pub struct Neighbour<'a> {
    rank: usize,
    send: Indices<'a>,
    receive: Indices<'a>,
}

impl<'a> Neighbour<'a> {
    /// `send` are own cells that `rank` has ghosts of, in the order of its `receive`. And `receive` are the
    /// ghosts here of its cells, in the order of its `send`.
    pub fn new(rank: usize, send: &'a [impl Index], receive: &'a [impl Index]) -> Self {
        Self { rank, send: Index::indices(send), receive: Index::indices(receive) }
    }

    pub(crate) fn ghosts(all: &[Self]) -> usize {
        all.iter().map(|neighbour| neighbour.receive.len()).sum()
    }
}

/// A copy of all a rank's neighbours, by rising ranks.
#[derive(PartialEq)]
pub(crate) struct Neighbours(Vec<(usize, [Vec<u32>; 2])>);

impl Neighbours {
    pub fn new(given: &[Neighbour]) -> Self {
        let mut all = Vec::from_iter(given.iter().map(|own| (own.rank, [own.send.narrowed(), own.receive.narrowed()])));
        all.sort_by_key(|&(rank, _)| rank);
        Self(all)
    }

    /// The cell that each ghost stands for, once both sides' lists are found to agree.
    pub(super) fn ghosts(&self, ranks: &Ranks, owned: usize) -> Result<Vec<Id>, InputError> {
        let mut ghosts = vec![None; self.0.iter().map(|(_, [_, receive])| receive.len()).sum()];
        self.check(ranks, owned, ghosts.len())?;
        let offers = ranks.deliver(self.0.iter().map(|(rank, [send, _])| (*rank, send.clone())).collect());
        let offer = |rank| offers.iter().find(|offer| offer.0 == rank).map_or(&[][..], |offer| &offer.1);
        let wanted = |rank| self.0.iter().find(|own| own.0 == rank).map_or(&[][..], |(_, [_, receive])| receive);
        let mut seen = rustc_hash::FxHashSet::default();
        for rank in self.0.iter().map(|own| own.0).chain(offers.iter().map(|offer| offer.0)) {
            let (sent, received) = (offer(rank).len(), wanted(rank).len());
            if sent != received {
                return refuse(rank, format!("it sends {sent} cells, but this rank's list receives {received}"));
            }
        }
        for (rank, [_, receive]) in &self.0 {
            for (&ghost, &cell) in receive.iter().zip(offer(*rank)) {
                let id = Id::new(*rank, cell as usize);
                if ghosts[ghost as usize - owned].replace(id).is_some() {
                    return refuse(*rank, format!("the ghost {ghost} is received twice"));
                } else if !seen.insert(id) {
                    return refuse(*rank, format!("it sends its cell {cell} twice"));
                }
            }
        }
        Ok(ghosts.into_iter().flatten().collect())
    }

    fn check(&self, ranks: &Ranks, owned: usize, ghosts: usize) -> Result<(), InputError> {
        for (at, &(rank, [ref send, ref receive])) in self.0.iter().enumerate() {
            let outside = |cells: &[u32], range: std::ops::Range<usize>| {
                cells.iter().position(|&cell| !range.contains(&(cell as usize)))
            };
            if rank >= ranks.count() || rank == ranks.own() {
                return refuse(rank, format!("that is not another of the {} ranks", ranks.count()));
            } else if at > 0 && self.0[at - 1].0 == rank {
                return refuse(rank, "it is listed twice".into());
            } else if let Some(at) = outside(send, 0..owned) {
                return refuse(rank, format!("entry {at} of the cells to send is not among the {owned} own cells"));
            } else if let Some(at) = outside(receive, owned..owned + ghosts) {
                return refuse(
                    rank,
                    format!(
                        "entry {at} of the cells to receive is not among the {ghosts} ghosts, which count from {owned}"
                    ),
                );
            }
        }
        Ok(())
    }
}

fn refuse<T>(rank: usize, cause: String) -> Result<T, InputError> {
    Err(InputError::Neighbour { rank, cause })
}
