//! Krylith for JavaScript: the page's waterflood, and a solver for systems that a script supplies.

#![cfg(target_family = "wasm")]

mod flood;
mod solver;

use serde::Serialize;
use wasm_bindgen::prelude::*;

#[wasm_bindgen(start)]
fn start() {
    console_error_panic_hook::set_once();
}

/// The browser's GPU, with the shaders compiled for it so far.
#[wasm_bindgen]
pub struct Gpu(krylith::Gpu);

#[wasm_bindgen]
impl Gpu {
    pub async fn open() -> Result<Self, JsError> {
        Ok(Self(krylith::Gpu::open(None).await?))
    }
}

/// Plain objects and arrays, where the default would make a `Map`.
fn to_js(value: &impl Serialize) -> Result<JsValue, JsError> {
    Ok(value.serialize(&serde_wasm_bindgen::Serializer::json_compatible())?)
}
