//! Everything that is kept for one pattern.

use std::sync::{Arc, Mutex};

use web_time::Instant;

use super::slots::Slots;
use super::system::System;
use crate::comm::Ranks;
use crate::host::{Workers, zeros};
use crate::matrix::wells::Layout;
use crate::matrix::{Neighbours, Partition, Structure};
use crate::model::{InputError, Phase, Times};
use crate::policy::Knowledge;

pub(super) struct Analysis {
    pub partition: Arc<Partition>,
    neighbours: Option<Neighbours>,
    pub matrix: Structure,
    pub preconditioner_matrix: Option<Structure>,
    /// Room for each matrix's values, where they cannot be used in place.
    pub spare: [Mutex<Vec<f64>>; 2],
    /// Room for the true residual.
    pub residual: Vec<f64>,
    pub solution: Solution,
    /// That of the last step.
    pub well_layout: Arc<Layout>,
    pub knowledge: Knowledge,
    pub slots: Slots,
}

/// Room for a rank's solution with all its ghosts, of which the caller's array may have fewer.
#[derive(Default)]
pub(super) struct Solution(Vec<f64>);

impl Solution {
    /// The ghosts are filled if the `own` rows are given.
    pub fn starting_from(&mut self, own: Option<&[f64]>, partition: &Partition) -> &mut [f64] {
        if self.0.len() != partition.vector_length() {
            self.0 = zeros(partition.vector_length());
        }
        if let Some(own) = own {
            self.0[..own.len()].copy_from_slice(own);
            partition.fill_ghosts(&mut self.0);
        }
        &mut self.0
    }
}

impl Analysis {
    /// The one that is `kept`, unless it no longer describes the system on some rank.
    pub fn of<'a>(
        kept: &'a mut Option<Self>,
        system: &System,
        (workers, ranks): (&Workers, &Ranks),
        times: &mut Times,
    ) -> Result<&'a mut Self, InputError> {
        let neighbours = system.neighbours.map(Neighbours::new);
        let holds =
            |known: &Self| system.is_analysed || (known.neighbours == neighbours && known.describes(system, workers));
        if ranks.any(!kept.as_ref().is_some_and(holds)) {
            let start = Instant::now();
            *kept = Some(Self::new(system, neighbours, workers, ranks)?);
            times.add(Phase::Analyse, start.elapsed());
        }
        Ok(kept.as_mut().expect("it holds, or is new"))
    }

    fn new(
        system: &System,
        neighbours: Option<Neighbours>,
        workers: &Workers,
        ranks: &Ranks,
    ) -> Result<Self, InputError> {
        let (partition, naming) = Partition::new(ranks, &system.matrix, neighbours.as_ref())?;
        let other = system.preconditioner_matrix.map(|other| Structure::analyse(&other, naming.like(&other), workers));
        Ok(Self {
            partition: Arc::new(partition),
            neighbours,
            matrix: Structure::analyse(&system.matrix, naming, workers)?,
            preconditioner_matrix: other.transpose()?,
            spare: Default::default(),
            residual: Vec::new(),
            solution: Solution::default(),
            well_layout: Arc::default(),
            knowledge: Knowledge::default(),
            slots: Slots::default(),
        })
    }

    pub fn forget_backends(&mut self) {
        (self.knowledge, self.slots) = Default::default();
    }

    fn describes(&self, system: &System, workers: &Workers) -> bool {
        self.matrix.describes(&system.matrix, workers)
            && match (&self.preconditioner_matrix, &system.preconditioner_matrix) {
                (Some(structure), Some(matrix)) => structure.describes(matrix, workers),
                (known, given) => known.is_none() && given.is_none(),
            }
    }
}
