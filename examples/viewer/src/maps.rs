//! Four maps of the reservoir, with the wells on each.

use eframe::egui::{self, Color32, ColorImage, Rect, Sense, TextureHandle, TextureOptions, Ui, Vec2, vec2};
use waterflood::{HEIGHT, Map, Role, Scene, WIDTH};

use crate::update_map::UpdateMap;

const GAP: f32 = 8.0;
const CAPTION_HEIGHT: f32 = 22.0;

pub struct Maps {
    textures: [(Map, TextureHandle); Map::ALL.len()],
    update: UpdateMap,
}

impl Maps {
    pub fn new(context: &egui::Context, update: UpdateMap) -> Self {
        let blank = ColorImage::filled([WIDTH, HEIGHT], Color32::BLACK);
        let texture = |map: Map| (map, context.load_texture(map.title(), blank.clone(), TextureOptions::NEAREST));
        Self { textures: Map::ALL.map(texture), update }
    }

    pub fn show(&mut self, ui: &mut Ui, scene: &mut Scene, role: Role) {
        let cells = vec2(WIDTH as f32, HEIGHT as f32);
        let room = (ui.available_size() - Vec2::splat(GAP)) / 2.0 - vec2(0.0, CAPTION_HEIGHT);
        let size = cells * (room / cells).min_elem().max(1.0);
        egui::Grid::new("maps").spacing(Vec2::splat(GAP)).show(ui, |ui| {
            for (index, (map, texture)) in self.textures.iter_mut().enumerate() {
                let image = ColorImage::from_rgba_unmultiplied([WIDTH, HEIGHT], &scene.pixels(*map));
                texture.set(image, TextureOptions::NEAREST);
                panel(ui, map.title(), size, scene, role, |ui, rect| egui::Image::new(&*texture).paint_at(ui, rect));
                if index % 2 == 1 {
                    ui.end_row();
                }
            }
            let title = "Newton update of the saturation, drawn from the solver's buffer";
            panel(ui, title, size, scene, role, |ui, rect| self.update.paint_at(ui, rect));
        });
    }
}

fn panel(ui: &mut Ui, title: &str, size: Vec2, scene: &mut Scene, role: Role, paint: impl FnOnce(&Ui, Rect)) {
    ui.vertical(|ui| {
        ui.label(title);
        let (rect, response) = ui.allocate_exact_size(size, Sense::click());
        paint(ui, rect);
        if let Some(pointer) = response.interact_pointer_pos().filter(|_| response.clicked()) {
            let place = (pointer - rect.min) / size;
            scene.toggle_well(place.x, place.y, role);
        }
        for well in &scene.wells {
            let colour = match well.role {
                Role::Injector => Color32::from_rgb(30, 144, 255),
                Role::Producer => Color32::from_rgb(220, 20, 60),
            };
            ui.painter().circle(rect.lerp_inside(well.place()), 5.0, colour, (1.5, Color32::WHITE));
        }
    });
}
