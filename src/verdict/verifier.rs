//! Finds an iterate's reductions by the cheapest arithmetic that leaves no doubt about the verdict.

use super::criterion::Criterion;
use super::residual::{Arithmetic, TrueResidual};
use super::squares::{Reductions, Scales, Squares};
use crate::comm::Ranks;
use crate::host::{headroom, zeros};
use crate::matrix::Step;
use crate::matrix::norm::{largest, norm};
use crate::matrix::rounding::unit_scale;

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

#[derive(Clone, Copy)]
enum Holder {
    Rhs,
    Host,
    Device,
}

pub(crate) struct Verifier<'a> {
    pub criterion: Criterion,
    system: TrueResidual<'a>,
    ranks: &'a Ranks,
    rhs_norm: f64,
    /// Kept from step to step.
    buffer: &'a mut Vec<f64>,
    /// Who has the residual of the iterate that was verified last.
    holder: Holder,
    row_weights: Option<Vec<f64>>,
    /// How far rounding in `f64` may move the plain reduction of the iterate that was verified last.
    pub noise: f64,
}

impl<'a> Verifier<'a> {
    pub fn new(criterion: Criterion, step: &Step<'a>, buffer: &'a mut Vec<f64>) -> Self {
        let Step { partition, matrix, wells, rhs, rhs_norm, workers, .. } = *step;
        if buffer.len() != rhs.len() {
            *buffer = zeros(rhs.len());
        }
        let scales = Scales { plain: unit_scale(rhs_norm), equilibrated: unit_scale(rhs_norm) };
        let system = TrueResidual { matrix, wells, rhs, scales, workers };
        Self {
            criterion,
            system,
            ranks: partition.ranks(),
            rhs_norm,
            buffer,
            holder: Holder::Rhs,
            row_weights: None,
            noise: 0.0,
        }
    }

    pub fn start_afresh(&mut self) {
        (self.criterion.is_strict, self.row_weights) = (false, None);
    }

    pub fn verify_zero(&mut self) -> Reductions {
        self.holder = Holder::Rhs;
        Reductions::both(1.0)
    }

    /// `on_device` are the squares of the unperforated rows, if a device has summed them in `f64`.
    pub fn verify(&mut self, x: &[f64], on_device: Option<Squares>) -> Reductions {
        let reductions = self.reductions(x, on_device.filter(|_| !self.criterion.is_strict));
        if !self.criterion.is_misled_by(reductions) {
            return reductions;
        }
        let equilibration = self.system.equilibration();
        let ratio = self.rhs_norm / self.weighted_norm(&equilibration, self.system.rhs);
        self.row_weights = Some(equilibration.into_iter().map(|weight| (weight * ratio).max(1.0)).collect());
        self.criterion.is_strict = true;
        self.reductions(x, None)
    }

    /// That of the iterate that was verified last.
    pub fn residual(&self) -> Residual<'_> {
        match self.holder {
            Holder::Rhs => Residual::Rhs,
            Holder::Host => Residual::Host(self.buffer),
            Holder::Device => Residual::Device { perforated: self.buffer },
        }
    }

    /// Once the plain norm has misled: weights under which the residual's norm over ‖b‖ bounds both reductions.
    pub fn row_weights(&self) -> Option<&[f64]> {
        self.row_weights.as_deref()
    }

    /// The norm of that residual, with those weights. `reductions` are its own.
    pub fn norm(&self, reductions: Reductions) -> f64 {
        let residual = if let Holder::Rhs = self.holder { self.system.rhs } else { &self.buffer[..] };
        self.row_weights().map_or(reductions.plain * self.rhs_norm, |weights| self.weighted_norm(weights, residual))
    }

    fn weighted_norm(&self, weights: &[f64], vector: &[f64]) -> f64 {
        let _headroom = headroom(size_of_val(vector));
        norm(
            &weights.iter().zip(vector).map(|(weight, value)| weight * value).collect::<Vec<_>>(),
            self.system.workers,
            self.ranks,
        )
    }

    fn reductions(&mut self, x: &[f64], on_device: Option<Squares>) -> Reductions {
        let (mut system, out) = (self.system, &mut self.buffer[..]);
        let scaled_rhs_norm = self.rhs_norm * system.scales.plain;
        let unperforated = on_device.unwrap_or_else(|| system.unperforated(Arithmetic::F64, x, out));
        let squares = self.ranks.reduce(unperforated.plus(system.perforated(Arithmetic::F64, x, out)), Squares::plus);
        let reductions = squares.reductions(scaled_rhs_norm);
        self.noise = reductions.plain.error;
        let is_clear = squares.is_in_range() && self.criterion.can_judge(reductions);
        if !is_clear && on_device.is_some() {
            // The device's values may have been rounded, and the caller's are not.
            return self.reductions(x, None);
        } else if !squares.is_in_range() {
            let equilibrated = system.equilibration().into_iter().zip(system.rhs).map(|(weight, b)| weight * b.abs());
            system.scales.equilibrated = unit_scale(largest(equilibrated, self.ranks));
        } else if is_clear {
            self.holder = if on_device.is_some() { Holder::Device } else { Holder::Host };
            return reductions.values();
        }
        self.holder = Holder::Host;
        let unperforated = system.unperforated(Arithmetic::Compensated, x, out);
        let squares = unperforated.plus(system.perforated(Arithmetic::Compensated, x, out));
        self.ranks.reduce(squares, Squares::plus).reductions(scaled_rhs_norm).upper_bounds()
    }
}
