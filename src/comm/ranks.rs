//! A set of ranks, and what they compute together. Each makes the same calls in the same order.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::communicator::Communicator;
use super::post::{Channel, Post, Waiting, broken};

pub(crate) trait Letter: Serialize + DeserializeOwned {}
impl<T: Serialize + DeserializeOwned> Letter for T {}

/// The default is one process on its own, for which every call is free.
#[derive(Clone, Default)]
pub(crate) struct Ranks(Option<Arc<Set>>);

struct Set {
    post: Arc<Mutex<Post>>,
    number: u8,
    epoch: AtomicU32,
    /// The communicator's number for each.
    members: Vec<usize>,
    own: usize,
}

impl Ranks {
    pub fn new(communicator: Box<dyn Communicator>) -> Self {
        let (members, own) = ((0..communicator.size()).collect(), communicator.rank());
        Self::of(Arc::new(Mutex::new(Post::new(communicator))), 0, members, own)
    }

    /// Some of these ranks, in rising order and with this one among them. One subset may be in use at a time.
    pub fn subset(&self, members: &[usize]) -> Self {
        let (set, own) = (self.set(), members.partition_point(|&rank| rank < self.own()));
        Self::of(Arc::clone(&set.post), set.number + 1, members.iter().map(|&rank| set.members[rank]).collect(), own)
    }

    fn of(post: Arc<Mutex<Post>>, number: u8, members: Vec<usize>, own: usize) -> Self {
        Self((members.len() > 1).then(|| Arc::new(Set { post, number, epoch: 0.into(), members, own })))
    }

    pub fn count(&self) -> usize {
        self.0.as_ref().map_or(1, |set| set.members.len())
    }

    pub fn own(&self) -> usize {
        self.0.as_ref().map_or(0, |set| set.own)
    }

    pub fn are_several(&self) -> bool {
        self.0.is_some()
    }

    /// The number by which the caller knows this rank.
    pub(super) fn name(&self) -> Option<usize> {
        self.0.as_ref().map(|set| set.members[set.own])
    }

    pub fn send(&self, to: usize, letter: &impl Serialize) {
        self.send_bytes(to, encoded(letter));
    }

    pub fn receive<T: Letter>(&self, from: usize, waiting: Waiting) -> T {
        decoded(&self.receive_bytes(from, waiting))
    }

    /// This rank is among the `senders`, and has its `own` letter at hand.
    pub fn receive_from_each<T: Letter>(&self, senders: &[usize], own: T) -> Vec<T> {
        let mut own = Some(own);
        let letter =
            |&rank: &usize| own.take_if(|_| rank == self.own()).unwrap_or_else(|| self.receive(rank, Waiting::Awake));
        senders.iter().map(letter).collect()
    }

    /// Call it before any long work. MPI moves a large message only while its sender attends, so the receiver would
    /// otherwise wait for that work to end.
    pub fn flush(&self) {
        self.0.iter().for_each(|set| set.post().0.flush());
    }

    pub(super) fn send_bytes(&self, to: usize, bytes: Vec<u8>) {
        let (mut post, channel) = self.set().post();
        post.send(channel, self.set().members[to], bytes, false);
    }

    pub(super) fn receive_bytes(&self, from: usize, waiting: Waiting) -> Vec<u8> {
        let (mut post, channel) = self.set().post();
        post.receive(channel, self.set().members[from], waiting)
    }

    /// Combines all ranks' values by recursive doubling. The lower ranks are always on the left, and the
    /// tree is fixed, so every rank gets the same bits in every run.
    pub fn reduce<T: Letter>(&self, mut value: T, combine: impl Fn(T, T) -> T) -> T {
        let (own, places) = (self.own(), 1 << self.count().ilog2());
        // The first ranks pair up, so that a power of two is left.
        let (pairs, receive) = (self.count() - places, |from| self.receive::<T>(from, Waiting::Awake));
        let is_paired = own < 2 * pairs;
        if is_paired && own % 2 == 1 {
            self.send(own - 1, &value);
            return receive(own - 1);
        } else if is_paired {
            value = combine(value, receive(own + 1));
        }
        let place = own - pairs.min(own / 2);
        for other in (0..places.ilog2()).map(|bit| place ^ (1 << bit)).map(|place| place + pairs.min(place)) {
            self.send(other, &value);
            value = if other < own { combine(receive(other), value) } else { combine(value, receive(other)) };
        }
        if is_paired {
            self.send(own + 1, &value);
        }
        self.flush();
        value
    }

    pub fn any(&self, holds: bool) -> bool {
        self.reduce(holds, |a, b| a || b)
    }

    pub fn sum<T: Letter + std::ops::Add<Output = T>>(&self, part: T) -> T {
        self.reduce(part, T::add)
    }

    pub fn sums(&self, parts: Vec<f64>) -> Vec<f64> {
        self.reduce(parts, |a, b| a.into_iter().zip(b).map(|(a, b)| a + b).collect())
    }

    pub fn max(&self, value: f64) -> f64 {
        self.reduce(value, f64::max)
    }

    /// That of the lowest rank.
    pub fn first<T: Letter>(&self, value: T) -> T {
        self.reduce(value, |first, _| first)
    }

    /// All ranks' items, in their order.
    pub fn concat<T: Letter>(&self, items: Vec<T>) -> Vec<T> {
        self.reduce(items, |a, b| a.into_iter().chain(b).collect())
    }

    /// Sends a letter to each of some other ranks, which do not know that they get one. Returns those for this
    /// rank by rising senders. Word of each letter travels first, in log n steps (Bruck and others, 1997).
    pub fn deliver<T: Letter>(&self, letters: Vec<(usize, T)>) -> Vec<(usize, T)> {
        let (own, count) = (self.own(), self.count());
        let mut notices: Vec<[usize; 2]> = letters.iter().map(|&(to, _)| [own, to]).collect();
        for stride in (0..count.next_power_of_two().ilog2()).map(|bit| 1 << bit) {
            let onward: Vec<_> =
                notices.extract_if(.., |[_, to]| ((*to + count - own) % count) & stride != 0).collect();
            self.send((own + stride) % count, &onward);
            notices.extend(self.receive::<Vec<[usize; 2]>>((own + count - stride) % count, Waiting::Awake));
        }
        letters.iter().for_each(|(to, letter)| self.send(*to, letter));
        notices.sort_unstable();
        let arrivals = notices.into_iter().map(|[from, _]| (from, self.receive(from, Waiting::Awake))).collect();
        self.flush();
        arrivals
    }

    /// Returns once all have come, none having given up.
    pub(super) fn meet(&self) {
        self.reduce((), |(), ()| ());
        self.0.iter().for_each(|set| set.end_epoch());
    }

    /// Gives this epoch up, and waits for all others to. Returns everybody's last word.
    pub(super) fn give_up<T: Letter>(&self, word: T) -> Vec<T> {
        let Some(set) = &self.0 else { return vec![word] };
        let (mut post, channel) = set.post();
        let others = || set.members.iter().copied().filter(|&rank| rank != set.members[set.own]);
        others().for_each(|rank| post.send(channel, rank, encoded(&word), true));
        let mut words: Vec<T> = post.farewells(channel, others()).iter().map(|bytes| decoded(bytes)).collect();
        words.insert(set.own, word);
        drop(post);
        set.end_epoch();
        self.flush();
        words
    }

    fn set(&self) -> &Set {
        self.0.as_ref().expect("one process has nobody to write to")
    }
}

impl Set {
    fn post(&self) -> (MutexGuard<'_, Post>, Channel) {
        let channel = Channel { set: self.number, epoch: self.epoch.load(Relaxed) };
        (self.post.lock().unwrap_or_else(PoisonError::into_inner), channel)
    }

    fn end_epoch(&self) {
        self.epoch.fetch_add(1, Relaxed);
    }
}

fn encoded(letter: &impl Serialize) -> Vec<u8> {
    postcard::to_extend(letter, Vec::with_capacity(64)).unwrap_or_else(|cause| broken(cause))
}

fn decoded<T: Letter>(bytes: &[u8]) -> T {
    match postcard::take_from_bytes(bytes) {
        Ok((letter, [])) => letter,
        _ => out_of_step(),
    }
}

pub(super) fn out_of_step() -> ! {
    broken("the ranks are not making the same calls")
}
