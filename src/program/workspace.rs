//! Hands out the vectors and scalars that algorithms own.

use super::device::{Device, SHARED_SCALARS};
use super::formula::{Array, SCALARS, Scalar};
use super::op::{Basis, Vector, Width};
use crate::model::DeviceResult;

pub(crate) struct Workspace {
    pub device: Box<dyn Device>,
    /// The length of the system's vectors, with their ghosts.
    pub unknowns: usize,
    /// Those of that length that it has handed out.
    pub vectors: Vec<Vector>,
    scalars_taken: usize,
}

impl Workspace {
    pub fn new(device: Box<dyn Device>, unknowns: usize) -> Self {
        Self { device, unknowns, vectors: Vec::new(), scalars_taken: Scalar::RESERVED }
    }

    pub fn vector(&mut self) -> DeviceResult<Vector> {
        self.device.vector(self.unknowns, Width::Working).inspect(|&vector| self.vectors.push(vector))
    }

    pub fn wide_vector(&mut self) -> DeviceResult<Vector> {
        self.device.vector(self.unknowns, Width::Wide).inspect(|&vector| self.vectors.push(vector))
    }

    pub fn basis(&mut self, count: usize) -> DeviceResult<Basis> {
        self.device.basis(self.unknowns, count).inspect(|basis| self.vectors.extend((0..count).map(|at| basis.at(at))))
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
