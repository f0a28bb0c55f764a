//! `krylith._native`. The Python half converts its arguments and gives it arrays that it can borrow.

mod arrays;
mod duplicate;
mod errors;
mod messages;
mod ranks;
mod solver;
mod watch;
mod well;

#[pyo3::pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{errors::DeviceError, solver::Solver, well::Well};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const MAX_BLOCK_SIZE: usize = krylith::MAX_BLOCK_SIZE;

    #[pyfunction]
    fn devices(py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
        Ok(pythonize::pythonize(py, &py.detach(|| pollster::block_on(krylith::devices())))?)
    }
}
