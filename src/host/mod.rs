//! The host's threads and memory.

mod cores;
mod crew;
mod groups;
mod memory;
mod process;
#[cfg(not(target_family = "wasm"))]
mod shared;
mod task;
mod workers;

pub(crate) use cores::Cores;
pub(crate) use groups::Groups;
#[cfg(feature = "io")]
pub(crate) use memory::on_huge_pages;
pub(crate) use memory::{OutOfMemory, zeros};
pub(crate) use process::Process;
#[cfg(not(target_family = "wasm"))]
pub(crate) use shared::SharedNumbers;
pub(crate) use task::{MaybeSend, Stamp, Task, yield_now};
pub(crate) use workers::{VECTOR_JOB, Workers, pieces, take_front};
