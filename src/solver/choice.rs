//! What `auto` means. It looks at the matrix, the tolerance and the iteration counts so far, and
//! never at the clock, so runs repeat bit for bit.

use crate::backend::Recipe;
use crate::matrix::Values;
use crate::matrix::rounding::row_sum_shares;
use crate::{Gpu, InputError, Method, Options, Ordering, Precision, Preconditioner};

/// An unknown counts as a pressure if summing a row leaves less than this share of its entries.
const PRESSURE_SHARE: f64 = 0.25;

/// A recipe, and where to run it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Attempt {
    pub on_gpu: bool,
    pub recipe: Recipe,
}

/// What is learnt about one pattern.
pub(super) struct Choice {
    /// The unknown most like a pressure, and whether it really is one.
    pressure: (usize, bool),
    /// Steps that go straight to the attempt `rescued_by`, and how many it will be next time.
    detour: (u32, u32),
    rescued_by: usize,
    pub cpr_fits: bool,
}

impl Choice {
    pub fn new(values: &Values) -> Self {
        let shares = row_sum_shares(values).into_iter().enumerate();
        let (index, share) = shares.min_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or((0, 1.0));
        Self { pressure: (index, share < PRESSURE_SHARE), detour: (0, 0), rescued_by: 0, cpr_fits: true }
    }

    /// In a simulation's first, short time steps storage outweighs flow, and hides the pressure.
    pub fn look_for_a_pressure(&mut self, values: &Values) {
        if !self.pressure.1 {
            self.pressure = Self::new(values).pressure;
        }
    }

    /// The first choice, and then ever sturdier ones, as far as the options leave room for them.
    pub fn attempts(&self, options: &Options, values: &Values, gpu: Option<&Gpu>) -> Result<Vec<Attempt>, InputError> {
        let block_size = values.pattern.block_size;
        if let Some(index) = options.pressure_index.filter(|&index| index >= block_size) {
            return Err(InputError::Option(format!(
                "the pressure index is {index}, but a cell has {block_size} unknowns"
            )));
        }
        let has_f64 = gpu.is_none_or(Gpu::has_f64);
        let (found, is_pressure) = self.pressure;
        let wants_pressure = is_pressure || options.preconditioner == Preconditioner::Cpr;
        let pressure = options.pressure_index.or(wants_pressure.then_some(found));
        let attempt = |method, preconditioner, ordering, precision| {
            let preconditioner = or(options.preconditioner, preconditioner);
            let is_factorised = !matches!(preconditioner, Preconditioner::None | Preconditioner::Jacobi);
            // Rounding the preconditioned vectors to f32 costs BiCGStab nothing in the ten iterations
            // of CPR or of a loose tolerance. In the hundreds that ILU can take it may cost everything.
            let wide_vectors = match or(options.precision, precision) {
                Precision::Mixed => {
                    preconditioner != Preconditioner::Cpr
                        && options.decades() > 3.0
                        && gpu.is_none_or(Gpu::has_fast_f64)
                }
                other => other == Precision::Double,
            };
            let recipe = Recipe {
                wide_vectors,
                method: or(options.method, method),
                preconditioner,
                ordering: if is_factorised { or(options.ordering, ordering) } else { Ordering::None },
                precision: or(options.precision, precision),
                sweeps: options.sweeps,
                pressure,
            };
            let needs_cpu = !has_f64 && options.precision == Precision::Auto && precision == Precision::Double;
            Attempt { on_gpu: gpu.is_some() && !needs_cpu, recipe }
        };
        let fastest = if pressure.is_some() && self.cpr_fits { Preconditioner::Cpr } else { Preconditioner::Dilu };
        let mut attempts = vec![
            attempt(
                Method::Bicgstab,
                fastest,
                Ordering::Tiles,
                if has_f64 { Precision::Mixed } else { Precision::Single },
            ),
            attempt(Method::Bicgstab, fastest, Ordering::Tiles, Precision::Double),
            attempt(Method::Bicgstab, Preconditioner::Ilu0, Ordering::Levels, Precision::Double),
            attempt(Method::Gmres, Preconditioner::Ilu0, Ordering::Levels, Precision::Double),
            attempt(Method::Gmres, Preconditioner::None, Ordering::None, Precision::Double),
            attempt(Method::Bicgstab, Preconditioner::None, Ordering::None, Precision::Double),
        ];
        attempts.dedup();
        Ok(attempts)
    }

    /// The attempt to begin with. After a rescue the first choice is tried again, ever less often.
    pub fn first_attempt(&mut self) -> usize {
        if self.detour.0 == 0 {
            return 0;
        }
        self.detour.0 -= 1;
        self.rescued_by
    }

    pub fn converged(&mut self, first_attempt: usize, last_attempt: usize) {
        if first_attempt == 0 {
            let steps = if last_attempt == 0 { 0 } else { (2 * self.detour.1 + 1).min(64) };
            // One hard system among easy ones starts no detour.
            self.detour = (steps.saturating_sub(1), steps);
        }
        self.rescued_by = last_attempt;
    }

    pub fn failed(&mut self) {
        self.detour = (0, 0);
    }
}

fn or<T: Default + PartialEq>(chosen: T, otherwise: T) -> T {
    if chosen == T::default() { otherwise } else { chosen }
}
