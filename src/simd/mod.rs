//! The two floating-point types, four lanes at a time, and the choice of instruction set.

#[cfg(target_arch = "x86_64")]
pub(crate) mod avx2;
mod portable;

use std::ops::{Add, AddAssign, Div, Mul, Sub, SubAssign};

pub(crate) use portable::Portable;

/// Four numbers in a register.
pub(crate) trait Quad<T>: Copy {
    fn from_f32(lanes: &[f32; 4]) -> Self;
    fn from_f64(lanes: &[f64; 4]) -> Self;
    /// The last three lanes, moved to the front.
    fn from_last_f32(lanes: &[f32; 4]) -> Self;
    fn from_last_f64(lanes: &[f64; 4]) -> Self;
    fn splat(value: T) -> Self;
    fn store(self, lanes: &mut [T; 4]);
    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    fn abs(self) -> Self;
    /// Either one, where a lane is NaN.
    fn larger(self, other: Self) -> Self;
    /// self + a b.
    fn plus_product(self, a: Self, b: Self) -> Self;
}

/// An instruction set.
pub(crate) trait Isa: Copy {
    type F32: Quad<f32>;
    type F64: Quad<f64>;

    /// Moves the lanes that are not zero to the front of `out`, and returns a bit for each of them.
    fn compress(lanes: &[f64; 4], out: &mut [f64; 4]) -> u32;
}

/// `f32` or `f64`.
pub(crate) trait Real:
    bytemuck::Pod
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + AddAssign
    + SubAssign
    + Send
    + Sync
{
    type Quad<I: Isa>: Quad<Self>;
    const ZERO: Self;
    const ONE: Self;
    const EPSILON: f64;

    fn of(value: f64) -> Self;
    fn wide(self) -> f64;
    fn abs(self) -> Self;
    /// Loads four numbers of this type into a register of the type `T`.
    fn load<T: Real, I: Isa>(lanes: &[Self; 4]) -> T::Quad<I>;
    /// Likewise the last three of them.
    fn load_last<T: Real, I: Isa>(lanes: &[Self; 4]) -> T::Quad<I>;
}

macro_rules! real {
    ($type:ty, $quad:ident, $load:ident, $load_last:ident) => {
        impl Real for $type {
            type Quad<I: Isa> = I::$quad;
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;
            const EPSILON: f64 = <$type>::EPSILON as f64;

            #[inline(always)]
            fn of(value: f64) -> Self {
                value as Self
            }
            #[inline(always)]
            fn wide(self) -> f64 {
                self.into()
            }
            #[inline(always)]
            fn abs(self) -> Self {
                self.abs()
            }
            #[inline(always)]
            fn load<T: Real, I: Isa>(lanes: &[Self; 4]) -> T::Quad<I> {
                Quad::$load(lanes)
            }
            #[inline(always)]
            fn load_last<T: Real, I: Isa>(lanes: &[Self; 4]) -> T::Quad<I> {
                Quad::$load_last(lanes)
            }
        }
    };
}

real!(f32, F32, from_f32, from_last_f32);
real!(f64, F64, from_f64, from_last_f64);

/// Evaluates `$body` compiled for the processor's best instruction set, which it knows as `$I`.
macro_rules! vectorised {
    ($I:ident => $body:expr) => {
        'chosen: {
            #[cfg(target_arch = "x86_64")]
            if let Some(present) = $crate::simd::avx2::Present::detect() {
                #[allow(dead_code)]
                type $I = $crate::simd::avx2::Avx2;
                break 'chosen present.run(
                    #[inline(always)]
                    || $body,
                );
            }
            #[allow(dead_code)]
            type $I = $crate::simd::Portable;
            break 'chosen $crate::simd::apart(|| $body);
        }
    };
    ($body:expr) => {
        $crate::simd::vectorised!(AnyIsa => $body)
    };
}
pub(crate) use vectorised;

/// Like [`vectorised`], with the constant `$B` set to the block size.
macro_rules! for_block_size {
    ($size:expr, $B:ident, $I:ident => $body:expr) => {
        $crate::simd::for_block_size!($size, $B, $I => $body, 1 2 3 4 5 6)
    };
    ($size:expr, $B:ident => $body:expr) => {
        $crate::simd::for_block_size!($size, $B, AnyIsa => $body)
    };
    ($size:expr, $B:ident, $I:ident => $body:expr, $($n:literal)*) => {
        match $size {
            $($n => {
                const $B: usize = $n;
                $crate::simd::vectorised!($I => $body)
            })*
            size => unreachable!("block size {size} passed validation"),
        }
    };
}
pub(crate) use for_block_size;

/// Keeps each variant a function of its own, which compiles much faster than one with them all.
#[inline(never)]
pub(crate) fn apart<R>(work: impl FnOnce() -> R) -> R {
    work()
}

/// Asks for the memory at `address`, which will soon be read.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint that never faults, whatever the address, and SSE is always there.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Asks for the memory a page or so after `item`. The hardware's own prefetcher stops at each page
/// boundary, which costs a stream a quarter of its speed.
#[inline(always)]
pub(crate) fn prefetch_beyond<T>(item: &T) {
    for line in 0..size_of::<T>().div_ceil(72) {
        prefetch(std::ptr::from_ref(item).cast::<u8>().wrapping_add(3072 + 64 * line));
    }
}

/// Σ aᵢbᵢ, in a fixed order that vectorises.
#[inline(always)]
pub(crate) fn dot<T: Real>(a: &[T], b: &[T]) -> f64 {
    const LANES: usize = 16;
    let ((a_runs, a_rest), (b_runs, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut sums = [T::ZERO; LANES];
    for (a, b) in a_runs.iter().zip(b_runs) {
        for lane in 0..LANES {
            sums[lane] += a[lane] * b[lane];
        }
    }
    let rest = a_rest.iter().zip(b_rest).map(|(&a, &b)| a * b);
    sums.into_iter().chain(rest).map(T::wide).sum()
}
