//! Takes the back end's place on the web and in a build without the `fpga` feature.

use std::path::Path;

use crate::backend::Backend;
use crate::matrix::Step;
use crate::model::{DeviceError, Options, Ordering, Result};

#[derive(Clone)]
pub(crate) enum Fpga {}

impl Fpga {
    pub fn open(_: &Path, _: &Options) -> Result<Self> {
        Err(DeviceError::Unavailable("this build has no FPGA back end; it needs the cargo feature `fpga`".into())
            .into())
    }

    pub fn name(&self) -> &str {
        match *self {}
    }

    pub fn backend(&self, _: Ordering, _: &Step) -> Result<Box<dyn Backend>> {
        match *self {}
    }
}
