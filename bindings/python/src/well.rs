//! A well that owns its arrays, so that a step with hundreds of them converts nothing.

use krylith::SegmentMatrix;
use pyo3::prelude::*;

use crate::arrays::Input;

#[pyclass(frozen, module = "krylith._native")]
pub struct Well {
    cells: Vec<i64>,
    b: Vec<f64>,
    c: Vec<f64>,
    d: Vec<f64>,
    kind: Kind,
    part_of: Option<u64>,
}

enum Kind {
    Standard,
    Inverted,
    Multisegment { equations: usize, segments: Vec<i64>, offsets: Vec<i64>, columns: Vec<i64> },
}

#[pymethods]
impl Well {
    #[new]
    fn new(
        cells: Input<i64>,
        b: Input<f64>,
        c: Input<f64>,
        d: Input<f64>,
        inverted: bool,
        segmented: Option<(usize, [Input<i64>; 3])>,
        part_of: Option<u64>,
    ) -> Self {
        let kind = match segmented {
            Some((equations, indices)) => {
                let [segments, offsets, columns] = indices.map(|array| array.as_slice().to_vec());
                Kind::Multisegment { equations, segments, offsets, columns }
            }
            None if inverted => Kind::Inverted,
            None => Kind::Standard,
        };
        let [b, c, d] = [b, c, d].map(|array| array.as_slice().to_vec());
        Self { cells: cells.as_slice().to_vec(), b, c, d, kind, part_of }
    }
}

impl Well {
    pub fn view(&self) -> krylith::Well<'_> {
        let Self { cells, b, c, d, kind, part_of } = self;
        let well = match kind {
            Kind::Standard => krylith::Well::standard(cells, b, c, d),
            Kind::Inverted => krylith::Well::with_inverse(cells, b, c, d),
            Kind::Multisegment { equations, segments, offsets, columns } => {
                krylith::Well::multisegment(cells, segments, b, c, SegmentMatrix::new(*equations, offsets, columns, d))
            }
        };
        part_of.map_or(well, |id| well.part_of(id))
    }
}
