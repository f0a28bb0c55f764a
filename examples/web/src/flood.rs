//! The waterflood, as the page's script sees it.

use krylith::Preconditioner;
use serde::Serialize;
use wasm_bindgen::Clamped;
use wasm_bindgen::prelude::*;
use waterflood::{HEIGHT, Map, PRECONDITIONERS, Role, SharedScene, WIDTH};

use crate::{Gpu, to_js};

#[derive(Serialize)]
struct Layout {
    width: usize,
    height: usize,
    maps: [&'static str; Map::ALL.len()],
    preconditioners: &'static [Preconditioner],
}

#[derive(Serialize)]
struct Marker {
    place: [f32; 2],
    injects: bool,
}

#[derive(Serialize)]
struct Snapshot<'a> {
    running: bool,
    seed: u64,
    day: f64,
    status: &'a str,
    curves: &'a [Vec<[f64; 2]>],
    wells: Vec<Marker>,
}

#[wasm_bindgen]
#[derive(Default)]
pub struct Scene(SharedScene);

#[wasm_bindgen]
impl Scene {
    #[wasm_bindgen(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    /// What never changes.
    pub fn layout() -> Result<JsValue, JsError> {
        to_js(&Layout {
            width: WIDTH,
            height: HEIGHT,
            maps: Map::ALL.map(Map::title),
            preconditioners: &PRECONDITIONERS,
        })
    }

    /// What a frame shows besides the maps.
    pub fn snapshot(&self) -> Result<JsValue, JsError> {
        let scene = self.0.lock();
        let wells = scene.wells.iter().map(|well| Marker { place: well.place(), injects: well.role == Role::Injector });
        to_js(&Snapshot {
            running: scene.running,
            seed: scene.seed,
            day: scene.day,
            status: &scene.status,
            curves: &scene.curves,
            wells: wells.collect(),
        })
    }

    /// `map` is an index into the layout's maps.
    pub fn pixels(&self, map: usize) -> Result<Clamped<Vec<u8>>, JsError> {
        let map = Map::ALL.get(map).ok_or_else(|| JsError::new("there is no such map"))?;
        Ok(Clamped(self.0.lock().pixels(*map)))
    }

    #[wasm_bindgen(getter)]
    pub fn running(&self) -> bool {
        self.0.lock().running
    }

    #[wasm_bindgen(setter)]
    pub fn set_running(&self, running: bool) {
        self.0.lock().running = running;
    }

    #[wasm_bindgen(js_name = usePreconditioner)]
    pub fn use_preconditioner(&self, name: JsValue) -> Result<(), JsError> {
        self.0.lock().options.preconditioner = serde_wasm_bindgen::from_value(name)?;
        Ok(())
    }

    #[wasm_bindgen(js_name = toggleWell)]
    pub fn toggle_well(&self, across: f32, down: f32, injects: bool) {
        self.0.lock().toggle_well(across, down, if injects { Role::Injector } else { Role::Producer });
    }

    pub fn restart(&self) {
        self.0.lock().restart();
    }
}

/// Apart from the scene, because wasm-bindgen keeps an object borrowed while its promise is pending.
#[wasm_bindgen]
pub struct Simulator(waterflood::Simulator);

#[wasm_bindgen]
impl Simulator {
    /// Takes `gpu` for its own. Without one it solves on the CPU.
    #[wasm_bindgen(constructor)]
    pub fn new(gpu: Option<Gpu>, scene: &Scene) -> Result<Self, JsError> {
        Ok(Self(waterflood::Simulator::new(gpu.as_ref().map(|gpu| &gpu.0), &scene.0)?))
    }

    pub async fn step(&mut self) {
        self.0.step().await;
    }
}
