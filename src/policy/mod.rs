//! What `auto` means. This is pure logic: facts in, the next action out. It looks at the matrix, the
//! options and the iteration counts so far, and never at the clock, so runs repeat bit for bit.
//!
//! Start with [`Course`]. Every threshold of its choices is in `tuning.rs`.

mod ageing;
mod backoff;
mod course;
mod facts;
mod knowledge;
mod ladder;
mod placement;
#[cfg(test)]
mod tests;
mod tuning;

pub(crate) use course::{Action, Attempt, Course, Ending, Event};
pub(crate) use facts::{Facts, Hardware};
pub(crate) use knowledge::{Knowledge, Slot};
pub(crate) use ladder::Route;
pub(crate) use placement::{GpuState, gpu_pays, uses_threads};
