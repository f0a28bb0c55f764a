//! The two floating-point types, four lanes at a time, and the choice of instruction set.

use std::ops::{Add, AddAssign, Div, Mul, Neg, Sub, SubAssign};

/// `f32` or `f64`.
pub(crate) trait Real:
    bytemuck::Pod
    + Default
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
    + AddAssign
    + SubAssign
    + Send
    + Sync
{
    type Quad: Copy + Add<Output = Self::Quad> + Sub<Output = Self::Quad> + Mul<Output = Self::Quad>;
    const ZERO: Self;
    const ONE: Self;

    fn of(value: f64) -> Self;
    fn wide(self) -> f64;
    fn abs(self) -> Self;
    fn quad(lanes: [Self; 4]) -> Self::Quad;
    fn lanes(quad: Self::Quad) -> [Self; 4];
}

macro_rules! real {
    ($type:ty, $quad:ty) => {
        impl Real for $type {
            type Quad = $quad;
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;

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
            fn quad(lanes: [Self; 4]) -> Self::Quad {
                lanes.into()
            }
            #[inline(always)]
            fn lanes(quad: Self::Quad) -> [Self; 4] {
                quad.to_array()
            }
        }
    };
}

real!(f32, wide::f32x4);
real!(f64, wide::f64x4);

/// Runs `work` compiled for AVX2 where the processor has it. Mark the closure `#[inline(always)]`.
/// Nothing is fused or reassociated, so the bits are the same either way.
#[inline(always)]
pub(crate) fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: the processor was just seen to have AVX2.
        return unsafe { with_avx2(work) };
    }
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

/// Evaluates `$body` with the constant `$B` set to the block size.
macro_rules! for_block_size {
    ($size:expr, $B:ident => $body:expr) => {
        $crate::simd::for_block_size!($size, $B => $body, 1 2 3 4 5 6)
    };
    ($size:expr, $B:ident => $body:expr, $($n:literal)*) => {
        match $size {
            $($n => {
                const $B: usize = $n;
                $crate::simd::vectorised(#[inline(always)] || $body)
            })*
            size => unreachable!("block size {size} passed validation"),
        }
    };
}
pub(crate) use for_block_size;
