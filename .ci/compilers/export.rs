//! Writes every shader variant into the folder named, in the language of each compiler that it can meet.

#[path = "../../tests/shaders/translate.rs"]
mod translate;

use std::path::PathBuf;

use naga::back::hlsl::ShaderModel;
use rayon::prelude::*;
use translate::Validated;

fn main() -> std::io::Result<()> {
    let folder = PathBuf::from(std::env::args_os().nth(1).expect("the one argument is a folder"));
    krylith::shader_sources().par_bridge().try_for_each(|source| {
        let write =
            |ending: &str, bytes: &[u8]| std::fs::write(folder.join(format!("{}.{ending}", source.name)), bytes);
        if !source.needs_f64 {
            let shader = Validated::plain(&source);
            write("wgsl", source.wgsl.as_bytes())?;
            write("fxc.hlsl", shader.hlsl(ShaderModel::V5_1).as_bytes())?;
            write("dxc.hlsl", shader.hlsl(ShaderModel::V6_0).as_bytes())?;
            write("metal", shader.msl().as_bytes())?;
        }
        write("spv", bytemuck::cast_slice(&Validated::for_vulkan(&source).spirv()))
    })
}
