//! A solve without the GIL that still hears Ctrl-C and calls back. Python delivers signals to its
//! main thread alone, and the solver calls its monitor on the caller's.

use std::ops::ControlFlow;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use krylith::{Error, Progress, Report, Result, Solver, System};
use pyo3::prelude::*;
use pyo3::types::PyByteArray;

/// Each look takes the GIL, which a busy Python thread gives up only after 5 ms.
const BETWEEN_LOOKS: Duration = Duration::from_millis(100);

pub struct Watch<'a> {
    on_norm: Option<&'a Py<PyAny>>,
    on_iterate: Option<&'a Py<PyAny>>,
    last_look: Mutex<Instant>,
    raised: OnceLock<PyErr>,
}

impl<'a> Watch<'a> {
    pub fn new(on_norm: Option<&'a Py<PyAny>>, on_iterate: Option<&'a Py<PyAny>>) -> Self {
        Self { on_norm, on_iterate, last_look: Mutex::new(Instant::now()), raised: OnceLock::new() }
    }

    /// Not converging is no error here, and neither is being cancelled.
    pub fn solve(&self, py: Python, solver: &mut Solver, system: System, rhs: &[f64], x: &mut [f64]) -> Result<Report> {
        let outcome = py.detach(|| {
            let monitor = |progress| {
                self.attend(progress);
                if self.raised.get().is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            };
            let viewer = |x: &[f64]| self.show(x);
            let system = if self.on_iterate.is_some() { system.view_iterates(&viewer) } else { system };
            solver.solve(system.monitor(&monitor), rhs, x)
        });
        let outcome = match outcome {
            Err(Error::NotConverged(report)) => Ok(*report),
            other => other,
        };
        if let Ok(report) = &outcome
            && report.iterations.fract() != 0.0
        {
            // The solve ended half way through an iteration.
            report.history.last().into_iter().for_each(|last| self.call_back(last.reduction));
        }
        outcome
    }

    /// What the callback or a signal handler has raised. A signal since the last look counts too, as other ranks
    /// would not hear of it later.
    pub fn into_raised(self, py: Python) -> PyResult<()> {
        self.raised.into_inner().map_or_else(|| py.check_signals(), Err)
    }

    fn attend(&self, progress: Progress) {
        if progress.iterations.fract() == 0.0 {
            self.call_back(progress.reduction);
        }
        let mut last_look = self.last_look.lock().unwrap_or_else(PoisonError::into_inner);
        if last_look.elapsed() >= BETWEEN_LOOKS {
            self.enter_python(|py| py.check_signals());
            *last_look = Instant::now();
        }
    }

    fn call_back(&self, reduction: f64) {
        if let Some(callback) = &self.on_norm {
            self.enter_python(|py| callback.call1(py, (reduction,)).map(drop));
        }
    }

    fn show(&self, x: &[f64]) {
        if let Some(callback) = &self.on_iterate {
            self.enter_python(|py| {
                // Unlike `new`, this can run out of memory without a panic.
                let iterate = PyByteArray::new_with(py, size_of_val(x), |bytes| {
                    bytes.copy_from_slice(bytemuck::cast_slice(x));
                    Ok(())
                });
                callback.call1(py, (iterate?,)).map(drop)
            });
        }
    }

    fn enter_python(&self, call: impl FnOnce(Python) -> PyResult<()>) {
        // A daemon thread's solve can outlive the interpreter.
        if self.raised.get().is_none()
            && let Some(Err(raised)) = Python::try_attach(call)
        {
            _ = self.raised.set(raised);
        }
    }
}
