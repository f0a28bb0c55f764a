//! Tests that reach across layers, and need more than the public interface.

mod faults;
mod fixture;
#[path = "../../tests/support/ranks.rs"]
#[allow(dead_code, reason = "the other tests use the rest")]
mod ranks;
mod refinement;
mod twins;
