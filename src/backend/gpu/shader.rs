//! The one step that turns the files in `shaders/` into complete WGSL.

use std::fmt::Write;

use strum::VariantArray;

use super::unroll::unroll;
use crate::backend::state::{LAYOUT, LOST_SHADOW, PhaseKind, Stop};
use crate::plan::DENSE_ROWS;
use crate::preconditioner::multigrid::{DAMPING, OVER_CORRECTION, SINGULAR_PIVOT};

/// Threads in a workgroup, as in `shaders/shared/state.wgsl`.
pub(super) const GROUP: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Float {
    F32,
    F64,
}

impl Float {
    pub fn bytes(self) -> usize {
        match self {
            Self::F32 => 4,
            Self::F64 => 8,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::F32 => "f32",
            Self::F64 => "f64",
        }
    }

    pub fn encode(self, values: impl IntoIterator<Item = f64>) -> Vec<u8> {
        match self {
            Self::F32 => values.into_iter().flat_map(|value| (value as f32).to_ne_bytes()).collect(),
            Self::F64 => values.into_iter().flat_map(f64::to_ne_bytes).collect(),
        }
    }

    pub fn decode(self, bytes: &[u8]) -> impl Iterator<Item = f64> {
        bytes.chunks_exact(self.bytes()).map(move |value| match self {
            Self::F32 => bytemuck::pod_read_unaligned::<f32>(value).into(),
            Self::F64 => bytemuck::pod_read_unaligned(value),
        })
    }
}

macro_rules! kernels {
    ($($kernel:ident: $file:literal, [$($shared:literal),*], [$($constant:literal),*];)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::VariantArray)]
        pub(super) enum Kernel {
            $($kernel),*
        }

        impl Kernel {
            pub fn name(self) -> &'static str {
                match self { $(Self::$kernel => $file),* }
            }

            fn text(self) -> &'static str {
                match self {
                    $(Self::$kernel => concat!(
                        include_str!("../../../shaders/shared/state.wgsl"),
                        $(include_str!(concat!("../../../shaders/shared/", $shared, ".wgsl")),)*
                        include_str!(concat!("../../../shaders/", $file, ".wgsl")),
                    )),*
                }
            }

            fn constants(self) -> &'static [&'static str] {
                match self { $(Self::$kernel => &[$($constant),*]),* }
            }
        }
    };
}

// The file, the shared pieces before it, and the constants that make its variants.
kernels! {
    Dot: "dot", ["span", "sums"], [];
    Norm: "norm", ["span", "sums"], [];
    Axpy: "axpy", ["span"], ["ACCUMULATE"];
    Custom: "custom", ["span"], [];
    BicgstabUpdate: "bicgstab_update", ["span", "sums"], [];
    Scalars: "scalars", ["sums"], [];
    SpmvBlocked: "spmv_blocked", ["block", "sums"], ["LANES", "UNROLL", "FINISHED", "PRESSURE"];
    TrueResidual: "true_residual", ["sums"], ["LANES", "UNROLL", "FINISHED"];
    FinishSums: "finish_sums", ["sums"], [];
    CountSubmission: "count_submission", [], [];
    Unpack: "unpack", [], ["SHARES"];
    RoundMatrix: "round_matrix", [], [];
    Wells: "wells", [], [];
    IluGather: "ilu_gather", [], [];
    IluFactorise: "ilu_factorise", ["block", "tile"], [];
    IluApply: "ilu_apply", ["block", "tile"], ["HELD", "COUPLED"];
    CprPressure: "cpr_pressure", ["block"], ["PRESSURE"];
    CprResidual: "cpr_residual", [], [];
    CprProlong: "cpr_prolong", [], [];
    MultigridCoarsen: "multigrid_coarsen", [], [];
    MultigridSmoothers: "multigrid_smoothers", ["levels"], [];
    MultigridCycle: "multigrid_cycle", ["levels"], ["KIND"];
}

/// One variant of a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Shader {
    pub kernel: Kernel,
    pub real: Float,
    pub wide: Float,
    /// The type of a matrix or factor that it reads, or of the input that it converts.
    pub stored: Float,
    pub block_size: usize,
    pub constants: [u32; 5],
}

impl Shader {
    pub fn new(kernel: Kernel, real: Float, wide: Float) -> Self {
        Self { kernel, real, wide, stored: real, block_size: 1, constants: [0; 5] }
    }

    pub fn blocks(self, block_size: usize) -> Self {
        Self { block_size, ..self }
    }

    pub fn with<const N: usize>(mut self, constants: [usize; N]) -> Self {
        self.constants[..N].copy_from_slice(&constants.map(|constant| constant as u32));
        self
    }

    /// Every whole number that the shader may name.
    fn integers(&self) -> impl Iterator<Item = (&'static str, usize)> {
        let own = self.kernel.constants().iter().copied().zip(self.constants.map(|value| value as usize));
        let stops = Stop::VARIANTS.iter().map(|&stop| (stop.into(), stop as usize));
        let sizes = [
            ("B", self.block_size),
            ("AREA", self.block_size.pow(2)),
            ("WIDE_BYTES", self.wide.bytes()),
            ("DENSE_ROWS", DENSE_ROWS),
        ];
        own.chain(stops).chain(sizes).chain(LAYOUT.iter().copied())
    }

    /// Only Vulkan needs `@coherent`, and a browser refuses it.
    pub fn wgsl(&self, with_coherent: bool) -> String {
        let bound =
            |wanted: &str| self.integers().find(|&(name, _)| name == wanted).expect("a loop's bound is a constant").1;
        let mut text = unroll(self.kernel.text(), &bound);
        if !with_coherent {
            text = text.replace("@coherent ", "");
        }
        let mut line = |line: std::fmt::Arguments| writeln!(text, "{line}").expect("a string takes any text");
        for (alias, float) in [("Real", self.real), ("Wide", self.wide), ("Stored", self.stored)] {
            line(format_args!("alias {alias} = {};", float.name()));
        }
        line(format_args!("const WIDE_MAX = {};", if self.wide == Float::F64 { "1e308lf" } else { "3e38f" }));
        for (name, value) in self.integers() {
            line(format_args!("const {name} = {value}u;"));
        }
        let factors = [
            ("LOST_SHADOW", LOST_SHADOW),
            ("OVER_CORRECTION", OVER_CORRECTION),
            ("DAMPING", DAMPING),
            ("SINGULAR_PIVOT", SINGULAR_PIVOT),
        ];
        for (name, value) in factors {
            line(format_args!("const {name} = {value:e};"));
        }
        for &phase in PhaseKind::VARIANTS {
            line(format_args!("const PHASE_{} = {}u;", <&str>::from(phase), phase as u32));
        }
        text
    }
}
