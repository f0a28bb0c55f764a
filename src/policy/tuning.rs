//! Every threshold of `auto`, with its evidence. Work is counted in applications of the preconditioner.
//! Times are from an H100 and from one core of an AMD EPYC.

use crate::model::GpuClass;

// Threads and devices.

/// Below this many stored values, waking other threads costs more than they save: 2,000 cells of 3×3
/// take the same time on one thread as on sixteen.
pub const SMALL_SYSTEM: usize = 120_000;
/// A smaller share of the values does not keep a thread busy.
pub const VALUES_FOR_A_THREAD: usize = 100_000;
/// n threads are about n to this power as fast as one: sixteen are 6 to 7 times.
pub const THREAD_EFFICIENCY: f64 = 0.7;
/// One thread's time for each stored value and digit, on fields of 4,000 to 132,000 cells.
pub const CPU_SECONDS_FOR_A_VALUE: f64 = 3.5e-9;
/// Opening an H100 takes up to 0.5 s, and compiling a first step's shaders 0.3 s.
pub const OPENING_SECONDS: f64 = 0.8;
/// FXC's time for each value in a block. Under Wine, blocks of 3 take it about 3 s.
pub const SLOW_COMPILING_SECONDS: f64 = 0.35;

/// A GPU's seconds for each digit that a step gains: those that no system is too small for, and those
/// for each stored value. Only the H100's are measured. The others are scaled by memory bandwidth, of
/// which an integrated GPU has no more than the CPU.
pub fn gpu_seconds(class: GpuClass) -> (f64, f64) {
    match class {
        GpuClass::DataCentre => (2e-4, 0.0),
        GpuClass::Discrete => (3e-4, 3e-10),
        GpuClass::Integrated => (6e-4, 9e-10),
        GpuClass::Software => (f64::INFINITY, 0.0),
    }
}

// The recipe.

/// An unknown is a pressure if summing a row leaves less than this share of its entries. In six
/// Jacobians of OPM Flow the pressure leaves 0.001 to 0.246, and every other unknown over 0.5.
pub const PRESSURE_SHARE: f64 = 0.25;
/// Rounding the preconditioned vectors to `f32` costs BiCGStab nothing in the ten iterations of CPR or
/// of a loose tolerance. In the hundreds that ILU takes for more digits than this, it may cost everything.
pub const DIGITS_IN_F32: f64 = 3.0;
/// The length of a cycle of GMRES,
pub const RESTART: usize = 30;
/// and of one that `auto` chooses for CPR, which gains six digits in 8 to 16. It saves a third of the memory.
pub const SHORT_RESTART: usize = 20;
/// Aggregates as the first level halve the planning, and cost a third more iterations that are each a little
/// cheaper. On Norne and one thread that is 75 ms against up to 3 ms in a step.
pub const STEPS_FOR_A_FULL_PLAN: u32 = 20;

// Giving an attempt up.

/// Iterations without a new best residual. ILU0 on SPE10 goes 15 without one, and then converges.
pub const PATIENCE: f64 = 75.0;
/// CPR and GMRES are quick or of no use. Their rate must finish within this share of the iterations left,
pub const PACE: f64 = 0.4;
/// once they have had this many. That is twice or three times what CPR needs for six digits on a sound field.
pub const GRACE: f64 = 30.0;
/// An attempt that rests on earlier steps is judged after this share of the limit if that is sooner,
/// so that most of it is left for a fresh start,
pub const LEARNT_GRACE_SHARE: f64 = 0.25;
/// but not before this many iterations, in which the residual often rises.
pub const LEAST_GRACE: f64 = 4.0;
/// It is excused while it takes less than this many times the iterations that it used to.
pub const EXCUSED_SLOWDOWN: f64 = 2.0;
/// After repeated rescues the first route is tried again at least once in so many steps.
pub const LONGEST_RESCUE: u32 = 64;

// Planning anew.

/// What planning costs. On Norne it is 80 ms with a GPU, and 230 ms on one thread.
pub const GPU_PLANNING_COST: f64 = 600.0;
pub const CPU_PLANNING_COST: f64 = 60.0;
/// The steps whose mean rate a new plan is known by.
pub const FIRST_STEPS: u32 = 3;
/// A rise by more than this factor within those steps is not scatter: the first values were unusual.
pub const EARLY_JUMP: f64 = 1.5;
/// If a new plan did not help, the systems had become harder. The next must then earn this many times as much.
pub const FUTILE_PLANNING: f64 = 2.0;
/// The applications for each digit that a fresh CPR is taken to need, if it was not used while it was fresh.
pub const USUAL_RATE: f64 = 2.0;
/// A plan that ages within so many steps has couplings that come and go, as Norne's do where gas meets oil. Tiles
/// that keep the couplings between them then take a third fewer iterations, each up to a fifth dearer.
pub const QUICK_AGEING: u32 = 30;
/// Rates scatter by this factor from one right-hand side to the next.
pub const SCATTER: f64 = 1.2;
/// A plan knows nothing of couplings that were zero. It is void once this share more of them are not.
/// A reservoir at rest has no flow within its layers: in SPE9's first Jacobian over half are zero.
pub const NEW_COUPLINGS: f64 = 0.15;
/// A new well needs a new plan from this strength on. Below it the smoother makes up for the old plan: 30 wells
/// that open at once cost hardly an iteration more, and the strongest up to a third more.
pub const STRONG_WELL: f64 = 0.9;
/// Two steps' matrices are unrelated if half their cells have changed in magnitude by more than this
/// many digits, beyond what all have. Consecutive steps of SPE1 differ by under 0.001, the ends of a third
/// of a generated run by 0.06, and rows scaled at random by up to ten by 0.45 to 0.5.
pub const UNRELATED_DIGITS: f64 = 0.25;
/// Plans that are not yet earned by lost iterations are rationed, so that a caller who alternates
/// between two matrices does not pay for one at each step: so many in hand, and one more in so many steps.
pub const MOST_SPARE_PLANS: f64 = 4.0;
pub const STEPS_FOR_A_SPARE_PLAN: f64 = 100.0;
