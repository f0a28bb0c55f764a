//! What the binding itself must settle between ranks: exceptions, and the matrix's shape.
//!
//! This is not in Python, where Ctrl-C could take one rank out between any two lines.

use std::sync::Arc;

use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyType};

use crate::duplicate::{Duplicate, check_running};
use crate::messages::Messages;

pub struct Ranks(Arc<Duplicate>);

/// An exception on its way: the module and name of its class and of each base, and its text.
type Description = (Vec<(String, String)>, String);

impl Ranks {
    /// Also returns what carries the solver's messages. The two share one duplicate of `comm`.
    pub fn join(comm: &Bound<PyAny>) -> PyResult<(Self, Messages)> {
        let own = Arc::new(Duplicate::new(comm)?);
        Ok((Self(Arc::clone(&own)), Messages::new(comm.py(), own)?))
    }

    /// `outcome` if it is good on every rank, and otherwise the exception of the lowest rank that has one.
    pub fn agree<T>(&self, py: Python, outcome: PyResult<T>) -> PyResult<T> {
        check_running(self.0.mpi.bind(py))?;
        if self.sum(py, outcome.is_err().into())? == 0 {
            return outcome;
        }
        let own = outcome.err();
        let described = own.as_ref().map(|error| describe(py, error));
        let all: Vec<Option<Description>> = self.0.comm.call_method1(py, "allgather", (described,))?.extract(py)?;
        let (rank, (classes, text)) =
            all.into_iter().enumerate().find_map(|(rank, error)| Some((rank, error?))).expect("one rank has raised");
        let is_here = self.0.comm.getattr(py, "rank")?.extract::<usize>(py)? == rank;
        let arguments = (rank, classes, text, own.map(|error| error.into_value(py)), is_here);
        Err(PyErr::from_value(py.import("krylith._ranks")?.call_method1("shared_exception", arguments)?))
    }

    pub fn check_square(&self, py: Python, [rows, columns]: [u64; 2]) -> PyResult<()> {
        match self.sum(py, rows)? {
            all if all == columns => Ok(()),
            all => Err(PyValueError::new_err(format!("A has {columns} columns, but the ranks have {all} rows in all"))),
        }
    }

    fn sum(&self, py: Python, part: u64) -> PyResult<u64> {
        let (mpi, buffer) = (self.0.mpi.bind(py), PyByteArray::new(py, &part.to_ne_bytes()));
        let arguments = (mpi.getattr(intern!(py, "IN_PLACE"))?, (&buffer, mpi.getattr(intern!(py, "UINT64_T"))?));
        self.0.comm.call_method1(py, intern!(py, "Allreduce"), arguments)?;
        Ok(bytemuck::pod_read_unaligned(&buffer.to_vec()))
    }
}

/// This must not fail, though a user's `__str__` may.
fn describe(py: Python, error: &PyErr) -> Description {
    let name = |class: Bound<PyAny>| {
        let class = class.cast_into::<PyType>().ok()?;
        Some((class.module().ok()?.to_string(), class.qualname().ok()?.to_string()))
    };
    let text = error.value(py).str().map(|text| text.to_string_lossy().into_owned());
    (error.get_type(py).mro().iter().filter_map(name).collect(), text.unwrap_or_default())
}
