//! Wells: terms −CᵀD⁻¹B of the operator that stay out of the matrix's pattern.

mod dense;
mod elimination;
mod exact;
mod factors;
mod form;
mod lumped;
mod merged;
mod prepared;
mod set;
mod shape;
mod smoothing;
mod units;
mod view;

pub(crate) use form::PreparedWell;
pub(crate) use lumped::LumpedWells;
pub(crate) use set::{Layout, WellSet};
#[cfg(feature = "io")]
pub(crate) use view::WellMatrix;
pub use view::{SegmentMatrix, Well};
