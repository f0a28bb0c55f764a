//! The GPU as a device. A program is turned into commands once, and each run only queues them.

use std::sync::Arc;

use web_time::Instant;

use super::adapter::Gpu;
use super::context::{self, Context, Shared};
use super::engine::{Command, Engine};
use super::shader::{Float, GROUP, Types};
use super::storage::Storage;
use super::transfer::Readback;
use super::vectors::{PartialSums, basis_spans};
use super::{factors, matrix, pressure, scalar_matrices, wells};
use crate::host::{Stamp, Task, headroom, pieces};
use crate::matrix::wells::LumpedWells;
use crate::matrix::{Pattern, Sparse, Step};
use crate::model::{DeviceError, DeviceResult, GpuClass, Precision, Recipe};
use crate::plan::{FactorPlan, TileShape};
use crate::program::Coefficient::{One, Plus, Zero};
use crate::program::{
    Axpby, Basis, Compiled, CopyIf, Device, Editor, Factors, Formulas, Input, Map, Matrix, Op, Pivots, Program, Reader,
    SCALARS, SHARED_SCALARS, Scalars, Stencil, Ticket, Traits, Vector, Wells, Width,
};
use crate::simd::{Numbers, NumbersMut};

pub(crate) const TILES: TileShape = TileShape { rows: GROUP, levels: 32, is_latency_bound: true };

const BATCHES_AHEAD: usize = 2;

struct GpuDevice {
    engine: Engine,
    shared: Shared,
    types: Types,
    /// Other ranks' GPUs have parts of the system. It then waits for the host at every exchange.
    is_one_of_several: bool,
    held: Held,
    /// Each with its commands, until wells of another shape make those void.
    programs: Vec<(Program, Option<Vec<Command>>)>,
    scalar_readbacks: [Readback; BATCHES_AHEAD],
    tickets: usize,
    /// The scalars and then a vector.
    vector_readback: Readback,
}

/// What the handles stand for.
#[derive(Default)]
struct Held {
    block_size: usize,
    wells: Vec<wells::Wells>,
    vectors: Vec<context::Vector>,
    matrices: Vec<matrix::Matrix>,
    factors: Vec<factors::Factors>,
    maps: Vec<scalar_matrices::Map>,
    stencils: Vec<scalar_matrices::Stencil>,
}

pub(crate) fn device(gpu: &Gpu, recipe: &Recipe, step: &Step) -> DeviceResult<Box<dyn Device>> {
    let (stored, wide) = match recipe.precision {
        Precision::Double => (Float::F64, Float::F64),
        Precision::Mixed | Precision::Auto => (Float::F32, Float::F64),
        Precision::Single => (Float::F32, Float::F32),
    };
    if wide == Float::F64 && !gpu.has_f64() {
        let (name, precision) = (gpu.name(), recipe.precision);
        let cause = format!("{name} has no f64, which the precision `{precision}` needs; use `single`");
        return Err(DeviceError::Unsupported(cause));
    }
    let (pattern, scalar_bytes) = (step.matrix.pattern, SHARED_SCALARS * wide.bytes());
    let chunks = [step.matrix]
        .into_iter()
        .chain(step.preconditioner_matrix)
        .map(|values| matrix::chunk_bytes(values.pattern, stored));
    let mut engine = Engine::new(gpu, step.workers, chunks.fold(0, usize::max).min(gpu.binding_bytes()));
    Ok(Box::new(GpuDevice {
        shared: Shared {
            scalars: engine.buffer("the scalars", SCALARS * wide.bytes())?,
            sums: engine.buffer(
                "the sums",
                matrix::most_sums(pattern).max(SHARED_SCALARS * basis_spans(step.partition.vector_length()).1)
                    * wide.bytes(),
            )?,
            nothing: engine.buffer("nothing", 0)?,
        },
        types: Types { stored, real: if recipe.wide_vectors { wide } else { stored }, wide },
        is_one_of_several: step.ranks().are_several(),
        held: Held { block_size: pattern.block_size, ..Held::default() },
        programs: Vec::new(),
        scalar_readbacks: [(); BATCHES_AHEAD].map(|()| Readback::new(&mut engine, scalar_bytes)),
        tickets: 0,
        vector_readback: Readback::new(&mut engine, scalar_bytes + step.partition.vector_length() * size_of::<f64>()),
        engine,
    }))
}

impl Held {
    /// Returns the sums that the operation leaves to be finished.
    fn lower(&self, op: &Op, context: &mut Context) -> Option<PartialSums> {
        let Self { block_size, wells, vectors, matrices, factors, maps, stencils } = self;
        let all = |basis: Basis| &vectors[basis.first..][..basis.count];
        let vector = |handle: Vector| &vectors[handle.index];
        match *op {
            Op::Exchange(..) => unreachable!("linking takes it out"),
            Op::Formulas(ref formulas) => context.formulas(formulas, None),
            Op::Clear(y) => context.axpby(One, Zero, None, Zero, vector(y)),
            Op::Axpby(Axpby { a, x, b, y }) => context.axpby(One, a, Some(vector(x)), b, vector(y)),
            Op::CopyIf(CopyIf { condition, from, to }) => {
                context.axpby(Plus(condition), One, Some(vector(from)), Zero, vector(to))
            }
            Op::AxpbyTwice { y, a, u, b, v } => context.axpby_twice(a, b, [y, u, v].map(vector)),
            Op::Scale { y, by } => context.scale(vector(y), vector(by)),
            Op::Dots { y, dots } => return Some(context.dots(vector(dots.w), vector(y), dots.into)),
            Op::Advance { save, a, z, v, r, dots } => {
                return Some(context.advance(
                    a,
                    save.condition,
                    [r, save.from, save.to, z, v, dots.w].map(vector),
                    dots.into,
                ));
            }
            Op::Product { a, x, y, dots } => {
                let groups = matrices[a.0].multiply(context, [x, y, dots.map_or(x, |dots| dots.w)].map(vector));
                return dots.map(|dots| PartialSums { groups, pairs: 1, into: dots.into });
            }
            Op::TrueResidual { a, with_remainders, x, b, r, scales, squares } => {
                let groups = matrices[a.0].true_residual(context, with_remainders, [x, b, r].map(vector), scales);
                return Some(PartialSums {
                    groups,
                    pairs: squares.length / 2,
                    into: [squares.scalar(0), squares.scalar(1)],
                });
            }
            Op::Factorise { a, overlap, factors: own, pivots } => {
                let pivots = match pivots {
                    Pivots::Own => Some(&factors[own.0]),
                    Pivots::In(other) => Some(&factors[other.0]),
                    Pivots::Nowhere => None,
                };
                factors[own.0].factorise(context, &matrices[a.0], overlap.map(|overlap| &matrices[overlap.0]), pivots);
            }
            Op::Sweep { factors: own, r, z } => factors[own.0].apply(context, vector(r), None, vector(z)),
            Op::SweepAndAdd { factors: own, r, unknown, p, z } => {
                factors[own.0].apply(context, vector(r), Some((unknown, vector(p))), vector(z))
            }
            Op::AddWellTerms { wells: own, y } => wells[own.0].add_terms(context, *block_size, vector(y)),
            Op::BasisDots { basis, y, into } => return Some(context.basis_dots(all(basis), y.map(vector), into)),
            Op::Combine { basis, coefficients, y: y @ Vector { width: Width::Pairs, .. }, .. } => {
                context.combine_in_pairs(all(basis), coefficients, vector(y))
            }
            Op::Combine { basis, coefficients, b, y } => context.combine(all(basis), coefficients, b, vector(y)),
            Op::Map { map, weights, columns, x, y } => {
                maps[map.0].apply(context, weights.map(vector), columns, vector(x), vector(y))
            }
            // A sweep finds the diagonal as it goes.
            Op::Prepare { .. } => {}
            Op::Jacobi { stencil, values, damping, columns, b, x, y } => {
                stencils[stencil.0].jacobi(context, damping, columns, [values, b, x, y].map(vector))
            }
            Op::Invert { stencil, values, inverse } => {
                stencils[stencil.0].invert(context, vector(values), vector(inverse))
            }
            Op::DenseProduct { matrix, x, y } => scalar_matrices::dense_product(context, [matrix, x, y].map(vector)),
            Op::PressureSystem { a, weights, are_given, columns, values } => {
                pressure::system(context, &matrices[a.0], are_given, [weights, columns, values].map(vector))
            }
            Op::PressureResidual { a, columns, p, r, out } => {
                pressure::residual(context, &matrices[a.0], [columns, p, r, out].map(vector))
            }
            Op::AddPressure { unknown, p, z } => pressure::add(context, unknown, vector(p), vector(z)),
        }
        None
    }
}

impl GpuDevice {
    fn commands(&mut self, Compiled(index): Compiled) -> (&mut Engine, &[Command]) {
        let Self { engine, shared, types, held, programs, .. } = self;
        let (program, commands) = &mut programs[index];
        let commands = commands.get_or_insert_with(|| {
            let mut context = Context { engine, shared, types: *types, guard: program.guard, commands: Vec::new() };
            let mut ops = program.ops.iter().peekable();
            while let Some(op) = ops.next() {
                let Some(sums) = held.lower(op, &mut context) else { continue };
                match ops.next_if(|next| matches!(next, Op::Formulas(_))) {
                    Some(Op::Formulas(formulas)) => context.formulas(formulas, Some(sums)),
                    _ => context.formulas(&Formulas::default(), Some(sums)),
                }
            }
            context.commands
        });
        (engine, commands)
    }

    fn scalar_bytes(&self) -> usize {
        SHARED_SCALARS * self.types.wide.bytes()
    }

    fn decode_scalars(&self, bytes: &[u8]) -> Scalars {
        let numbers = self.types.wide.numbers(&bytes[..self.scalar_bytes()]).widened();
        Scalars(std::array::from_fn(|index| numbers[index]))
    }
}

impl Device for GpuDevice {
    fn traits(&self) -> Traits {
        let has_own_memory = matches!(self.engine.gpu.facts.class, GpuClass::DataCentre | GpuClass::Discrete);
        Traits {
            epsilon: self.types.real.epsilon().into(),
            is_latency_bound: true,
            longest_vector: self.engine.gpu.binding_bytes() / self.types.real.bytes(),
            has_true_residual: self.types.wide == Float::F64 && !self.is_one_of_several,
            batches_ahead: if self.is_one_of_several { 1 } else { BATCHES_AHEAD },
            values_in_a_batch: match (self.is_one_of_several, has_own_memory) {
                (true, _) => 0,
                (_, true) => 60_000_000,
                (_, false) => 6_000_000,
            },
        }
    }

    fn bytes(&self) -> u64 {
        self.engine.allocated_bytes()
    }

    fn vector(&mut self, length: usize, width: Width) -> DeviceResult<Vector> {
        let has_pairs = self.types.wide == Float::F32 && 2 * length <= self.traits().longest_vector;
        let (width, float, length) = match width {
            Width::Working => (width, self.types.real, length),
            Width::Pairs if has_pairs => (width, Float::F32, 2 * length),
            Width::Wide | Width::Pairs => (Width::Wide, self.types.wide, length),
        };
        self.held.vectors.push(context::Vector {
            buffer: self.engine.buffer("a vector", length * float.bytes())?,
            length,
            float,
        });
        Ok(Vector { index: self.held.vectors.len() - 1, width })
    }

    fn constant(&mut self, values: &[f32]) -> DeviceResult<Vector> {
        let (float, length) = (self.types.real, values.len());
        let widened: Vec<f64> = values.iter().filter(|_| float == Float::F64).map(|&value| value.into()).collect();
        let words: &[u32] =
            if float == Float::F64 { bytemuck::cast_slice(&widened) } else { bytemuck::cast_slice(values) };
        self.held.vectors.push(context::Vector {
            buffer: self.engine.buffer_of("a vector", words.to_vec())?,
            length,
            float,
        });
        Ok(Vector { index: self.held.vectors.len() - 1, width: Width::Working })
    }

    fn basis(&mut self, length: usize, count: usize) -> DeviceResult<Basis> {
        let (float, first) = (self.types.real, self.held.vectors.len());
        let size = (length * float.bytes()).next_multiple_of(Storage::ALIGNMENT);
        for run in pieces(0..count, (self.engine.gpu.binding_bytes() / size).max(1)) {
            let whole = self.engine.buffer("a vector", run.len() * size)?;
            let vector = |index| context::Vector {
                buffer: Storage { offset: index * size, size, ..whole.clone() },
                length,
                float,
            };
            self.held.vectors.extend((0..run.len()).map(vector));
        }
        Ok(Basis { first, count })
    }

    fn matrix(
        &mut self,
        pattern: &Arc<Pattern>,
        pressure: Option<usize>,
        has_remainders: bool,
    ) -> DeviceResult<Matrix> {
        self.held.matrices.push(matrix::Matrix::new(&mut self.engine, self.types, pattern, pressure, has_remainders)?);
        Ok(Matrix(self.held.matrices.len() - 1))
    }

    fn factors(&mut self, plan: &Arc<FactorPlan>) -> DeviceResult<Factors> {
        self.held.factors.push(factors::Factors::new(&mut self.engine, self.types, plan)?);
        Ok(Factors(self.held.factors.len() - 1))
    }

    fn wells(&mut self) -> Wells {
        self.held.wells.push(wells::Wells::default());
        Wells(self.held.wells.len() - 1)
    }

    fn map(&mut self, parts: Vec<Sparse>) -> DeviceResult<Map> {
        self.held.maps.push(scalar_matrices::Map::new(&mut self.engine, parts)?);
        Ok(Map(self.held.maps.len() - 1))
    }

    fn stencil(&mut self, pattern: Sparse) -> DeviceResult<Stencil> {
        self.held.stencils.push(scalar_matrices::Stencil::new(&mut self.engine, &pattern)?);
        Ok(Stencil(self.held.stencils.len() - 1))
    }

    fn compile(&mut self, program: Program) -> DeviceResult<Compiled> {
        self.programs.push((program, None));
        let compiled = Compiled(self.programs.len() - 1);
        // Now, so that its shaders compile beside those of other programs.
        self.commands(compiled);
        Ok(compiled)
    }

    fn run(&mut self, program: Compiled) -> Task<'_, ()> {
        Box::pin(async move {
            let (engine, commands) = self.commands(program);
            engine.fill_new_buffers().await?;
            commands.iter().for_each(|command| engine.queue(command.clone()));
            Ok(())
        })
    }

    fn start(&mut self) {
        self.engine.submit();
    }

    fn stamp(&mut self) -> Stamp {
        let stamp = Stamp::default();
        // A step that compiles shaders does so side by side, and its phases are not told apart.
        if !self.engine.has_new_bindings() {
            self.engine.expect_again();
            self.engine.submit();
            let done = Arc::clone(&stamp);
            self.engine.gpu.queue.on_submitted_work_done(move || _ = done.set(Instant::now()));
        }
        stamp
    }

    fn write<'a>(&'a mut self, input: Input<'a>) -> Task<'a, ()> {
        let Self { engine, shared, types, held, programs, .. } = self;
        Box::pin(async move {
            engine.fill_new_buffers().await?;
            let reshaped = || programs.iter_mut().for_each(|(_, commands)| *commands = None);
            match input {
                Input::Scalars(scalars) => {
                    engine.write_scaled(&shared.scalars, types.wide, [(&scalars.0[..], 1.0)]).await
                }
                Input::Vector { to, values, scale } => {
                    let context::Vector { buffer, float, .. } = &held.vectors[to.index];
                    engine.write_scaled(buffer, *float, [(values, scale)]).await
                }
                Input::Matrix { to, values, wells, scale } => {
                    held.matrices[to.0].load(engine, (values, wells), 0..values.pattern.rows(), scale, false).await?;
                    held.matrices[to.0].load_well_layout(engine, &wells.set, reshaped).await
                }
                Input::WellsOfMatrix { to, wells, scale } => {
                    held.matrices[to.0].wells.load_values(engine, types.real, wells, scale).await
                }
                // The true residual takes the perforated rows from the host.
                Input::Remainders { to, values, rows, scale } => {
                    held.matrices[to.0].load(engine, (values, &Default::default()), rows, scale, true).await
                }
                Input::Wells { to, wells } => {
                    held.wells[to.0].load_layout(engine, types.real, wells, reshaped).await?;
                    let wells = &LumpedWells { set: Arc::clone(wells), pressure: None };
                    held.wells[to.0].load_values(engine, types.real, wells, 1.0).await
                }
                Input::PerforatedRows { to, wells, residual } => {
                    held.matrices[to.0].wells.load_perforated_rows(engine, wells, residual).await
                }
            }
        })
    }

    fn request_scalars(&mut self) -> Task<'_, Ticket> {
        Box::pin(async {
            self.tickets += 1;
            let sources = [(&self.shared.scalars, self.scalar_bytes())];
            self.scalar_readbacks[self.tickets % BATCHES_AHEAD].request(&mut self.engine, &sources).await?;
            Ok(Ticket(self.tickets))
        })
    }

    fn scalars(&mut self, ticket: Ticket) -> Task<'_, Scalars> {
        Box::pin(async move {
            self.engine.encode_ahead();
            let view = self.scalar_readbacks[ticket.0 % BATCHES_AHEAD].receive(&mut self.engine).await?;
            Ok(self.decode_scalars(&view))
        })
    }

    fn read<'a>(&'a mut self, vector: Vector, read: &'a mut Reader<'a>) -> Task<'a, ()> {
        Box::pin(async move {
            let (width, vector, scalar_bytes) = (vector.width, &self.held.vectors[vector.index], self.scalar_bytes());
            let sources = [(&self.shared.scalars, scalar_bytes), (&vector.buffer, vector.bytes())];
            self.vector_readback.request(&mut self.engine, &sources).await?;
            self.engine.encode_ahead();
            let view = self.vector_readback.receive(&mut self.engine).await?;
            let bytes = &view[scalar_bytes..][..vector.bytes()];
            let numbers = if width == Width::Pairs {
                Numbers::Pairs(bytemuck::cast_slice(bytes))
            } else {
                vector.float.numbers(bytes)
            };
            read(&self.decode_scalars(&view), numbers);
            drop(view);
            self.engine.allow_spinning();
            self.engine.profile.log(&self.engine.gpu).await
        })
    }

    fn edit<'a>(&'a mut self, vector: Vector, edit: &'a mut Editor<'a>) -> Task<'a, ()> {
        Box::pin(async move {
            let Self { engine, held, vector_readback: readback, .. } = self;
            let vector = &held.vectors[vector.index];
            engine.fill_new_buffers().await?;
            let _headroom = headroom(vector.bytes());
            readback.grow(engine, vector.bytes());
            readback.request(engine, &[(&vector.buffer, vector.bytes())]).await?;
            // Words of eight bytes suit either type.
            let mut words: Vec<u64> = bytemuck::pod_collect_to_vec(&readback.receive(engine).await?[..vector.bytes()]);
            let bytes = &mut bytemuck::cast_slice_mut::<_, u8>(&mut words)[..vector.bytes()];
            edit(match vector.float {
                Float::F32 => NumbersMut::F32(bytemuck::cast_slice_mut(bytes)),
                Float::F64 => NumbersMut::F64(bytemuck::cast_slice_mut(bytes)),
            });
            engine.write(&vector.buffer, 0, bytemuck::cast_slice::<_, u32>(bytes)).await
        })
    }
}
