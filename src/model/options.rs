//! What a caller can choose. Whatever is left on `Auto` is chosen for speed.

use std::path::{Path, PathBuf};

use super::input_error::InputError;

macro_rules! choices {
    ($($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        #[derive(strum::Display, strum::VariantArray)]
        #[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
        #[serde(rename_all = "kebab-case")]
        #[strum(serialize_all = "kebab-case")]
        #[non_exhaustive]
        pub enum $name {
            /// Let the solver choose.
            #[default]
            Auto,
            $($(#[$variant_doc])* $variant,)*
        }
    )*};
}

choices! {
    /// Where to solve. `Auto` takes a hardware GPU if the work pays for opening it, and hands a
    /// step to the CPU if the GPU fails. Given a bitstream, it takes the FPGA in the GPU's place.
    BackendKind {
        /// A GPU through wgpu, even a software driver.
        Gpu,
        /// Threads and SIMD.
        Cpu,
        /// BiCGStab with ILU0 on an Alveo U280, or on its software model. It needs a bitstream.
        Fpga,
    }

    /// The Krylov method.
    Method {
        /// BiCGStab, with a stop test after each half iteration.
        Bicgstab,
        /// Flexible GMRES, restarted every 30 iterations.
        Gmres,
        /// Flexible conjugate gradients, for symmetric definite matrices alone.
        Cg,
    }

    /// The preconditioner.
    Preconditioner {
        /// No preconditioner.
        None,
        /// The inverse of each diagonal block.
        Jacobi,
        /// Block ILU0.
        Ilu0,
        /// Block ILU0 that changes the diagonal blocks alone.
        Dilu,
        /// Block ILU0 by Chow and Patel's parallel sweeps.
        ChowPatel,
        /// Algebraic multigrid on the pressure, then DILU.
        Cpr,
    }

    /// The order in which an incomplete factorisation takes the rows.
    Ordering {
        /// The caller's order.
        None,
        /// The same factorisation as `none`, scheduled by levels.
        Levels,
        /// Greedy colouring: few steps in turn, but often twice the iterations.
        Colors,
        /// Independent tiles grown along strong couplings.
        Tiles,
    }

    /// The precision of the iteration. The answer meets the tolerance in f64 with each of them.
    Precision {
        /// f64 throughout.
        Double,
        /// The matrix and the preconditioner in f32, and the vectors too unless ILU is to gain over three digits;
        /// the solution and the true residual in f64 on the device.
        Mixed,
        /// No f64 on the device: the host refines.
        Single,
    }
}

impl Method {
    /// BiCGStab applies the preconditioner twice in an iteration, and the others once.
    pub(crate) fn applications_per_iteration(self) -> f64 {
        if matches!(self, Self::Bicgstab | Self::Auto) { 2.0 } else { 1.0 }
    }
}

/// Where a bitstream was linked to find the matrices. The FPGA cannot be asked for this.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
pub enum Banks {
    /// The matrices in DDR memory, the vectors in HBM.
    #[default]
    Ddr,
    /// Everything in HBM.
    Hbm,
}

/// A solver's settings. Change the fields you need: `Options { tolerance: 1e-2, ..Options::default() }`.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// Where to solve.
    pub backend: BackendKind,
    /// The GPU to use: an index into [`devices`](crate::devices), or part of a name. With a
    /// bitstream it picks among the OpenCL devices.
    pub device: Option<String>,
    /// The Krylov method.
    pub method: Method,
    /// The preconditioner.
    pub preconditioner: Preconditioner,
    /// The order of the incomplete factorisation.
    pub ordering: Ordering,
    /// The precision of the iteration.
    pub precision: Precision,
    /// The goal for ‖b − Ax‖₂ / ‖b‖₂. The default is 1e-6.
    pub tolerance: f64,
    /// ‖b − Ax‖₂ at or below this is also accepted. The default is 0.
    pub absolute_tolerance: f64,
    /// Whole iterations, over all restarts. The default is 1000.
    pub max_iterations: u32,
    /// Iterate at least this often, unless the residual vanishes or stops falling. The default is 0.
    pub min_iterations: u32,
    /// Chow–Patel's sweeps. The default is 6.
    pub sweeps: u32,
    /// Which of a cell's unknowns is the pressure, from 0. By default it is found from the matrix.
    pub pressure_index: Option<usize>,
    /// The host's threads. By default the solver shares rayon's global pool, a thread for each core.
    pub threads: Option<usize>,
    /// How many solves are to come. Opening a GPU takes about half a second, which `Auto` spends
    /// only where it expects to win that back. The default is 1000.
    pub expected_steps: u32,
    /// The FPGA's `.xclbin` file, `model` for the built-in software model, or a model's `.cl` file.
    pub bitstream: Option<PathBuf>,
    /// The memory banks that the bitstream was linked for.
    pub banks: Banks,
    /// The FPGA gives up a run after this many cycles; 0 is never. The default is 2·10⁹.
    pub abort_cycles: u32,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            backend: BackendKind::Auto,
            device: None,
            method: Method::Auto,
            preconditioner: Preconditioner::Auto,
            ordering: Ordering::Auto,
            precision: Precision::Auto,
            tolerance: 1e-6,
            absolute_tolerance: 0.0,
            max_iterations: 1000,
            min_iterations: 0,
            sweeps: 6,
            pressure_index: None,
            threads: None,
            expected_steps: 1000,
            bitstream: None,
            banks: Banks::Ddr,
            abort_cycles: 2_000_000_000,
        }
    }
}

const MAX_THREADS: usize = 1024;
const MAX_SWEEPS: usize = 1000;

impl Options {
    pub(crate) fn check(&self) -> Result<(), InputError> {
        let refuse = |why: String| Err(InputError::Option(why));
        for (name, value) in [("tolerance", self.tolerance), ("absolute tolerance", self.absolute_tolerance)] {
            if !(value.is_finite() && value >= 0.0) {
                return refuse(format!("the {name} is {value}; it must be finite and not negative"));
            }
        }
        if self.min_iterations > self.max_iterations {
            let (least, most) = (self.min_iterations, self.max_iterations);
            return refuse(format!("the minimum of {least} iterations is above the maximum of {most}"));
        }
        if self.threads == Some(0) {
            return refuse("the number of threads must be at least 1".into());
        }
        self.check_for_the_fpga()?;
        InputError::check_limit("the number of threads", self.threads.unwrap_or(1), MAX_THREADS)?;
        InputError::check_limit("the number of sweeps", self.sweeps as usize, MAX_SWEEPS)
    }

    fn check_for_the_fpga(&self) -> Result<(), InputError> {
        let is_the_cards = matches!(self.method, Method::Auto | Method::Bicgstab)
            && matches!(self.preconditioner, Preconditioner::Auto | Preconditioner::Ilu0)
            && matches!(self.precision, Precision::Auto | Precision::Double)
            && self.ordering != Ordering::Tiles;
        let refusal = match self.fpga_bitstream() {
            None if self.backend == BackendKind::Fpga => "the FPGA needs a bitstream: an .xclbin file, or `model`",
            Some(_) if !is_the_cards => {
                "the FPGA runs only bicgstab with ilu0 in double precision, by levels or colors"
            }
            _ => return Ok(()),
        };
        Err(InputError::Option(refusal.into()))
    }

    pub(crate) fn names_a_gpu(&self) -> bool {
        self.backend == BackendKind::Gpu || self.device.is_some()
    }

    /// The bitstream, if the options send steps to the FPGA.
    pub(crate) fn fpga_bitstream(&self) -> Option<&Path> {
        self.bitstream.as_deref().filter(|_| matches!(self.backend, BackendKind::Fpga | BackendKind::Auto))
    }

    /// The digits that a solve is to gain.
    pub(crate) fn digits(&self) -> f64 {
        (-self.tolerance.log10()).clamp(1.0, 16.0)
    }
}
