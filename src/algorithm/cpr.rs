//! Constrained pressure residual (Wallis, 1983): multigrid on the pressure, then the block smoother
//! on what is left.

use std::sync::Arc;

use super::ilu::Ilu;
use crate::model::DeviceResult;
use crate::plan::{Cycle, Hierarchy};
use crate::program::{Axpby, Coefficient, Matrix, Multigrid, Op, Program, Scalar, Vector, Workspace};

pub(crate) struct PressureStage {
    levels: Multigrid,
    /// One for each pressure and zero elsewhere.
    pub unit_pressure: Vector,
    pub weights: Vector,
    scratch: Vector,
    one: Scalar,
}

impl PressureStage {
    pub(super) fn new(workspace: &mut Workspace, hierarchy: Hierarchy, cycle: &Cycle) -> DeviceResult<Self> {
        let (levels, [one]) = (workspace.device.multigrid(&Arc::new(hierarchy), cycle)?, workspace.scalars());
        Ok(Self {
            levels,
            unit_pressure: workspace.vector()?,
            weights: workspace.vector()?,
            scratch: workspace.vector()?,
            one,
        })
    }

    pub(super) fn set_up(&self, program: &mut Program, a: Matrix, are_given: bool) {
        let Self { levels, unit_pressure, weights, scratch: row_sums, .. } = *self;
        // The wells enter the pressure system here, lumped on its diagonal. That is exact for a
        // pressure that is constant along a well, as the aggregates make it for the wells they know.
        program.push(Op::RowSums { a, unit: unit_pressure, y: row_sums });
        program.push(Op::RefreshLevels { levels, a, row_sums, weights, are_given });
    }

    /// z = p + M⁻¹ (r − A p), where p is the cycle's pressure correction.
    pub(super) fn apply(
        &self,
        program: &mut Program,
        a: Matrix,
        smoother: &Ilu,
        has_new_wells: bool,
        z: Vector,
        r: Vector,
    ) {
        let Self { levels, weights, scratch: left, one, .. } = *self;
        program.push(Op::Cycle { levels, weights, r });
        if has_new_wells {
            // p varies along a well that has no aggregate, and the smoother must see the residual that this leaves.
            program.push(Op::Clear(z));
            program.push(Op::AddPressure { levels, z });
            program.product(left, a, z);
            program.scalars().set(one, 1.0);
            program.push(Op::Axpby(Axpby { a: Coefficient::One, x: r, b: Coefficient::Minus(one), y: left }));
        } else {
            program.push(Op::PressureResidual { levels, r, out: left });
        }
        smoother.apply(program, z, left);
        program.push(Op::AddPressure { levels, z });
    }
}
