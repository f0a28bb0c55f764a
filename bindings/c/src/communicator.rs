//! The caller's functions that carry messages, so that the library itself needs no MPI.

use std::collections::VecDeque;
use std::ffi::{c_int, c_void};
use std::io;

use krylith::Communicator;

use crate::pointers;
use crate::status::Failure;

/// Carries one solver's messages between ranks, and no others. `krylith_mpi.h` makes one from an `MPI_Comm`.
///
/// Each function gets `context` first, and returns 0 or an error code of its own. They are called only inside calls on
/// the solver, and from that call's thread.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct KrylithCommunicator {
    /// Whatever the functions need. It may be null.
    pub context: *mut c_void,
    /// This rank's number, from 0.
    pub rank: c_int,
    /// The number of ranks.
    pub size: c_int,
    /// The same on the ranks that share memory and GPUs, and on no others.
    pub node: c_int,
    /// Starts to send, without waiting, and sets `*request` for `test`. The bytes stay until that says they have left.
    pub send: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            to: c_int,
            bytes: *const c_void,
            length: usize,
            request: *mut u64,
        ) -> c_int,
    >,
    /// Sets `*has_left` to whether a send is complete. Once it is, the request is not used again.
    pub test: Option<unsafe extern "C" fn(context: *mut c_void, request: *mut u64, has_left: *mut bool) -> c_int>,
    /// If a message has arrived, sets `*from` and `*length`. It does not wait. Those of one sender keep their order.
    pub probe: Option<unsafe extern "C" fn(context: *mut c_void, from: *mut c_int, length: *mut usize) -> c_int>,
    /// Takes the message that `probe` has just found.
    pub receive:
        Option<unsafe extern "C" fn(context: *mut c_void, from: c_int, bytes: *mut c_void, length: usize) -> c_int>,
    /// Called once, when the solver is destroyed or could not be made. It may be null.
    pub destroy: Option<unsafe extern "C" fn(context: *mut c_void)>,
}

pub(crate) struct Callbacks {
    given: KrylithCommunicator,
    /// The requests and their bytes, the oldest first.
    sending: VecDeque<(u64, Vec<u8>)>,
}

// SAFETY: the functions run on whichever thread the caller calls the solver from, as their comment says.
unsafe impl Send for Callbacks {}

impl Callbacks {
    /// # Safety
    /// Unless it is null, `given` must point to functions that do what their comments say.
    pub(crate) unsafe fn new(given: *const KrylithCommunicator) -> Result<Self, Failure> {
        if given.is_null() {
            return Err(Failure::input("the communicator is null or an intercommunicator, or MPI is not running"));
        }
        // SAFETY: the caller vouches for it.
        let given = *unsafe { pointers::value(given, "communicator") }?;
        // From here on, a failure calls `destroy`.
        let callbacks = Self { given, sending: VecDeque::new() };
        if !(0..given.size).contains(&given.rank) {
            Err(Failure::input(format!("the communicator has rank {} of {}", given.rank, given.size)))
        } else if given.send.is_none() || given.test.is_none() || given.probe.is_none() || given.receive.is_none() {
            Err(Failure::input("the communicator needs `send`, `test`, `probe` and `receive`"))
        } else {
            Ok(callbacks)
        }
    }

    /// Frees the oldest messages, up to one that has not left.
    fn reap(&mut self) -> io::Result<()> {
        while let Some((request, _)) = self.sending.front_mut() {
            let mut has_left = false;
            // SAFETY: `send` made this request, and it has not been found complete.
            check("test", self.given.test.map(|test| unsafe { test(self.given.context, request, &mut has_left) }))?;
            if !has_left {
                break;
            }
            self.sending.pop_front();
        }
        Ok(())
    }
}

impl Communicator for Callbacks {
    fn rank(&self) -> usize {
        self.given.rank as usize
    }

    fn size(&self) -> usize {
        self.given.size as usize
    }

    fn node(&self) -> usize {
        self.given.node as usize
    }

    fn send(&mut self, to: usize, message: Vec<u8>) -> io::Result<()> {
        let (KrylithCommunicator { context, send, .. }, mut request) = (self.given, 0);
        let (bytes, length) = (message.as_ptr().cast(), message.len());
        // SAFETY: `sending` keeps the bytes in place until they have left.
        check("send", send.map(|send| unsafe { send(context, to as c_int, bytes, length, &mut request) }))?;
        self.sending.push_back((request, message));
        self.reap()
    }

    fn try_receive(&mut self) -> io::Result<Option<(usize, Vec<u8>)>> {
        let (KrylithCommunicator { context, probe, receive, .. }, mut from, mut length) = (self.given, -1, 0);
        // SAFETY: both pointers are to locals.
        check("probe", probe.map(|probe| unsafe { probe(context, &mut from, &mut length) }))?;
        let Ok(sender) = usize::try_from(from) else { return Ok(None) };
        let mut message = Vec::new();
        message.try_reserve_exact(length)?;
        message.resize(length, 0);
        let bytes = message.as_mut_ptr().cast();
        // SAFETY: the message has room for `length` bytes.
        check("receive", receive.map(|receive| unsafe { receive(context, from, bytes, length) }))?;
        Ok(Some((sender, message)))
    }

    fn flush(&mut self) -> io::Result<()> {
        while !self.sending.is_empty() {
            std::thread::yield_now();
            self.reap()?;
        }
        Ok(())
    }
}

impl Drop for Callbacks {
    fn drop(&mut self) {
        // Only a failure leaves any, and they may still be read.
        self.sending.drain(..).for_each(std::mem::forget);
        if let Some(destroy) = self.given.destroy {
            // SAFETY: this is the last use of the context.
            unsafe { destroy(self.given.context) };
        }
    }
}

fn check(function: &str, code: Option<c_int>) -> io::Result<()> {
    match code.expect("`new` has found each function") {
        0 => Ok(()),
        code => Err(io::Error::other(format!("the communicator's `{function}` has failed with the code {code}"))),
    }
}
