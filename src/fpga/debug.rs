//! The debug buffer, which is all that the kernel says about a run: a status line, then a ring of samples.

use crate::logging::SOLVE;
use crate::model::{DeviceError, DeviceResult};

pub(super) type Line = [u64; 8];

/// What the host writes first, to tell which lines the kernel wrote.
pub(super) const FILL: u64 = 0x5a5a_5a5a_5a5a_5a5a;
const SIGNATURE: u64 = 0x41_4442;

const ABORTED: u64 = 1;
const NO_RESULTS: u64 = 2;
const WARNINGS: [(u64, &str); 2] = [(4, "was still busy at the end"), (8, "had a full queue")];
const FINISHED: u64 = 12;

pub(super) fn lines(bytes: &[u8]) -> &[Line] {
    bytemuck::cast_slice(bytes)
}

/// `width` bits of `word`, from bit `first`.
pub(super) fn field(word: u64, first: u32, width: u32) -> u64 {
    word >> first & ((1 << width) - 1)
}

pub(super) fn check_signature(status: &Line) -> DeviceResult<()> {
    match field(status[7], 40, 24) {
        SIGNATURE => Ok(()),
        other => Err(DeviceError::BadSignature(other as u32)),
    }
}

/// A run that left a solution.
#[derive(Debug)]
pub(super) struct Outcome {
    /// 0 if the first residual was already negligible.
    pub half_iterations: u32,
    pub cycles: u32,
    /// The first residual norm, and a ring of the last three.
    pub norms: [f64; 4],
}

impl Outcome {
    pub fn decode(lines: &[Line]) -> DeviceResult<Self> {
        let (status, cycles) = (lines[0][0], lines[0][1] as u32);
        check_signature(&lines[0])?;
        if status & ABORTED != 0 {
            return Err(DeviceError::Aborted(cycles));
        }
        // The sample's number wraps, so the phase counts for more.
        let written = lines[1..].iter().filter(|sample| sample[0] != FILL);
        let last = written.max_by_key(|sample| (field(sample[2], 48, 4) == FINISHED, field(sample[3], 16, 16)));
        let last = last.ok_or_else(|| DeviceError::Failed("the FPGA kernel did not say how its run ended".into()))?;
        if last[0] != 0 {
            return Err(DeviceError::Overflow(last[0]));
        }
        for (_, warning) in WARNINGS.iter().filter(|(bit, _)| status & bit != 0) {
            log::warn!(target: SOLVE, "the FPGA's debug port {warning}");
        }
        let half_iterations = if status & NO_RESULTS != 0 { 0 } else { field(last[3], 32, 16) as u32 + 1 };
        let outcome =
            Self { half_iterations, cycles, norms: std::array::from_fn(|index| f64::from_bits(last[4 + index])) };
        // The kernel takes a NaN for convergence.
        let is_finite = outcome.norm(0).is_finite() && outcome.norm(half_iterations).is_finite();
        if is_finite { Ok(outcome) } else { Err(DeviceError::NonFiniteNorm) }
    }

    /// The norm after `half_iterations`, which is 0 or one of the last three.
    pub fn norm(&self, half_iterations: u32) -> f64 {
        self.norms[half_iterations.checked_sub(1).map_or(0, |count| 1 + count as usize % 3)]
    }
}
