//! The back ends that are set up for one pattern, and one attempt on one of them.

use web_time::Instant;

use crate::backend::{Account, Backend, Factorised, Loaded, Refinement};
use crate::host::Workers;
use crate::matrix::Step;
use crate::model::{Attempted, DeviceError, DeviceResult, InputError, Phase, Reuse, Times};
use crate::policy::{Attempt, Slot};

/// A back end, and how far it has got with the caller's values.
struct Ready {
    backend: Box<dyn Backend>,
    loaded: Option<Loaded>,
    factorised: Option<Factorised>,
    /// That is from earlier values.
    is_stale: bool,
}

#[derive(Default)]
pub(super) struct Slots {
    ready: [Option<Ready>; 3],
    /// Where the latest attempt ran, and on which threads.
    latest: Option<(Slot, Workers)>,
}

impl Slots {
    pub fn put(&mut self, slot: Slot, backend: Option<Box<dyn Backend>>) {
        self.ready[slot as usize] =
            backend.map(|backend| Ready { backend, loaded: None, factorised: None, is_stale: false });
    }

    /// The values that the back ends hold are no longer the caller's.
    pub fn values_changed(&mut self) {
        self.ready.iter_mut().flatten().for_each(|ready| (ready.loaded, ready.is_stale) = (None, true));
    }

    pub fn take_account(&mut self, slot: Slot) -> Account {
        self.ready[slot as usize].as_mut().map(|ready| ready.backend.take_account()).unwrap_or_default()
    }

    pub fn device_bytes(&self) -> u64 {
        self.ready.iter().flatten().map(|ready| ready.backend.device_bytes()).sum()
    }

    /// The preconditioner of the latest attempt.
    pub fn latest(&mut self) -> Result<(&mut dyn Backend, &Factorised, &Workers), InputError> {
        let (slot, workers) = self.latest.as_ref().ok_or(InputError::NoPreconditioner)?;
        match &mut self.ready[*slot as usize] {
            Some(Ready { backend, factorised: Some(factorised), .. }) => Ok((&mut **backend, factorised, workers)),
            _ => Err(InputError::NoPreconditioner),
        }
    }

    /// Whatever is under way is not held, in case this future is dropped.
    pub async fn attempt(
        &mut self,
        attempt: Attempt,
        step: &Step<'_>,
        refinement: &mut Refinement<'_>,
        times: &mut Times,
    ) -> DeviceResult<Attempted> {
        self.latest = Some((attempt.slot, step.workers.clone()));
        let unplanned = || DeviceError::Failed("it has no plan for this step".into());
        let Ready { backend, loaded, factorised, is_stale } =
            self.ready[attempt.slot as usize].as_mut().ok_or_else(unplanned)?;
        let start = Instant::now();
        let loaded = *match loaded {
            Some(loaded) => loaded,
            none => none.insert(backend.load(step).await?),
        };
        times.add(Phase::Upload, start.elapsed());

        factorised.take_if(|_| attempt.reuse == Reuse::Nothing);
        factorised.take_if(|_| attempt.reuse == Reuse::Everything && *is_stale);
        let (start, is_kept) = (Instant::now(), factorised.is_some());
        // Factors that the caller has kept stand for these values too.
        *is_stale = false;
        let factorised = match factorised {
            Some(kept) => kept,
            none => none.insert(backend.factorise(step, loaded).await?),
        };
        let attempted = refinement.attempt(&mut **backend, (loaded, factorised), attempt.effort).await?;

        let finished = factorised.finished.get().copied().filter(|_| !is_kept).unwrap_or(start);
        if !is_kept {
            times.add(Phase::Factorise, finished - start);
        }
        times.add(Phase::Iterate, finished.elapsed());
        Ok(attempted)
    }
}
