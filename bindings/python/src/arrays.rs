//! NumPy's arrays as slices, through the buffer protocol.

use std::ptr::NonNull;

use krylith::{Index, InputError, Matrix};
use pyo3::buffer::{Element, PyBuffer};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// A contiguous array that is read in place. NumPy neither frees nor resizes it while it is held.
pub struct Input<T>(PyBuffer<T>);

/// An array that the Python half has just made for a result, and so shares with nothing.
pub struct Output(Input<f64>);

impl<T: Element> FromPyObject<'_, '_> for Input<T> {
    type Error = PyErr;

    fn extract(array: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let buffer = PyBuffer::get(&array)?;
        if buffer.is_c_contiguous() { Ok(Self(buffer)) } else { Err(PyValueError::new_err("not contiguous")) }
    }
}

impl FromPyObject<'_, '_> for Output {
    type Error = PyErr;

    fn extract(array: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let array: Input<f64> = array.extract()?;
        if array.0.readonly() { Err(PyValueError::new_err("not writable")) } else { Ok(Self(array)) }
    }
}

impl<T: Element> Input<T> {
    fn memory(&self) -> NonNull<[T]> {
        // An empty buffer may have no address.
        self.0.as_slice_ptr().unwrap_or(NonNull::slice_from_raw_parts(NonNull::dangling(), 0))
    }

    pub fn as_slice(&self) -> &[T] {
        // SAFETY: `PyBuffer` has checked the type and the alignment, and holds the memory. As with
        // NumPy's own functions that release the GIL, the caller must not write to it during the call.
        unsafe { self.memory().as_ref() }
    }
}

impl Output {
    pub fn as_mut_slice(&mut self) -> &mut [f64] {
        // SAFETY: as for `as_slice`; it is writable, and no other argument refers to a new array.
        unsafe { self.0.memory().as_mut() }
    }
}

/// `Matrix` in `_arrays.py`: the block size, whether the arrays are BSR, and the arrays.
#[derive(FromPyObject)]
pub struct MatrixArrays(usize, bool, Pattern, Input<f64>);

#[derive(FromPyObject)]
enum Pattern {
    Narrow(Input<i32>, Input<i32>),
    Wide(Input<i64>, Input<i64>),
}

impl MatrixArrays {
    pub fn view(&self) -> Result<Matrix<'_>, InputError> {
        match &self.2 {
            Pattern::Narrow(offsets, columns) => self.view_with(offsets.as_slice(), columns.as_slice()),
            Pattern::Wide(offsets, columns) => self.view_with(offsets.as_slice(), columns.as_slice()),
        }
    }

    fn view_with<'a, I: Index>(&'a self, offsets: &'a [I], columns: &'a [I]) -> Result<Matrix<'a>, InputError> {
        let Self(block_size, is_bsr, _, values) = self;
        let borrow = if *is_bsr { Matrix::from_bsr } else { Matrix::from_csr };
        borrow(*block_size, offsets, columns, values.as_slice())
    }
}
