//! The iterate x between passes. A pass solves for a correction d, in units that suit `f32`, and
//! x then becomes x + s d.

use crate::host::{VECTOR_JOB, Workers, zeros};
use crate::model::DeviceResult;
use crate::program::{Array, Matrix, Op, Program, Scalar, Scalars, Vector, Workspace};
use crate::simd::{Numbers, Real, vectorised};
use crate::verdict::Squares;

pub(super) enum Iterate {
    Host(Vec<f64>),
    /// Where the device can compute the true residual.
    Device(OnDevice),
}

#[derive(Clone, Copy)]
pub(super) struct OnDevice {
    pub x: Vector,
    pub rhs: Vector,
    /// From the caller's units to the method's, and back.
    pub residual_scale: Scalar,
    pub correction_scale: Scalar,
    /// Keeps the squares in range.
    pub squares_scale: Scalar,
    /// From the stored matrix to the caller's.
    pub matrix_scale: Scalar,
    squares: Array,
}

impl Iterate {
    pub fn new(workspace: &mut Workspace) -> DeviceResult<Self> {
        let ([residual_scale, correction_scale, matrix_scale, squares_scale], squares) =
            (workspace.scalars(), workspace.array(6));
        if !workspace.device.traits().has_true_residual {
            return Ok(Self::Host(zeros(workspace.unknowns)));
        }
        let (x, rhs) = (workspace.wide_vector()?, workspace.wide_vector()?);
        Ok(Self::Device(OnDevice { x, rhs, residual_scale, correction_scale, matrix_scale, squares_scale, squares }))
    }
}

impl OnDevice {
    pub fn correct(&self, program: &mut Program, correction: Vector, from_zero: bool) {
        let apply = if from_zero { Program::multiple } else { Program::add };
        apply(program, self.x, self.correction_scale, correction);
    }

    pub fn true_residual(&self, program: &mut Program, a: Matrix, with_remainders: bool, r: Vector) {
        program.push(Op::TrueResidual {
            a,
            with_remainders,
            x: self.x,
            b: self.rhs,
            r,
            scales: [self.squares_scale, self.matrix_scale],
            squares: self.squares,
        });
    }

    pub fn squares(&self, scalars: &Scalars) -> Squares {
        Squares(std::array::from_fn(|index| scalars[self.squares.scalar(index)]))
    }
}

/// x = x + `scale` · `correction`. If it is `from_zero`, x is not read.
pub(super) fn correct(x: &mut [f64], scale: f64, correction: Numbers, from_zero: bool, workers: &Workers) {
    fn of_type<T: Copy + Sync>(
        x: &mut [f64],
        correction: &[T],
        scaled: impl Fn(T) -> f64 + Sync,
        from_zero: bool,
        workers: &Workers,
    ) {
        workers.map(x.chunks_mut(VECTOR_JOB).zip(correction.chunks(VECTOR_JOB)), |(x, correction)| {
            vectorised!(
                x.iter_mut().zip(correction).for_each(|(x, &d)| *x = if from_zero { 0.0 } else { *x } + scaled(d))
            )
        });
    }
    match correction {
        Numbers::F32(correction) => of_type(x, correction, |d| scale * d.wide(), from_zero, workers),
        Numbers::F64(correction) => of_type(x, correction, |d| scale * d, from_zero, workers),
        Numbers::Pairs(correction) => {
            of_type(x, correction, |[high, low]| scale * (high.wide() + low.wide()), from_zero, workers)
        }
    }
}
