//! What kernels are dispatched with.

use super::storage::Storage;

use super::engine::{Call, Command, Engine};
use super::kernels::Arguments;
use super::shader::{Float, GROUP, Types};
use crate::program::Scalar;

/// The most workgroups in a vector kernel: enough to keep a large GPU evenly busy, and
/// few enough for one workgroup to add up.
pub(super) const MAX_GROUPS: usize = 4096;

pub(super) struct Vector {
    pub buffer: Storage,
    pub length: usize,
    pub float: Float,
}

impl Vector {
    pub fn bytes(&self) -> usize {
        self.length * self.float.bytes()
    }
}

/// The length of each workgroup's span of `length` items, and the number of workgroups.
pub(super) fn spans(length: usize) -> (usize, usize) {
    let span = length.div_ceil(MAX_GROUPS).next_multiple_of(GROUP).max(GROUP);
    (span, length.div_ceil(span))
}

/// The buffers that nearly every kernel takes.
pub(super) struct Shared {
    pub scalars: Storage,
    /// Where each workgroup leaves its share of a sum.
    pub sums: Storage,
    /// Stands in for an input that is not read.
    pub nothing: Storage,
}

/// The commands of one program, while they are put together.
pub(super) struct Context<'a> {
    pub engine: &'a mut Engine,
    pub shared: &'a Shared,
    /// Those of a kernel that reads stored blocks.
    pub types: Types,
    /// The scalar that silences a kernel unless it is zero.
    pub guard: Scalar,
    pub commands: Vec<Command>,
}

impl Context<'_> {
    /// For a kernel that reads no stored blocks.
    pub fn vector_types(&self) -> Types {
        Types { stored: self.types.real, ..self.types }
    }

    /// `bytes` is the least traffic that it needs, for the profile.
    pub fn dispatch(&mut self, types: Types, groups: usize, bytes: usize, arguments: impl Arguments) {
        self.commands.push(self.engine.dispatch(Call::new(types, arguments), groups, bytes));
    }
}
