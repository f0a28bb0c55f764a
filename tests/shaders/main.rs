//! Every variant of every shader through naga, which needs no GPU. `.ci/shaders` goes on to the platforms' compilers.

mod translate;

use krylith::shader_sources;
use naga::back::hlsl::ShaderModel;
use translate::Validated;

#[test]
fn every_variant_validates_for_vulkan_and_fits_the_default_limits() {
    for source in shader_sources() {
        let (name, text, module) = (&source.name, &source.coherent_wgsl, Validated::for_vulkan(&source).module);
        assert_eq!(text.contains("storageBarrier()"), text.contains("@coherent"), "{name}");
        let mut layouts = naga::proc::Layouter::default();
        layouts.update(module.to_ctx()).unwrap();
        let globals = || module.global_variables.iter().map(|(_, global)| global);
        let shared: u32 = globals()
            .filter(|global| global.space == naga::AddressSpace::WorkGroup)
            .map(|global| layouts[global.ty].size)
            .sum();
        let buffers = globals().filter(|global| matches!(global.space, naga::AddressSpace::Storage { .. })).count();
        assert!(buffers <= 8 && (shared <= 16 << 10 || source.needs_f64), "{name} is past WebGPU's default limits");
    }
}

#[test]
fn every_f32_variant_translates_to_msl_hlsl_and_spirv() {
    for source in shader_sources().filter(|source| !source.needs_f64) {
        let shader = Validated::plain(&source);
        assert!(shader.msl().contains("kernel void"), "{}", source.name);
        assert!(shader.hlsl(ShaderModel::V5_1).contains("[numthreads(256, 1, 1)]"), "{}", source.name);
        assert_eq!(shader.spirv()[0], 0x0723_0203, "{}", source.name);
    }
}
