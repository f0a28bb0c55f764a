//! What carries messages between ranks.

use std::io;

/// Carries a solver's messages between the ranks that share a system. The feature `mpi` has one for MPI.
///
/// The solver calls it only from the thread that called the solver, and must have it to itself.
pub trait Communicator: Send {
    /// This rank's number, from 0.
    fn rank(&self) -> usize;

    /// The number of ranks.
    fn size(&self) -> usize;

    /// A number that is the same on the ranks that share memory and GPUs, and on no others.
    fn node(&self) -> usize;

    /// Starts to send `message` to another rank. It must not wait for that rank.
    fn send(&mut self, to: usize, message: Vec<u8>) -> io::Result<()>;

    /// A message that has arrived from any rank, and its sender. Those of one sender keep their order.
    fn try_receive(&mut self) -> io::Result<Option<(usize, Vec<u8>)>>;

    /// Waits until the messages that were sent need no more calls from this rank to arrive.
    fn flush(&mut self) -> io::Result<()>;
}
