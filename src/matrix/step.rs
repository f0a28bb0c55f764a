//! The numbers of one step, checked, and borrowed until it ends.

use std::sync::Arc;

use super::sample::Sample;
use super::values::Values;
use super::wells::WellSet;
use crate::host::Workers;
use crate::model::Viewer;

#[derive(Clone, Copy)]
pub(crate) struct Step<'a> {
    pub matrix: &'a Values<'a>,
    pub sample: &'a Sample,
    pub wells: &'a Arc<WellSet>,
    pub rhs: &'a [f64],
    pub rhs_norm: f64,
    /// What the smoother is built from, if not `matrix`.
    pub preconditioner_matrix: Option<&'a Values<'a>>,
    pub weights: Option<&'a [f64]>,
    pub viewer: Option<&'a Viewer<'a>>,
    pub workers: &'a Workers,
}
