//! The ways between some ghosts and their owners.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use bytemuck::{Pod, cast_slice, pod_collect_to_vec, pod_read_unaligned};

use super::numbering::{Id, Numbering};
use super::post::Waiting;
use super::ranks::{Ranks, out_of_step};

/// For each of some ranks, the numbers of the rows that travel, in the order in which they do.
type Lists = [(usize, Vec<u32>)];

/// Only the ranks that share rows wait for each other.
#[derive(Default)]
pub(crate) struct Halo {
    ranks: Ranks,
    /// Own rows that are ghosts elsewhere.
    borders: Vec<(usize, Vec<u32>)>,
    ghosts: Vec<(usize, Vec<u32>)>,
}

impl Halo {
    /// From the number and the identity of each ghost. All ranks take part.
    pub fn new(ranks: &Ranks, ghosts: impl Iterator<Item = (usize, Id)>) -> Self {
        let mut by_owner = BTreeMap::<usize, (Vec<u32>, Vec<u32>)>::new();
        ghosts
            .for_each(|(number, id)| by_owner.entry(id.rank as usize).or_default().extend([(number as u32, id.index)]));
        let (ghosts, wanted) = by_owner.into_iter().map(|(rank, (here, there))| ((rank, here), (rank, there))).unzip();
        Self { ranks: ranks.clone(), borders: ranks.deliver(wanted), ghosts }
    }

    /// For the ghosts among `used`, which may repeat.
    pub fn of(numbering: &Numbering, used: impl Iterator<Item = usize>) -> Self {
        let mut is_used = vec![false; numbering.ghosts().len()];
        if !is_used.is_empty() {
            used.filter_map(|number| number.checked_sub(numbering.owned)).for_each(|ghost| is_used[ghost] = true);
        }
        let ghosts = (numbering.owned..).zip(numbering.ghosts().iter().copied()).zip(is_used);
        Self::new(&numbering.ranks, ghosts.filter_map(|(ghost, is_used)| is_used.then_some(ghost)))
    }

    pub fn is_empty(&self) -> bool {
        self.borders.is_empty() && self.ghosts.is_empty()
    }

    /// Gives each ghost its owner's values, of which a row has `width`.
    pub fn fill<T: Pod>(&self, values: &mut [T], width: usize) {
        self.send(&self.borders, values, width);
        self.receive(&self.ghosts, values, width, |ghost, value| *ghost = value);
    }

    /// Adds each ghost's value to its owner's, by rising ranks.
    pub fn add_to_owners<T: Pod + AddAssign>(&self, values: &mut [T], width: usize) {
        self.send(&self.ghosts, values, width);
        self.receive(&self.borders, values, width, T::add_assign);
    }

    /// Like [`fill`](Self::fill), but neighbours take turns to `decide` their values, knowing those of the turns before.
    /// The even ranks go first, and so on for each bit, which keeps chains of waiting ranks short.
    pub fn decide_in_turn<T: Pod>(&self, values: &mut [T], decide: impl FnOnce(&mut [T])) {
        let is_earlier = |(rank, _): &(usize, Vec<u32>)| rank.reverse_bits() < self.ranks.own().reverse_bits();
        let (earlier, later): (Vec<_>, Vec<_>) = self.ghosts.iter().cloned().partition(is_earlier);
        self.receive(&earlier, values, 1, |ghost, value| *ghost = value);
        decide(values);
        self.send(&self.borders, values, 1);
        self.receive(&later, values, 1, |ghost, value| *ghost = value);
    }

    /// For each ghost in rising order, the items that its owner's `list` gives for that row.
    pub fn fetch<T: Pod>(&self, list: impl Fn(usize, &mut Vec<T>)) -> Vec<(usize, Vec<T>)> {
        self.carry(&self.borders, &self.ghosts, list)
    }

    /// The other way: for own rows in rising order, what each rank's `list` gives for its ghost of that row.
    pub fn collect<T: Pod>(&self, list: impl Fn(usize, &mut Vec<T>)) -> Vec<(usize, Vec<T>)> {
        self.carry(&self.ghosts, &self.borders, list)
    }

    fn send<T: Pod>(&self, lists: &Lists, values: &[T], width: usize) {
        for (rank, rows) in lists {
            // With room for the envelope.
            let mut bytes = Vec::with_capacity(rows.len() * width * size_of::<T>() + 8);
            for value in rows.iter().flat_map(|&row| &values[row as usize * width..][..width]) {
                bytes.extend_from_slice(bytemuck::bytes_of(value));
            }
            self.ranks.send_bytes(*rank, bytes);
        }
    }

    fn receive<T: Pod>(&self, lists: &Lists, values: &mut [T], width: usize, take: impl Fn(&mut T, T)) {
        for (rank, rows) in lists {
            let bytes = self.ranks.receive_bytes(*rank, Waiting::Awake);
            if bytes.len() != rows.len() * width * size_of::<T>() {
                out_of_step();
            }
            for (&row, bytes) in rows.iter().zip(bytes.chunks_exact(width * size_of::<T>())) {
                let pairs = values[row as usize * width..].iter_mut().zip(bytes.chunks_exact(size_of::<T>()));
                pairs.for_each(|(value, bytes)| take(value, pod_read_unaligned(bytes)));
            }
        }
        self.ranks.flush();
    }

    fn carry<T: Pod>(&self, from: &Lists, to: &Lists, list: impl Fn(usize, &mut Vec<T>)) -> Vec<(usize, Vec<T>)> {
        for (rank, rows) in from {
            let (mut items, mut ends) = (Vec::new(), Vec::new());
            for &row in rows {
                list(row as usize, &mut items);
                ends.push(items.len() as u32);
            }
            self.ranks.send_bytes(*rank, [cast_slice::<_, u8>(&ends), cast_slice(&items)].concat());
        }
        let mut arrivals = Vec::new();
        for (rank, rows) in to {
            let bytes = self.ranks.receive_bytes(*rank, Waiting::Awake);
            let (ends, items) = bytes.split_at_checked(size_of_val(&rows[..])).unwrap_or_else(|| out_of_step());
            let mut start = 0;
            for (&row, end) in rows.iter().zip(pod_collect_to_vec::<_, u32>(ends)) {
                let end = end as usize * size_of::<T>();
                let own = items.get(std::mem::replace(&mut start, end)..end).unwrap_or_else(|| out_of_step());
                arrivals.push((row as usize, pod_collect_to_vec(own)));
            }
        }
        self.ranks.flush();
        arrivals.sort_by_key(|&(row, _)| row);
        arrivals
    }
}
