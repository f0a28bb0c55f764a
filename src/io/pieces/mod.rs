//! The pieces in which Dune stores a matrix or vector of a parallel run: `NAME_RANK.mm` beside `NAME_RANK.idx`.

mod files;
mod index;
mod join;

pub(super) use self::files::{Stored, find};
pub(super) use self::join::{join_matrix, join_vector};
