//! The pressure system and its levels on the device.

use std::ops::Range;
use std::sync::Arc;

use wgpu::Buffer;

use super::cycle::{Launch, Program};
use super::engine::{Dispatch, MAX_DISPATCH};
use super::matrix::Matrix;
use super::shader::{GROUP, Kernel, Shader};
use super::{Context, Vector};
use crate::backend::DeviceResult;
use crate::plan::Hierarchy;
use crate::preconditioner::multigrid::Cycle;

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

pub(super) fn groups_for(threads: usize) -> usize {
    threads.div_ceil(GROUP).min(MAX_DISPATCH)
}

impl Multigrid {
    pub(super) fn new(context: &mut Context, h: &Arc<Hierarchy>, cycle: &Cycle) -> DeviceResult<Self> {
        const WHAT: &str = "CPR's pressure system";
        let (engine, float, cells) = (&mut context.engine, context.real.bytes(), &h.cells);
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
        let (float, size) = (context.real.bytes(), self.block_size);
        let first_value = self.level_entries[self.level_entries.len() - 1].end;
        for segment in &a.segments {
            let (rows, entries, groups) = (&segment.rows, &segment.entries, groups_for(segment.rows.len()));
            context.engine.dispatch(Dispatch {
                shader: context.matrix_shader(Kernel::CprPressure, size).with([self.pressure]),
                params: &[rows.start, rows.len(), groups, entries.start, first_value + entries.start, are_given.into()],
                reads: &[&segment.structure, &segment.values, &row_sums.buffer],
                writes: &[&weights.buffer, &self.pressure_columns, &self.values],
                groups,
                bytes: entries.len() * (size * size + size + 2) * float,
            });
        }
        for entries in &self.level_entries {
            let groups = groups_for(entries.len());
            context.engine.dispatch(Dispatch {
                shader: context.shader(Kernel::MultigridCoarsen),
                params: &[entries.start, entries.end, groups],
                reads: &[&self.source_offsets, &self.sources],
                writes: &[&self.values],
                groups,
                bytes: 3 * entries.len() * (float + 4),
            });
        }
        let groups = groups_for(self.layout[0]);
        context.engine.dispatch(Dispatch {
            shader: context.shader(Kernel::MultigridSmoothers),
            params: &[&self.layout[..], &[groups, self.dense_rows]].concat(),
            reads: &[&self.structure],
            writes: &[&self.values],
            groups,
            bytes: first_value * (float + 4),
        });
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
        context.engine.dispatch(Dispatch {
            shader: self.shader(context, Kernel::MultigridCycle).with([launch.stage[0]]),
            params: &[&self.layout[..], &launch.stage].concat(),
            reads: &[&context.state, &self.probe_stages, &self.structure, &self.values, &weights.buffer, &r.buffer],
            writes: &[&self.work],
            groups: launch.groups,
            bytes: launch.bytes,
        });
    }

    pub(super) fn residual(&self, context: &mut Context, r: &Vector, out: &Vector) {
        let groups = groups_for(r.length);
        context.engine.dispatch(Dispatch {
            shader: self.shader(context, Kernel::CprResidual),
            params: &[self.cells, groups, self.program.result, self.layout[0] + 1],
            reads: &[&context.state, &self.cell_structure, &self.pressure_columns, &self.work, &r.buffer],
            writes: &[&out.buffer],
            groups,
            bytes: self.cell_entries * (self.block_size * r.float.bytes() + 4) + 2 * r.bytes() + 8 * self.cells,
        });
    }

    pub(super) fn add_pressure(&self, context: &mut Context, z: &Vector) {
        let groups = groups_for(self.cells);
        context.engine.dispatch(Dispatch {
            shader: self.shader(context, Kernel::CprProlong),
            params: &[self.cells, groups, self.program.result, self.pressure],
            reads: &[&context.state, &self.cell_structure, &self.work],
            writes: &[&z.buffer],
            groups,
            bytes: 2 * z.bytes() + 4 * self.cells,
        });
    }

    fn shader(&self, context: &Context, kernel: Kernel) -> Shader {
        context.shader(kernel).blocks(self.block_size)
    }
}
