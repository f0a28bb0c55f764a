//! The back ends that are set up for one pattern, and one attempt at a step on one of them.

use web_time::Instant;

use super::choice::Attempt;
use super::drift::Drift;
use super::shortcut::Shortcut;
use crate::backend::fpga::Fpga;
use crate::backend::{self, Account, Backend, Step};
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

/// The first choice and the latest rescue, so that a hard step does not cost the next an analysis.
/// The FPGA has a place of its own.
#[derive(Default)]
pub(super) struct Backends([Option<Ready>; 3], Option<Latest>);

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
        self.0.iter_mut().flatten().for_each(|ready| ready.holds = ready.holds.min(Reuse::Preconditioner));
    }

    pub fn forget_gpu(&mut self) {
        self.0.iter_mut().for_each(|slot| drop(slot.take_if(|ready| ready.attempt.on_gpu)));
    }

    /// Whether the first choice last ran without its pressure stage.
    pub fn took_shortcut(&self) -> bool {
        self.0[0].as_ref().is_some_and(|ready| ready.took_shortcut)
    }

    pub fn take_fpga_account(&mut self) -> Account {
        self.0[FPGA].as_mut().map(|ready| ready.backend.take_account()).unwrap_or_default()
    }

    pub fn device_bytes(&self) -> u64 {
        self.0.iter().flatten().map(|ready| ready.backend.device_bytes()).sum()
    }

    /// The back end of the latest attempt and its threads, if it holds a preconditioner.
    #[cfg(not(target_family = "wasm"))]
    pub fn latest(&mut self) -> Option<(&mut dyn Backend, &Workers)> {
        let Latest { slot, workers } = self.1.as_ref()?;
        let ready = self.0[*slot].as_mut().filter(|ready| ready.holds > Reuse::Nothing)?;
        Some((&mut *ready.backend, workers))
    }

    fn ready(&mut self, run: &Run, step: &Step, times: &mut Times) -> Result<&mut Ready> {
        let slot = if run.fpga.is_some() { FPGA } else { usize::from(run.is_rescue) };
        self.1 = Some(Latest { slot, workers: step.workers.clone() });
        let slot = &mut self.0[slot];
        let Attempt { on_gpu, recipe } = run.attempt;
        let from_values = recipe.ordering == Ordering::Tiles || recipe.preconditioner == Preconditioner::Cpr;
        let mut drift = Drift::new(if on_gpu { 400.0 } else { 60.0 });
        match slot.take().filter(|ready| ready.attempt == run.attempt) {
            Some(ready) if from_values && run.reuse == Reuse::Nothing && ready.drift.is_due() => {
                drift = ready.drift;
                drift.replanned();
            }
            Some(ready) => return Ok(slot.insert(ready)),
            None => {}
        }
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
            return ready.iterate(run, step, refinement, Build::Keep, times).await;
        }
        let allowance = run.shortcut.filter(|_| reuse == Reuse::Nothing).and_then(|_| ready.shortcut.allowance());
        // A trial must leave CPR most of a tight iteration limit.
        let allowance = allowance.filter(|&halves| refinement.halves_left() / 3 >= halves);
        if let Some(halves) = allowance {
            let status = ready.iterate(run, step, refinement, Build::Smoother { halves }, times).await?;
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
        let status = ready.iterate(run, step, refinement, Build::Whole, times).await?;
        let is_plain = allowance.is_none() && !run.is_rescue && refinement.halves > 0;
        if let (Status::Converged, true, Some(first_norm)) = (status, is_plain, refinement.first_norm) {
            ready.drift.record(refinement.halves, (first_norm / refinement.norm).log10());
            ready.shortcut.cpr_took(refinement.halves);
        } else if status == Status::Stalled && ready.drift.is_aged() {
            ready.drift.record_other(refinement.halves);
        }
        Ok(status)
    }
}

/// What to make of the preconditioner.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Build {
    Keep,
    /// Leave out the pressure stage, for at most so many half iterations.
    Smoother {
        halves: u32,
    },
    Whole,
}

impl Ready {
    async fn iterate(
        &mut self,
        run: &Run<'_>,
        step: &Step<'_>,
        refinement: &mut Refinement<'_>,
        build: Build,
        times: &mut Times,
    ) -> Result<Status> {
        let (backend, start) = (&mut *self.backend, Instant::now());
        let mut stamp = None;
        if build != Build::Keep {
            (self.holds, self.took_shortcut) = (Reuse::Nothing, build != Build::Whole);
            backend.skip_pressure_stage(self.took_shortcut);
            stamp = Some(backend.factorise(step).await?);
        }
        self.holds = Reuse::Everything;
        refinement.begin(backend, step).await?;
        let allowance = if let Build::Smoother { halves } = build { halves } else { u32::MAX };
        let status = refinement.run(backend, step, Effort { allowance, ..run.effort }).await?;

        let factorised = stamp.as_ref().and_then(|stamp| stamp.get()).copied().unwrap_or(start);
        if stamp.is_some() {
            times.add(Phase::Factorise, factorised - start);
        }
        times.add(Phase::Iterate, factorised.elapsed());
        Ok(status)
    }
}
