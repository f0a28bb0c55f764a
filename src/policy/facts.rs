//! What is known about a step before it iterates. All but the wells is the same on every rank.

use crate::matrix::Sample;
use crate::model::{GpuFacts, Options, Reuse};

#[derive(Clone, Copy)]
pub(crate) struct Facts<'a> {
    pub options: &'a Options,
    pub hardware: Hardware,
    pub sample: &'a Sample,
    /// The sorted cells of each well.
    pub well_cells: &'a [Vec<u32>],
    /// For a well and the pressure: the largest share of a cell's diagonal that the well takes back.
    pub well_strength: &'a (dyn Fn(usize, usize) -> f64 + Sync),
    /// Whether something holds on any rank.
    pub anywhere: &'a (dyn Fn(bool) -> bool + Sync),
    /// What the caller allows to be kept from the last step.
    pub reuse: Reuse,
}

/// Where the step is to begin.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Hardware {
    Cpu,
    Gpu(GpuFacts),
    Fpga,
}

impl Hardware {
    /// What two ranks both have.
    pub fn and(self, other: Self) -> Self {
        if let (Self::Gpu(own), Self::Gpu(other)) = (self, other) { Self::Gpu(own.and(other)) } else { Self::Cpu }
    }
}
