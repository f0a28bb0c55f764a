//! The window: controls and convergence on the left, maps on the right.

use eframe::egui::{self, Ui};
use eframe::egui_wgpu::RenderState;
use egui_plot::{AxisHints, Line, Plot};
use krylith::{BackendKind, Gpu, InputError};
use waterflood::{PRECONDITIONERS, Role, Scene, SharedScene, Simulator};

use crate::maps::Maps;
use crate::stepper::Stepper;
use crate::update_map::UpdateMap;

pub struct Viewer {
    scene: SharedScene,
    stepper: Stepper,
    maps: Maps,
    /// Of the well that a click drills.
    role: Role,
}

impl Viewer {
    pub fn new(context: &egui::Context, renderer: &RenderState) -> Result<Self, InputError> {
        let gpu = Gpu::from_device(renderer.device.clone(), renderer.queue.clone());
        let scene = SharedScene::default();
        let simulator = Simulator::new(Some(&gpu), &scene)?;
        let update = simulator.update().expect("the simulator has a GPU");
        let maps = Maps::new(context, UpdateMap::new(renderer, update));
        Ok(Self { scene, stepper: Stepper::new(simulator), maps, role: Role::Injector })
    }
}

impl eframe::App for Viewer {
    fn ui(&mut self, ui: &mut Ui, _: &mut eframe::Frame) {
        if self.stepper.work() {
            ui.ctx().request_repaint();
        }
        let scene = &mut *self.scene.lock();
        egui::Panel::left("controls").exact_size(340.0).resizable(false).show(ui, |ui| {
            controls(ui, scene, &mut self.role);
            ui.separator();
            convergence(ui, scene);
        });
        egui::CentralPanel::default().show(ui, |ui| self.maps.show(ui, scene, self.role));
        if scene.running {
            self.stepper.start();
            ui.ctx().request_repaint();
        }
    }
}

fn controls(ui: &mut Ui, scene: &mut Scene, role: &mut Role) {
    ui.spacing_mut().item_spacing.y = 8.0;
    ui.add_space(6.0);
    ui.heading(format!("Day {:.1}", scene.day));
    ui.horizontal(|ui| {
        if ui.button(if scene.running { "Cancel" } else { "Run" }).clicked() {
            scene.running = !scene.running;
        }
        if ui.button("New rock").clicked() {
            scene.restart();
        }
    });
    ui.horizontal(|ui| {
        ui.label("Solve on the");
        ui.radio_value(&mut scene.options.backend, BackendKind::Gpu, "GPU");
        ui.radio_value(&mut scene.options.backend, BackendKind::Cpu, "CPU");
    });
    ui.horizontal_wrapped(|ui| {
        ui.label("with");
        for choice in PRECONDITIONERS {
            ui.selectable_value(&mut scene.options.preconditioner, choice, choice.to_string());
        }
    });
    ui.horizontal(|ui| {
        ui.label("A click drills");
        ui.radio_value(role, Role::Injector, "an injector");
        ui.radio_value(role, Role::Producer, "a producer");
    });
    ui.weak("Blue wells inject. Click a well to remove it.");
}

fn convergence(ui: &mut Ui, scene: &Scene) {
    ui.label("Residual of each solve in this time step");
    Plot::new("convergence")
        .height((ui.available_height() - 70.0).max(100.0))
        .custom_x_axes(vec![AxisHints::new_x().label("iterations").label_spacing(15.0..=25.0)])
        .y_axis_label("log10 of the reduction")
        .include_x(5.0)
        .include_y(0.0)
        .include_y(scene.options.tolerance.log10())
        .show(ui, |plot| {
            for (solve, curve) in scene.curves.iter().enumerate() {
                plot.line(Line::new(format!("solve {}", solve + 1), curve.clone()));
            }
        });
    ui.label(&scene.status);
}
