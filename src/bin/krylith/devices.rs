//! `krylith devices`.

use std::io::Write;

use anyhow::Context;

pub fn list(json: bool) -> anyhow::Result<()> {
    let devices = pollster::block_on(krylith::devices());
    let threads = rayon::current_num_threads();
    let (opencl_json, opencl_lines) = opencl();
    let text = if json {
        serde_json::json!({"gpus": devices, "opencl": opencl_json, "cpu_threads": threads}).to_string()
    } else {
        let line = |device: &krylith::DeviceInfo| {
            let (binding, shared) = (device.max_binding_bytes >> 20, device.workgroup_memory_bytes >> 10);
            let krylith::DeviceInfo { index, name, api, kind, .. } = device;
            let f64 = if device.f64 { "f64" } else { "no f64" };
            format!(
                "{index}: {name} ({api}, {kind}): {f64}, bindings of {binding} MiB, {shared} KiB of workgroup memory\n"
            )
        };
        format!("{}{opencl_lines}CPU: {threads} threads", devices.iter().map(line).collect::<String>())
    };
    writeln!(std::io::stdout(), "{text}").context("standard output")
}

/// The OpenCL devices as JSON and as lines of text.
#[cfg(feature = "fpga")]
fn opencl() -> (serde_json::Value, String) {
    let line = |device: &krylith::OpenClDevice| {
        let krylith::OpenClDevice { index, name, vendor, kind, .. } = device;
        let (f64, buffer) = (if device.f64 { "f64" } else { "no f64" }, device.max_buffer_bytes >> 20);
        format!("OpenCL {index}: {name} ({vendor}, {kind}): {f64}, buffers of {buffer} MiB\n")
    };
    match krylith::opencl_devices() {
        Ok(devices) => (serde_json::json!(devices), devices.iter().map(line).collect()),
        Err(cause) => (serde_json::json!([]), format!("OpenCL: {cause}\n")),
    }
}

#[cfg(not(feature = "fpga"))]
fn opencl() -> (serde_json::Value, String) {
    (serde_json::json!([]), String::new())
}
