//! The caller's pointers as references, after every check that can be made on an address.

use std::ffi::{c_char, CStr};
use std::ops::Range;
use std::ptr::NonNull;

use crate::status::Failure;

/// Refuses a null or misaligned pointer.
pub(crate) fn checked<T>(pointer: *const T, name: &str) -> Result<NonNull<T>, Failure> {
    match NonNull::new(pointer.cast_mut()) {
        None => Err(Failure::input(format!("`{name}` is null"))),
        Some(pointer) if !pointer.is_aligned() => Err(Failure::input(format!("`{name}` is misaligned"))),
        Some(pointer) => Ok(pointer),
    }
}

/// # Safety
/// Unless it is null, `pointer` must point to a `T` that lives through `'a`.
pub(crate) unsafe fn value<'a, T>(pointer: *const T, name: &str) -> Result<&'a T, Failure> {
    // SAFETY: it is aligned and not null, and the caller vouches for the rest.
    checked(pointer, name).map(|pointer| unsafe { pointer.as_ref() })
}

/// # Safety
/// Unless it is null, `pointer` must point to a string that ends in a zero and lives through `'a`.
pub(crate) unsafe fn text<'a>(pointer: *const c_char, name: &str) -> Result<&'a CStr, Failure> {
    // SAFETY: it is not null, and the caller vouches for the rest.
    checked(pointer, name).map(|pointer| unsafe { CStr::from_ptr(pointer.as_ptr()) })
}

/// Checks an array whose length is the product of `shape`. An empty one may be null.
fn extent<T>(pointer: *const T, shape: &[usize], name: &str) -> Result<(NonNull<[T]>, Range<usize>), Failure> {
    let length = shape.iter().fold(1, |length: usize, &side| length.saturating_mul(side));
    let layout = std::alloc::Layout::array::<T>(length).map_err(|_| Failure::input(format!("`{name}` is too long")))?;
    let start = if length == 0 { NonNull::dangling() } else { checked(pointer, name)? };
    let address = start.addr().get();
    Ok((NonNull::slice_from_raw_parts(start, length), address..address.saturating_add(layout.size())))
}

/// Borrows the arrays of one call, and keeps its inputs apart from its output.
#[derive(Default)]
pub(crate) struct Arrays {
    output: Range<usize>,
}

impl Arrays {
    /// The output array, and what borrows the inputs beside it. The output may be made a reference
    /// once they are all borrowed.
    pub(crate) fn with_output(pointer: *mut f64, length: usize, name: &str) -> Result<(NonNull<[f64]>, Self), Failure> {
        extent(pointer, &[length], name).map(|(array, output)| (array, Self { output }))
    }

    /// # Safety
    /// Unless it is null, `pointer` must point to as many values as the product of `shape`, which
    /// live and stay unchanged through `'a`.
    pub(crate) unsafe fn input<'a, T>(
        &self,
        pointer: *const T,
        shape: &[usize],
        name: &str,
    ) -> Result<&'a [T], Failure> {
        let (array, bytes) = extent(pointer, shape, name)?;
        if bytes.start.max(self.output.start) < bytes.end.min(self.output.end) {
            return Err(Failure::input(format!("`{name}` overlaps the solution")));
        }
        // SAFETY: `extent` checked the address and the size, this call writes elsewhere, and the
        // caller vouches for the values.
        Ok(unsafe { array.as_ref() })
    }
}
