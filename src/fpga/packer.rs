//! Writes the first two buffers: A, L, U, D⁻¹ and the setup lines.

use super::colours::Colours;
use super::layout::{BLOCK, Layout};
use super::limits::{Limits, refuse};
use super::stream::{Part, Source, Stream};
use crate::host::{Workers, take_front};
use crate::matrix::Pattern;
use crate::model::DeviceResult;

pub(super) struct Packer {
    pub layout: Layout,
    /// A, L and U.
    streams: [Stream; 3],
}

/// The rows of D⁻¹ that a colour takes. Two fill a line.
fn inverse_rows(cells: &[u32]) -> usize {
    (BLOCK * cells.len()).next_multiple_of(2)
}

impl Packer {
    pub fn new(pattern: &Pattern, colours: &Colours, limits: &Limits) -> DeviceResult<Self> {
        let stream = |part| Stream::new(part, pattern, colours, limits);
        let streams = [stream(Part::A)?, stream(Part::L)?, stream(Part::U)?];
        let inverses = streams[2].cells().map(inverse_rows).sum();
        Ok(Self {
            layout: Layout::new(pattern.unknowns(), streams.each_ref().map(Stream::capacity), inverses),
            streams,
        })
    }

    /// Writes what depends on the pattern alone, to zeroed buffers.
    pub fn prepare(&self, first: &mut [u8], second: &mut [u8]) {
        for (stream, arrays) in self.streams.iter().zip(self.layout.regions(first, second).matrices) {
            stream.write_gather(arrays.gather);
        }
    }

    pub fn pack(
        &self,
        source: &impl Source,
        first: &mut [u8],
        second: &mut [u8],
        workers: &Workers,
    ) -> DeviceResult<()> {
        let regions = self.layout.regions(first, second);
        // A colour's place is known only once those before it are packed, so a thread takes a whole matrix.
        let jobs = self.streams.iter().zip(regions.matrices);
        let (entries, inverses) = workers.join(
            || workers.map(jobs, |(stream, arrays)| stream.pack(source, arrays)),
            || self.pack_inverses(source, regions.inverses),
        );
        let entries = entries.into_iter().collect::<DeviceResult<Vec<_>>>()?;
        regions.setup.copy_from_slice(&self.layout.setup([entries[0], entries[1], entries[2]]));
        inverses
    }

    /// In U's order.
    fn pack_inverses(&self, source: &impl Source, mut out: &mut [[f64; 4]]) -> DeviceResult<()> {
        for cells in self.streams[2].cells() {
            for (&cell, rows) in cells.iter().zip(take_front(&mut out, inverse_rows(cells)).chunks_exact_mut(BLOCK)) {
                let inverse = source.inverse(cell);
                if !inverse.as_flattened().iter().all(|value| value.is_finite()) {
                    return refuse(format!("the pivot of block row {cell} has no finite inverse"));
                }
                rows.iter_mut().zip(inverse.iter().rev()).for_each(|(out, row)| out[..BLOCK].copy_from_slice(row));
            }
        }
        Ok(())
    }
}
