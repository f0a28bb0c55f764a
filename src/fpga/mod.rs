//! The FPGA back end: the host of OPM's ILU0-BiCGStab kernel for the Alveo U280.
//!
//! The host orders, factorises and packs; the card iterates. `fpga/README.md` describes the interface.

mod card;
mod colours;
mod debug;
mod devices;
mod factors;
#[cfg(all(test, feature = "io"))]
mod golden;
mod host;
mod layout;
mod limits;
mod opencl;
mod packer;
mod stream;
mod wells;

pub use devices::{OpenClDevice, opencl_devices};
pub(crate) use host::Fpga;
