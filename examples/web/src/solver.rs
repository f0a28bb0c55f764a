//! Solving a system that a script supplies.

use krylith::generate::Reservoir;
use krylith::{BackendKind, Matrix, Options, SegmentMatrix, System, Well};
use serde::{Deserialize, Serialize};
use serde_wasm_bindgen::from_value;
use wasm_bindgen::prelude::*;

use crate::{Gpu, to_js};

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct BlockCsr {
    block_size: usize,
    row_offsets: Vec<u32>,
    columns: Vec<u32>,
    values: Vec<f64>,
}

/// A multisegment well. A standard well is one with a single segment.
#[derive(Deserialize, Serialize)]
struct WellArrays {
    cells: Vec<u32>,
    segments: Vec<u32>,
    b: Vec<f64>,
    c: Vec<f64>,
    d: BlockCsr,
}

impl WellArrays {
    fn view(&self) -> Well<'_> {
        let d = SegmentMatrix::new(self.d.block_size, &self.d.row_offsets, &self.d.columns, &self.d.values);
        Well::multisegment(&self.cells, &self.segments, &self.b, &self.c, d)
    }
}

#[derive(Deserialize, Serialize)]
struct Problem {
    matrix: BlockCsr,
    rhs: Vec<f64>,
    #[serde(default)]
    wells: Vec<WellArrays>,
}

#[derive(Serialize)]
struct Solution {
    x: Vec<f64>,
    report: krylith::Report,
}

#[wasm_bindgen]
pub struct Solver(krylith::Solver);

#[wasm_bindgen]
impl Solver {
    /// `options` has any of the fields of `krylith::Options`.
    #[wasm_bindgen(constructor)]
    pub fn new(gpu: &Gpu, options: JsValue) -> Result<Self, JsError> {
        Ok(Self(krylith::Solver::with_gpu(&gpu.0, from_value(options)?)?))
    }

    /// For a browser in which `Gpu.open` rejects.
    #[wasm_bindgen(js_name = onCpu)]
    pub fn on_cpu(options: JsValue) -> Result<Self, JsError> {
        Ok(Self(krylith::Solver::new(Options { backend: BackendKind::Cpu, ..from_value(options)? })?))
    }

    /// Takes `{ matrix, rhs, wells }` and gives `{ x, report }`. It rejects unless it converges.
    pub async fn solve(&mut self, problem: JsValue) -> Result<JsValue, JsError> {
        let Problem { matrix, rhs, wells } = from_value(problem)?;
        let matrix = Matrix::from_bsr(matrix.block_size, &matrix.row_offsets, &matrix.columns, &matrix.values)?;
        let wells: Vec<_> = wells.iter().map(WellArrays::view).collect();
        let mut x = vec![0.0; rhs.len()];
        let report = self.0.solve_async(System::new(matrix).wells(&wells), &rhs, &mut x).await?;
        to_js(&Solution { x, report })
    }
}

/// A synthetic reservoir's system at a time step, in the form that `Solver.solve` takes.
#[wasm_bindgen]
pub fn generate(cells: JsValue, block_size: usize, step: usize) -> Result<JsValue, JsError> {
    let (matrix, rhs) = Reservoir::new(from_value(cells)?, block_size, 1)?.system(step);
    let matrix =
        BlockCsr { block_size, row_offsets: matrix.row_offsets, columns: matrix.columns, values: matrix.values };
    to_js(&Problem { matrix, rhs, wells: Vec::new() })
}
