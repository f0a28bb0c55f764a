//! A step on several ranks.
//!
//! On CPUs each rank takes the step with its own rows. Processes would only take turns on a GPU, so there the ranks
//! form groups. One rank of each takes the step with all its group's rows, together with those of the other groups.

mod driving;
mod group;
mod merging;
mod routing;
mod seating;
mod terms;

pub(super) use routing::Cluster;
