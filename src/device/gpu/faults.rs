//! Catching wgpu's errors and waiting for its callbacks, without touching the device's own handlers.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Poll, Waker};
use std::time::Duration;

use web_time::Instant;

use crate::host::Task;
use crate::model::{DeviceError, DeviceResult};

/// On the web wgpu panics on reading one. Using what failed then raises a validation error.
const READS_INTERNAL_ERRORS: bool = !cfg!(target_family = "wasm");

const SHORTEST_NAP: Duration = Duration::from_micros(50);
const LONGEST_NAP: Duration = Duration::from_micros(500);

/// Errors that may have been raised. A browser tells only later.
#[derive(Default)]
pub(super) struct Faults(Vec<Task<'static, ()>>);

impl Faults {
    /// Runs `calls` inside error scopes. They are never left open over an `await`, where they would
    /// catch the application's errors.
    pub fn catch<R>(&mut self, device: &wgpu::Device, calls: impl FnOnce() -> R) -> R {
        use wgpu::ErrorFilter::{Internal, OutOfMemory, Validation};
        let [validation, internal, memory] =
            [Validation, Internal, OutOfMemory].map(|filter| device.push_error_scope(filter));
        let result = calls();
        // A failed allocation comes first, since it is the cause of the others.
        let caught = [(memory.pop(), true), (internal.pop(), READS_INTERNAL_ERRORS), (validation.pop(), true)];
        self.0.push(Box::pin(async move {
            for (error, _) in caught.into_iter().filter(|(_, is_readable)| *is_readable) {
                match error.await {
                    Some(wgpu::Error::OutOfMemory { .. }) => return Err(DeviceError::OutOfMemory),
                    Some(error) => return Err(DeviceError::Failed(error.to_string())),
                    None => {}
                }
            }
            Ok(())
        }));
        result
    }

    pub fn append(&mut self, mut other: Self) {
        self.0.append(&mut other.0);
    }

    /// The first error so far.
    pub async fn check(&mut self) -> DeviceResult<()> {
        for caught in std::mem::take(&mut self.0) {
            caught.await?;
        }
        Ok(())
    }
}

/// A buffer's mapping, which has been asked for.
#[derive(Clone, Default)]
pub(super) struct Mapping(Arc<Mutex<(Option<bool>, Option<Waker>)>>);

/// Ends the wait when it is dropped, so also if wgpu never calls back.
struct Answer {
    mapping: Mapping,
    is_mapped: bool,
}

impl Answer {
    fn give(mut self, is_mapped: bool) {
        self.is_mapped = is_mapped;
    }
}

impl Drop for Answer {
    fn drop(&mut self) {
        let (_, waker) = std::mem::replace(&mut *self.mapping.lock(), (Some(self.is_mapped), None));
        waker.into_iter().for_each(Waker::wake);
    }
}

impl Mapping {
    pub fn request(buffer: &wgpu::Buffer, mode: wgpu::MapMode) -> Self {
        let mapping = Self::default();
        let answer = Answer { mapping: mapping.clone(), is_mapped: false };
        buffer.map_async(mode, .., move |result| answer.give(result.is_ok()));
        mapping
    }

    fn lock(&self) -> MutexGuard<'_, (Option<bool>, Option<Waker>)> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A native device calls back only while it is polled, so this asks to be polled again: at once until
    /// `spin` is used up, and then after a nap. Waiting in the driver would block the caller's executor
    /// for as long as the device works.
    pub async fn done(&self, device: &wgpu::Device, spin: &mut Duration) -> DeviceResult<()> {
        let (start, allowed) = (Instant::now(), *spin);
        let lost = || DeviceError::Failed("the device was lost".into());
        std::future::poll_fn(|context| {
            if self.lock().0.is_none() && !poll(device) {
                return Poll::Ready(Err(lost()));
            }
            let mut shared = self.lock();
            if let Some(mapped) = shared.0 {
                return Poll::Ready(if mapped { Ok(()) } else { Err(lost()) });
            }
            if cfg!(target_family = "wasm") {
                shared.1 = Some(context.waker().clone());
            } else {
                drop(shared);
                let waited = start.elapsed();
                *spin = allowed.saturating_sub(waited);
                if spin.is_zero() {
                    std::thread::sleep((waited / 8).clamp(SHORTEST_NAP, LONGEST_NAP));
                } else {
                    std::thread::yield_now();
                }
                context.waker().wake_by_ref();
            }
            Poll::Pending
        })
        .await
    }
}

/// Lets the device call back. Returns whether it is still there.
pub(super) fn poll(device: &wgpu::Device) -> bool {
    // wgpu panics here if the driver reports a lost device. The application's callbacks run here too,
    // and their panics are its own.
    let is_wgpus = |message: &String| message.starts_with("Error in Device::poll");
    match catch_unwind(AssertUnwindSafe(|| device.poll(wgpu::PollType::Poll))) {
        Err(panic) if !panic.downcast_ref().is_some_and(is_wgpus) => resume_unwind(panic),
        outcome => matches!(outcome, Ok(Ok(_))),
    }
}

impl From<wgpu::MapRangeError> for DeviceError {
    fn from(cause: wgpu::MapRangeError) -> Self {
        Self::Failed(cause.to_string())
    }
}
