//! Borrowed index arrays of any usual integer type.

/// An integer type that can hold row offsets, column indices and cell numbers. It cannot be implemented elsewhere.
pub trait Index: Copy + sealed::Sealed {
    /// Borrows `indices` without converting them.
    fn indices(indices: &[Self]) -> Indices<'_>;
}

mod sealed {
    pub trait Sealed {}
}

/// A borrowed array of one of the [`Index`] types.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "each variant is its type")]
pub enum Indices<'a> {
    U32(&'a [u32]),
    I32(&'a [i32]),
    U64(&'a [u64]),
    I64(&'a [i64]),
    Usize(&'a [usize]),
}

macro_rules! index_types {
    ($($variant:ident $type:ty),*) => {
        $(impl sealed::Sealed for $type {})*

        $(impl Index for $type {
            fn indices(indices: &[Self]) -> Indices<'_> {
                Indices::$variant(indices)
            }
        })*

        impl Indices<'_> {
            pub(crate) fn len(&self) -> usize {
                match self { $(Self::$variant(all) => all.len()),* }
            }

            pub(crate) fn get(&self, at: usize) -> i128 {
                match self { $(Self::$variant(all) => all[at] as i128),* }
            }

            /// A copy in which whatever does not fit is `u32::MAX`, and so out of every range.
            pub(crate) fn narrowed(&self) -> Vec<u32> {
                self.mapped(|index| u32::try_from(index).unwrap_or(u32::MAX))
            }

            pub(crate) fn mapped<T>(&self, mut of: impl FnMut(i128) -> T) -> Vec<T> {
                match self { $(Self::$variant(all) => all.iter().map(|&index| of(index as i128)).collect()),* }
            }

            /// Whether the entries from `start` on are `known`.
            pub(crate) fn continues_with(&self, start: usize, known: &[impl Copy + Into<u64>]) -> bool {
                match self {
                    // Without an early exit this loop is vectorised.
                    $(Self::$variant(all) => {
                        all[start..].iter().zip(known).fold(true, |same, (&a, &b)| same & (a == b.into() as $type))
                    }),*
                }
            }
        }
    };
}

index_types!(U32 u32, I32 i32, U64 u64, I64 i64, Usize usize);
