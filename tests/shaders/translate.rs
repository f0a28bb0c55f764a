//! WGSL into each platform's language, with the options that wgpu takes from `src/backend/gpu/pipeline.rs`.

use naga::back::{hlsl, msl, spv};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};

pub struct Validated {
    pub module: naga::Module,
    info: ModuleInfo,
}

impl Validated {
    /// The text for a device without any optional feature.
    pub fn plain(source: &krylith::ShaderSource) -> Self {
        Self::new(&source.name, &source.wgsl, Capabilities::empty())
    }

    pub fn for_vulkan(source: &krylith::ShaderSource) -> Self {
        Self::new(&source.name, &source.coherent_wgsl, Capabilities::FLOAT64 | Capabilities::MEMORY_DECORATION_COHERENT)
    }

    fn new(name: &str, text: &str, capabilities: Capabilities) -> Self {
        let module =
            naga::front::wgsl::parse_str(text).unwrap_or_else(|error| panic!("{name}: {}", error.emit_to_string(text)));
        let info = Validator::new(ValidationFlags::all(), capabilities).validate(&module);
        Self { info: info.unwrap_or_else(|error| panic!("{name}: {}", error.emit_to_string(text))), module }
    }

    pub fn hlsl(&self, shader_model: hlsl::ShaderModel) -> String {
        let options = hlsl::Options {
            shader_model,
            // wgpu passes the number of workgroups in a constant buffer, after the parameters.
            special_constants_binding: Some(hlsl::BindTarget { register: 1, ..Default::default() }),
            force_loop_bounding: false,
            zero_initialize_workgroup_memory: false,
            ..Default::default()
        };
        let mut text = String::new();
        hlsl::Writer::new(&mut text, &options, &Default::default()).write(&self.module, &self.info, None).unwrap();
        text
    }

    pub fn msl(&self) -> String {
        let options = msl::Options {
            lang_version: (2, 0),
            bounds_check_policies: bounds_checks(BoundsCheckPolicy::Restrict),
            force_loop_bounding: false,
            zero_initialize_workgroup_memory: false,
            ..Default::default()
        };
        let (text, written) = msl::write_string(&self.module, &self.info, &options, &Default::default()).unwrap();
        written.entry_point_names[0].as_ref().unwrap();
        text
    }

    /// For Vulkan 1.3 with `robustBufferAccess2`, where the driver checks the buffers' bounds.
    pub fn spirv(&self) -> Vec<u32> {
        let options = spv::Options {
            lang_version: (1, 6),
            flags: spv::WriterFlags::empty(),
            bounds_check_policies: bounds_checks(BoundsCheckPolicy::Unchecked),
            force_loop_bounding: false,
            zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::None,
            ..Default::default()
        };
        spv::write_vec(&self.module, &self.info, &options, None).unwrap()
    }
}

fn bounds_checks(buffer: BoundsCheckPolicy) -> BoundsCheckPolicies {
    BoundsCheckPolicies { index: BoundsCheckPolicy::Restrict, buffer, ..Default::default() }
}
