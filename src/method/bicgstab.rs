//! Right-preconditioned BiCGStab (van der Vorst, 1992), with a stop test after each half.

use super::Operators;
use crate::backend::DeviceResult;
use crate::backend::Kernels;
use crate::backend::state::{ALPHA, OMEGA, Phase};

pub(crate) struct Bicgstab<K: Kernels> {
    /// The residual, which is s after the first half.
    pub(super) r: K::Vector,
    shadow: K::Vector,
    p: K::Vector,
    v: K::Vector,
    t: K::Vector,
    z: K::Vector,
}

impl<K: Kernels> Bicgstab<K> {
    pub(super) fn new(k: &mut K, length: usize) -> DeviceResult<Self> {
        let mut vector = || k.vector(length);
        Ok(Self { r: vector()?, shadow: vector()?, p: vector()?, v: vector()?, t: vector()?, z: vector()? })
    }

    /// Queues one half iteration.
    pub(super) fn step(&mut self, k: &mut K, operators: &mut Operators<K>, half: usize) {
        let Self { r, shadow, p, v, t, z } = self;
        let Operators { matrix, preconditioner } = operators;
        if half == 0 {
            k.copy(r, shadow);
            k.copy(r, p);
            k.dot(shadow, r);
            k.scalars(Phase::Start);
        }
        if half.is_multiple_of(2) {
            if half > 0 {
                k.custom(p, v, r);
            }
            preconditioner.apply(k, matrix, p, z);
            k.product(matrix, z, v, shadow);
            k.scalars(Phase::Alpha);
            k.bicgstab_update(ALPHA, z, v, r, shadow);
            k.scalars(Phase::HalfStep);
        } else {
            preconditioner.apply(k, matrix, r, z);
            k.product(matrix, z, t, r);
            k.scalars(Phase::Omega);
            k.bicgstab_update(OMEGA, z, t, r, shadow);
            k.scalars(Phase::WholeStep);
        }
    }
}
