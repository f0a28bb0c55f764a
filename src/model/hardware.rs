//! What is known of a GPU without timing it, which would let runs differ.

/// The best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub(crate) enum GpuClass {
    /// Known by name. Its `f64` runs at about half the speed of its `f32`, and not at 1/16 to 1/64.
    DataCentre,
    Discrete,
    /// It shares the CPU's memory.
    Integrated,
    Software,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) struct GpuFacts {
    pub class: GpuClass,
    pub has_f64: bool,
    /// DX12 with FXC, which takes seconds where other compilers take a tenth of one.
    pub compiles_slowly: bool,
}

impl GpuFacts {
    /// What holds of both.
    pub fn and(self, other: Self) -> Self {
        Self {
            class: self.class.max(other.class),
            has_f64: self.has_f64 && other.has_f64,
            compiles_slowly: self.compiles_slowly || other.compiles_slowly,
        }
    }

    pub fn has_fast_f64(self) -> bool {
        self.has_f64 && matches!(self.class, GpuClass::DataCentre | GpuClass::Software)
    }
}
