//! Drives the simulator's future from the frame loop, with no thread and no executor.

use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use waterflood::Simulator;

/// The solver's share of a frame. One poll a frame would leave a fast GPU idle most of the time.
const BUDGET: Duration = Duration::from_millis(8);

/// A time step owns the simulator, and hands it back at its end.
pub struct Stepper {
    idle: Option<Simulator>,
    step: Option<Pin<Box<dyn Future<Output = Simulator>>>>,
}

impl Stepper {
    pub fn new(simulator: Simulator) -> Self {
        Self { idle: Some(simulator), step: None }
    }

    /// Starts a time step, unless one is under way.
    pub fn start(&mut self) {
        if let Some(mut simulator) = self.idle.take() {
            self.step = Some(Box::pin(async move {
                simulator.step().await;
                simulator
            }));
        }
    }

    /// Does one frame's work. Returns whether there was any.
    pub fn work(&mut self) -> bool {
        let Some(step) = &mut self.step else { return false };
        let start = Instant::now();
        while start.elapsed() < BUDGET {
            if let Poll::Ready(simulator) = step.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                (self.idle, self.step) = (Some(simulator), None);
                break;
            }
        }
        true
    }
}
