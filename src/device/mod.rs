//! The devices that run programs.

pub(crate) mod cpu;
pub(crate) mod gpu;
