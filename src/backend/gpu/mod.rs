//! The GPU back end: each kernel is a dispatch of a shader in `shaders/`.

mod cycle;
mod device;
mod engine;
mod exchange;
mod factors;
#[cfg(test)]
mod fault_tests;
mod faults;
mod matrix;
mod multigrid;
mod output;
mod packing;
mod pipeline;
mod profile;
mod shader;
mod staging;
#[cfg(test)]
mod tests;
mod unroll;
mod variants;
mod wells;

use std::sync::Arc;

pub(crate) use device::{Adapter, GpuClass, GpuFacts};
pub use device::{DeviceInfo, Gpu, devices};
pub(crate) use output::Output;
pub use variants::{ShaderSource, shader_sources};
use wgpu::Buffer;

use self::engine::{Dispatch, Engine};
use self::exchange::Link;
use self::factors::Factors;
use self::matrix::Matrix;
use self::multigrid::Multigrid;
use self::shader::{Float, GROUP, Kernel, Shader};
use super::state::{Control, ONE, Phase, PhaseKind, SCALARS, SOLUTION_SCALE, Scalar};
use super::{Backend, DeviceResult, Iterative, Kernels, Recipe, Step};
use crate::matrix::Pattern;
use crate::plan::{FactorPlan, Hierarchy, TileShape};
use crate::preconditioner::multigrid::Cycle;
use crate::{DeviceError, Precision, Result};

/// The most workgroups in a vector kernel: enough to keep a large GPU evenly busy, and
/// few enough for one workgroup to add up.
const MAX_GROUPS: usize = 4096;

pub(crate) fn backend(gpu: &Gpu, recipe: Recipe, step: &Step) -> Result<Box<dyn Backend>> {
    Ok(Box::new(Iterative::new(|| Shaders::new(gpu, &recipe, step), recipe, step)?))
}

pub(crate) struct Vector {
    buffer: Buffer,
    length: usize,
    float: Float,
}

impl Vector {
    fn new(engine: &mut Engine, length: usize, float: Float) -> DeviceResult<Self> {
        Ok(Self { buffer: engine.buffer("a vector", length * float.bytes())?, length, float })
    }

    fn bytes(&self) -> usize {
        self.length * self.float.bytes()
    }
}

/// The length of each workgroup's span of `length` items, and the number of workgroups.
fn spans(length: usize) -> (usize, usize) {
    let span = length.div_ceil(MAX_GROUPS).next_multiple_of(GROUP).max(GROUP);
    (span, length.div_ceil(span))
}

/// The engine with what nearly every dispatch needs.
struct Context {
    engine: Engine,
    stored: Float,
    real: Float,
    wide: Float,
    state: Buffer,
    sums: Buffer,
    /// How many workgroups left sums last.
    sum_count: usize,
    /// Stands in for an input that a variant does not read.
    nothing: Buffer,
}

impl Context {
    fn shader(&self, kernel: Kernel) -> Shader {
        Shader::new(kernel, self.real, self.wide)
    }

    /// For a kernel that reads stored blocks.
    fn matrix_shader(&self, kernel: Kernel, block_size: usize) -> Shader {
        Shader { stored: self.stored, ..self.shader(kernel).blocks(block_size) }
    }

    /// For a kernel that writes them.
    fn storage_shader(&self, kernel: Kernel, block_size: usize) -> Shader {
        Shader::new(kernel, self.stored, self.wide).blocks(block_size)
    }

    /// A kernel over vectors of one length; see `shaders/shared/span.wgsl`.
    fn over_spans(&mut self, shader: Shader, scalars: [Scalar; 2], reads: &[&Vector], writes: &[&Vector]) {
        let leaves_sums = matches!(shader.kernel, Kernel::Dot | Kernel::Norm | Kernel::BicgstabUpdate);
        let (length, (span, groups)) = (reads[0].length, spans(reads[0].length));
        let bytes = reads.iter().chain(writes).chain(writes).map(|vector| vector.bytes()).sum();
        let reads: Vec<_> = [&self.state].into_iter().chain(reads.iter().map(|vector| &vector.buffer)).collect();
        let writes: Vec<_> =
            writes.iter().map(|vector| &vector.buffer).chain(leaves_sums.then_some(&self.sums)).collect();
        let params = &[length, span, scalars[0], scalars[1]];
        self.engine.dispatch(Dispatch { shader, params, reads: &reads, writes: &writes, groups, bytes });
        if leaves_sums {
            self.sum_count = groups;
        }
    }

    /// y = a x, with or without the old y, between any two precisions.
    fn axpy(&mut self, a: [Scalar; 2], x: &Vector, y: &Vector, accumulate: bool) {
        let shader = Shader { stored: x.float, ..Shader::new(Kernel::Axpy, y.float, self.wide) };
        self.over_spans(shader.with([accumulate.into()]), a, &[x], &[y]);
    }

    fn norm(&mut self, scale: Scalar, a: &Vector) {
        self.over_spans(Shader::new(Kernel::Norm, a.float, self.wide), [scale, ONE], &[a], &[]);
    }

    fn scalars(&mut self, phase: Phase) {
        let index = if let Phase::Project(index) = phase { index } else { 0 };
        self.engine.dispatch(Dispatch {
            shader: Shader::new(Kernel::Scalars, self.wide, self.wide),
            params: &[PhaseKind::from(phase) as usize, self.sum_count, index, f32::INFINITY.to_bits() as usize],
            reads: &[&self.sums],
            writes: &[&self.state],
            groups: 1,
            bytes: self.sum_count * 2 * self.wide.bytes(),
        });
    }

    fn copy(&mut self, from: &Vector, to: &Vector) {
        self.engine.copy(&from.buffer, 0, &to.buffer, 0, from.bytes());
    }

    fn resume(&mut self) {
        self.engine.clear(&self.state, size_of::<u32>());
    }
}

pub(crate) struct Shaders {
    context: Context,
    link: Link,
    /// The iterate. Without `f64` it is this pass's correction alone.
    x: Vector,
    /// The best iterate during a pass, and the true residual between passes.
    saved: Vector,
}

impl Shaders {
    pub fn new(gpu: &Gpu, recipe: &Recipe, step: &Step) -> DeviceResult<Self> {
        let precision = recipe.precision;
        let (stored, wide) = match precision {
            Precision::Double => (Float::F64, Float::F64),
            Precision::Mixed | Precision::Auto => (Float::F32, Float::F64),
            Precision::Single => (Float::F32, Float::F32),
        };
        if wide == Float::F64 && !gpu.has_f64() {
            let name = gpu.name();
            return Err(DeviceError::Unsupported(format!(
                "{name} has no f64, which the precision `{precision}` needs; use `single`"
            )));
        }
        let pattern = step.matrix.pattern;
        let patterns = [step.matrix]
            .into_iter()
            .chain(step.preconditioner_matrix)
            .map(|values| matrix::chunk_bytes(values.pattern));
        let mut engine = Engine::new(gpu, step.workers, patterns.fold(0, usize::max).min(gpu.binding_bytes()));
        let length = pattern.unknowns();
        Ok(Self {
            x: Vector::new(&mut engine, length, wide)?,
            saved: Vector::new(&mut engine, length, wide)?,
            link: Link::new(&mut engine, pattern, recipe, wide)?,
            context: Context {
                state: engine.buffer("the state", size_of::<Control>() + SCALARS * wide.bytes())?,
                sums: engine.buffer("the sums", matrix::most_sums(pattern) * 6 * wide.bytes())?,
                nothing: engine.buffer("nothing", 0)?,
                sum_count: 0,
                engine,
                stored,
                real: if recipe.wide_vectors { wide } else { stored },
                wide,
            },
        })
    }
}

impl Kernels for Shaders {
    type Vector = Vector;
    type Matrix = Matrix;
    type Factors = Factors;
    type Multigrid = Multigrid;

    const TILES: TileShape = TileShape { rows: GROUP, levels: 32, is_parallel: true };

    fn vector(&mut self, length: usize) -> DeviceResult<Vector> {
        Vector::new(&mut self.context.engine, length, self.context.real)
    }

    fn matrix(&mut self, pattern: &Arc<Pattern>, pressure: Option<usize>) -> DeviceResult<Matrix> {
        Matrix::new(&mut self.context, pattern, pressure, false)
    }

    fn operator(&mut self, pattern: &Arc<Pattern>, pressure: Option<usize>) -> DeviceResult<Matrix> {
        let keeps_exact = self.context.stored != self.context.wide;
        Matrix::new(&mut self.context, pattern, pressure, keeps_exact)
    }

    fn factors(&mut self, plan: &Arc<FactorPlan>) -> DeviceResult<Factors> {
        Factors::new(&mut self.context, plan)
    }

    fn multigrid(&mut self, hierarchy: &Arc<Hierarchy>, cycle: &Cycle) -> DeviceResult<Multigrid> {
        Multigrid::new(&mut self.context, hierarchy, cycle)
    }

    fn copy(&mut self, from: &Vector, to: &mut Vector) {
        self.context.axpy([ONE, ONE], from, to, false);
    }

    fn dot(&mut self, a: &Vector, b: &Vector) {
        self.context.over_spans(self.context.shader(Kernel::Dot), [ONE, ONE], &[a, b], &[]);
    }

    fn norm(&mut self, a: &Vector) {
        self.context.norm(ONE, a);
    }

    fn axpy(&mut self, a: Scalar, x: &Vector, y: &mut Vector) {
        self.context.axpy([a, ONE], x, y, true);
    }

    fn scale(&mut self, a: Scalar, x: &Vector, y: &mut Vector) {
        self.context.axpy([a, ONE], x, y, false);
    }

    fn custom(&mut self, p: &mut Vector, v: &Vector, r: &Vector) {
        self.context.over_spans(self.context.shader(Kernel::Custom), [ONE, ONE], &[v, r], &[p]);
    }

    fn product(&mut self, a: &mut Matrix, x: &Vector, y: &mut Vector, w: &Vector) {
        a.multiply(&mut self.context, x, y, w);
    }

    fn advance(&mut self, a: Scalar, z: &Vector) {
        self.context.axpy([a, SOLUTION_SCALE], z, &self.x, true);
    }

    fn bicgstab_update(&mut self, a: Scalar, z: &Vector, v: &Vector, r: &mut Vector, w: &Vector) {
        let shader = self.context.shader(Kernel::BicgstabUpdate);
        self.context.over_spans(shader, [a, ONE], &[z, v, w], &[r, &self.x, &self.saved]);
    }

    fn scalars(&mut self, phase: Phase) {
        self.context.scalars(phase);
    }

    fn resume(&mut self) {
        self.context.resume();
    }

    fn factorise(&mut self, a: &Matrix, factors: &mut Factors) {
        factors.factorise(&mut self.context, a);
    }

    fn chow_patel_sweep(&mut self, a: &Matrix, previous: Option<&Factors>, next: &mut Factors) {
        next.sweep(&mut self.context, a, previous);
    }

    fn ilu_apply(&mut self, factors: &Factors, r: &Vector, z: &mut Vector) {
        factors.apply(&mut self.context, r, z);
    }

    fn refresh_multigrid(
        &mut self,
        m: &mut Multigrid,
        a: &Matrix,
        row_sums: &Vector,
        weights: &mut Vector,
        are_given: bool,
    ) {
        m.refresh(&mut self.context, a, row_sums, weights, are_given);
    }

    fn pressure_cycle(&mut self, m: &mut Multigrid, weights: &Vector, r: &Vector) {
        m.cycle(&mut self.context, weights, r);
    }

    fn pressure_residual(&mut self, m: &Multigrid, r: &Vector, out: &mut Vector) {
        m.residual(&mut self.context, r, out);
    }

    fn add_pressure(&mut self, m: &Multigrid, z: &mut Vector) {
        m.add_pressure(&mut self.context, z);
    }
}
