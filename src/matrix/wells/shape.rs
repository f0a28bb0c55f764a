//! What a well keeps from step to step: all but its values.

use super::elimination::Elimination;

/// A standard well has one segment.
#[derive(Clone, PartialEq)]
pub(super) struct Indexing {
    pub equations: usize,
    /// The segment and the cell of each perforation.
    pub perforations: Vec<[u32; 2]>,
    pub segments: usize,
    /// The row and the column of each block of D.
    pub places: Vec<[u32; 2]>,
}

pub(crate) struct Shape {
    pub(super) given: Indexing,
    /// Those given, in rising order,
    pub perforations: Vec<[u32; 2]>,
    /// and where each was given.
    pub(super) order: Vec<usize>,
    pub elimination: Elimination,
}

impl Shape {
    /// `None` if D fills in too far.
    pub(super) fn new(given: &Indexing) -> Option<Self> {
        let mut order: Vec<usize> = (0..given.perforations.len()).collect();
        order.sort_by_key(|&at| given.perforations[at]);
        let perforations = order.iter().map(|&at| given.perforations[at]).collect();
        let elimination = Elimination::new(given.segments, &given.places)?;
        Some(Self { given: given.clone(), perforations, order, elimination })
    }

    /// Of one segment.
    pub fn equations(&self) -> usize {
        self.given.equations
    }

    pub fn unknowns(&self) -> usize {
        self.given.segments * self.given.equations
    }
}
