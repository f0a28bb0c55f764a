//! One outcome on all ranks, whatever befalls one of them.
//!
//! A rank that fails says farewell to all others. That unwinds each of them from its next wait, wherever
//! that is, and it says farewell too. So the code in between needs no agreement of its own.

use std::any::Any;
use std::io::ErrorKind;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::pin;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;

use serde::{Deserialize, Serialize};

use super::post::{Broken, Interrupted};
use super::ranks::Ranks;
use crate::host::OutOfMemory;
use crate::model::{DeviceError, Error, InputError, Result};

/// An error on its way, with the rank where it arose.
#[derive(Serialize, Deserialize)]
enum Fault {
    Input(usize, String),
    Device(usize, DeviceError),
    OutOfMemory(usize),
    Communication(String),
}

impl Ranks {
    /// The result of `work` if that succeeds on every rank, and otherwise the error of the lowest rank that has one.
    pub async fn together<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let has_begun = AtomicBool::new(false);
        let mut whole = pin!(async {
            self.meet();
            has_begun.store(true, Relaxed);
            work.await.inspect(|_| self.meet())
        });
        let caught = std::future::poll_fn(|context| {
            catch_unwind(AssertUnwindSafe(|| whole.as_mut().poll(context).map(Ok)))
                .unwrap_or_else(|payload| Poll::Ready(Err(payload)))
        });
        match caught.await {
            Ok(Ok(value)) => Ok(value),
            Ok(Err(error)) => Err(self.share(Some(error))),
            // The rank that has failed never came here, and waits in the call around this one.
            Err(payload) if payload.is::<Interrupted>() && !has_begun.load(Relaxed) => resume_unwind(payload),
            Err(payload) if payload.is::<Interrupted>() => Err(self.share(None)),
            Err(payload) => Err(self.share(Some(self.error_behind(payload)))),
        }
    }

    /// [`together`](Self::together), for work that never waits for a device.
    #[cfg(not(target_family = "wasm"))]
    pub fn agree<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        pollster::block_on(self.together(async { work() }))
    }

    /// Waits until all ranks have come here, so that an error that one of them meets on its way comes first.
    pub fn wait_for_errors(&self) {
        self.reduce((), |(), ()| ());
    }

    /// A panic goes on, once the others know of it.
    fn error_behind(&self, payload: Box<dyn Any + Send>) -> Error {
        let own = self.name().unwrap_or(0);
        match payload.downcast_ref() {
            Some(Broken(cause)) if cause.kind() == ErrorKind::OutOfMemory => Error::OutOfMemory { rank: None },
            Some(Broken(cause)) => Error::Communication(format!("rank {own}: {cause}")),
            None if payload.is::<OutOfMemory>() => Error::OutOfMemory { rank: None },
            None => {
                self.share(Some(Error::Communication(format!("rank {own} has panicked"))));
                resume_unwind(payload)
            }
        }
    }

    fn share(&self, error: Option<Error>) -> Error {
        let faults = match (self.name(), error) {
            (None, Some(error)) => return error,
            (own, error) => {
                let fault = error.map(|error| Fault::new(own.unwrap_or(0), error));
                catch_unwind(AssertUnwindSafe(|| self.give_up(fault)))
            }
        };
        match faults.map(|faults| faults.into_iter().flatten().next()) {
            Ok(Some(fault)) => fault.into(),
            // The fault lies with a rank outside this set.
            Ok(None) => resume_unwind(Box::new(Interrupted)),
            Err(payload) if payload.is::<Broken>() || payload.is::<OutOfMemory>() => self.error_behind(payload),
            Err(payload) => resume_unwind(payload),
        }
    }
}

impl Fault {
    fn new(own: usize, error: Error) -> Self {
        match error {
            Error::Input(InputError::OnRank { rank, cause }) => Self::Input(rank, cause),
            Error::Device(DeviceError::OnRank { rank, cause }) => Self::Device(rank, *cause),
            Error::Device(cause) => Self::Device(own, cause),
            Error::OutOfMemory { rank } => Self::OutOfMemory(rank.unwrap_or(own)),
            Error::Communication(cause) => Self::Communication(cause),
            Error::Input(_) | Error::NotConverged(_) => Self::Input(own, error.to_string()),
        }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Input(rank, cause) => InputError::OnRank { rank, cause }.into(),
            Fault::Device(rank, cause) => DeviceError::OnRank { rank, cause: Box::new(cause) }.into(),
            Fault::OutOfMemory(rank) => Self::OutOfMemory { rank: Some(rank) },
            Fault::Communication(cause) => Self::Communication(cause),
        }
    }
}
