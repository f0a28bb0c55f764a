//! A well that owns its arrays, as read from a file or sent by another rank.

use serde::{Deserialize, Serialize};

use super::view::{SegmentMatrix, Well, WellMatrix};
use crate::host::headroom;
use crate::matrix::indices::Indices;
use crate::matrix::naming::Naming;
use crate::model::InputError;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct OwnedWell {
    pub id: Option<u64>,
    pub cells: Vec<i64>,
    pub b: Vec<f64>,
    pub c: Vec<f64>,
    pub d: Vec<f64>,
    pub kind: Kind,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) enum Kind {
    #[default]
    Standard,
    Inverted,
    Multisegment {
        segments: Vec<usize>,
        equations: usize,
        offsets: Vec<usize>,
        columns: Vec<usize>,
    },
}

impl OwnedWell {
    /// Checked copies, whose cells count from this rank's first.
    pub fn of_own_cells(wells: &[Well], naming: &Naming, block_size: usize) -> Result<Vec<Self>, InputError> {
        let _headroom = headroom(wells.iter().map(Well::most_bytes).sum());
        let (own, listed) = (naming.own(), |indices: Indices| indices.mapped(|index| index as usize));
        let copy = |well: &Well| {
            if let Some(cell) = well.cells.mapped(|cell| cell).into_iter().find(|cell| !own.contains(cell)) {
                return Err(format!(
                    "it names cell {cell}, but this rank's own are the {} from {} on. Give each rank its own part of a split well",
                    own.end - own.start,
                    own.start
                ));
            }
            let cells = well.cells.mapped(|cell| (cell - own.start) as i64);
            let local = Well { cells: Indices::I64(&cells), ..*well };
            local.checked_indexing(usize::MAX, block_size, well.d.values())?;
            let kind = match well.d {
                WellMatrix::Dense(_) => Kind::Standard,
                WellMatrix::Inverse(_) => Kind::Inverted,
                WellMatrix::Segmented { segments, d } => {
                    let [segments, offsets, columns] = [segments, d.offsets, d.columns].map(listed);
                    Kind::Multisegment { segments, equations: d.equations, offsets, columns }
                }
            };
            Ok(Self { id: well.id, cells, b: well.b.into(), c: well.c.into(), d: well.d.values().into(), kind })
        };
        wells
            .iter()
            .enumerate()
            .map(|(well, given)| copy(given).map_err(|cause| InputError::Well { well, cause }))
            .collect()
    }

    pub fn view(&self) -> Well<'_> {
        let Self { id, cells, b, c, d, kind } = self;
        let whole = match kind {
            Kind::Standard => Well::standard(cells, b, c, d),
            Kind::Inverted => Well::with_inverse(cells, b, c, d),
            Kind::Multisegment { segments, equations, offsets, columns } => {
                Well::multisegment(cells, segments, b, c, SegmentMatrix::new(*equations, offsets, columns, d))
            }
        };
        Well { id: *id, ..whole }
    }
}
