//! A live waterflood in a window. The solver works on the window's own device, between its frames.

mod app;
mod maps;
mod stepper;
mod update_map;

use std::sync::Arc;

use eframe::egui_wgpu::{WgpuConfiguration, WgpuSetupCreateNew};
use krylith::{Gpu, wgpu};

fn main() -> eframe::Result {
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
