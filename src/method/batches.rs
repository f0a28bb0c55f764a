//! Queues a method's steps in batches, until the device says that it has stopped.

use std::task::Poll;

use crate::backend::state::{NORM, START_NORM, State, Stop, TARGET};
use crate::backend::{DeviceResult, Exchange, Observer};

/// Returns the last state and why it is the last. The device stops by itself at the exact step, so
/// the size of the batches changes no result. After `pause_at` steps it returns, and can be called again.
pub(super) async fn run<K: Exchange>(
    k: &mut K,
    mut state: State,
    pause_at: u32,
    mut queue_step: impl FnMut(&mut K, usize),
    observer: &mut Observer<'_>,
) -> DeviceResult<(State, Stop)> {
    let (mut queued, mut in_flight, mut cancelled) = (state.control.steps, 0, false);
    let last = pause_at.min(state.control.max_steps);
    let (least, most) = k.batch_steps();
    loop {
        while in_flight < K::BATCHES_AHEAD && queued < last && !cancelled {
            let ahead = queued - state.control.steps;
            let batch = (steps_left(&state).saturating_sub(ahead) / 3).clamp(least, most);
            let end = queued.saturating_add(batch).min(last);
            (queued..end).for_each(|step| queue_step(k, step as usize));
            k.request_state()?;
            (queued, in_flight) = (end, in_flight + 1);
        }
        if in_flight == 0 {
            let stop = if queued < state.control.max_steps { Stop::Running } else { Stop::Limit };
            return Ok((state, if cancelled { Stop::Cancelled } else { stop }));
        }
        let seen = state.control.steps;
        state = k.next_state().await?;
        in_flight -= 1;
        for step in seen + 1..=state.control.steps {
            cancelled |= !observer(step, state.norm_after(step));
        }
        match state.stop() {
            Stop::Running => yield_now().await,
            stop => return Ok((state, if cancelled { Stop::Cancelled } else { stop })),
        }
    }
}

/// A guess from the rate so far, and no more than has been done.
fn steps_left(state: &State) -> u32 {
    let [start, now, target] = [START_NORM, NORM, TARGET].map(|scalar| state.scalars[scalar].ln());
    let steps = f64::from(state.control.steps);
    (steps * ((now - target) / (start - now)).abs().min(2.0)) as u32
}

/// Lets the application that polls the solve draw a frame.
async fn yield_now() {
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
