//! Sorts the messages that arrive, and ends a wait when another rank has given up.

use std::collections::VecDeque;
use std::io;
use std::panic::resume_unwind;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::communicator::Communicator;

/// Looks between two offers of the core to others.
const SPINS: usize = 128;
const NAP: Duration = Duration::from_micros(50);

/// Unwinds from a wait, when another rank has given up.
pub(super) struct Interrupted;
/// Unwinds when a message cannot be carried or read.
pub(super) struct Broken(pub io::Error);

pub(super) fn broken(cause: impl ToString) -> ! {
    lost(io::Error::other(cause.to_string()))
}

fn lost(cause: io::Error) -> ! {
    resume_unwind(Box::new(Broken(cause)))
}

#[derive(Clone, Copy)]
pub(crate) enum Waiting<'a> {
    Awake,
    /// The core is left to others.
    Asleep,
    /// Likewise, until the sender rings.
    For(&'a dyn Fn()),
}

/// Sets of ranks do not see each other's messages. Within a set, the epoch counts its meetings.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Channel {
    pub set: u8,
    pub epoch: u32,
}

struct Message {
    body: Vec<u8>,
    /// It is the sender's last in its epoch.
    is_farewell: bool,
}

pub(super) struct Post {
    communicator: Box<dyn Communicator>,
    /// By set and sender.
    inboxes: FxHashMap<(u8, usize), VecDeque<Message>>,
    /// Where farewells have arrived. A rank that is ahead may give up an epoch that has not begun here.
    given_up: Vec<Channel>,
}

impl Post {
    pub fn new(communicator: Box<dyn Communicator>) -> Self {
        Self { communicator, inboxes: FxHashMap::default(), given_up: Vec::new() }
    }

    pub fn send(&mut self, channel: Channel, to: usize, mut body: Vec<u8>, is_farewell: bool) {
        body.extend(channel.epoch.to_le_bytes().into_iter().chain([channel.set, is_farewell.into()]));
        self.communicator.send(to, body).unwrap_or_else(|cause| lost(cause));
    }

    pub fn receive(&mut self, channel: Channel, from: usize, waiting: Waiting) -> Vec<u8> {
        loop {
            if self.given_up.contains(&channel) || self.is_abandoned(channel) {
                resume_unwind(Box::new(Interrupted));
            }
            match self.take(channel, from) {
                Some(message) => return message.body,
                None => self.wait(waiting),
            }
        }
    }

    /// The farewell of each of `senders`. What they sent before it is dropped, so the next epoch starts clean.
    pub fn farewells(&mut self, channel: Channel, senders: impl Iterator<Item = usize>) -> Vec<Vec<u8>> {
        let farewell = |from: usize| loop {
            match self.take(channel, from) {
                Some(Message { body, is_farewell: true }) => return body,
                Some(_) => {}
                None if self.is_abandoned(channel) => resume_unwind(Box::new(Interrupted)),
                None => self.wait(Waiting::Asleep),
            }
        };
        let all = senders.map(farewell).collect();
        self.given_up.retain(|&other| other != channel && other.set <= channel.set);
        self.inboxes.retain(|&(set, _), _| set <= channel.set);
        all
    }

    pub fn flush(&mut self) {
        self.communicator.flush().unwrap_or_else(|cause| lost(cause));
    }

    /// A subset is of no more use once the whole has been given up, since some of its ranks may never come.
    fn is_abandoned(&self, channel: Channel) -> bool {
        self.given_up.iter().any(|other| other.set < channel.set)
    }

    fn take(&mut self, channel: Channel, from: usize) -> Option<Message> {
        self.inboxes.get_mut(&(channel.set, from))?.pop_front()
    }

    /// For one more message, from anyone.
    fn wait(&mut self, waiting: Waiting) {
        let mut looks = 0;
        let (from, mut body) = loop {
            looks += 1;
            match (self.communicator.try_receive().unwrap_or_else(|cause| lost(cause)), waiting) {
                (Some(arrival), _) => break arrival,
                (None, Waiting::Awake) if looks % SPINS == 0 => std::thread::yield_now(),
                // MPI may take one look to notice a message, and another to hand it over.
                (None, Waiting::Asleep) if looks % 2 == 0 => std::thread::sleep(NAP),
                (None, Waiting::For(bell)) if looks % 2 == 0 => bell(),
                (None, _) => {}
            }
        };
        let Some((rest, &[a, b, c, d, set, is_farewell])) = body.split_last_chunk() else {
            broken(format!("a message from rank {from} is not this solver's"))
        };
        body.truncate(rest.len());
        let (channel, is_farewell) = (Channel { set, epoch: u32::from_le_bytes([a, b, c, d]) }, is_farewell != 0);
        if is_farewell && !self.given_up.contains(&channel) {
            self.given_up.push(channel);
        }
        self.inboxes.entry((set, from)).or_default().push_back(Message { body, is_farewell });
    }
}
