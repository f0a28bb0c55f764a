//! The solver's errors as Python's exceptions.

use krylith::Error;
use pyo3::PyErr;
use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyValueError};

pyo3::create_exception!(krylith, DeviceError, PyRuntimeError, "The device could not be opened, or failed.");

pub fn exception(error: impl Into<Error>) -> PyErr {
    match error.into() {
        Error::Device(cause) => DeviceError::new_err(cause.to_string()),
        error @ Error::OutOfMemory { .. } => PyMemoryError::new_err(error.to_string()),
        Error::Communication(cause) => PyRuntimeError::new_err(cause),
        other => PyValueError::new_err(other.to_string()),
    }
}
