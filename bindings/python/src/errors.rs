//! The solver's errors as Python's exceptions.

use krylith::Error;
use pyo3::PyErr;
use pyo3::exceptions::{PyRuntimeError, PyValueError};

pyo3::create_exception!(krylith, DeviceError, PyRuntimeError, "The device could not be opened, or failed.");

pub fn exception(error: impl Into<Error>) -> PyErr {
    match error.into() {
        Error::Device(cause) => DeviceError::new_err(cause.to_string()),
        other => PyValueError::new_err(other.to_string()),
    }
}
