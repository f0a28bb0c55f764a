//! Wells: terms −CᵀD⁻¹B of the operator that stay out of the matrix's pattern.

mod dense;
mod exact;
mod form;
mod prepared;
mod segments;
mod view;

pub(crate) use form::PreparedWell;
pub(crate) use prepared::WellSet;
#[cfg(feature = "io")]
pub(crate) use view::WellMatrix;
pub use view::{SegmentMatrix, Well};
