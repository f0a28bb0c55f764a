//! The back ends that are set up for one pattern, and one attempt at a step on one of them.

use web_time::Instant;

use super::choice::Attempt;
use super::drift::Drift;
use super::shortcut::Shortcut;
use crate::backend::fpga::Fpga;
use crate::backend::{self, Account, Backend, PressureUse, Step};
use crate::method::refinement::{Effort, Refinement};
use crate::workers::Workers;
use crate::{Gpu, Ordering, Phase, Preconditioner, Result, Status, Times};

/// How much of the last solve's work still holds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reuse {
    Nothing,
    Preconditioner,
    /// Only the right-hand side is new.
    Everything,
}

struct Ready {
    attempt: Attempt,
    backend: Box<dyn Backend>,
    holds: Reuse,
    drift: Drift,
    shortcut: Shortcut,
    /// The preconditioner that it holds lacks its pressure stage.
    took_shortcut: bool,
}

#[derive(Default)]
pub(super) struct Backends {
    /// The first choice and the latest rescue, so that a hard step does not cost the next an
    /// analysis. The FPGA has a place of its own.
    slots: [Option<Ready>; 3],
    latest: Option<Latest>,
}

/// Where the latest attempt ran.
struct Latest {
    slot: usize,
    workers: Workers,
}

const FPGA: usize = 2;

pub(super) struct Run<'a> {
    pub attempt: Attempt,
    pub is_rescue: bool,
    pub gpu: Option<&'a Gpu>,
    pub fpga: Option<&'a Fpga>,
    pub reuse: Reuse,
    pub effort: Effort,
    /// The digits to gain, if `auto` chose CPR and so may also try without.
    pub shortcut: Option<f64>,
}

impl Backends {
    /// The values that the back ends hold are no longer the caller's.
    pub fn values_changed(&mut self) {
        self.slots.iter_mut().flatten().for_each(|ready| ready.holds = ready.holds.min(Reuse::Preconditioner));
    }

    pub fn forget_gpu(&mut self) {
        self.slots.iter_mut().for_each(|slot| drop(slot.take_if(|ready| ready.attempt.on_gpu)));
    }

    /// Whether the latest attempt ended with CPR's pressure stage.
    pub fn used_pressure_stage(&self) -> bool {
        let latest = self.latest.as_ref().and_then(|latest| self.slots[latest.slot].as_ref());
        latest.is_some_and(|ready| ready.backend.has_pressure_stage() && !ready.took_shortcut)
    }

    pub fn take_fpga_account(&mut self) -> Account {
        self.slots[FPGA].as_mut().map(|ready| ready.backend.take_account()).unwrap_or_default()
    }

    pub fn device_bytes(&self) -> u64 {
        self.slots.iter().flatten().map(|ready| ready.backend.device_bytes()).sum()
    }

    /// The back end of the latest attempt and its threads, if it holds a preconditioner.
    #[cfg(not(target_family = "wasm"))]
    pub fn latest(&mut self) -> Option<(&mut dyn Backend, &Workers)> {
        let Latest { slot, workers } = self.latest.as_ref()?;
        let ready = self.slots[*slot].as_mut().filter(|ready| ready.holds > Reuse::Nothing)?;
        Some((&mut *ready.backend, workers))
    }

    fn ready(&mut self, run: &Run, step: &Step, times: &mut Times) -> Result<&mut Ready> {
        let slot = if run.fpga.is_some() { FPGA } else { usize::from(run.is_rescue) };
        self.latest = Some(Latest { slot, workers: step.workers.clone() });
        let slot = &mut self.slots[slot];
        let Attempt { on_gpu, recipe } = run.attempt;
        let from_values = recipe.ordering == Ordering::Tiles || recipe.preconditioner == Preconditioner::Cpr;
        let may_age = from_values && run.reuse == Reuse::Nothing;
        let drift = match slot.take().filter(|ready| ready.attempt == run.attempt) {
            Some(ready) => match may_age.then(|| ready.drift.successor(step)).flatten() {
                Some(drift) => drift,
                None => return Ok(slot.insert(ready)),
            },
            None => Drift::new(if on_gpu { 400.0 } else { 60.0 }, step),
        };
        let start = Instant::now();
        let backend = match (run.fpga, run.gpu.filter(|_| on_gpu)) {
            (Some(fpga), _) => fpga.backend(recipe.ordering, step)?,
            (None, Some(gpu)) => backend::gpu::backend(gpu, recipe, step)?,
            (None, None) => backend::cpu::backend(recipe, step)?,
        };
        times.add(Phase::Analyse, start.elapsed());
        let shortcut = Shortcut::new(step.matrix.pattern.rows(), run.shortcut.unwrap_or(f64::INFINITY));
        Ok(slot.insert(Ready {
            attempt: run.attempt,
            backend,
            holds: Reuse::Nothing,
            drift,
            shortcut,
            took_shortcut: false,
        }))
    }

    pub async fn run(
        &mut self,
        run: &Run<'_>,
        step: &Step<'_>,
        refinement: &mut Refinement<'_>,
        times: &mut Times,
    ) -> Result<Status> {
        let ready = self.ready(run, step, times)?;
        // Until the work is done the back end holds nothing, in case this future is dropped.
        let reuse = run.reuse.min(std::mem::replace(&mut ready.holds, Reuse::Nothing));
        let start = Instant::now();
        if reuse < Reuse::Everything {
            ready.backend.load(step).await?;
        }
        times.add(Phase::Upload, start.elapsed());
        // A preconditioner that is to serve many solves should be the strong one.
        if reuse > Reuse::Nothing && !ready.took_shortcut {
            return ready.iterate(run, step, refinement, None, u32::MAX, times).await;
        }
        let allowance = run
            .shortcut
            .filter(|_| reuse == Reuse::Nothing && ready.backend.has_pressure_stage())
            .and_then(|_| ready.shortcut.allowance());
        // A trial must leave CPR most of a tight iteration limit.
        let allowance = allowance.filter(|&halves| refinement.halves_left() / 3 >= halves);
        if let Some(halves) = allowance {
            let status = ready.iterate(run, step, refinement, Some(PressureUse::Skipped), halves, times).await?;
            match status {
                Status::Converged => {
                    ready.shortcut.succeeded();
                    ready.drift.record_other(0);
                }
                Status::Cancelled => {}
                _ => ready.shortcut.failed(),
            }
            if matches!(status, Status::Converged | Status::Cancelled) || refinement.is_spent() {
                return Ok(status);
            }
        }
        let has_new_wells = ready.backend.has_pressure_stage() && ready.drift.has_new_wells(step);
        let pressure_use = if has_new_wells { PressureUse::WithNewWells } else { PressureUse::AsPlanned };
        let status = ready.iterate(run, step, refinement, Some(pressure_use), u32::MAX, times).await?;
        let is_plain = allowance.is_none() && !run.is_rescue && refinement.halves > 0;
        if let (Status::Converged, true, Some(first)) = (status, is_plain, refinement.first_reduction) {
            ready.drift.record(refinement.halves, (first / refinement.reductions.plain).log10(), has_new_wells);
            ready.shortcut.cpr_took(refinement.halves);
        } else if status == Status::Stalled && ready.drift.is_aged() {
            ready.drift.record_other(refinement.halves);
        }
        Ok(status)
    }
}

impl Ready {
    /// For at most `allowance` half iterations, and without `build` on the preconditioner that it holds.
    async fn iterate(
        &mut self,
        run: &Run<'_>,
        step: &Step<'_>,
        refinement: &mut Refinement<'_>,
        build: Option<PressureUse>,
        allowance: u32,
        times: &mut Times,
    ) -> Result<Status> {
        let (backend, start) = (&mut *self.backend, Instant::now());
        let mut stamp = None;
        if let Some(pressure_use) = build {
            (self.holds, self.took_shortcut) = (Reuse::Nothing, pressure_use == PressureUse::Skipped);
            stamp = Some(backend.factorise(step, pressure_use).await?);
        }
        self.holds = Reuse::Everything;
        refinement.begin(backend, step).await?;
        let status = refinement.run(backend, step, Effort { allowance, ..run.effort }).await?;

        let factorised = stamp.as_ref().and_then(|stamp| stamp.get()).copied().unwrap_or(start);
        if stamp.is_some() {
            times.add(Phase::Factorise, factorised - start);
        }
        times.add(Phase::Iterate, factorised.elapsed());
        Ok(status)
    }
}
