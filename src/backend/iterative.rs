//! A back end made of [`Kernels`](super::Kernels): the same step on the GPU and on the CPU.

use super::state::{self, Control, State};
use super::{Backend, DeviceResult, Exchange, Goal, Observer, Pass, PressureUse, Recipe, Stamp, Step, Task};
use crate::matrix::rounding::unit_scale;
use crate::method::{Krylov, Operators};
use crate::preconditioner::{Built, Plans};
use crate::verdict::{Residual, Squares};
use crate::{Precision, Preconditioner, Result};

pub(crate) struct Iterative<K: Exchange> {
    kernels: K,
    recipe: Recipe,
    matrix: K::Matrix,
    preconditioner_matrix: Option<K::Matrix>,
    preconditioner: Built<K>,
    method: Krylov<K>,
    /// Brings the matrix into the range of `f32`.
    matrix_scale: f64,
    /// What `matrix_scale` was when the preconditioner was built.
    factorised_scale: f64,
    /// The result of the preconditioner, once it is applied alone.
    preconditioned: Option<K::Vector>,
}

impl<K: Exchange> Iterative<K> {
    pub fn new(kernels: impl FnOnce() -> DeviceResult<K>, recipe: Recipe, step: &Step) -> Result<Self> {
        let allocate = || {
            let (mut k, pattern) = (kernels()?, step.matrix.pattern);
            let matrix = k.operator(pattern, recipe.pressure)?;
            let other =
                step.preconditioner_matrix.map(|values| k.matrix(values.pattern, recipe.pressure)).transpose()?;
            let method = Krylov::new(&mut k, recipe.method, pattern.unknowns())?;
            DeviceResult::Ok((k, matrix, other, method))
        };
        let (allocated, plans) = step.workers.join(allocate, || Plans::new(&recipe, step, K::TILES));
        let (mut kernels, matrix, preconditioner_matrix, method) = allocated?;
        let preconditioner = Built::new(&mut kernels, &recipe, plans?)?;
        Ok(Self {
            kernels,
            recipe,
            matrix,
            preconditioner_matrix,
            preconditioner,
            method,
            matrix_scale: 1.0,
            factorised_scale: 1.0,
            preconditioned: None,
        })
    }

    fn first_state(&self, goal: Goal) -> (State, f64) {
        let scale = unit_scale(goal.norm);
        let steps = |halves: u32| halves / self.method.halves_in_a_step();
        let control = Control {
            min_steps: goal.min_halves.div_ceil(self.method.halves_in_a_step()),
            max_steps: steps(goal.max_halves).min(self.method.most_steps()),
            patience: goal.patience,
            ..Control::default()
        };
        let mut first = State { control, ..State::default() };
        // Below its rounding unit the method's own residual says nothing about the true one.
        let reachable = goal.norm * scale * self.kernels.epsilon();
        first.scalars[state::TARGET] = (goal.target * scale).max(reachable);
        first.scalars[state::EPSILON] = self.kernels.epsilon();
        first.scalars[state::RESIDUAL_SCALE] = scale;
        first.scalars[state::SOLUTION_SCALE] = self.matrix_scale / scale;
        (first, scale)
    }
}

impl<K: Exchange> Backend for Iterative<K> {
    fn load<'a>(&'a mut self, step: &'a Step<'a>) -> Task<'a, ()> {
        Box::pin(async move {
            if self.recipe.precision != Precision::Double {
                self.matrix_scale = unit_scale(step.matrix.typical_magnitude());
            }
            self.kernels.load_matrix(&mut self.matrix, step.matrix, self.matrix_scale).await?;
            self.kernels.load_wells(&mut self.matrix, step.wells, self.matrix_scale).await
        })
    }

    fn has_pressure_stage(&self) -> bool {
        self.preconditioner.has_pressure_stage()
    }

    fn factorise<'a>(&'a mut self, step: &'a Step<'a>, pressure_use: PressureUse) -> Task<'a, Stamp> {
        Box::pin(async move {
            if let (Some(matrix), Some(values)) = (&mut self.preconditioner_matrix, step.preconditioner_matrix) {
                self.kernels.load_matrix(matrix, values, self.matrix_scale).await?;
            }
            self.preconditioner
                .update(&mut self.kernels, &mut self.matrix, self.preconditioner_matrix.as_ref(), pressure_use, step)
                .await?;
            self.factorised_scale = self.matrix_scale;
            self.kernels.stamp()
        })
    }

    fn begin<'a>(&'a mut self, step: &'a Step<'a>, guess: Option<&'a [f64]>) -> Task<'a, Option<Squares>> {
        Box::pin(self.kernels.begin(&mut self.matrix, step, guess))
    }

    fn pass<'a>(
        &'a mut self,
        step: &'a Step<'a>,
        residual: Residual<'a>,
        goal: Goal,
        observer: &'a mut Observer<'a>,
    ) -> Task<'a, Pass> {
        Box::pin(async move {
            let (first, scale) = self.first_state(goal);
            let halves_in_a_step = self.method.halves_in_a_step();
            self.kernels.start_pass(&mut self.matrix, step, residual, &first, self.method.residual()).await?;
            let mut operators = Operators { matrix: &mut self.matrix, preconditioner: &mut self.preconditioner };
            let mut observer = |steps, norm| observer(steps * halves_in_a_step, norm / scale);
            let end = self.method.run(&mut self.kernels, &mut operators, first, &mut observer, step.viewer).await?;
            let squares = self.kernels.end_pass(&mut self.matrix, step, end.use_saved).await?;
            Ok(Pass { halves: end.steps * halves_in_a_step, stop: end.stop, squares })
        })
    }

    fn with_iterate(&self, read: &mut dyn FnMut(&[f64])) -> DeviceResult<()> {
        self.kernels.with_iterate(read)
    }

    fn precondition<'a>(&'a mut self, r: &'a [f64], z: &'a mut [f64]) -> Task<'a, ()> {
        Box::pin(async move {
            if self.recipe.preconditioner == Preconditioner::None {
                // The identity takes no part in the scaling of the matrix.
                z.copy_from_slice(r);
                return Ok(());
            }
            let k = &mut self.kernels;
            let preconditioned = match &mut self.preconditioned {
                Some(vector) => vector,
                none => none.insert(k.vector(r.len())?),
            };
            let scale = unit_scale(r.iter().fold(0.0, |largest, value| value.abs().max(largest)));
            k.resume();
            k.load_vector(self.method.residual(), r, scale).await?;
            self.preconditioner.apply(k, &mut self.matrix, self.method.residual(), preconditioned);
            k.read_vector(preconditioned, z, self.factorised_scale / scale).await?;
            Ok(())
        })
    }

    fn device_bytes(&self) -> u64 {
        self.kernels.device_bytes()
    }
}
