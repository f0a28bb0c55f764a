//! Faults that tests inject into the engine.

use std::cell::Cell;

use wgpu::BufferUsages;

thread_local! {
    pub static ALLOCATIONS_LEFT: Cell<Option<usize>> = const { Cell::new(None) };
    pub static SUBMISSIONS_LEFT: Cell<Option<usize>> = const { Cell::new(None) };
    pub static DROPS_COPIES: Cell<bool> = const { Cell::new(false) };
}

/// wgpu answers a buffer without a usage as it does a lack of memory: with an error, and an invalid buffer.
pub(super) fn spoil(usage: BufferUsages) -> BufferUsages {
    let left = ALLOCATIONS_LEFT.get();
    ALLOCATIONS_LEFT.set(left.and_then(|left| left.checked_sub(1)));
    if left == Some(0) { BufferUsages::empty() } else { usage }
}

/// Metal drops the whole of a command buffer that fails, and Wine 8 its dispatches.
pub(super) fn drop_work<C>(commands: &mut Vec<C>, is_dispatch: impl Fn(&C) -> bool) {
    let left = SUBMISSIONS_LEFT.get();
    SUBMISSIONS_LEFT.set(left.and_then(|left| left.checked_sub(1)));
    commands.retain(|command| left != Some(0) || !(is_dispatch(command) || DROPS_COPIES.get()));
}
