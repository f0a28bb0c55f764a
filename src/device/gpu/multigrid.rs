//! The pressure system and its levels on the device.

use std::ops::Range;
use std::sync::Arc;

use wgpu::Buffer;

use super::context::{Context, Vector};
use super::cycle::{Launch, Program, groups_for};
use super::engine::Engine;
use super::kernels;
use super::matrix::Matrix;
use super::shader::Types;
use crate::model::DeviceResult;
use crate::plan::{Cycle, Hierarchy};

pub(crate) struct Multigrid {
    cells: usize,
    block_size: usize,
    pressure: usize,
    cell_entries: usize,
    /// `Layout` in `shaders/shared/levels.wgsl`.
    layout: [usize; 8],
    level_entries: Vec<Range<usize>>,
    dense_rows: usize,
    program: Program,
    cell_structure: Buffer,
    pressure_columns: Buffer,
    structure: Buffer,
    source_offsets: Buffer,
    sources: Buffer,
    probe_stages: Buffer,
    /// The levels' entries, the cells' entries, the smoothers and the dense inverse.
    values: Buffer,
    work: Buffer,
}

impl Multigrid {
    pub(super) fn new(engine: &mut Engine, types: Types, h: &Arc<Hierarchy>, cycle: &Cycle) -> DeviceResult<Self> {
        const WHAT: &str = "CPR's pressure system";
        let (float, cells) = (types.real.bytes(), &h.cells);
        let parts = [&h.columns.offsets, &h.columns.items, &h.aggregate, &h.members.offsets, &h.members.items];
        let after = |count: usize| parts[..count].iter().map(|part| part.len()).sum();
        let (last, smoother) = (&h.levels[h.levels.len() - 1], h.columns.items.len() + cells.columns.len());
        let dense_rows = if h.ends_dense { last.len() } else { 0 };
        let program = Program::new(h, cycle, float);
        let cell_columns = h.cell_columns(&engine.workers);
        let cell_structure: Vec<_> = [&h.cell_aggregate, &cells.offsets].into_iter().chain(&cell_columns).collect();
        Ok(Self {
            cells: cells.rows(),
            block_size: cells.block_size,
            pressure: h.pressure,
            cell_entries: cells.columns.len(),
            layout: [h.rows(), after(1), after(2), after(3), after(4), smoother, smoother + h.rows(), last.start],
            level_entries: h.levels.iter().map(|rows| h.entries_of(rows)).collect(),
            dense_rows,
            pressure_columns: engine.buffer(WHAT, cells.columns.len() * cells.block_size * float)?,
            cell_structure: engine.buffer_of(WHAT, &cell_structure)?,
            structure: engine.buffer_of(WHAT, &parts)?,
            source_offsets: engine.buffer_of(WHAT, &[&h.sources.offsets])?,
            sources: engine.buffer_of(WHAT, &[&h.sources.items])?,
            probe_stages: engine.buffer_of(WHAT, &program.probe_stages)?,
            values: engine.buffer(WHAT, (smoother + h.rows() + dense_rows * dense_rows) * float)?,
            work: engine.buffer(WHAT, program.work_length * float)?,
            program,
        })
    }

    pub(super) fn refresh(
        &self,
        context: &mut Context,
        a: &Matrix,
        row_sums: &Vector,
        weights: &Vector,
        are_given: bool,
    ) {
        let (float, b) = (context.types.real.bytes(), self.block_size);
        let first_value = self.level_entries[self.level_entries.len() - 1].end;
        for segment in &a.segments {
            let (rows, entries, groups) = (&segment.rows, &segment.entries, groups_for(segment.rows.len()));
            let arguments = kernels::CprPressure {
                b,
                pressure: self.pressure,
                first_row: rows.start,
                rows: rows.len(),
                groups,
                first_entry: entries.start,
                first_value: first_value + entries.start,
                weights_are_given: are_given,
                structure: &segment.structure,
                values: &segment.values,
                row_sums: &row_sums.buffer,
                all_weights: &weights.buffer,
                pressure_columns: &self.pressure_columns,
                pressure_matrix: &self.values,
            };
            context.dispatch(context.types, groups, entries.len() * (b * b + b + 2) * float, arguments);
        }
        for entries in &self.level_entries {
            let groups = groups_for(entries.len());
            let arguments = kernels::MultigridCoarsen {
                start: entries.start,
                end: entries.end,
                groups,
                offsets: &self.source_offsets,
                sources: &self.sources,
                values: &self.values,
            };
            context.dispatch(context.vector_types(), groups, 3 * entries.len() * (float + 4), arguments);
        }
        let groups = groups_for(self.layout[0]);
        let arguments = kernels::MultigridSmoothers {
            at: self.layout,
            groups,
            dense_rows: self.dense_rows,
            structure: &self.structure,
            values: &self.values,
        };
        context.dispatch(context.vector_types(), groups, first_value * (float + 4), arguments);
        if let Some(probe) = &self.program.probe {
            for stages in context.engine.gpu.between_barriers(self.program.probe_stages.len()) {
                let mut stage = probe.stage;
                (stage[1], stage[2]) = (stages.start, stages.end);
                self.launch(context, &Launch { stage, ..*probe }, weights, row_sums);
            }
        }
    }

    pub(super) fn cycle(&self, context: &mut Context, weights: &Vector, r: &Vector) {
        self.program.launches.iter().for_each(|launch| self.launch(context, launch, weights, r));
    }

    fn launch(&self, context: &mut Context, launch: &Launch, weights: &Vector, r: &Vector) {
        let arguments = kernels::MultigridCycle {
            b: self.block_size,
            kind: launch.stage[0],
            at: self.layout,
            stage: launch.stage,
            stop: context.stop,
            scalars: &context.shared.scalars,
            probe_stages: &self.probe_stages,
            structure: &self.structure,
            values: &self.values,
            weights: &weights.buffer,
            r: &r.buffer,
            work: &self.work,
        };
        context.dispatch(context.vector_types(), launch.groups, launch.bytes, arguments);
    }

    pub(super) fn residual(&self, context: &mut Context, r: &Vector, out: &Vector) {
        let groups = groups_for(r.length);
        let arguments = kernels::CprResidual {
            b: self.block_size,
            stop: context.stop,
            cells: self.cells,
            groups,
            x: self.program.result,
            diagonal: self.layout[0] + 1,
            scalars: &context.shared.scalars,
            structure: &self.cell_structure,
            pressure_columns: &self.pressure_columns,
            work: &self.work,
            r: &r.buffer,
            out: &out.buffer,
        };
        let bytes = self.cell_entries * (self.block_size * r.float.bytes() + 4) + 2 * r.bytes() + 8 * self.cells;
        context.dispatch(context.vector_types(), groups, bytes, arguments);
    }

    pub(super) fn add_pressure(&self, context: &mut Context, z: &Vector) {
        let groups = groups_for(self.cells);
        let arguments = kernels::CprProlong {
            b: self.block_size,
            stop: context.stop,
            cells: self.cells,
            groups,
            x: self.program.result,
            pressure: self.pressure,
            scalars: &context.shared.scalars,
            aggregate: &self.cell_structure,
            work: &self.work,
            z: &z.buffer,
        };
        context.dispatch(context.vector_types(), groups, 2 * z.bytes() + 4 * self.cells, arguments);
    }
}
