//! MPI as a [`Communicator`], through rsmpi.

use std::collections::VecDeque;
use std::mem::{ManuallyDrop, forget};
use std::thread::{self, ThreadId};
use std::{fmt, io};

use ::mpi::collective::SystemOperation;
use ::mpi::environment::{Threading, is_finalized, threading_support};
use ::mpi::request::{Request, StaticScope};
use ::mpi::topology::SimpleCommunicator;
use ::mpi::traits::{Communicator as _, CommunicatorCollectives, Destination, Equivalence, Source};
use ::mpi::{Count, Rank};

use crate::comm::Communicator;

/// The ranks of an MPI communicator, for [`Solver::with_communicator`](crate::Solver::with_communicator).
///
/// Unless MPI was started with [`Threading::Multiple`], it works only on the thread that made it, and gives errors on
/// any other. It may be dropped after MPI has ended. A message holds at most 2 GiB.
pub struct Mpi {
    comm: ManuallyDrop<SimpleCommunicator>,
    rank: Rank,
    size: Rank,
    node: Rank,
    /// The only thread that may call MPI, if not all may.
    home: Option<ThreadId>,
    /// The requests and their bytes, the oldest first.
    sending: VecDeque<(Request<'static, [u8]>, Vec<u8>)>,
}

// SAFETY: the handles are used only once `check_usable` has found that MPI allows it on this thread.
unsafe impl Send for Mpi {}

impl Mpi {
    /// Duplicates `comm`, so that the solver's messages stay apart from the program's. All its ranks must call this.
    ///
    /// # Panics
    /// If `comm` is an intercommunicator.
    pub fn new(comm: &impl ::mpi::traits::Communicator) -> Self {
        assert!(!comm.test_inter(), "a solver cannot use an intercommunicator");
        let (rank, size, mut node) = (comm.rank(), comm.size(), 0);
        comm.split_shared(0).all_reduce_into(&rank, &mut node, SystemOperation::min());
        let home = (threading_support() != Threading::Multiple).then(|| thread::current().id());
        Self { comm: ManuallyDrop::new(comm.duplicate()), rank, size, node, home, sending: VecDeque::new() }
    }

    fn check_usable(&self) -> io::Result<()> {
        if self.home.is_some_and(|home| home != thread::current().id()) {
            Err(io::Error::other("this solver was made on another thread, and MPI does not allow several"))
        } else if is_finalized() {
            Err(io::Error::other("MPI has ended"))
        } else {
            Ok(())
        }
    }

    /// Frees the oldest messages, up to one that has not left.
    fn reap(&mut self) {
        while let Some((request, bytes)) = self.sending.pop_front() {
            if let Err(request) = request.test() {
                return self.sending.push_front((request, bytes));
            }
        }
    }
}

impl Communicator for Mpi {
    fn rank(&self) -> usize {
        self.rank as usize
    }

    fn size(&self) -> usize {
        self.size as usize
    }

    fn node(&self) -> usize {
        self.node as usize
    }

    fn send(&mut self, to: usize, message: Vec<u8>) -> io::Result<()> {
        self.check_usable()?;
        Count::try_from(message.len()).map_err(|_| io::Error::other("a message is longer than MPI's 2 GiB"))?;
        let receiver = self.comm.process_at_rank(to as Rank);
        // SAFETY: `sending` keeps the bytes in place and unchanged until the request is complete, or for ever.
        let bytes: &'static [u8] = unsafe { std::slice::from_raw_parts(message.as_ptr(), message.len()) };
        self.sending.push_back((receiver.immediate_send(StaticScope, bytes), message));
        self.reap();
        Ok(())
    }

    fn try_receive(&mut self) -> io::Result<Option<(usize, Vec<u8>)>> {
        self.check_usable()?;
        let Some(status) = self.comm.any_process().immediate_probe() else { return Ok(None) };
        let (length, mut message) = (status.count(u8::equivalent_datatype()) as usize, Vec::new());
        message.try_reserve_exact(length)?;
        message.resize(length, 0);
        self.comm.process_at_rank(status.source_rank()).receive_into(&mut message[..]);
        Ok(Some((status.source_rank() as usize, message)))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.check_usable()?;
        self.sending.drain(..).for_each(|(request, _bytes)| request.wait_without_status());
        Ok(())
    }
}

impl Drop for Mpi {
    fn drop(&mut self) {
        // Only a failure leaves any, and MPI may still read them.
        self.sending.drain(..).for_each(forget);
        if self.check_usable().is_ok() {
            // SAFETY: this is its last use.
            unsafe { ManuallyDrop::drop(&mut self.comm) };
        }
    }
}

impl fmt::Debug for Mpi {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mpi").field("rank", &self.rank).field("size", &self.size).finish_non_exhaustive()
    }
}
