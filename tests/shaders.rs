//! Every variant of every shader through naga, which needs no GPU.

use krylith::{ShaderSource, shader_sources};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};

fn validated(source: &ShaderSource, text: &str, capabilities: Capabilities) -> (naga::Module, ModuleInfo) {
    let name = &source.name;
    let module =
        naga::front::wgsl::parse_str(text).unwrap_or_else(|error| panic!("{name}: {}", error.emit_to_string(text)));
    let info = Validator::new(ValidationFlags::all(), capabilities).validate(&module);
    let info = info.unwrap_or_else(|error| panic!("{name}: {}", error.emit_to_string(text)));
    let mut layouts = naga::proc::Layouter::default();
    layouts.update(module.to_ctx()).unwrap();
    let globals = || module.global_variables.iter().map(|(_, global)| global);
    let shared: u32 = globals()
        .filter(|global| global.space == naga::AddressSpace::WorkGroup)
        .map(|global| layouts[global.ty].size)
        .sum();
    let buffers = globals().filter(|global| matches!(global.space, naga::AddressSpace::Storage { .. })).count();
    assert!(buffers <= 8 && (shared <= 16 << 10 || source.needs_f64), "{name} is past WebGPU's default limits");
    (module, info)
}

#[test]
fn every_variant_validates_for_vulkan() {
    for source in shader_sources() {
        let text = &source.coherent_wgsl;
        validated(&source, text, Capabilities::FLOAT64 | Capabilities::MEMORY_DECORATION_COHERENT);
        assert_eq!(text.contains("storageBarrier()"), text.contains("@coherent"), "{}", source.name);
    }
}

#[test]
fn every_f32_variant_translates_to_msl_hlsl_and_spirv() {
    use naga::back::{hlsl, msl, spv};
    for source in shader_sources().filter(|source| !source.needs_f64) {
        let (module, info) = validated(&source, &source.wgsl, Capabilities::empty());
        let metal = msl::Options { lang_version: (2, 0), ..Default::default() };
        let (metal, entries) = msl::write_string(&module, &info, &metal, &Default::default()).unwrap();
        let (mut direct3d, options, pipeline) =
            (String::new(), hlsl::Options::default(), hlsl::PipelineOptions::default());
        hlsl::Writer::new(&mut direct3d, &options, &pipeline).write(&module, &info, None).unwrap();
        let vulkan = spv::write_vec(&module, &info, &Default::default(), None).unwrap();
        assert!(entries.entry_point_names[0].is_ok() && metal.contains("kernel void"), "{}", source.name);
        assert!(direct3d.contains("[numthreads(256, 1, 1)]") && vulkan[0] == 0x0723_0203, "{}", source.name);
    }
}
