//! The numbers of one step, checked, and borrowed until it ends.

use std::sync::Arc;

use super::partition::Partition;
use super::sample::Sample;
use super::values::Values;
use super::wells::WellSet;
use crate::comm::{Id, Ranks};
use crate::host::Workers;
use crate::model::Viewer;

#[derive(Clone, Copy)]
pub(crate) struct Step<'a> {
    pub partition: &'a Arc<Partition>,
    pub matrix: &'a Values<'a>,
    pub sample: &'a Sample,
    pub wells: &'a Arc<WellSet>,
    /// The split wells that a lower rank leads, and each one's row in that rank's pressure system.
    pub led_elsewhere: &'a [(usize, Id)],
    pub rhs: &'a [f64],
    pub rhs_norm: f64,
    /// What the smoother is built from, if not `matrix`.
    pub preconditioner_matrix: Option<&'a Values<'a>>,
    pub weights: Option<&'a [f64]>,
    pub viewer: Option<&'a Viewer<'a>>,
    pub workers: &'a Workers,
}

impl Step<'_> {
    pub fn ranks(&self) -> &Ranks {
        self.partition.ranks()
    }

    /// Runs both side by side, unless they may have to talk to other ranks, which only this thread does.
    pub fn join<A, B: Send>(&self, first: impl FnOnce() -> A, second: impl FnOnce() -> B + Send) -> (A, B) {
        if self.ranks().are_several() { (first(), second()) } else { self.workers.join(first, second) }
    }
}
