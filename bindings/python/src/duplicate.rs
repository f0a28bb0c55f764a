//! A solver's own duplicate of an mpi4py communicator.

use std::thread::{self, ThreadId};

use pyo3::exceptions::{PyRuntimeError, PyTypeError};
use pyo3::intern;
use pyo3::prelude::*;

pub struct Duplicate {
    /// `mpi4py.MPI`.
    pub mpi: Py<PyAny>,
    pub comm: Py<PyAny>,
    home: ThreadId,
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
        Ok(Self { mpi: mpi.unbind(), comm: comm.call_method0("Dup")?.unbind(), home: thread::current().id() })
    }
}

impl Drop for Duplicate {
    fn drop(&mut self) {
        // The garbage collector runs on any thread, and MPI may not allow that one.
        if self.home != thread::current().id() {
            return;
        }
        Python::try_attach(|py| {
            // An exception may be on its way, and no call may meet it.
            let pending = PyErr::take(py);
            _ = check_running(self.mpi.bind(py)).and_then(|()| self.comm.call_method0(py, "Free"));
            pending.into_iter().for_each(|error| error.restore(py));
        });
    }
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
