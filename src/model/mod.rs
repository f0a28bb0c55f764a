//! The plain data that every layer speaks of: options, errors and reports.

mod device_error;
mod error;
mod hardware;
mod input_error;
mod options;
mod recipe;
mod report;
mod statistics;

pub use device_error::DeviceError;
pub(crate) use device_error::DeviceResult;
pub use error::{Error, Result};
pub(crate) use hardware::{GpuClass, GpuFacts};
pub use input_error::{InputError, Place};
pub use options::{BackendKind, Banks, Method, Options, Ordering, Precision, Preconditioner};
pub(crate) use recipe::{Attempted, Effort, Pace, Recipe, Reuse};
pub use report::{Monitor, Phase, Progress, Report, Status, Times, Viewer};
pub use statistics::{Statistics, Summary};
