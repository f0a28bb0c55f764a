//! The one step that turns the files in `shaders/` into complete WGSL.

use std::fmt::Write;
use std::sync::Arc;

use super::unroll::unroll;
use crate::matrix::rounding::ROW_SUM_NOISE;
use crate::plan::DENSE_ROWS;
use crate::program::{SCALARS, Scalar};
use crate::simd::Numbers;

/// Threads in a workgroup.
pub(super) const GROUP: usize = 256;
/// The entries of a scalar matrix that a thread loads together, and the vectors of a basis.
pub(super) const IN_FLIGHT: usize = 4;
pub(super) const AT_ONCE: usize = 4;
/// How a coefficient is written: see `shaders/shared/scalars.wgsl`.
pub(super) const NEGATED: usize = 1 << 31;
pub(super) const ONE: usize = 1 << 30;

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

    pub fn epsilon(self) -> f32 {
        match self {
            Self::F32 => f32::EPSILON,
            Self::F64 => f64::EPSILON as f32,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::F32 => "f32",
            Self::F64 => "f64",
        }
    }

    pub fn numbers(self, bytes: &[u8]) -> Numbers<'_> {
        match self {
            Self::F32 => Numbers::F32(bytemuck::cast_slice(bytes)),
            Self::F64 => Numbers::F64(bytemuck::cast_slice(bytes)),
        }
    }
}

/// The aliases that every shader is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Types {
    /// Of a matrix or factor that it reads, or of the vector that it converts.
    pub stored: Float,
    /// What it computes in.
    pub real: Float,
    /// Of the scalars: the highest precision in use.
    pub wide: Float,
}

impl Types {
    pub const fn all(float: Float) -> Self {
        Self { stored: float, real: float, wide: float }
    }
}

/// A file in `shaders/`, with what it takes. Binding 0 is `params`, and `reads` and `writes` follow.
#[derive(Debug)]
pub(super) struct Kernel {
    pub name: &'static str,
    pub text: &'static str,
    /// The constants that make its variants. The shader knows them in capitals.
    pub constants: &'static [&'static str],
    #[cfg(test)]
    pub params: &'static [&'static str],
    pub reads: &'static [&'static str],
    pub writes: &'static [&'static str],
    /// Every variant is one of these types with one of these sets of constants.
    pub types: &'static [Types],
    pub variants: fn() -> Vec<Vec<usize>>,
}

impl PartialEq for Kernel {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Kernel {}

impl std::hash::Hash for Kernel {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

/// One variant of a kernel.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Shader {
    pub(super) kernel: &'static Kernel,
    pub(super) types: Types,
    pub(super) constants: Vec<usize>,
    /// The function that `shaders/formulas.wgsl` calls.
    pub(super) formulas: Option<Arc<str>>,
}

impl Shader {
    pub fn name(&self) -> String {
        let Types { stored, real, wide } = self.types;
        let constants: String = self.constants.iter().map(|constant| format!("-{constant}")).collect();
        format!("{}-{}_{}_{}{constants}", self.kernel.name, stored.name(), real.name(), wide.name())
    }

    pub fn needs_f64(&self) -> bool {
        self.types.wide == Float::F64
    }

    /// Whether the kernel's list has it. No other is compiled, so checks of those lists miss none.
    pub(super) fn is_listed(&self) -> bool {
        self.kernel.types.contains(&self.types) && (self.kernel.variants)().contains(&self.constants)
    }

    /// Every whole number that the shader may name.
    fn integers(&self) -> Vec<(String, usize)> {
        let own = self.kernel.constants.iter().copied().zip(self.constants.iter().copied());
        let area = own.clone().find(|&(name, _)| name == "b").map(|(_, size)| ("area", size * size));
        let shared = [
            ("group", GROUP),
            ("wide_bytes", self.types.wide.bytes()),
            ("scalars", SCALARS),
            ("scalars_for_a_thread", SCALARS.div_ceil(GROUP)),
            ("zero", Scalar::ZERO.0),
            ("one", ONE),
            ("negated", NEGATED),
            ("in_flight", IN_FLIGHT),
            ("at_once", AT_ONCE),
            ("dense_rows", DENSE_ROWS),
        ];
        own.chain(area).chain(shared).map(|(name, value)| (name.to_uppercase(), value)).collect()
    }

    /// Only Vulkan needs `@coherent`, and a browser refuses it.
    pub fn wgsl(&self, with_coherent: bool) -> String {
        let (integers, Types { stored, real, wide }) = (self.integers(), self.types);
        let bound =
            |wanted: &str| integers.iter().find(|(name, _)| name == wanted).expect("a loop's bound is a constant").1;
        let mut text = unroll(self.kernel.text, &bound);
        if !with_coherent {
            text = text.replace("@coherent ", "");
        }
        let mut line = |line: std::fmt::Arguments| writeln!(text, "{line}").expect("a string takes any text");
        for (alias, float) in [("Real", real), ("Wide", wide), ("Stored", stored)] {
            line(format_args!("alias {alias} = {};", float.name()));
        }
        line(format_args!("const WIDE_MAX = {};", if wide == Float::F64 { "1e308lf" } else { "3e38f" }));
        for (name, value) in &integers {
            line(format_args!("const {name} = {value}u;"));
        }
        line(format_args!("const ROW_SUM_NOISE = {ROW_SUM_NOISE:e};"));
        text + self.formulas.as_deref().unwrap_or_default()
    }
}
