//! Finds an iterate's reductions by the cheapest arithmetic that leaves no doubt about the verdict.

use super::criterion::Criterion;
use super::residual::{Arithmetic, TrueResidual};
use super::squares::{Reductions, Scales, Squares};
use crate::matrix::Values;
use crate::matrix::rounding::unit_scale;
use crate::matrix::wells::WellSet;
use crate::workers::Workers;

/// Where the true residual of an iterate lies.
#[derive(Clone, Copy)]
pub(crate) enum Residual<'a> {
    /// The iterate is zero.
    Rhs,
    Host(&'a [f64]),
    /// The device that summed its squares has it, but for the perforated rows. Only those are valid here.
    Device {
        perforated: &'a [f64],
    },
}

pub(crate) struct Verifier<'a> {
    pub criterion: Criterion,
    system: TrueResidual<'a>,
    rhs_norm: f64,
    /// Kept from step to step.
    buffer: &'a mut Vec<f64>,
    latest: Residual<'static>,
}

impl<'a> Verifier<'a> {
    pub fn new(
        criterion: Criterion,
        matrix: &'a Values<'a>,
        wells: &'a WellSet,
        (rhs, rhs_norm): (&'a [f64], f64),
        workers: &'a Workers,
        buffer: &'a mut Vec<f64>,
    ) -> Self {
        if buffer.len() != rhs.len() {
            *buffer = crate::memory::zeros(rhs.len());
        }
        let scales = Scales { plain: unit_scale(rhs_norm), equilibrated: unit_scale(rhs_norm) };
        let system = TrueResidual { matrix, wells, rhs, scales, workers };
        Self { criterion, system, rhs_norm, buffer, latest: Residual::Rhs }
    }

    pub fn verify_zero(&mut self) -> Reductions {
        self.latest = Residual::Rhs;
        Reductions::both(1.0)
    }

    /// `on_device` are the squares of the unperforated rows, if a device has summed them in `f64`.
    pub fn verify(&mut self, x: &[f64], on_device: Option<Squares>) -> Reductions {
        let reductions = self.reductions(x, on_device.filter(|_| !self.criterion.is_strict));
        if self.criterion.is_misled_by(reductions) {
            self.criterion.is_strict = true;
            return self.reductions(x, None);
        }
        reductions
    }

    /// That of the iterate that was verified last.
    pub fn residual(&self) -> Residual<'_> {
        match self.latest {
            Residual::Rhs => Residual::Rhs,
            Residual::Host(_) => Residual::Host(self.buffer),
            Residual::Device { .. } => Residual::Device { perforated: self.buffer },
        }
    }

    fn reductions(&mut self, x: &[f64], on_device: Option<Squares>) -> Reductions {
        let (mut system, out) = (self.system, &mut self.buffer[..]);
        let scaled_rhs_norm = self.rhs_norm * system.scales.plain;
        let unperforated = on_device.unwrap_or_else(|| system.unperforated(Arithmetic::F64, x, out));
        let squares = unperforated.plus(system.perforated(Arithmetic::F64, x, out));
        let reductions = squares.reductions(scaled_rhs_norm);
        if !squares.is_in_range() {
            let equilibrated = system.equilibration().into_iter().zip(system.rhs).map(|(weight, b)| weight * b.abs());
            system.scales.equilibrated = unit_scale(equilibrated.fold(0.0, f64::max));
        } else if self.criterion.can_judge(reductions) {
            self.latest = if on_device.is_some() { Residual::Device { perforated: &[] } } else { Residual::Host(&[]) };
            return reductions.values();
        }
        self.latest = Residual::Host(&[]);
        let unperforated = system.unperforated(Arithmetic::Compensated, x, out);
        unperforated.plus(system.perforated(Arithmetic::Compensated, x, out)).reductions(scaled_rhs_norm).upper_bounds()
    }
}
