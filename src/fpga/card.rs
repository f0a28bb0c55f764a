//! The kernel's protocol: the query, a run, and the end of both after a fatal error.

use web_time::Instant;

use super::debug::{self, Outcome};
use super::layout::{LINE, Vector};
use super::limits::Limits;
use super::opencl::{Buffer, Kernel};
use crate::backend::Account;
use crate::logging::SOLVE;
use crate::model::{Banks, DeviceError, DeviceResult, Phase};

/// PLRAM 0.
const DEBUG_BANK: u32 = 34;
const QUERY: u64 = 1 << 48;
/// Cycles between samples. The host wants only the last, which comes regardless.
const SAMPLE_PERIOD: u64 = 0xffff;
/// A higher limit would never match the 16-bit counter of half iterations.
const MAX_ITERATIONS: u32 = 32767;

/// What one run is to achieve.
#[derive(Clone, Copy)]
pub(super) struct Request {
    /// The run ends half an iteration after this many.
    pub iterations: u32,
    /// Relative to the first residual.
    pub precision: f64,
    /// Otherwise the card still holds them from the last run.
    pub sends_matrices: bool,
}

pub(super) struct Card {
    pub limits: Limits,
    debug: Buffer,
    kernel: Kernel,
    banks: [u32; 5],
    abort_cycles: u32,
    disabled_by: Option<DeviceError>,
}

impl Card {
    pub fn new(mut kernel: Kernel, banks: Banks, abort_cycles: u32) -> DeviceResult<Self> {
        let banks = match banks {
            Banks::Ddr => [32, 33, 2, 4, 6],
            Banks::Hbm => [2, 4, 6, 8, 10],
        };
        let mode = std::env::var("XCL_EMULATION_MODE").ok().filter(|mode| mode == "sw_emu" || mode == "hw_emu");
        mode.iter().for_each(|mode| log::info!(target: SOLVE, "XCL_EMULATION_MODE is {mode}"));
        // Under emulation, the longest ring of samples that the emulator takes.
        let mut debug = kernel.buffer(if mode.is_some() { 640 } else { 2 } * LINE, DEBUG_BANK)?;
        let mut dummies = buffers(&kernel, [4096; 5], banks)?;
        let mut bound = kernel.bind([0, QUERY, 0], &mut dummies, filled(&mut debug))?;
        bound.send(5)?;
        bound.run()?;
        drop(dummies);
        kernel.fetch(&mut debug)?;
        let limits = Limits::decode(&debug::lines(debug.bytes())[0])?;
        log::info!(target: SOLVE, "{limits}");
        Ok(Self { limits, debug, kernel, banks, abort_cycles, disabled_by: None })
    }

    pub fn check_enabled(&self) -> DeviceResult<()> {
        self.disabled_by.clone().map_or(Ok(()), |cause| Err(DeviceError::Disabled(Box::new(cause))))
    }

    /// The five data buffers, each in its bank.
    pub fn buffers(&self, lengths: [usize; 5]) -> DeviceResult<[Buffer; 5]> {
        buffers(&self.kernel, lengths, self.banks)
    }

    /// Solves what is packed in `data`, and writes the solution to `x`, in the card's order.
    pub fn solve(
        &mut self,
        data: &mut [Buffer; 5],
        request: Request,
        x: &mut [f64],
        account: &mut Account,
    ) -> DeviceResult<Outcome> {
        self.check_enabled()?;
        let outcome = self.run(data, request, x, account);
        // A breakdown is the fault of the numbers. After anything else the card's state is unknown.
        self.disabled_by = outcome.as_ref().err().filter(|&cause| *cause != DeviceError::NonFiniteNorm).cloned();
        outcome
    }

    fn run(
        &mut self,
        data: &mut [Buffer; 5],
        request: Request,
        x: &mut [f64],
        account: &mut Account,
    ) -> DeviceResult<Outcome> {
        let Self { kernel, debug, .. } = self;
        let mut start = Instant::now();
        let mut end = |phase| account.times.add(phase, std::mem::replace(&mut start, Instant::now()).elapsed());
        let scalars = arguments(self.abort_cycles, request, debug.bytes().len() / LINE);
        let mut bound = kernel.bind(scalars, data, filled(debug))?;
        bound.send(if request.sends_matrices { 0 } else { 2 })?;
        end(Phase::Transfer);
        bound.run()?;
        end(Phase::Kernel);
        kernel.fetch(debug)?;
        let outcome = Outcome::decode(debug::lines(debug.bytes()))?;
        let (buffer, bytes) = if outcome.half_iterations % 2 == 1 { Vector::X2 } else { Vector::X1 }.place(x.len());
        let out: &mut [u8] = bytemuck::cast_slice_mut(x);
        kernel.read(&mut data[buffer], bytes, |result| out.copy_from_slice(&result[..out.len()]))?;
        end(Phase::ReadBack);
        account.kernel_cycles += u64::from(outcome.cycles);
        Ok(outcome)
    }
}

pub(super) fn arguments(abort_cycles: u32, request: Request, debug_lines: usize) -> [u64; 3] {
    let iterations = u64::from(request.iterations.min(MAX_ITERATIONS));
    let samples = debug_lines as u64 - 1;
    [abort_cycles.into(), iterations | SAMPLE_PERIOD << 16 | samples << 32, request.precision.to_bits()]
}

fn buffers(kernel: &Kernel, lengths: [usize; 5], banks: [u32; 5]) -> DeviceResult<[Buffer; 5]> {
    let buffer = |index: usize| kernel.buffer(lengths[index], banks[index]);
    Ok([buffer(0)?, buffer(1)?, buffer(2)?, buffer(3)?, buffer(4)?])
}

fn filled(debug: &mut Buffer) -> &mut Buffer {
    bytemuck::cast_slice_mut(debug.bytes_mut()).fill(debug::FILL);
    debug
}
