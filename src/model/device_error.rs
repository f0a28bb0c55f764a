//! The faults of a device.

pub(crate) type DeviceResult<T> = Result<T, DeviceError>;

/// A fault of the device or its driver.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum DeviceError {
    /// No device matches the request, or it could not be opened.
    #[error("no device: {0}")]
    Unavailable(String),
    /// The device lacks a feature, or the system is past one of its limits.
    #[error("the device cannot take this: {0}")]
    Unsupported(String),
    /// An allocation failed.
    #[error("the device is out of memory")]
    OutOfMemory,
    /// The device was lost, or refused a command.
    #[error("the device failed: {0}")]
    Failed(String),
    /// The FPGA's answer lacks the kernel's signature, and has this in its place. Fatal.
    #[error("the FPGA answered with the signature {0:#08x}: the bitstream holds another kernel, or it did not run")]
    BadSignature(u32),
    /// The FPGA's timer ended the run after this many cycles. Fatal.
    #[error("the FPGA kernel was aborted after {0} cycles")]
    Aborted(u32),
    /// A queue or memory inside the FPGA overran, and set these error bits. Fatal.
    #[error("the FPGA kernel overflowed (error bits {0:#x})")]
    Overflow(u64),
    /// The FPGA's iteration broke down. The next solve may use it again.
    #[error("the FPGA kernel ended with a residual norm that is not finite")]
    NonFiniteNorm,
    /// The FPGA is not used again after this fatal error.
    #[error("the FPGA is disabled since an earlier error: {0}")]
    Disabled(Box<DeviceError>),
    /// One of several ranks has met a fault. Every rank gets this.
    #[error("rank {rank}: {cause}")]
    OnRank {
        /// The lowest that has met one.
        rank: usize,
        /// Its fault.
        cause: Box<DeviceError>,
    },
}

impl DeviceError {
    /// The fault itself, on whichever rank it arose.
    pub(crate) fn root(&self) -> &Self {
        if let Self::OnRank { cause, .. } = self { cause } else { self }
    }
}
