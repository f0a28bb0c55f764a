//! Compiling shaders, once for each device.

use std::collections::HashMap;
use std::sync::{MutexGuard, PoisonError};

use super::device::Gpu;
use super::faults::Faults;
use super::shader::Shader;
use crate::workers::Workers;

#[derive(Clone)]
pub(super) struct Pipeline {
    pub compiled: wgpu::ComputePipeline,
    pub layout: wgpu::BindGroupLayout,
}

/// A shader with the number of buffers that it reads and writes. Binding 0 is its parameters, the
/// buffers that it only reads follow, and then those that it writes.
#[derive(Clone, Copy)]
pub(super) struct Signature {
    pub shader: Shader,
    pub reads: usize,
    pub writes: usize,
}

impl Gpu {
    /// Compiles those of `wanted` that are new, side by side: each takes some 20 ms.
    pub(super) fn pipelines(&self, wanted: &[Signature], workers: &Workers, faults: &mut Faults) -> Vec<Pipeline> {
        // A copy, since another solver may clear the cache meanwhile.
        let mut known = self.cache().clone();
        let mut new: Vec<Signature> = Vec::new();
        for signature in wanted {
            if !known.contains_key(&signature.shader) && !new.iter().any(|other| other.shader == signature.shader) {
                new.push(*signature);
            }
        }
        let compile = |signature: Signature| {
            let mut faults = Faults::default();
            (signature.shader, faults.catch(&self.device, || compile(self, signature)), faults)
        };
        #[cfg(not(target_family = "wasm"))]
        let compiled = workers.map(new, compile);
        #[cfg(target_family = "wasm")]
        let (compiled, _) = (new.into_iter().map(compile), workers);
        for (shader, pipeline, raised) in compiled {
            self.cache().insert(shader, pipeline.clone());
            known.insert(shader, pipeline);
            faults.append(raised);
        }
        wanted.iter().map(|signature| known[&signature.shader].clone()).collect()
    }

    pub(super) fn forget_pipelines(&self) {
        self.cache().clear();
    }

    fn cache(&self) -> MutexGuard<'_, HashMap<Shader, Pipeline>> {
        self.pipelines.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn compile(gpu: &Gpu, Signature { shader, reads, writes }: Signature) -> Pipeline {
    assert!(super::variants::all().contains(&shader), "{shader:?} is missing from the list of variants");
    let (device, label, wgsl) = (&gpu.device, Some(shader.kernel.name()), shader.wgsl(gpu.marks_coherent()));
    let entry = |binding: usize| wgpu::BindGroupLayoutEntry {
        binding: binding as u32,
        visibility: wgpu::ShaderStages::COMPUTE,
        ty: wgpu::BindingType::Buffer {
            ty: if binding == 0 {
                wgpu::BufferBindingType::Uniform
            } else {
                wgpu::BufferBindingType::Storage { read_only: binding <= reads }
            },
            has_dynamic_offset: false,
            min_binding_size: None,
        },
        count: None,
    };
    let entries: Vec<_> = (0..=reads + writes).map(entry).collect();
    let layout = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label, entries: &entries });
    let pipeline_layout =
        wgpu::PipelineLayoutDescriptor { label, bind_group_layouts: &[Some(&layout)], immediate_size: 0 };
    let source = wgpu::ShaderModuleDescriptor { label, source: wgpu::ShaderSource::Wgsl(wgsl.into()) };
    // The counter that wgpu adds to every loop stops the driver from unrolling. Blocks then leave
    // the registers, and the product takes up to three times as long. Bounds checks stay on.
    let checks = wgpu::ShaderRuntimeChecks { force_loop_bounding: false, ..wgpu::ShaderRuntimeChecks::checked() };
    // SAFETY: every loop in `shaders/` counts towards a bound that is constant or comes from a plan
    // which the host built from a validated pattern. None depends on a floating-point value.
    let module = unsafe { device.create_shader_module_trusted(source, checks) };
    let compiled = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label,
        layout: Some(&device.create_pipeline_layout(&pipeline_layout)),
        module: &module,
        entry_point: None,
        compilation_options: wgpu::PipelineCompilationOptions {
            constants: &[],
            zero_initialize_workgroup_memory: false,
        },
        cache: None,
    });
    Pipeline { compiled, layout }
}
