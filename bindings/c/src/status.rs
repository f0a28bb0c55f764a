//! How a call ends: a status, a message, and never a panic.

use std::cell::RefCell;
use std::ffi::{c_char, CString};
use std::panic::{catch_unwind, AssertUnwindSafe};

use krylith::io::FileError;
use krylith::{Error, InputError};

/// How a call ended. `krylith_last_error` explains each status but the first.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KrylithStatus {
    /// Done. After a solve, the true residual meets the tolerance.
    Ok = 0,
    /// The tolerance was not met. The solution holds the best finite iterate.
    NotConverged = 1,
    /// An argument, an option or the system is not valid.
    InvalidInput = 2,
    /// The device could not be opened, or failed.
    DeviceError = 3,
    /// A file could not be written.
    FileError = 4,
    /// A bug in Krylith. Destroy the solver.
    InternalError = 5,
    /// The host's memory has run out.
    OutOfMemory = 6,
    /// A message between ranks could not be carried, or another rank has had an internal error. Destroy the solver.
    CommunicationError = 7,
}

pub(crate) struct Failure(pub KrylithStatus, pub String);

impl Failure {
    pub(crate) fn input(message: impl Into<String>) -> Self {
        Self(KrylithStatus::InvalidInput, message.into())
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::NotConverged(_) => KrylithStatus::NotConverged,
            Error::Input(_) => KrylithStatus::InvalidInput,
            Error::Device(_) => KrylithStatus::DeviceError,
            Error::OutOfMemory { .. } => KrylithStatus::OutOfMemory,
            Error::Communication(_) => KrylithStatus::CommunicationError,
            _ => KrylithStatus::InternalError,
        };
        Self(status, error.to_string())
    }
}

impl From<InputError> for Failure {
    fn from(error: InputError) -> Self {
        Error::Input(error).into()
    }
}

impl From<FileError> for Failure {
    fn from(error: FileError) -> Self {
        let is_system = matches!(error, FileError::Io { .. });
        Self(if is_system { KrylithStatus::FileError } else { KrylithStatus::InvalidInput }, error.to_string())
    }
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// Why this thread's latest failed call failed, in UTF-8. It is never null, and is valid until the
/// thread's next failure.
#[no_mangle]
pub extern "C" fn krylith_last_error() -> *const c_char {
    // A destructor that runs as the thread ends may find the message already gone.
    LAST_ERROR.try_with(|message| message.borrow().as_ptr()).unwrap_or(b"\0".as_slice().as_ptr().cast())
}

/// Runs the body of an exported function.
pub(crate) fn guard(body: impl FnOnce() -> Result<(), Failure>) -> KrylithStatus {
    // A panic poisons the solver's lock, so no later call sees what it left half done.
    let Failure(status, message) = match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => return KrylithStatus::Ok,
        Ok(Err(failure)) => failure,
        Err(panic) => {
            let cause = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref().copied());
            Failure(KrylithStatus::InternalError, format!("internal error: {}", cause.unwrap_or("no message")))
        }
    };
    _ = LAST_ERROR.try_with(|last| last.replace(c_string(&message)));
    status
}

pub(crate) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_status_and_a_message() {
        assert_eq!(guard(|| panic!("a zero \0 inside")), KrylithStatus::InternalError);
        LAST_ERROR.with_borrow(|message| assert_eq!(message.to_str(), Ok("internal error: a zero \\0 inside")));
    }
}
