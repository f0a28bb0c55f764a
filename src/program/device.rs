//! What a device offers: storage, transfers, and running programs. It knows no algorithm.

use std::ops::Range;
use std::sync::Arc;

use super::formula::Scalar;
use super::op::{Basis, Factors, Map, Matrix, Program, Stencil, Vector, Wells, Width};
use crate::host::{MaybeSend, Stamp, Task};
use crate::matrix::wells::{LumpedWells, WellSet};
use crate::matrix::{Pattern, Sparse, Values};
use crate::model::DeviceResult;
use crate::plan::FactorPlan;
use crate::simd::{Numbers, NumbersMut};

/// The first so many scalars travel between host and device.
pub(crate) const SHARED_SCALARS: usize = 160;

#[derive(Clone, Debug)]
pub(crate) struct Scalars(pub [f64; SHARED_SCALARS]);

#[derive(Clone, Copy)]
pub(crate) struct Traits {
    /// The rounding unit of the working precision.
    pub epsilon: f64,
    /// Whether it offers [`Op::TrueResidual`](super::op::Op::TrueResidual).
    pub has_true_residual: bool,
    /// The most entries in a working vector.
    pub longest_vector: usize,
    /// Whether it waits as long for a small operation as for a large one.
    pub is_latency_bound: bool,
    /// How many batches of work to keep queued, so that it never waits for the host.
    pub batches_ahead: usize,
    /// A batch should outlast its own submission, yet let an application draw between two. This is
    /// how many of the matrix's values it may pass over.
    pub values_in_a_batch: usize,
}

/// Data on its way from the host. Each is multiplied by its `scale`.
pub(crate) enum Input<'a> {
    Scalars(&'a Scalars),
    /// The vector may be longer, by its ghosts.
    Vector {
        to: Vector,
        values: &'a [f64],
        scale: f64,
    },
    /// This is enough to build a preconditioner. Products also need `WellsOfMatrix`.
    Matrix {
        to: Matrix,
        values: &'a Values<'a>,
        wells: &'a LumpedWells,
        scale: f64,
    },
    WellsOfMatrix {
        to: Matrix,
        wells: &'a LumpedWells,
        scale: f64,
    },
    /// What rounding to `f32` took from the values of some rows.
    Remainders {
        to: Matrix,
        values: &'a Values<'a>,
        rows: Range<usize>,
        scale: f64,
    },
    Wells {
        to: Wells,
        wells: &'a Arc<WellSet>,
    },
    /// The rows of a true residual that wells perforate, which the host computes.
    PerforatedRows {
        to: Matrix,
        wells: &'a WellSet,
        residual: &'a [f64],
    },
}

#[derive(Clone, Copy)]
pub(crate) struct Compiled(pub usize);

/// Stands for scalars that are on their way to the host.
#[must_use]
pub(crate) struct Ticket(pub usize);

/// Work is queued, and done in order. An error may show only at the next call that waits.
pub(crate) trait Device: MaybeSend {
    fn traits(&self) -> Traits;
    /// What it holds on a GPU.
    fn bytes(&self) -> u64;

    /// A vector of zeros.
    fn vector(&mut self, length: usize, width: Width) -> DeviceResult<Vector>;
    fn constant(&mut self, values: &[f32]) -> DeviceResult<Vector>;
    fn basis(&mut self, length: usize, count: usize) -> DeviceResult<Basis>;
    /// Products take the unknown `pressure` in difference form. Remainders serve the true residual alone.
    fn matrix(&mut self, pattern: &Arc<Pattern>, pressure: Option<usize>, has_remainders: bool)
    -> DeviceResult<Matrix>;
    fn factors(&mut self, plan: &Arc<FactorPlan>) -> DeviceResult<Factors>;
    fn wells(&mut self) -> Wells;
    /// From its rows, in one or more parts.
    fn map(&mut self, parts: Vec<Sparse>) -> DeviceResult<Map>;
    /// Each row of `pattern` has its sum first.
    fn stencil(&mut self, pattern: Sparse) -> DeviceResult<Stencil>;

    fn compile(&mut self, program: Program) -> DeviceResult<Compiled>;
    fn run(&mut self, program: Compiled) -> Task<'_, ()>;
    /// Starts the queued work.
    fn start(&mut self) {}
    /// Likewise, and notes when it ends.
    fn stamp(&mut self) -> Stamp;

    fn write<'a>(&'a mut self, input: Input<'a>) -> Task<'a, ()>;
    /// Starts the queued work, and has the scalars sent after it. Only the last `batches_ahead` tickets hold.
    fn request_scalars(&mut self) -> Task<'_, Ticket>;
    fn scalars(&mut self, ticket: Ticket) -> Task<'_, Scalars>;
    /// Waits for the queued work, and shows `read` the scalars and a vector.
    fn read<'a>(&'a mut self, vector: Vector, read: &'a mut Reader<'a>) -> Task<'a, ()>;
    /// Likewise, but `edit` may change the working vector.
    fn edit<'a>(&'a mut self, vector: Vector, edit: &'a mut Editor<'a>) -> Task<'a, ()>;
}

pub(crate) type Editor<'a> = dyn FnMut(NumbersMut) + Send + 'a;
pub(crate) type Reader<'a> = dyn FnMut(&Scalars, Numbers) + Send + 'a;

impl Default for Scalars {
    fn default() -> Self {
        Self([0.0; SHARED_SCALARS])
    }
}

impl std::ops::Index<Scalar> for Scalars {
    type Output = f64;

    fn index(&self, scalar: Scalar) -> &f64 {
        &self.0[scalar.0]
    }
}

impl std::ops::IndexMut<Scalar> for Scalars {
    fn index_mut(&mut self, scalar: Scalar) -> &mut f64 {
        &mut self.0[scalar.0]
    }
}
