//! Work that a device finishes later.

use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::Poll;

use web_time::Instant;
/// wgpu's objects, and so our futures, are `Send` everywhere but on the web.
pub(crate) use wgpu::WasmNotSend as MaybeSend;

use crate::model::DeviceError;

#[cfg(not(target_family = "wasm"))]
pub(crate) type Task<'a, T, E = DeviceError> = Pin<Box<dyn Future<Output = Result<T, E>> + Send + 'a>>;
#[cfg(target_family = "wasm")]
pub(crate) type Task<'a, T, E = DeviceError> = Pin<Box<dyn Future<Output = Result<T, E>> + 'a>>;

/// When the device got past some point, once the host has learnt of it.
pub(crate) type Stamp = Arc<OnceLock<Instant>>;

/// Lets the application that polls the solve draw a frame.
pub(crate) async fn yield_now() {
    let mut yielded = false;
    std::future::poll_fn(|context| {
        if std::mem::replace(&mut yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}
