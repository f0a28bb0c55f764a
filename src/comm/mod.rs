//! The ranks that share a system. All that they do together is built on messages from one to another.

mod communicator;
mod halo;
mod numbering;
mod outcome;
mod post;
mod ranks;

pub use communicator::Communicator;
pub(crate) use halo::Halo;
pub(crate) use numbering::{Id, Numbering};
pub(crate) use post::Waiting;
pub(crate) use ranks::Ranks;
