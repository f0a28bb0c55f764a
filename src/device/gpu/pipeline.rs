//! Compiling shaders, once for each device.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::faults::Faults;
use super::shader::Shader;
use crate::host::Workers;

#[derive(Clone)]
pub(super) struct Pipeline {
    pub compiled: wgpu::ComputePipeline,
    pub layout: wgpu::BindGroupLayout,
}

/// Clones share what is compiled.
#[derive(Clone)]
pub(super) struct Pipelines {
    device: wgpu::Device,
    /// Whether shaders mark the buffers through which a workgroup's threads hand each other values.
    pub marks_coherent: bool,
    cache: Arc<Mutex<HashMap<Shader, Pipeline>>>,
}

impl Pipelines {
    pub fn new(device: &wgpu::Device) -> Self {
        let marks_coherent = device.adapter_info().backend == wgpu::Backend::Vulkan
            && device.features().contains(wgpu::Features::MEMORY_DECORATION_COHERENT);
        Self { device: device.clone(), marks_coherent, cache: Arc::default() }
    }

    /// Compiles those of `wanted` that are new, side by side: each takes some 20 ms.
    pub fn get(&self, wanted: &[&Shader], workers: &Workers, faults: &mut Faults) -> Vec<Pipeline> {
        // A copy, since another solver may clear the cache meanwhile.
        let mut known = self.cache().clone();
        let mut new: Vec<&Shader> = Vec::new();
        for shader in wanted {
            if !known.contains_key(shader) && !new.contains(shader) {
                new.push(shader);
            }
        }
        let compile = |shader: &Shader| {
            let mut faults = Faults::default();
            (shader.clone(), faults.catch(&self.device, || compile(&self.device, shader, self.marks_coherent)), faults)
        };
        #[cfg(not(target_family = "wasm"))]
        let compiled = workers.map(new, compile);
        #[cfg(target_family = "wasm")]
        let (compiled, _) = (new.into_iter().map(compile), workers);
        for (shader, pipeline, raised) in compiled {
            self.cache().insert(shader.clone(), pipeline.clone());
            known.insert(shader, pipeline);
            faults.append(raised);
        }
        wanted.iter().map(|shader| known[shader].clone()).collect()
    }

    pub fn forget(&self) {
        self.cache().clear();
    }

    fn cache(&self) -> MutexGuard<'_, HashMap<Shader, Pipeline>> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn compile(device: &wgpu::Device, shader: &Shader, with_coherent: bool) -> Pipeline {
    assert!(shader.is_listed(), "{} is missing from the table of kernels", shader.name());
    let (label, wgsl) = (Some(shader.kernel.name), shader.wgsl(with_coherent));
    let (reads, writes) = (shader.kernel.reads.len(), shader.kernel.writes.len());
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
    // which the host built from a validated pattern. Those of formulas are capped by a constant.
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
