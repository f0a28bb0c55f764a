//! The rank that drives a group's GPU, and what passes between it and the others.

use std::ops::{ControlFlow, Range};
use std::sync::{Mutex, PoisonError};

use pollster::block_on;
use serde::{Deserialize, Serialize};

use super::merging::Rows;
use crate::comm::{Ranks, Waiting};
use crate::host::{Workers, take_front};
use crate::matrix::Matrix;
use crate::matrix::wells::OwnedWell;
use crate::model::{Progress, Report, Result};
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

/// From the driver. A member answers all but the last with whether to go on.
#[derive(Serialize, Deserialize)]
pub(super) enum Notice {
    Progress(Progress),
    Iterate,
    /// Without a report, the input was refused.
    Done(Option<Box<Report>>),
}

pub(super) struct Driver {
    pub kept: Kept,
    /// With the cores of all members.
    pub workers: Workers,
    /// The driver is among them.
    pub members: Vec<usize>,
    /// Of the matrix, and of the preconditioner's if there is one.
    pub rows: Vec<Rows>,
    pub places: Places,
}

impl Driver {
    /// `parcel` is the driver's own.
    pub fn step(&mut self, ranks: &Ranks, request: Request, (parcel, memory): (Parcel, &mut [f64])) -> Result<Report> {
        let (given, mut own) = (request.system, Some(parcel));
        let receive = |&rank: &usize| {
            (rank, own.take_if(|_| rank == ranks.own()).unwrap_or_else(|| ranks.receive(rank, Waiting::Awake)))
        };
        let parcels = Vec::from_iter(self.members.iter().map(receive));
        // The others hear first, because the callers' own functions may wait for each other.
        let tell = |notice: Notice, listens: fn(&Parcel) -> bool, hear: &dyn Fn() -> bool| {
            let listeners = parcels.iter().filter(|(rank, parcel)| *rank != ranks.own() && listens(parcel));
            listeners.clone().for_each(|&(rank, _)| ranks.send(rank, &notice));
            listeners.fold(hear(), |goes_on, &(rank, _)| ranks.receive::<bool>(rank, Waiting::Awake) && goes_on)
        };
        let Arrays { values, rhs, weights, x, iterate } = self.places.arrays(memory);
        let monitor = |progress: Progress| {
            let hear = || given.monitor.is_none_or(|monitor| monitor(progress).is_continue());
            let all_go_on = tell(Notice::Progress(progress), |parcel| parcel.has_monitor, &hear);
            if all_go_on { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        let iterate = Mutex::new(iterate);
        let viewer = |x: &[f64]| {
            iterate.lock().unwrap_or_else(PoisonError::into_inner).copy_from_slice(x);
            tell(Notice::Iterate, |parcel| parcel.has_viewer, &|| {
                // No member with rows comes before the driver.
                given.viewer.iter().for_each(|viewer| viewer(&x[..request.rhs.len()]));
                true
            });
        };

        let matrix = |at: usize| {
            Matrix::from_bsr(given.matrix.block_size(), &self.rows[at].offsets, &self.rows[at].columns, values[at])
        };
        let wells = Vec::from_iter(parcels.iter().flat_map(|(_, parcel)| parcel.wells.iter().map(OwnedWell::view)));
        let system = System {
            matrix: matrix(0)?,
            wells: &wells,
            neighbours: None,
            is_analysed: true,
            weights: given.weights.map(|_| &*weights),
            preconditioner_matrix: given.preconditioner_matrix.map(|_| matrix(1)).transpose()?,
            monitor: parcels.iter().any(|(_, parcel)| parcel.has_monitor).then_some(&monitor),
            viewer: parcels.iter().any(|(_, parcel)| parcel.has_viewer).then_some(&viewer),
            ..given
        };
        let workers = system.workers(&self.workers);
        workers.drive(|| block_on(self.kept.step(Request { workers, system, rhs, ..request }, x)))
    }

    pub fn others(&self, ranks: &Ranks) -> impl Iterator<Item = usize> {
        self.members.iter().copied().filter(|&rank| rank != ranks.own())
    }
}
