//! An mpi4py communicator as the solver's own, so that the wheel needs no MPI. Its methods are compiled and run no
//! signal handler, so Ctrl-C cannot cut a message in two.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;

use krylith::Communicator;
use pyo3::exceptions::PyMemoryError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes};

use crate::duplicate::Duplicate;

pub struct Messages {
    own: Arc<Duplicate>,
    /// The arguments of `Iprobe`: any source, a tag and a status.
    probe: (i32, i32, Py<PyAny>),
    rank: usize,
    size: usize,
    node: usize,
    /// Each request holds its bytes. The oldest is first.
    sending: VecDeque<Py<PyAny>>,
}

impl Messages {
    pub fn new(py: Python, own: Arc<Duplicate>) -> PyResult<Self> {
        let (mpi, comm) = (own.mpi.bind(py), own.comm.bind(py));
        let (rank, size) = (comm.getattr("rank")?.extract()?, comm.getattr("size")?.extract()?);
        let shared = comm.call_method1("Split_type", (mpi.getattr("COMM_TYPE_SHARED")?,))?;
        let node = shared.call_method1("bcast", (rank,))?.extract()?;
        shared.call_method0("Free")?;
        let probe = (mpi.getattr("ANY_SOURCE")?.extract()?, 0, mpi.call_method0("Status")?.unbind());
        Ok(Self { own, probe, rank, size, node, sending: VecDeque::new() })
    }
}

impl Communicator for Messages {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.size
    }

    fn node(&self) -> usize {
        self.node
    }

    fn send(&mut self, to: usize, message: Vec<u8>) -> io::Result<()> {
        in_python(|py| {
            // Unlike `new`, this can run out of memory without a panic.
            let bytes = PyBytes::new_with(py, message.len(), |bytes| {
                bytes.copy_from_slice(&message);
                Ok(())
            })?;
            self.sending.push_back(self.own.comm.call_method1(py, intern!(py, "Isend"), (bytes, to))?);
            while let Some(oldest) = self.sending.front()
                && oldest.call_method0(py, intern!(py, "Test"))?.extract(py)?
            {
                self.sending.pop_front();
            }
            Ok(())
        })
    }

    fn try_receive(&mut self) -> io::Result<Option<(usize, Vec<u8>)>> {
        in_python(|py| {
            let (comm, (any_source, tag, status)) = (self.own.comm.bind(py), &self.probe);
            if !comm.call_method1(intern!(py, "Iprobe"), (any_source, tag, status))?.is_truthy()? {
                return Ok(None);
            }
            let from = status.call_method0(py, intern!(py, "Get_source"))?.extract(py)?;
            let length = status.call_method0(py, intern!(py, "Get_count"))?.extract(py)?;
            // Both are allocated first, so that a lack of memory leaves the message where it is.
            let mut message = Vec::new();
            message.try_reserve_exact(length).map_err(|_| PyMemoryError::new_err(()))?;
            let bytes = PyByteArray::new_with(py, length, |_| Ok(()))?;
            comm.call_method1(intern!(py, "Recv"), (&bytes, from, tag))?;
            // SAFETY: nothing else refers to these bytes, and no Python code runs meanwhile.
            message.extend_from_slice(unsafe { bytes.as_bytes() });
            Ok(Some((from, message)))
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        in_python(|py| {
            while let Some(oldest) = self.sending.front() {
                oldest.call_method0(py, intern!(py, "Wait"))?;
                self.sending.pop_front();
            }
            Ok(())
        })
    }
}

impl Drop for Messages {
    fn drop(&mut self) {
        // Only a failure leaves any, and MPI may still read them.
        self.sending.drain(..).for_each(std::mem::forget);
    }
}

fn in_python<T>(work: impl FnOnce(Python) -> PyResult<T>) -> io::Result<T> {
    let failure = |py: Python, error: PyErr| match error.is_instance_of::<PyMemoryError>(py) {
        true => io::ErrorKind::OutOfMemory.into(),
        false => io::Error::other(error.to_string()),
    };
    Python::try_attach(|py| work(py).map_err(|error| failure(py, error)))
        .unwrap_or_else(|| Err(io::Error::other("Python has ended")))
}
