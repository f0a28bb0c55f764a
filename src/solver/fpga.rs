//! A step's attempt on the FPGA. The card knows one recipe, so there is nothing to choose.

use std::path::Path;

use web_time::Instant;

use super::backends::{Backends, Reuse, Run};
use super::choice::Attempt;
use crate::backend::fpga::Fpga;
use crate::backend::{DeviceResult, Recipe, Step};
use crate::method::refinement::{Effort, Refinement};
use crate::{
    BackendKind, Error, InputError, Method, Options, Ordering, Phase, Place, Precision, Preconditioner, Result, Status,
    Times,
};

/// The bitstream, if the options send steps to the FPGA.
pub(super) fn bitstream(options: &Options) -> Option<&Path> {
    options.bitstream.as_deref().filter(|_| matches!(options.backend, BackendKind::Fpga | BackendKind::Auto))
}

/// What an FPGA is opened with.
pub(super) fn settings(options: &Options) -> impl PartialEq {
    (&options.bitstream, &options.device, options.banks, options.abort_cycles)
}

pub(super) fn check(options: &Options) -> Result<(), InputError> {
    let is_the_cards = matches!(options.method, Method::Auto | Method::Bicgstab)
        && matches!(options.preconditioner, Preconditioner::Auto | Preconditioner::Ilu0)
        && matches!(options.precision, Precision::Auto | Precision::Double)
        && options.ordering != Ordering::Tiles;
    let refusal = match bitstream(options) {
        None if options.backend == BackendKind::Fpga => "the FPGA needs a bitstream: an .xclbin file, or `model`",
        Some(_) if !is_the_cards => "the FPGA runs only bicgstab with ilu0 in double precision, by levels or colors",
        _ => return Ok(()),
    };
    Err(InputError::Option(refusal.into()))
}

pub(super) struct FpgaAttempt<'a> {
    options: &'a Options,
    opened: &'a mut Option<DeviceResult<Fpga>>,
    pub kernel_cycles: u64,
    /// Why the CPU has to take over.
    pub fallback: Option<String>,
}

impl<'a> FpgaAttempt<'a> {
    pub fn new(options: &'a Options, opened: &'a mut Option<DeviceResult<Fpga>>) -> Self {
        Self { options, opened, kernel_cycles: 0, fallback: None }
    }

    /// The verdict, the recipe and the device's name, or `None` if the step is left to other back ends.
    pub async fn run(
        &mut self,
        step: &Step<'_>,
        backends: &mut Backends,
        reuse: Reuse,
        refinement: &mut Refinement<'_>,
        times: &mut Times,
    ) -> Result<Option<(Status, Recipe, String)>> {
        let Some(bitstream) = bitstream(self.options).filter(|_| step.rhs_norm > 0.0) else {
            return Ok(None);
        };
        let end = self.solve(bitstream, step, backends, reuse, refinement, times).await;
        if !matches!(end, Ok((Status::Converged, ..))) || refinement.halves == 0 {
            step.matrix.check_finite(|row, column| Place::Matrix { row, column })?;
        }
        let may_leave = self.options.backend == BackendKind::Auto;
        let cause = match end {
            Err(Error::Device(cause)) if may_leave => cause.to_string(),
            Ok((status @ (Status::Stalled | Status::Breakdown), ..)) if may_leave => format!("{status} on the FPGA"),
            end => return end.map(Some),
        };
        self.fallback = Some(format!("{cause}; going on on the CPU"));
        Ok(None)
    }

    async fn solve(
        &mut self,
        bitstream: &Path,
        step: &Step<'_>,
        backends: &mut Backends,
        reuse: Reuse,
        refinement: &mut Refinement<'_>,
        times: &mut Times,
    ) -> Result<(Status, Recipe, String)> {
        let opened = match &mut *self.opened {
            Some(opened) => opened,
            unopened => {
                let start = Instant::now();
                let opened = match Fpga::open(bitstream, self.options) {
                    Err(Error::Device(cause)) => Err(cause),
                    other => Ok(other?),
                };
                times.add(Phase::Open, start.elapsed());
                unopened.insert(opened)
            }
        };
        let fpga = opened.as_ref().map_err(Clone::clone)?;
        let recipe = Recipe {
            method: Method::Bicgstab,
            preconditioner: Preconditioner::Ilu0,
            ordering: self.options.ordering,
            precision: Precision::Double,
            wide_vectors: true,
            sweeps: 0,
            pressure: None,
        };
        let attempt = Attempt { on_gpu: false, recipe };
        let run = Run {
            attempt,
            is_rescue: false,
            gpu: None,
            fpga: Some(fpga),
            reuse,
            effort: Effort::UNLIMITED,
            shortcut: None,
        };
        let status = backends.run(&run, step, refinement, times).await;
        let account = backends.take_fpga_account();
        account.times.iter().for_each(|(phase, time)| times.add(phase, time));
        self.kernel_cycles = account.kernel_cycles;
        Ok((status?, Recipe { ordering: account.ordering, ..recipe }, fpga.name().into()))
    }
}
