//! The scalars and the stop flag of a running method. They stay on the device, so a method never
//! waits for one. `shaders/shared/state.wgsl` has the same layout.

/// An index into the state's scalars.
pub(crate) type Scalar = usize;

macro_rules! named {
    ($table:ident: $type:ty; $($(#[$doc:meta])* $name:ident = $value:expr;)*) => {
        $($(#[$doc])* pub(crate) const $name: $type = $value;)*
        /// The same constants, for the shaders.
        pub(crate) const $table: &[(&str, $type)] = &[$((stringify!($name), $name)),*];
    };
}

named! {
    LAYOUT: usize;
    TARGET = 0;
    NORM = 1;
    BEST_NORM = 2;
    START_NORM = 3;
    /// The rounding unit of the working precision.
    EPSILON = 4;
    /// From the caller's units to the method's.
    MATRIX_SCALE = 5;
    RESIDUAL_SCALE = 6;
    /// From the method's units back to the caller's.
    SOLUTION_SCALE = 7;
    RHO = 9;
    ALPHA = 10;
    OMEGA = 11;
    BETA = 12;
    ONE = 13;
    ZERO = 14;
    MINUS_ONE = 15;
    /// A ring with the norm after each step.
    HISTORY = 16;
    HISTORY_LENGTH = 48;
    /// The steps in a cycle of GMRES.
    RESTART = 30;
    COSINES = HISTORY + HISTORY_LENGTH;
    SINES = COSINES + RESTART;
    /// The rotated right-hand side.
    PROJECTION = SINES + RESTART;
    /// Column by column, each of `RESTART` entries.
    HESSENBERG = PROJECTION + RESTART + 1;
    /// The factor on each of its directions.
    COMBINATION = HESSENBERG + RESTART * RESTART;
    SCALARS = COMBINATION + RESTART;
}

/// BiCGStab restarts once the cosine between its residual and the shadow residual is below this many
/// rounding units. Its coefficients are noise by then, and in `f32` it would wander for ever.
pub(crate) const LOST_SHADOW: f64 = 8.0;

/// The scalars that travel between host and device.
pub(crate) const SHARED_SCALARS: usize = COSINES;

/// Why a pass ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr, strum::VariantArray, strum::IntoStaticStr)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
#[repr(u32)]
pub(crate) enum Stop {
    Running,
    Reached,
    Limit,
    Breakdown,
    Stalled,
    /// Set by the host alone.
    Cancelled,
}

/// The scalar work between two vector kernels. Each takes the sums that the last kernel left.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumDiscriminants)]
#[strum_discriminants(name(PhaseKind), derive(strum::VariantArray, strum::IntoStaticStr))]
#[strum_discriminants(strum(serialize_all = "SCREAMING_SNAKE_CASE"))]
pub(crate) enum Phase {
    /// After ‖r‖², to start either method.
    Start,
    /// BiCGStab, after r̂·v.
    Alpha,
    /// After ‖s‖².
    HalfStep,
    /// After s·t and t·t.
    Omega,
    /// After ‖r‖² and r̂·r.
    WholeStep,
    /// GMRES: keeps a dot product, negated, as the coefficient of an `axpy`.
    Project(Scalar),
    /// After ‖w‖², for a column of the Hessenberg matrix.
    Rotate,
    /// Back substitution over the steps taken.
    Combine,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Control {
    pub stop: u32,
    /// Applications of the preconditioner in this pass.
    pub steps: u32,
    pub min_steps: u32,
    pub max_steps: u32,
    pub patience: u32,
    /// The step of the best whole iteration so far.
    pub best_step: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct State {
    pub control: Control,
    pub scalars: [f64; SHARED_SCALARS],
}

impl State {
    pub fn stop(&self) -> Stop {
        Stop::from_repr(self.control.stop).unwrap_or(Stop::Breakdown)
    }

    /// The norm after step number `step`, from 1, if that is recent.
    pub fn norm_after(&self, step: u32) -> f64 {
        self.scalars[HISTORY + step as usize % HISTORY_LENGTH]
    }
}

impl Default for State {
    fn default() -> Self {
        Self {
            control: Control::default(),
            scalars: std::array::from_fn(|index| f64::from(index == ONE) - f64::from(index == MINUS_ONE)),
        }
    }
}
