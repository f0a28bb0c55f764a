//! Queues a method's applications in batches, until the device says that it has stopped. The device
//! stops by itself at the exact application, so the size of the batches changes no result.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use super::programs::{Job, Mode, Programs};
use crate::algorithm::Stop;
use crate::host::yield_now;
use crate::model::DeviceResult;
use crate::program::Scalars;

pub(super) struct Batches {
    pub mode: Mode,
    /// How many applications are worth queueing together.
    pub sizes: RangeInclusive<usize>,
    /// The latest that the device has sent.
    pub scalars: Scalars,
    pub done: usize,
}

impl Batches {
    /// Runs until `pause` applications are done, if nothing stops it before. It can then be called again.
    /// `hear` gets the count and the residual norm after each, and returns whether to go on.
    pub async fn run(
        &mut self,
        programs: &mut Programs,
        pause: usize,
        mut hear: impl FnMut(usize, f64) -> bool,
    ) -> DeviceResult<Stop> {
        let (mut queued, mut tickets, mut is_cancelled) = (self.done, VecDeque::new(), false);
        let batches_ahead = programs.device().traits().batches_ahead;
        loop {
            while tickets.len() < batches_ahead && queued < pause && !is_cancelled {
                let left = || {
                    programs.operands.convergence.applications_left(&self.scalars).saturating_sub(queued - self.done)
                };
                let (&least, &most) = (self.sizes.start(), self.sizes.end());
                let end = pause.min(queued + if most > 1 { (left() / 3).clamp(least, most) } else { 1 });
                for index in std::mem::replace(&mut queued, end)..end {
                    programs.run(Job::Application { index, mode: self.mode }).await?;
                }
                tickets.push_back(programs.device().request_scalars().await?);
            }
            let Some(ticket) = tickets.pop_front() else {
                return Ok(if is_cancelled { Stop::Cancelled } else { Stop::Running });
            };
            self.scalars = programs.device().scalars(ticket).await?;
            let convergence = &programs.operands.convergence;
            while self.done < self.scalars[convergence.applications] as usize {
                self.done += 1;
                is_cancelled |= !hear(self.done, convergence.norm_after(&self.scalars, self.done));
            }
            match convergence.stop(&self.scalars) {
                Stop::Running => yield_now().await,
                stop => return Ok(if is_cancelled { Stop::Cancelled } else { stop }),
            }
        }
    }
}
