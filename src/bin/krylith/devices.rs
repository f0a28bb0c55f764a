//! `krylith devices`.

use std::io::Write;

use anyhow::Context;

pub fn list(json: bool) -> anyhow::Result<()> {
    let devices = pollster::block_on(krylith::devices());
    let threads = rayon::current_num_threads();
    let text = if json {
        serde_json::json!({"gpus": devices, "cpu_threads": threads}).to_string()
    } else {
        let line = |device: &krylith::DeviceInfo| {
            let (binding, shared) = (device.max_binding_bytes >> 20, device.workgroup_memory_bytes >> 10);
            let krylith::DeviceInfo { index, name, api, kind, .. } = device;
            let f64 = if device.f64 { "f64" } else { "no f64" };
            format!(
                "{index}: {name} ({api}, {kind}): {f64}, bindings of {binding} MiB, {shared} KiB of workgroup memory\n"
            )
        };
        format!("{}CPU: {threads} threads", devices.iter().map(line).collect::<String>())
    };
    writeln!(std::io::stdout(), "{text}").context("standard output")
}
