//! What a well keeps from step to step: all but its values.

use super::dense::{invert, room_to_invert};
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
        Self::with_waiting(given, vec![false; given.segments])
    }

    /// Segments whose own block in `d` is singular wait for a neighbour. `None` too if there are none.
    pub(super) fn around_singular_blocks(given: &Indexing, d: &[f64]) -> Option<Self> {
        let (size, area) = (given.equations, given.equations.pow(2));
        let (mut own, mut scratch) = (vec![0.0; given.segments * area], room_to_invert(size));
        for (&[row, _], block) in
            given.places.iter().zip(d.chunks_exact(area)).filter(|([row, column], _)| row == column)
        {
            own[row as usize * area..].iter_mut().zip(block).for_each(|(sum, value)| *sum += value);
        }
        let is_waiting: Vec<bool> =
            own.chunks_exact_mut(area).map(|block| invert(block, size, &mut scratch).is_none()).collect();
        is_waiting.contains(&true).then(|| Self::with_waiting(given, is_waiting))?
    }

    fn with_waiting(given: &Indexing, is_waiting: Vec<bool>) -> Option<Self> {
        let mut order: Vec<usize> = (0..given.perforations.len()).collect();
        order.sort_by_key(|&at| given.perforations[at]);
        let perforations = order.iter().map(|&at| given.perforations[at]).collect();
        let elimination = Elimination::new(given.segments, &given.places, is_waiting)?;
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
