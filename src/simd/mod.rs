//! The choice of instruction set, and what kernels on the host are built from.

#[cfg(target_arch = "x86_64")]
pub(crate) mod avx2;
mod portable;
mod real;

pub(crate) use portable::Portable;
pub(crate) use real::{Isa, Numbers, NumbersMut, Quad, Real};

/// Evaluates `$body` compiled for the processor's best instruction set, which it knows as `$isa`.
macro_rules! vectorised {
    ($isa:ident => $body:expr) => {
        'chosen: {
            #[cfg(target_arch = "x86_64")]
            if let Some($isa) = $crate::simd::avx2::V3::try_new() {
                break 'chosen $isa.vectorize(
                    #[inline(always)]
                    || $body,
                );
            }
            let $isa = $crate::simd::Portable;
            break 'chosen $crate::simd::apart(|| $body);
        }
    };
    ($body:expr) => {
        $crate::simd::vectorised!(_isa => $body)
    };
}
pub(crate) use vectorised;

/// Like [`vectorised`], with the constant `$B` set to the block size.
macro_rules! for_block_size {
    ($size:expr, $B:ident, $isa:ident => $body:expr) => {
        $crate::simd::for_block_size!($size, $B, $isa => $body, 1 2 3 4 5 6)
    };
    ($size:expr, $B:ident => $body:expr) => {
        $crate::simd::for_block_size!($size, $B, _isa => $body)
    };
    ($size:expr, $B:ident, $isa:ident => $body:expr, $($n:literal)*) => {
        match $size {
            $($n => {
                const $B: usize = $n;
                $crate::simd::vectorised!($isa => $body)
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
