//! The solver as a Python object.

use std::sync::{Mutex, MutexGuard, TryLockError};

use krylith::{Options, System};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pythonize::{Depythonizer, pythonize};

use crate::arrays::{Input, MatrixArrays, Output};
use crate::errors::exception;
use crate::watch::Watch;
use crate::well::Well;

#[pyclass(frozen, module = "krylith._native")]
pub struct Solver(Mutex<krylith::Solver>);

/// `System` in `_arrays.py`.
#[derive(FromPyObject)]
struct SystemArrays(MatrixArrays, Vec<Py<Well>>, Option<Input<f64>>, Option<MatrixArrays>, Input<f64>);

type History = Vec<(f64, f64)>;

#[pymethods]
impl Solver {
    #[new]
    fn new(options: &Bound<PyAny>) -> PyResult<Self> {
        Ok(Self(Mutex::new(krylith::Solver::new(read_options(options)?).map_err(exception)?)))
    }

    /// Returns the report's fields and its history, whether the solve converged or not.
    fn solve<'py>(
        &self,
        options: &Bound<'py, PyAny>,
        arrays: SystemArrays,
        mut x: Output,
        from_guess: bool,
        keep_preconditioner: bool,
        callbacks: (Option<Py<PyAny>>, Option<Py<PyAny>>),
    ) -> PyResult<(Bound<'py, PyAny>, History)> {
        let py = options.py();
        let SystemArrays(matrix, wells, weights, preconditioner_matrix, rhs) = &arrays;
        let matrix = matrix.view().map_err(exception)?;
        let wells: Vec<_> = wells.iter().map(|well| well.get().view()).collect();
        let mut system = System::new(matrix).wells(&wells);
        if let Some(weights) = weights {
            system = system.cpr_weights(weights.as_slice());
        }
        if let Some(other) = preconditioner_matrix {
            system = system.preconditioner_matrix(other.view().map_err(exception)?);
        }
        if from_guess {
            system = system.from_guess();
        }
        if keep_preconditioner {
            system = system.keep_preconditioner();
        }

        let mut solver = self.claim()?;
        solver.set_options(read_options(options)?).map_err(exception)?;
        let (rhs, x) = (rhs.as_slice(), x.as_mut_slice());
        let mut report = Watch::new(callbacks.0, callbacks.1).solve(py, &mut solver, system, rhs, x)?;
        let history = report.history.drain(..).map(|progress| (progress.iterations, progress.reduction)).collect();
        Ok((pythonize(py, &report)?, history))
    }

    fn precondition(&self, py: Python, r: Input<f64>, mut z: Output) -> PyResult<()> {
        let (solver, r, z) = (&mut *self.claim()?, r.as_slice(), z.as_mut_slice());
        py.detach(|| solver.precondition(r, z)).map_err(exception)
    }

    fn statistics<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Ok(pythonize(py, self.claim()?.statistics())?)
    }
}

impl Solver {
    /// Never waits: a callback that used its own solver would wait for ever.
    fn claim(&self) -> PyResult<MutexGuard<'_, krylith::Solver>> {
        self.0.try_lock().map_err(|cause| {
            PyRuntimeError::new_err(match cause {
                TryLockError::WouldBlock => "this Solver is in the middle of a solve; give each thread its own",
                TryLockError::Poisoned(_) => "this Solver has met an internal error; make a new one",
            })
        })
    }
}

fn read_options(options: &Bound<PyAny>) -> PyResult<Options> {
    serde_path_to_error::deserialize(&mut Depythonizer::from_object(options))
        .map_err(|cause| PyValueError::new_err(format!("option {cause}")))
}
