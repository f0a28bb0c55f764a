//! What is known about a step before it iterates.

use crate::matrix::Sample;
use crate::model::{GpuFacts, Options, Reuse};

#[derive(Clone, Copy)]
pub(crate) struct Facts<'a> {
    pub options: &'a Options,
    pub hardware: Hardware,
    pub cells: usize,
    pub sample: &'a Sample,
    /// The sorted cells of each well.
    pub well_cells: &'a [Vec<u32>],
    /// For a well and the pressure: the largest share of a cell's diagonal that the well takes back.
    pub well_strength: &'a (dyn Fn(usize, usize) -> f64 + Sync),
    /// What the caller allows to be kept from the last step.
    pub reuse: Reuse,
}

/// Where the step is to begin.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Hardware {
    Cpu,
    Gpu(GpuFacts),
    Fpga,
}
