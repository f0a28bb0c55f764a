//! Everything that is kept for one pattern.

use std::sync::{Arc, Mutex};

use super::slots::Slots;
use super::system::System;
use crate::host::Workers;
use crate::matrix::Structure;
use crate::matrix::wells::Layout;
use crate::model::InputError;
use crate::policy::Knowledge;

pub(super) struct Analysis {
    pub matrix: Structure,
    pub preconditioner_matrix: Option<Structure>,
    /// Room for each matrix's values, where they cannot be used in place.
    pub spare: [Mutex<Vec<f64>>; 2],
    /// Room for the true residual.
    pub residual: Vec<f64>,
    /// That of the last step.
    pub well_layout: Arc<Layout>,
    pub knowledge: Knowledge,
    pub slots: Slots,
}

impl Analysis {
    pub fn new(system: &System, workers: &Workers) -> Result<Self, InputError> {
        Ok(Self {
            matrix: Structure::analyse(&system.matrix, workers)?,
            preconditioner_matrix: system
                .preconditioner_matrix
                .map(|matrix| Structure::analyse(&matrix, workers))
                .transpose()?,
            spare: Default::default(),
            residual: Vec::new(),
            well_layout: Arc::default(),
            knowledge: Knowledge::default(),
            slots: Slots::default(),
        })
    }

    pub fn forget_backends(&mut self) {
        (self.knowledge, self.slots) = Default::default();
    }

    pub fn describes(&self, system: &System, workers: &Workers) -> bool {
        self.matrix.describes(&system.matrix, workers)
            && match (&self.preconditioner_matrix, &system.preconditioner_matrix) {
                (Some(structure), Some(matrix)) => structure.describes(matrix, workers),
                (known, given) => known.is_none() && given.is_none(),
            }
    }
}
