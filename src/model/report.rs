//! What a solve tells its caller.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::ControlFlow;
use std::time::Duration;

use super::options::{BackendKind, Method, Ordering, Precision, Preconditioner};

/// How a solve ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Status {
    /// The true residual meets the tolerance.
    Converged,
    /// The iterations ran out.
    IterationLimit,
    /// The true residual stopped falling: the system is singular, or too ill-conditioned for the tolerance.
    Stalled,
    /// The method broke down, and restarting it did not help.
    Breakdown,
    /// The monitor asked to stop.
    Cancelled,
}

/// A residual on the way. It is the method's own estimate, not the true one.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Progress {
    /// Iterations so far, in steps of 0.5 for BiCGStab.
    pub iterations: f64,
    /// ‖r‖₂ / ‖b‖₂.
    pub reduction: f64,
}

/// Hears each iteration (each half of BiCGStab's), and can cancel the solve. A GPU reports in batches, a little late.
pub type Monitor<'a> = dyn Fn(Progress) -> ControlFlow<()> + Sync + 'a;

/// Sees the iterate after each iteration.
pub type Viewer<'a> = dyn Fn(&[f64]) + Sync + 'a;

/// The account of one solve.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// How it ended.
    pub status: Status,
    /// Whether `status` is [`Status::Converged`].
    pub converged: bool,
    /// Over all restarts and refinement passes, in steps of 0.5 for BiCGStab.
    pub iterations: f64,
    /// ‖b − Ax‖₂ / ‖b‖₂, recomputed from the caller's matrix and wells. It is right to a factor of
    /// two however much cancels.
    pub reduction: f64,
    /// The same with each row divided by its largest entry. It is at most 100 times the tolerance and
    /// at most 0.1 in a converged solve, unless the tolerance itself is larger.
    pub equilibrated_reduction: f64,
    /// The mean factor by which an iteration cut the residual.
    pub convergence_rate: f64,
    /// Where the solve ended. This and the following choices are never `Auto`.
    pub backend: BackendKind,
    /// The name of that device.
    pub device: String,
    /// The method that it ended with.
    pub method: Method,
    /// The preconditioner that it ended with.
    pub preconditioner: Preconditioner,
    /// The ordering that it ended with.
    pub ordering: Ordering,
    /// The precision that it ended with.
    pub precision: Precision,
    /// Why it did not end as it began, one line for each change.
    pub fallbacks: Vec<String>,
    /// Every other change of course, one line for each: a new plan, or a start
    /// from what an earlier step has taught.
    pub adjustments: Vec<String>,
    /// The memory held on the GPU or the FPGA.
    pub device_bytes: u64,
    /// The clock cycles of the FPGA's kernel, or 0 if it did not run.
    pub kernel_cycles: u64,
    /// Wall times, which serialise as milliseconds.
    #[serde(rename = "ms")]
    pub times: Times,
    /// The first residual, and one for each that a monitor hears. An FPGA tells only the last three of a run.
    pub history: Vec<Progress>,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { status, iterations, reduction, method, preconditioner, ordering, precision, device, .. } = self;
        let milliseconds = self.times.get(Phase::Step).as_secs_f64() * 1e3;
        write!(f, "{status}: reduction {reduction:.2e} in {iterations} iterations and {milliseconds:.2} ms ")?;
        write!(f, "({method}, {preconditioner}, {ordering}, {precision}) on {device}")
    }
}

/// A part of a solve that is timed.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    serde::Serialize,
    serde::Deserialize,
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Phase {
    /// Opening the device. Not part of the step.
    Open,
    /// Analysing a new pattern, or planning anew. Not part of the step.
    Analyse,
    /// Comparing the pattern, checking the vectors and preparing the wells.
    Check,
    /// Moving the values to the device, or rounding them on the CPU.
    Upload,
    /// Building the preconditioner.
    Factorise,
    /// Iterating, with the true residual and the download. On an FPGA it includes the next five.
    Iterate,
    /// Bringing the vectors into the FPGA's order and back.
    Reorder,
    /// Writing the matrix and its factors in the FPGA's order and format.
    Pack,
    /// Moving the buffers to the FPGA.
    Transfer,
    /// The FPGA's run.
    Kernel,
    /// Fetching the FPGA's status and result.
    ReadBack,
    /// Everything from values in host memory to the solution in host memory.
    Step,
}

/// The time of each phase that a solve went through.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Times(BTreeMap<Phase, Duration>);

impl Times {
    /// Zero for a phase that did not occur.
    pub fn get(&self, phase: Phase) -> Duration {
        self.0.get(&phase).copied().unwrap_or_default()
    }

    /// The phases that occurred, in order.
    pub fn iter(&self) -> impl Iterator<Item = (Phase, Duration)> {
        self.0.iter().map(|(&phase, &time)| (phase, time))
    }

    /// From the time of the whole call.
    pub(crate) fn add_step(&mut self, call: Duration) {
        self.add(Phase::Step, call.saturating_sub(self.get(Phase::Open) + self.get(Phase::Analyse)));
    }

    pub(crate) fn add(&mut self, phase: Phase, time: Duration) {
        *self.0.entry(phase).or_default() += time;
    }
}

impl serde::Serialize for Times {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter().map(|(phase, time)| (phase, time.as_secs_f64() * 1e3)))
    }
}

impl<'de> serde::Deserialize<'de> for Times {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let times = BTreeMap::<Phase, f64>::deserialize(deserializer)?.into_iter();
        let times = times.map(|(phase, ms)| Duration::try_from_secs_f64(ms / 1e3).map(|time| (phase, time)));
        times.collect::<Result<_, _>>().map(Self).map_err(serde::de::Error::custom)
    }
}

impl fmt::Display for Times {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let phases: Vec<_> =
            self.iter().map(|(phase, time)| format!("{phase} {:.3} ms", time.as_secs_f64() * 1e3)).collect();
        f.write_str(&phases.join(", "))
    }
}
