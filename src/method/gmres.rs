//! One cycle of flexible GMRES (Saad, 1993), with modified Gram–Schmidt.

use super::Operators;
use crate::backend::state::{BETA, COMBINATION, HESSENBERG, Phase, RESTART};
use crate::backend::{DeviceResult, Exchange, Kernels};

pub(crate) struct Gmres<K: Kernels> {
    /// The next basis vector before it is normalised; at first the residual.
    pub(super) w: K::Vector,
    basis: Vec<K::Vector>,
    /// The preconditioned basis. Keeping it allows a preconditioner that is not exactly linear.
    directions: Vec<K::Vector>,
}

impl<K: Kernels> Gmres<K> {
    pub(super) fn new(k: &mut K, length: usize) -> DeviceResult<Self> {
        let mut vectors = || (0..RESTART).map(|_| k.vector(length)).collect::<DeviceResult<Vec<_>>>();
        Ok(Self { basis: vectors()?, directions: vectors()?, w: k.vector(length)? })
    }

    /// Queues iteration `j`.
    pub(super) fn step(&mut self, k: &mut K, operators: &mut Operators<K>, j: usize) {
        let Self { w, basis, directions } = self;
        if j == 0 {
            k.norm(w);
            k.scalars(Phase::Start);
        }
        k.scale(BETA, w, &mut basis[j]);
        operators.preconditioner.apply(k, operators.matrix, &basis[j], &mut directions[j]);
        k.product(operators.matrix, &directions[j], w, &basis[0]);
        for (i, v) in basis[..=j].iter().enumerate() {
            if i > 0 {
                k.dot(v, w);
            }
            let h = HESSENBERG + j * RESTART + i;
            k.scalars(Phase::Project(h));
            k.axpy(h, v, w);
        }
        k.norm(w);
        k.scalars(Phase::Rotate);
    }

    /// Adds the best combination of the first `steps` directions to the iterate.
    pub(super) fn finish(&mut self, k: &mut K, steps: usize) {
        k.resume();
        k.scalars(Phase::Combine);
        for (j, z) in self.directions[..steps].iter().enumerate() {
            k.advance(COMBINATION + j, z);
        }
    }
}

impl<K: Exchange> Gmres<K> {
    /// Adds to `x` what `finish` would add to the iterate, in a cycle that is to go on.
    pub(super) async fn preview(&mut self, k: &mut K, steps: usize, scale: f64, x: &mut [f64]) -> DeviceResult<()> {
        // The next iteration overwrites it.
        let sum = &mut self.basis[steps];
        k.scalars(Phase::Combine);
        k.scale(COMBINATION, &self.directions[0], sum);
        (1..steps).for_each(|j| k.axpy(COMBINATION + j, &self.directions[j], sum));
        let mut correction = vec![0.0; x.len()];
        k.read_vector(sum, &mut correction, scale).await?;
        x.iter_mut().zip(correction).for_each(|(x, correction)| *x += correction);
        Ok(())
    }
}
