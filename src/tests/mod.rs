//! Tests that reach across layers, and need more than the public interface.

mod faults;
mod fixture;
mod refinement;
mod twins;
