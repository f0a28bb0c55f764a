//! What crosses the bus in a step, and where the true residual is computed.

use std::sync::Arc;

use web_time::Instant;

use super::device::GpuClass;
use super::engine::Engine;
use super::matrix::Matrix;
use super::shader::Float;
use super::staging::{Outlet, Readback};
use super::{Shaders, Vector};
use crate::Preconditioner;
use crate::backend::host_iterate;
use crate::backend::state::{Control, ONE, RESIDUAL_SCALE, SHARED_SCALARS, SOLUTION_SCALE, State};
use crate::backend::{DeviceResult, Exchange, Recipe, Stamp, Step};
use crate::matrix::norm::VECTOR_JOB;
use crate::matrix::rounding::unit_scale;
use crate::matrix::wells::WellSet;
use crate::matrix::{Pattern, Values};
use crate::simd::Real;
use crate::verdict::{Residual, Squares};

const STATES_IN_FLIGHT: usize = 2;

pub(super) struct Link {
    states: [Readback; STATES_IN_FLIGHT],
    requested: usize,
    received: usize,
    /// The squares of the true residual, and then the iterate.
    result: Readback,
    state_bytes: usize,
    verifier: Verifier,
    batch_steps: (u32, u32),
}

enum Verifier {
    /// The device has `f64`, and the caller's own matrix.
    Device {
        rhs: Vector,
        scale: wgpu::Buffer,
        squares: wgpu::Buffer,
    },
    Host {
        iterate: Vec<f64>,
        solution_scale: f64,
    },
}

impl Link {
    pub fn new(engine: &mut Engine, pattern: &Pattern, recipe: &Recipe, wide: Float) -> DeviceResult<Self> {
        let state_bytes = size_of::<Control>() + SHARED_SCALARS * wide.bytes();
        // A batch should outlast its own submission, yet let an application draw between two.
        let values_in_a_batch = if matches!(engine.gpu.facts.class, GpuClass::DataCentre | GpuClass::Discrete) {
            60_000_000
        } else {
            6_000_000
        };
        let most = (values_in_a_batch / (pattern.columns.len() * pattern.area())).clamp(1, 16) as u32;
        Ok(Self {
            states: [(); STATES_IN_FLIGHT].map(|()| Readback::new(engine, state_bytes)),
            requested: 0,
            received: 0,
            result: Readback::new(engine, state_bytes + pattern.unknowns() * wide.bytes()),
            state_bytes,
            verifier: match wide {
                Float::F64 => Verifier::Device {
                    rhs: Vector::new(engine, pattern.unknowns(), wide)?,
                    scale: engine.buffer("a scale", 8)?,
                    squares: engine.buffer("the squares", state_bytes)?,
                },
                Float::F32 => Verifier::Host { iterate: Vec::new(), solution_scale: 1.0 },
            },
            batch_steps: if recipe.preconditioner == Preconditioner::Cpr {
                (1, most.div_ceil(4))
            } else {
                (most.min(2), most)
            },
        })
    }
}

fn decode(bytes: &[u8], wide: Float) -> State {
    let (control, scalars) = bytes.split_at(size_of::<Control>());
    let mut state = State { control: bytemuck::pod_read_unaligned(control), ..State::default() };
    state.scalars.iter_mut().zip(wide.decode(scalars)).for_each(|(scalar, value)| *scalar = value);
    state
}

impl Vector {
    async fn load(&self, engine: &mut Engine, values: &[f64], scale: f64) -> DeviceResult<()> {
        fn write<T: Real>(values: &[f64], scale: f64, outlet: &mut Outlet) {
            outlet.write(&values.iter().map(|value| T::of(value * scale)).collect::<Vec<_>>());
        }
        match self.float {
            Float::F32 => {
                engine
                    .write_with::<_, f32>(&self.buffer, 0, values, |values, out| write::<f32>(values, scale, out))
                    .await
            }
            Float::F64 => {
                engine
                    .write_with::<_, f64>(&self.buffer, 0, values, |values, out| write::<f64>(values, scale, out))
                    .await
            }
        }
    }
}

impl Shaders {
    pub(super) async fn write_state(&mut self, state: &State) -> DeviceResult<()> {
        let bytes = [bytemuck::bytes_of(&state.control), &self.context.wide.encode(state.scalars)].concat();
        self.context.engine.write(&self.context.state, 0, &bytes).await
    }

    /// Brings the squares back, if the device sums them, and the iterate if asked to.
    async fn read_result(&mut self, with_iterate: bool) -> DeviceResult<Squares> {
        let (engine, link) = (&mut self.context.engine, &mut self.link);
        link.result.arrived(engine).await?;
        let first = if let Verifier::Device { squares, .. } = &link.verifier { squares } else { &self.context.state };
        let sources = [(first, link.state_bytes), (&self.x.buffer, self.x.bytes())];
        link.result.request(engine, &sources[..=usize::from(with_iterate)]);
        link.result.arrived(engine).await?;
        engine.profile.log(&engine.gpu).await?;
        Ok(Squares(bytemuck::pod_read_unaligned(&link.result.view()?[..size_of::<Squares>()])))
    }

    /// Leaves the true residual in `saved`.
    fn queue_true_residual(&mut self, a: &Matrix) {
        if let Verifier::Device { rhs, scale, squares } = &self.link.verifier {
            a.true_residual(&mut self.context, [&self.x, rhs, &self.saved], scale, squares);
        }
    }

    async fn verify_on_device(&mut self, a: &Matrix, with_iterate: bool) -> DeviceResult<Option<Squares>> {
        self.queue_true_residual(a);
        self.read_result(with_iterate).await.map(Some)
    }
}

impl Exchange for Shaders {
    const BATCHES_AHEAD: usize = STATES_IN_FLIGHT;

    fn epsilon(&self) -> f64 {
        if self.context.real == Float::F32 { f32::EPSILON.into() } else { f64::EPSILON }
    }

    fn batch_steps(&self) -> (u32, u32) {
        self.link.batch_steps
    }

    fn device_bytes(&self) -> u64 {
        self.context.engine.allocated_bytes()
    }

    async fn load_vector(&mut self, vector: &mut Vector, values: &[f64], scale: f64) -> DeviceResult<()> {
        vector.load(&mut self.context.engine, values, scale).await
    }

    async fn read_vector(&mut self, vector: &Vector, values: &mut [f64], scale: f64) -> DeviceResult<()> {
        let (engine, result) = (&mut self.context.engine, &mut self.link.result);
        result.arrived(engine).await?;
        result.request(engine, &[(&vector.buffer, vector.bytes())]);
        result.arrived(engine).await?;
        let view = result.view()?;
        values.iter_mut().zip(vector.float.decode(&view)).for_each(|(value, entry)| *value = entry * scale);
        Ok(())
    }

    async fn load_matrix(&mut self, a: &mut Matrix, values: &Values<'_>, scale: f64) -> DeviceResult<()> {
        a.load(&mut self.context, values, scale).await
    }

    async fn load_wells(&mut self, a: &mut Matrix, wells: &Arc<WellSet>, scale: f64) -> DeviceResult<()> {
        a.load_wells(&mut self.context, wells, scale).await
    }

    fn stamp(&mut self) -> DeviceResult<Stamp> {
        let (engine, stamp) = (&mut self.context.engine, Stamp::default());
        if engine.has_new_calls() {
            // The first step compiles all its shaders side by side, and its phases are not told apart.
            return Ok(stamp);
        }
        engine.submit();
        let done = Arc::clone(&stamp);
        engine.gpu.queue.on_submitted_work_done(move || _ = done.set(Instant::now()));
        Ok(stamp)
    }

    async fn begin(&mut self, a: &mut Matrix, step: &Step<'_>, guess: Option<&[f64]>) -> DeviceResult<Option<Squares>> {
        self.context.engine.start_step();
        if self.context.engine.has_new_calls() {
            self.context.engine.is_rehearsing = true;
            self.queue_true_residual(a);
            self.context.engine.is_rehearsing = false;
        }
        let rhs = match &mut self.link.verifier {
            Verifier::Host { iterate, .. } => {
                host_iterate::begin(iterate, step, guess);
                return Ok(None);
            }
            Verifier::Device { rhs, scale, .. } => {
                self.context.engine.write(scale, 0, &[unit_scale(step.rhs_norm)]).await?;
                rhs
            }
        };
        self.context.engine.write(&rhs.buffer, 0, step.rhs).await?;
        let Some(guess) = guess else {
            self.context.engine.clear(&self.x.buffer, self.x.bytes());
            return Ok(None);
        };
        self.context.engine.write(&self.x.buffer, 0, guess).await?;
        self.verify_on_device(a, false).await
    }

    async fn start_pass(
        &mut self,
        a: &mut Matrix,
        step: &Step<'_>,
        residual: Residual<'_>,
        state: &State,
        r: &mut Vector,
    ) -> DeviceResult<()> {
        for readback in &self.link.states {
            readback.arrived(&mut self.context.engine).await?;
        }
        self.link.received = self.link.requested;
        let mut state = state.clone();
        let scale = state.scalars[RESIDUAL_SCALE];
        if let Verifier::Host { solution_scale, .. } = &mut self.link.verifier {
            // The caller's units may be out of the range of `f32`.
            state.scalars[RESIDUAL_SCALE] = 1.0;
            *solution_scale = std::mem::replace(&mut state.scalars[SOLUTION_SCALE], 1.0);
            self.context.engine.clear(&self.x.buffer, self.x.bytes());
        }
        self.write_state(&state).await?;
        if let (Residual::Device { perforated }, Some(buffer)) = (residual, a.wells.perforated()) {
            let size = step.wells.block_size;
            let of_cell = |&[cell, ..]: &[u32; 3]| &perforated[cell as usize * size..][..size];
            let rows: Vec<f64> = step.wells.by_cell.iter().flat_map(of_cell).copied().collect();
            self.context.engine.write(buffer, 0, &rows).await?;
            self.queue_true_residual(a);
        }
        match (residual, &self.link.verifier) {
            (Residual::Device { .. }, _) => self.context.axpy([RESIDUAL_SCALE, ONE], &self.saved, r, false),
            (Residual::Rhs, Verifier::Device { rhs, .. }) => self.context.axpy([RESIDUAL_SCALE, ONE], rhs, r, false),
            _ => r.load(&mut self.context.engine, host_iterate::on_host(residual, step), scale).await?,
        }
        Ok(())
    }

    fn request_state(&mut self) -> DeviceResult<()> {
        let link = &mut self.link;
        link.states[link.requested % STATES_IN_FLIGHT]
            .request(&mut self.context.engine, &[(&self.context.state, link.state_bytes)]);
        link.requested += 1;
        Ok(())
    }

    async fn next_state(&mut self) -> DeviceResult<State> {
        let readback = &self.link.states[self.link.received % STATES_IN_FLIGHT];
        readback.arrived(&mut self.context.engine).await?;
        self.link.received += 1;
        Ok(decode(&readback.view()?, self.context.wide))
    }

    async fn read_iterate(&mut self) -> DeviceResult<Vec<f64>> {
        self.read_result(true).await?;
        let view = self.link.result.view()?;
        let on_device = self.x.float.decode(&view[self.link.state_bytes..][..self.x.bytes()]);
        Ok(match &self.link.verifier {
            Verifier::Device { .. } => on_device.collect(),
            Verifier::Host { iterate, solution_scale } => {
                iterate.iter().zip(on_device).map(|(x, correction)| x + solution_scale * correction).collect()
            }
        })
    }

    async fn end_pass(&mut self, a: &mut Matrix, step: &Step<'_>, use_saved: bool) -> DeviceResult<Option<Squares>> {
        self.context.resume();
        if use_saved {
            self.context.copy(&self.saved, &self.x);
        }
        if let Verifier::Device { .. } = self.link.verifier {
            return self.verify_on_device(a, true).await;
        }
        self.read_result(true).await?;
        let Link { result, state_bytes, verifier: Verifier::Host { iterate, solution_scale }, .. } = &mut self.link
        else {
            unreachable!("the other verifier has returned");
        };
        let view = result.view()?;
        let correction: &[f32] = bytemuck::cast_slice(&view[*state_bytes..][..self.x.bytes()]);
        step.workers.map(iterate.chunks_mut(VECTOR_JOB).zip(correction.chunks(VECTOR_JOB)), |(x, correction)| {
            host_iterate::add_scaled(x, *solution_scale, correction);
        });
        Ok(None)
    }

    fn with_iterate(&self, read: &mut dyn FnMut(&[f64])) -> DeviceResult<()> {
        match &self.link.verifier {
            Verifier::Host { iterate, .. } => read(iterate),
            Verifier::Device { .. } => {
                read(bytemuck::cast_slice(&self.link.result.view()?[self.link.state_bytes..][..self.x.bytes()]))
            }
        }
        Ok(())
    }
}
