//! Wells: terms −CᵀD⁻¹B of the operator that stay out of the matrix's pattern.

mod dense;
mod elimination;
mod exact;
mod factors;
mod form;
mod lumped;
mod merged;
mod owned;
mod prepared;
mod set;
mod shape;
mod smoothing;
mod split;
mod units;
mod view;

pub(crate) use form::PreparedWell;
pub(crate) use lumped::LumpedWells;
#[cfg(feature = "io")]
pub(crate) use owned::Kind;
pub(crate) use owned::OwnedWell;
pub(crate) use set::{Layout, WellSet};
pub(crate) use split::join_parts;
#[cfg(feature = "io")]
pub(crate) use view::WellMatrix;
pub use view::{SegmentMatrix, Well};
