//! Krylith's C interface. cbindgen makes `include/krylith.h` from these modules and their comments.

mod communicator;
mod distribution;
mod logging;
mod pointers;
mod save;
mod solver;
mod status;
mod system;

use std::ffi::c_char;

/// The library's version, such as "0.1.0".
#[no_mangle]
pub extern "C" fn krylith_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
