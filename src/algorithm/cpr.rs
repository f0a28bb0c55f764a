//! Constrained pressure residual (Wallis, 1983): multigrid on the pressure, then the block smoother
//! on what is left.

use super::multigrid::Multigrid;
use crate::matrix::Step;
use crate::model::DeviceResult;
use crate::plan::Hierarchy;
use crate::program::{Matrix, Op, Program, Vector, Width, Workspace};

pub(crate) struct PressureStage {
    unknown: usize,
    pub weights: Vector,
    /// See [`Op::PressureSystem`] for these two.
    columns: Vector,
    values: Vector,
    pub(super) multigrid: Multigrid,
    /// The pressure system's solution.
    p: Vector,
    /// The residual that p leaves.
    left: Vector,
}

impl PressureStage {
    pub(super) fn new(
        workspace: &mut Workspace,
        step: &Step,
        Hierarchy { pressure, coarsenings }: Hierarchy,
    ) -> DeviceResult<Self> {
        let (weights, left, pattern) = (workspace.vector()?, workspace.vector()?, step.matrix.pattern);
        let device = &mut *workspace.device;
        Ok(Self {
            unknown: pressure,
            weights,
            // One more, so that the CPU can load whole registers.
            columns: device.vector(pattern.columns.len() * pattern.block_size + 1, Width::Working)?,
            values: device.vector(pattern.columns.len() + pattern.rows(), Width::Working)?,
            multigrid: Multigrid::new(device, coarsenings)?,
            p: device.vector(step.partition.stored_cells(), Width::Working)?,
            left,
        })
    }

    pub(super) fn set_up(&self, program: &mut Program, a: Matrix, are_given: bool) {
        let Self { weights, columns, values, .. } = *self;
        program.push(Op::PressureSystem { a, weights, are_given, columns, values });
        self.multigrid.set_up(program, values);
    }

    /// z = p + M⁻¹ (r − A p), where p solves the pressure system for the weighted r. `smooth` applies M⁻¹.
    pub(super) fn apply(
        &self,
        program: &mut Program,
        a: Matrix,
        smooth: impl FnOnce(&mut Program, Vector, Vector),
        z: Vector,
        r: Vector,
    ) {
        let Self { unknown, weights, columns, p, left, .. } = *self;
        self.multigrid.apply(program, p, weights, r);
        program.push(Op::PressureResidual { a, columns, p, r, out: left });
        smooth(program, z, left);
        program.push(Op::AddPressure { unknown, p, z });
    }
}
