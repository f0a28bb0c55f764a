//! What is known about a step before it iterates.

use crate::matrix::Sample;
use crate::model::{GpuFacts, Options, Reuse};

#[derive(Clone, Copy)]
pub(crate) struct Facts<'a> {
    pub options: &'a Options,
    pub hardware: Hardware,
    pub cells: usize,
    pub sample: &'a Sample,
    /// The sorted cells of each well, and whether any well has equations.
    pub well_cells: &'a [Vec<u32>],
    pub has_open_wells: bool,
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
