//! The solver as a Python object.

use std::sync::{Mutex, MutexGuard, TryLockError};

use krylith::{Error, InputError, Options, Report, System};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pythonize::{Depythonizer, pythonize};

use crate::arrays::{Input, MatrixArrays, Output};
use crate::errors::exception;
use crate::ranks::Ranks;
use crate::watch::Watch;
use crate::well::Well;

/// Its methods take functions that convert their arguments, so that all ranks hear of what those raise.
#[pyclass(frozen, module = "krylith._native")]
pub struct Solver {
    solver: Mutex<krylith::Solver>,
    ranks: Option<Ranks>,
}

/// `System` in `_arrays.py`.
#[derive(FromPyObject)]
struct SystemArrays(MatrixArrays, Vec<Py<Well>>, Option<Input<f64>>, Option<MatrixArrays>, Input<f64>);

/// `Step` in `_solver.py`.
#[derive(FromPyObject)]
struct Step<'py> {
    options: Bound<'py, PyAny>,
    shape: [u64; 2],
    system: SystemArrays,
    x: Bound<'py, PyAny>,
    from_guess: bool,
    keep_preconditioner: bool,
    on_norm: Option<Py<PyAny>>,
    on_iterate: Option<Py<PyAny>>,
}

type History = Vec<(f64, f64)>;

#[pymethods]
impl Solver {
    #[new]
    fn new(py: Python, options: &Bound<PyAny>, comm: Option<&Bound<PyAny>>) -> PyResult<Self> {
        let joined = comm.map(Ranks::join).transpose()?;
        let options = options.call0().and_then(|options| read_options(&options));
        let Some((ranks, messages)) = joined else {
            return Ok(Self { solver: Mutex::new(krylith::Solver::new(options?).map_err(exception)?), ranks: None });
        };
        let options = ranks.agree(py, options)?;
        let solver = py.detach(|| krylith::Solver::with_communicator(messages, options)).map_err(exception)?;
        Ok(Self { solver: Mutex::new(solver), ranks: Some(ranks) })
    }

    /// Returns the solution, the report's fields and its history, whether the solve converged or not.
    fn solve<'py>(&self, step: &Bound<'py, PyAny>) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyAny>, History)> {
        let py = step.py();
        let step = step.call0().and_then(|step| step.extract::<Step>());
        let mut solver = self.claim()?;
        let step = self.agree(py, step)?;
        let mut report = self.run(py, &mut solver, &step)?;
        let history = report.history.drain(..).map(|progress| (progress.iterations, progress.reduction)).collect();
        Ok((step.x, pythonize(py, &report)?, history))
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
    fn run(&self, py: Python, solver: &mut krylith::Solver, step: &Step) -> PyResult<Report> {
        let SystemArrays(_, wells, _, _, rhs) = &step.system;
        let wells: Vec<_> = wells.iter().map(|well| well.get().view()).collect();
        let borrow = || {
            self.ranks.iter().try_for_each(|ranks| ranks.check_square(py, step.shape))?;
            Ok((step.system().map_err(exception)?, read_options(&step.options)?, step.x.extract::<Output>()?))
        };
        let (system, options, mut x) = self.agree(py, borrow())?;
        solver.set_options(options).map_err(exception)?;

        let watch = Watch::new(step.on_norm.as_ref(), step.on_iterate.as_ref());
        let outcome = watch.solve(py, solver, system.wells(&wells), rhs.as_slice(), x.as_mut_slice());
        // After a lost message or a panic, some ranks would not come.
        if !matches!(outcome, Err(Error::Communication(_))) {
            self.agree(py, watch.into_raised(py))?;
        }
        outcome.map_err(exception)
    }

    fn agree<T>(&self, py: Python, outcome: PyResult<T>) -> PyResult<T> {
        match &self.ranks {
            Some(ranks) => ranks.agree(py, outcome),
            None => outcome,
        }
    }

    /// Never waits: a callback that used its own solver would wait for ever.
    fn claim(&self) -> PyResult<MutexGuard<'_, krylith::Solver>> {
        self.solver.try_lock().map_err(|cause| {
            PyRuntimeError::new_err(match cause {
                TryLockError::WouldBlock => "this Solver is in the middle of a solve; give each thread its own",
                TryLockError::Poisoned(_) => "this Solver has met an internal error; make a new one",
            })
        })
    }
}

impl Step<'_> {
    /// Without the wells.
    fn system(&self) -> Result<System<'_>, InputError> {
        let SystemArrays(matrix, _, weights, preconditioner_matrix, _) = &self.system;
        let mut system = System::new(matrix.view()?);
        if let Some(weights) = weights {
            system = system.cpr_weights(weights.as_slice());
        }
        if let Some(other) = preconditioner_matrix {
            system = system.preconditioner_matrix(other.view()?);
        }
        if self.from_guess {
            system = system.from_guess();
        }
        if self.keep_preconditioner {
            system = system.keep_preconditioner();
        }
        Ok(system)
    }
}

fn read_options(options: &Bound<PyAny>) -> PyResult<Options> {
    serde_path_to_error::deserialize(&mut Depythonizer::from_object(options))
        .map_err(|cause| PyValueError::new_err(format!("option {cause}")))
}
