//! Hands out the vectors and scalars that algorithms own.

use super::device::{Device, SHARED_SCALARS};
use super::formula::{Array, SCALARS, Scalar};
use super::op::{Basis, Vector, Width};
use crate::model::DeviceResult;

pub(crate) struct Workspace {
    pub device: Box<dyn Device>,
    /// The length of the system's vectors.
    pub unknowns: usize,
    scalars_taken: usize,
}

impl Workspace {
    pub fn new(device: Box<dyn Device>, unknowns: usize) -> Self {
        Self { device, unknowns, scalars_taken: Scalar::RESERVED }
    }

    pub fn vector(&mut self) -> DeviceResult<Vector> {
        self.device.vector(self.unknowns, Width::Working)
    }

    pub fn wide_vector(&mut self) -> DeviceResult<Vector> {
        self.device.vector(self.unknowns, Width::Wide)
    }

    pub fn basis(&mut self, count: usize) -> DeviceResult<Basis> {
        self.device.basis(self.unknowns, count)
    }

    pub fn array(&mut self, length: usize) -> Array {
        self.scalars_taken += length;
        assert!(self.scalars_taken <= SCALARS, "the algorithms need more scalars than a device holds");
        Array { first: self.scalars_taken - length, length }
    }

    /// Of those that have been handed out so far.
    pub fn assert_scalars_are_shared(&self) {
        assert!(self.scalars_taken <= SHARED_SCALARS, "the host needs more scalars than travel to it");
    }

    pub fn scalars<const N: usize>(&mut self) -> [Scalar; N] {
        std::array::from_fn(|_| self.array(1).scalar(0))
    }
}
