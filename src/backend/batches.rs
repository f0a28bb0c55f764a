//! Queues a method's applications in batches, until the device says that it has stopped. The device
//! stops by itself at the exact application, so unless the host interrupts, their size changes no result.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use super::programs::{Job, Mode, Programs};
use super::remainders::Remainders;
use crate::algorithm::{Convergence, Stop};
use crate::host::yield_now;
use crate::matrix::Values;
use crate::model::DeviceResult;
use crate::program::Scalars;

/// Gets the count and the residual norm after each application, and returns whether to go on.
pub(super) trait Listener: FnMut(usize, f64) -> bool {}
impl<F: FnMut(usize, f64) -> bool> Listener for F {}

pub(super) struct Batches {
    mode: Mode,
    /// How many applications are worth queueing together.
    sizes: RangeInclusive<usize>,
    /// The latest that the device has sent.
    scalars: Scalars,
    queued: usize,
    pub done: usize,
    is_cancelled: bool,
}

impl Batches {
    pub fn new(mode: Mode, sizes: RangeInclusive<usize>, scalars: Scalars) -> Self {
        Self { mode, sizes, scalars, queued: 0, done: 0, is_cancelled: false }
    }

    /// Queues the applications before `end`.
    pub async fn queue(&mut self, programs: &mut Programs, end: usize) -> DeviceResult<()> {
        for index in std::mem::replace(&mut self.queued, end)..end {
            programs.run(Job::Application { index, mode: self.mode }).await?;
        }
        Ok(())
    }

    /// Takes in what the device has sent.
    pub fn hear(&mut self, convergence: &Convergence, scalars: Scalars, listener: &mut impl Listener) -> Stop {
        self.scalars = scalars;
        while self.done < self.scalars[convergence.applications] as usize {
            self.done += 1;
            self.is_cancelled |= !listener(self.done, convergence.norm_after(&self.scalars, self.done));
        }
        convergence.stop(&self.scalars)
    }

    /// How the pass has ended, given the device's own `stop`.
    pub fn ending(&self, stop: Stop) -> Stop {
        if self.is_cancelled { Stop::Interrupted } else { stop }
    }

    /// Runs until `pause` applications are done, if nothing stops it before. It can then be called again.
    pub async fn run(
        &mut self,
        programs: &mut Programs,
        (remainders, values): (&mut Remainders, &Values<'_>),
        pause: usize,
        mut listener: impl Listener,
    ) -> DeviceResult<Stop> {
        let (mut tickets, batches_ahead) = (VecDeque::new(), programs.device().traits().batches_ahead);
        loop {
            while tickets.len() < batches_ahead && self.queued < pause && !self.is_cancelled {
                let left = || {
                    programs
                        .operands
                        .convergence
                        .applications_left(&self.scalars)
                        .saturating_sub(self.queued - self.done)
                };
                let (&least, &most) = (self.sizes.start(), self.sizes.end());
                let end = pause.min(self.queued + if most > 1 { (left() / 3).clamp(least, most) } else { 1 });
                self.queue(programs, end).await?;
                tickets.push_back(programs.device().request_scalars().await?);
            }
            let Some(ticket) = tickets.pop_front() else { return Ok(self.ending(Stop::Running)) };
            remainders.send_a_part(programs.device(), values).await?;
            let scalars = programs.device().scalars(ticket).await?;
            match self.hear(&programs.operands.convergence, scalars, &mut listener) {
                Stop::Running => yield_now().await,
                stop => return Ok(self.ending(stop)),
            }
        }
    }
}
