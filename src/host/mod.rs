//! The host's threads and memory.

#[cfg(not(target_family = "wasm"))]
mod bell;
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
pub(crate) use memory::{OutOfMemory, headroom, zeros};
pub(crate) use process::Process;
pub(crate) use task::{MaybeSend, Stamp, Task, yield_now};
pub(crate) use workers::{VECTOR_JOB, Workers, pieces, take_front};
#[cfg(not(target_family = "wasm"))]
pub(crate) use {
    bell::Bell,
    shared::{Key, SharedNumbers},
};
