//! A solver's own duplicate of an mpi4py communicator.

use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::exceptions::{PyRuntimeError, PyTypeError};
use pyo3::intern;
use pyo3::prelude::*;

pub struct Duplicate {
    /// `mpi4py.MPI`.
    pub mpi: Py<PyAny>,
    pub comm: Py<PyAny>,
}

impl Duplicate {
    pub fn new(comm: &Bound<PyAny>) -> PyResult<Self> {
        let not_one = || PyTypeError::new_err(format!("comm is {comm:?}; it must be an mpi4py intracommunicator"));
        // Whoever has a communicator has imported it, and an import of ours would start MPI.
        let mpi = comm.py().import("sys")?.getattr("modules")?.get_item("mpi4py.MPI").map_err(|_| not_one())?;
        check_running(&mpi)?;
        if !comm.is_instance(&mpi.getattr("Comm")?)? || !comm.is_truthy()? || comm.getattr("is_inter")?.is_truthy()? {
            return Err(not_one());
        }
        let retired = std::mem::take(&mut *retired());
        retired.iter().try_for_each(|old| old.call_method0(comm.py(), "Free").map(drop))?;
        Ok(Self { mpi: mpi.unbind(), comm: comm.call_method0("Dup")?.unbind() })
    }
}

impl Drop for Duplicate {
    fn drop(&mut self) {
        Python::try_attach(|py| retired().push(self.comm.clone_ref(py)));
    }
}

/// Those that the next solver frees. The garbage collector must not: it runs on any thread, after MPI has ended, and
/// while mpi4py holds a lock that freeing needs.
fn retired() -> MutexGuard<'static, Vec<Py<PyAny>>> {
    static RETIRED: Mutex<Vec<Py<PyAny>>> = Mutex::new(Vec::new());
    RETIRED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// MPI would end the process at any other call.
pub fn check_running(mpi: &Bound<PyAny>) -> PyResult<()> {
    let (py, holds) = (mpi.py(), |question| mpi.call_method0(question)?.is_truthy());
    if holds(intern!(py, "Is_initialized"))? && !holds(intern!(py, "Is_finalized"))? {
        Ok(())
    } else {
        Err(PyRuntimeError::new_err("MPI is not running"))
    }
}
