//! The rank that drives a group's GPU, and what passes between it and the others.

use std::mem::take;
use std::ops::{ControlFlow, Range};
use std::sync::{Mutex, MutexGuard, PoisonError};

use pollster::block_on;
use serde::{Deserialize, Serialize};

use super::merging::Rows;
use crate::comm::{Ranks, Waiting};
use crate::host::{Bell, Workers, take_front};
use crate::matrix::Matrix;
use crate::matrix::wells::OwnedWell;
use crate::model::{Error, Progress, Report, Result};
use crate::solver::step::{Kept, Request};
use crate::solver::system::System;

/// Where some rows' numbers lie in the shared memory, in rising order. See [`Arrays`].
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Places(pub [Range<usize>; 6]);

pub(super) struct Arrays<'a> {
    /// Of the matrix, and of the preconditioner's.
    pub values: [&'a mut [f64]; 2],
    pub rhs: &'a mut [f64],
    pub weights: &'a mut [f64],
    pub x: &'a mut [f64],
    /// For viewers.
    pub iterate: &'a mut [f64],
}

impl Places {
    /// Those of each member, from the lengths of its arrays, and those of all together.
    pub fn of(lengths: &[[usize; 6]]) -> (Vec<Self>, Self) {
        let (mut members, mut next) = (vec![Self(Default::default()); lengths.len()], 0);
        let whole = std::array::from_fn(|array| {
            let first = next;
            for (places, lengths) in members.iter_mut().zip(lengths) {
                (places.0[array], next) = (next..next + lengths[array], next + lengths[array]);
            }
            first..next
        });
        (members, Self(whole))
    }

    pub fn end(&self) -> usize {
        self.0.last().map_or(0, |last| last.end)
    }

    pub fn arrays<'a>(&self, memory: &'a mut [f64]) -> Arrays<'a> {
        let (mut rest, mut done) = (memory, 0);
        let [values, other_values, rhs, weights, x, iterate] = self.0.clone().map(|place| {
            let skipped = place.start - std::mem::replace(&mut done, place.end);
            &mut take_front(&mut rest, skipped + place.len())[skipped..]
        });
        Arrays { values: [values, other_values], rhs, weights, x, iterate }
    }
}

/// From a member, once its numbers are in the shared memory.
#[derive(Serialize, Deserialize)]
pub(super) struct Parcel {
    /// With the new numbers of their cells.
    pub wells: Vec<OwnedWell>,
    pub has_monitor: bool,
    pub has_viewer: bool,
}

/// Monitors hear of so many steps of progress at once, since waking the members costs about an iteration.
const PROGRESS_IN_A_NOTICE: usize = 16;

/// From the driver. Unless it has an `end`, a member answers it with whether to go on.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Notice {
    progress: Vec<Progress>,
    /// The shared memory has a new one.
    has_iterate: bool,
    /// Without a report, the input was refused.
    pub end: Option<Option<Report>>,
}

impl Notice {
    /// Tells this rank's caller, and returns whether to go on.
    pub fn pass_on(&self, system: &System, iterate: &[f64]) -> bool {
        let heard = self.progress.iter().filter_map(|&progress| system.monitor.map(|monitor| monitor(progress)));
        let goes_on = heard.filter(ControlFlow::is_break).count() == 0;
        system.viewer.filter(|_| self.has_iterate).iter().for_each(|viewer| viewer(iterate));
        goes_on
    }
}

pub(super) struct GroupDriver {
    pub kept: Kept,
    /// With the cores of all members.
    pub workers: Workers,
    /// The driver is among them.
    pub members: Vec<usize>,
    /// Of the matrix, and of the preconditioner's if there is one.
    pub rows: Vec<Rows>,
    pub places: Places,
}

impl GroupDriver {
    /// `parcel` is the driver's own. There is no report if the input is refused.
    pub fn step(
        &mut self,
        ranks: &Ranks,
        request: Request,
        parcel: Parcel,
        (bells, memory): (&[Bell], &mut [f64]),
    ) -> Result<Option<Report>> {
        let (given, parcels) = (request.system, ranks.receive_from_each(&self.members, parcel));
        let others = || self.members.iter().zip(bells).filter(|(rank, _)| **rank != ranks.own());
        // The others hear first, because the callers' own functions may wait for each other.
        let tell = |notice: &Notice, iterate: &[f64]| {
            for (&rank, bell) in others() {
                ranks.send(rank, notice);
                bell.ring();
            }
            ranks.flush();
            notice.pass_on(&given, iterate)
        };
        let ask = |notice: Notice, iterate: &[f64]| {
            others().fold(tell(&notice, iterate), |goes_on, (&rank, _)| ranks.receive(rank, Waiting::Awake) && goes_on)
        };
        let Arrays { values, rhs, weights, x, iterate } = self.places.arrays(memory);
        // The progress that has not been told yet, and whether to go on.
        let (news, iterate) = (Mutex::new((Vec::new(), true)), Mutex::new(iterate));
        let monitor = |progress: Progress| {
            let (untold, goes_on) = &mut *locked(&news);
            untold.push(progress);
            if untold.len() == PROGRESS_IN_A_NOTICE {
                *goes_on &= ask(Notice { progress: take(untold), ..Notice::default() }, &[]);
            }
            if *goes_on { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        let viewer = |x: &[f64]| {
            let (untold, goes_on) = &mut *locked(&news);
            locked(&iterate).copy_from_slice(x);
            // No member with rows comes before the driver.
            *goes_on &= ask(Notice { progress: take(untold), has_iterate: true, end: None }, &x[..request.rhs.len()]);
        };

        let matrix = |at: usize| {
            Matrix::from_bsr(given.matrix.block_size(), &self.rows[at].offsets, &self.rows[at].columns, values[at])
        };
        let wells = Vec::from_iter(parcels.iter().flat_map(|parcel| parcel.wells.iter().map(OwnedWell::view)));
        let system = System {
            matrix: matrix(0)?,
            wells: &wells,
            neighbours: None,
            is_analysed: true,
            weights: given.weights.map(|_| &*weights),
            preconditioner_matrix: given.preconditioner_matrix.map(|_| matrix(1)).transpose()?,
            monitor: parcels.iter().any(|parcel| parcel.has_monitor).then_some(&monitor),
            viewer: parcels.iter().any(|parcel| parcel.has_viewer).then_some(&viewer),
            ..given
        };
        let workers = system.workers(&self.workers);
        let report = match workers.drive(|| block_on(self.kept.step(Request { workers, system, rhs, ..request }, x))) {
            Err(Error::Input(_)) => None,
            other => Some(other?),
        };
        let notice = Notice { progress: take(&mut locked(&news).0), has_iterate: false, end: Some(report) };
        tell(&notice, &[]);
        Ok(notice.end.flatten())
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
