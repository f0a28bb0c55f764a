//! Finding the OpenCL device, and loading the bitstream or the model onto it.

use std::path::Path;
use std::sync::Mutex;

use opencl3::device::{CL_DEVICE_TYPE_ACCELERATOR, CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_GPU, Device};
use opencl3::error_codes::{CL_PLATFORM_NOT_FOUND_KHR, ClError, DLOPEN_RUNTIME_LOAD_FAILED};
use opencl3::platform::{Platform, get_platforms};

use super::opencl::{Code, Kernel};
use crate::logging::SOLVE;
use crate::model::{DeviceError, DeviceResult, InputError, Result};

const MODEL: &str = include_str!("../../fpga/model.cl");

/// An OpenCL device, as `krylith devices` lists it.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct OpenClDevice {
    /// What [`Options::device`](crate::Options::device) takes to pick it, beside a bitstream.
    pub index: usize,
    /// The device's name.
    pub name: String,
    /// The vendor of its platform.
    pub vendor: String,
    /// `accelerator`, `gpu` or `cpu`.
    pub kind: &'static str,
    /// Whether it computes in `f64`, which the model needs.
    pub f64: bool,
    /// The largest buffer.
    pub max_buffer_bytes: u64,
}

/// The OpenCL devices, or why there are none.
pub fn opencl_devices() -> Result<Vec<OpenClDevice>, DeviceError> {
    Ok(find()?.into_iter().map(|(info, _)| info).collect())
}

fn find() -> DeviceResult<Vec<(OpenClDevice, Device)>> {
    // While one thread is starting PoCL, it gives others devices that are half made, and then crashes.
    static SEARCH: Mutex<()> = Mutex::new(());
    let _alone = SEARCH.lock();
    let missing = |what: &str| Err(DeviceError::Unavailable(what.into()));
    let platforms = match get_platforms() {
        Err(ClError(DLOPEN_RUNTIME_LOAD_FAILED)) => {
            return missing("the OpenCL library is not installed (on Debian, ocl-icd-libopencl1)");
        }
        Err(ClError(CL_PLATFORM_NOT_FOUND_KHR)) => Vec::new(),
        other => other?,
    };
    if platforms.is_empty() {
        return missing("OpenCL has no platform: a card needs Xilinx's XRT, and the model any driver, such as PoCL");
    }
    // One broken driver must not hide the others.
    let devices = platforms.iter().flat_map(|platform| {
        platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default().into_iter().map(move |id| (platform, id))
    });
    Ok(devices.enumerate().map(|(index, (platform, id))| describe(index, platform, Device::new(id))).collect())
}

fn describe(index: usize, platform: &Platform, device: Device) -> (OpenClDevice, Device) {
    let info = OpenClDevice {
        index,
        name: device.name().unwrap_or_default(),
        vendor: platform.vendor().unwrap_or_default(),
        kind: match device.dev_type().unwrap_or_default() {
            kind if kind & CL_DEVICE_TYPE_ACCELERATOR != 0 => "accelerator",
            kind if kind & CL_DEVICE_TYPE_GPU != 0 => "gpu",
            _ => "cpu",
        },
        f64: device.double_fp_config().is_ok_and(|config| config != 0),
        max_buffer_bytes: device.max_mem_alloc_size().unwrap_or_default(),
    };
    (info, device)
}

impl OpenClDevice {
    fn suits(&self, code: &Code) -> bool {
        match code {
            Code::Bitstream(_) => self.vendor == "Xilinx" && self.kind == "accelerator",
            // Xilinx's runtime has no compiler.
            Code::Model(_) => self.vendor != "Xilinx" && self.f64,
        }
    }

    fn is_named(&self, choice: &str) -> bool {
        let in_name = |_| self.name.to_lowercase().contains(&choice.to_lowercase());
        choice.parse().map_or_else(in_name, |index: usize| index == self.index)
    }
}

fn read(bitstream: &Path) -> Result<Code, InputError> {
    let code = if bitstream == Path::new("model") {
        Ok(Code::Model(MODEL.into()))
    } else if bitstream.extension().is_some_and(|extension| extension == "cl") {
        std::fs::read_to_string(bitstream).map(Code::Model)
    } else {
        std::fs::read(bitstream).map(Code::Bitstream)
    };
    code.map_err(|cause| InputError::Option(format!("cannot read the bitstream {}: {cause}", bitstream.display())))
}

/// The kernel on the first device that accepts it, and that device's name.
pub(super) fn load(bitstream: &Path, choice: Option<&str>) -> Result<(String, Kernel)> {
    let code = read(bitstream)?;
    let mut refusals = Vec::new();
    for (info, device) in find()? {
        if !info.suits(&code) || !choice.is_none_or(|choice| info.is_named(choice)) {
            continue;
        }
        match Kernel::load(device, &code) {
            Ok(kernel) => {
                let name = match code {
                    Code::Model(_) => format!("FPGA model on {}", info.name),
                    Code::Bitstream(_) if info.name.contains("aws-vu9p-f1-") => format!("{} (AWS F1)", info.name),
                    Code::Bitstream(_) => info.name,
                };
                log::info!(target: SOLVE, "opened {name}");
                return Ok((name, kernel));
            }
            Err(cause) => refusals.push(format!("{} refused {}: {cause}", info.name, bitstream.display())),
        }
    }
    let wanted = match code {
        Code::Bitstream(_) => "Xilinx card (it needs XRT; the bitstream `model` runs without one)",
        Code::Model(_) => "device with f64 for the model",
    };
    let named = choice.map(|choice| format!(" that matches `{choice}`")).unwrap_or_default();
    let cause = if refusals.is_empty() { format!("OpenCL has no {wanted}{named}") } else { refusals.join("; ") };
    Err(DeviceError::Unavailable(cause).into())
}
