//! On the CPU nothing travels and nothing waits: loading is rounding.

use std::sync::Arc;

use web_time::Instant;

use super::{Cpu, Matrix};
use crate::backend::state::{RESIDUAL_SCALE, SHARED_SCALARS, State};
use crate::backend::{DeviceResult, Exchange, Stamp, Step, host_iterate};
use crate::matrix::Values;
use crate::matrix::wells::WellSet;
use crate::simd::Real;
use crate::verdict::{Residual, Squares};

impl<S: Real, T: Real> Cpu<S, T> {
    fn round(&self, values: &[f64], scale: f64, out: &mut [T]) {
        self.update(
            out,
            #[inline(always)]
            |at, out| out.iter_mut().zip(&values[at..]).for_each(|(out, value)| *out = T::of(value * scale)),
        );
    }
}

impl<S: Real, T: Real> Exchange for Cpu<S, T> {
    const BATCHES_AHEAD: usize = 1;

    fn epsilon(&self) -> f64 {
        T::EPSILON
    }

    fn batch_steps(&self) -> (u32, u32) {
        (1, 1)
    }

    fn device_bytes(&self) -> u64 {
        0
    }

    async fn load_vector(&mut self, vector: &mut Vec<T>, values: &[f64], scale: f64) -> DeviceResult<()> {
        self.round(values, scale, vector);
        Ok(())
    }

    async fn read_vector(&mut self, vector: &Vec<T>, values: &mut [f64], scale: f64) -> DeviceResult<()> {
        values.iter_mut().zip(vector).for_each(|(value, entry)| *value = entry.wide() * scale);
        Ok(())
    }

    async fn load_matrix(&mut self, a: &mut Matrix<S, T>, values: &Values<'_>, scale: f64) -> DeviceResult<()> {
        a.load(values, scale, &self.workers);
        Ok(())
    }

    async fn load_wells(&mut self, a: &mut Matrix<S, T>, wells: &Arc<WellSet>, scale: f64) -> DeviceResult<()> {
        a.load_wells(wells, scale);
        Ok(())
    }

    fn stamp(&mut self) -> DeviceResult<Stamp> {
        Ok(Arc::new(Instant::now().into()))
    }

    async fn begin(
        &mut self,
        _: &mut Matrix<S, T>,
        step: &Step<'_>,
        guess: Option<&[f64]>,
    ) -> DeviceResult<Option<Squares>> {
        host_iterate::begin(&mut self.x, step, guess);
        Ok(None)
    }

    async fn start_pass(
        &mut self,
        _: &mut Matrix<S, T>,
        step: &Step<'_>,
        residual: Residual<'_>,
        state: &State,
        r: &mut Vec<T>,
    ) -> DeviceResult<()> {
        self.state.control = state.control;
        self.state.values[..SHARED_SCALARS].copy_from_slice(&state.scalars);
        self.round(host_iterate::on_host(residual, step), state.scalars[RESIDUAL_SCALE], r);
        Ok(())
    }

    fn request_state(&mut self) -> DeviceResult<()> {
        Ok(())
    }

    async fn next_state(&mut self) -> DeviceResult<State> {
        Ok(State { control: self.state.control, scalars: std::array::from_fn(|index| self.state.values[index]) })
    }

    async fn read_iterate(&mut self) -> DeviceResult<Vec<f64>> {
        Ok(self.x.clone())
    }

    async fn end_pass(&mut self, _: &mut Matrix<S, T>, _: &Step<'_>, use_saved: bool) -> DeviceResult<Option<Squares>> {
        if use_saved {
            std::mem::swap(&mut self.x, &mut self.saved);
        }
        Ok(None)
    }

    fn with_iterate(&self, read: &mut dyn FnMut(&[f64])) -> DeviceResult<()> {
        read(&self.x);
        Ok(())
    }
}
