//! Draws the solver's latest solution from the GPU buffer that `System::also_into` fills.

use eframe::egui::{PaintCallbackInfo, Rect, Ui};
use eframe::egui_wgpu::{Callback, CallbackResources, CallbackTrait, RenderState};
use krylith::wgpu;
use waterflood::{HEIGHT, WIDTH};

#[derive(Clone)]
pub struct UpdateMap {
    pipeline: wgpu::RenderPipeline,
    bindings: wgpu::BindGroup,
}

impl UpdateMap {
    pub fn new(RenderState { device, target_format, .. }: &RenderState, update: &wgpu::Buffer) -> Self {
        let module = &device.create_shader_module(wgpu::include_wgsl!("update_map.wgsl"));
        let constants = &[("WIDTH", WIDTH as f64), ("HEIGHT", HEIGHT as f64)];
        let options = wgpu::PipelineCompilationOptions { constants, ..Default::default() };
        let pipeline = device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
            label: Some("update map"),
            layout: None,
            vertex: wgpu::VertexState { module, entry_point: None, compilation_options: options.clone(), buffers: &[] },
            fragment: Some(wgpu::FragmentState {
                module,
                entry_point: None,
                compilation_options: options,
                targets: &[Some((*target_format).into())],
            }),
            primitive: Default::default(),
            depth_stencil: None,
            multisample: Default::default(),
            multiview_mask: None,
            cache: None,
        });
        let bindings = device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: Some("update map"),
            layout: &pipeline.get_bind_group_layout(0),
            entries: &[wgpu::BindGroupEntry { binding: 0, resource: update.as_entire_binding() }],
        });
        Self { pipeline, bindings }
    }

    pub fn paint_at(&self, ui: &Ui, rect: Rect) {
        ui.painter().add(Callback::new_paint_callback(rect, self.clone()));
    }
}

impl CallbackTrait for UpdateMap {
    fn paint(&self, _: PaintCallbackInfo, pass: &mut wgpu::RenderPass<'static>, _: &CallbackResources) {
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.bindings, &[]);
        pass.draw(0..3, 0..1);
    }
}
