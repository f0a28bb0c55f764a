//! The caller's matrices and wells. They are validated here, once; inner code trusts the types.

pub(crate) mod block;
pub(crate) mod compensated;
mod indices;
mod naming;
mod neighbour;
pub(crate) mod norm;
mod owned;
mod partition;
mod pattern;
pub(crate) mod rounding;
mod sample;
mod sparse;
mod step;
mod structure;
mod values;
mod view;
pub(crate) mod weights;
pub(crate) mod wells;

pub use indices::{Index, Indices};
pub(crate) use naming::Naming;
pub use neighbour::Neighbour;
pub(crate) use neighbour::Neighbours;
pub use owned::OwnedMatrix;
pub(crate) use partition::Partition;
pub(crate) use pattern::Pattern;
pub(crate) use sample::Sample;
pub(crate) use sparse::{Entry, Sparse};
pub(crate) use step::Step;
pub(crate) use structure::Structure;
pub(crate) use values::Values;
pub use view::{Assembler, MAX_BLOCK_SIZE, Matrix};
pub use wells::{SegmentMatrix, Well};
