//! The host's threads and memory.

mod crew;
mod groups;
mod memory;
mod process;
mod task;
mod workers;

pub(crate) use groups::Groups;
#[cfg(feature = "io")]
pub(crate) use memory::on_huge_pages;
pub(crate) use memory::zeros;
pub(crate) use process::Process;
pub(crate) use task::{MaybeSend, Stamp, Task, yield_now};
pub(crate) use workers::{VECTOR_JOB, Workers, pieces, take_front};
