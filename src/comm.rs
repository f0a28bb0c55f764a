//! The processes that share a system.

use crate::model::DeviceResult;

/// Every rank makes the same calls in the same order.
pub(crate) trait Communicator: Sync {
    fn ranks(&self) -> usize;
    /// Replaces each of `parts` by its sum over all ranks, taken in rank order so that runs repeat.
    fn sum(&self, parts: &mut [f64]) -> DeviceResult<()>;
    /// Fills the ghost entries of `vector` with their owners' values.
    fn exchange_halo(&self, vector: &mut [f64]) -> DeviceResult<()>;
}

/// One process, which owns every row.
pub(crate) struct Solo;

impl Communicator for Solo {
    fn ranks(&self) -> usize {
        1
    }

    fn sum(&self, _: &mut [f64]) -> DeviceResult<()> {
        Ok(())
    }

    fn exchange_halo(&self, _: &mut [f64]) -> DeviceResult<()> {
        Ok(())
    }
}
