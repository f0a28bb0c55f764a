//! A live waterflood in a window. The solver works on the window's own device, between its frames.

mod app;
mod maps;
mod stepper;
mod update_map;

use std::process::ExitCode;
use std::sync::Arc;

use eframe::egui_wgpu::{WgpuConfiguration, WgpuSetupCreateNew};
use krylith::{Gpu, wgpu};

fn main() -> ExitCode {
    let Err(error) = run_window() else { return ExitCode::SUCCESS };
    let need = match error {
        eframe::Error::Wgpu(_) => "a Vulkan, Metal or DX12 driver, if only a software one such as mesa-vulkan-drivers",
        _ => "a window",
    };
    eprintln!("The viewer needs {need}: {error}");
    eprintln!("`krylith demo` runs on any machine.");
    ExitCode::FAILURE
}

fn run_window() -> eframe::Result {
    let setup = WgpuSetupCreateNew {
        device_descriptor: Arc::new(|adapter| {
            let (required_features, required_limits) = Gpu::requirements(adapter);
            wgpu::DeviceDescriptor { required_features, required_limits, ..Default::default() }
        }),
        ..WgpuSetupCreateNew::without_display_handle()
    };
    let options = eframe::NativeOptions {
        viewport: eframe::egui::ViewportBuilder::default().with_inner_size([1180.0, 620.0]),
        wgpu_options: WgpuConfiguration { wgpu_setup: setup.into(), ..Default::default() },
        ..Default::default()
    };
    eframe::run_native(
        "Krylith waterflood",
        options,
        Box::new(|context| {
            let renderer = context.wgpu_render_state.as_ref().ok_or("the window has no wgpu device")?;
            Ok(Box::new(app::Viewer::new(&context.egui_ctx, renderer)?))
        }),
    )
}
