//! AVX2 and FMA, chosen at run time so that one binary serves every x86-64 processor.

use std::arch::x86_64::*;

use super::real::{Isa, Quad};

/// Proof that the processor has AVX2 and FMA.
pub(crate) struct Present(());

impl Present {
    #[inline(always)]
    pub fn detect() -> Option<Self> {
        (is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") && is_x86_feature_detected!("popcnt"))
            .then_some(Self(()))
    }

    #[inline(always)]
    pub fn run<R>(self, work: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx2,fma,popcnt")]
        fn compiled_for_avx2<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: `self` exists only where the processor has these features.
        unsafe { compiled_for_avx2(work) }
    }
}

/// Only `vectorised!` may name this type, which it does inside [`Present::run`].
#[derive(Clone, Copy)]
pub(crate) struct Avx2;

impl Isa for Avx2 {
    type F32 = __m128;
    type F64 = __m256d;

    #[inline(always)]
    fn compress(lanes: &[f64; 4], out: &mut [f64; 4]) -> u32 {
        // SAFETY: `Avx2` is used only on a processor with AVX2, and each pointer comes from a
        // reference to 32 bytes.
        unsafe {
            let values = _mm256_loadu_pd(lanes.as_ptr());
            let kept = _mm256_movemask_pd(_mm256_cmp_pd::<_CMP_NEQ_UQ>(values, _mm256_setzero_pd())) as usize;
            let order = _mm256_loadu_si256(TO_THE_FRONT[kept % 16].as_ptr().cast());
            _mm256_storeu_ps(out.as_mut_ptr().cast(), _mm256_permutevar8x32_ps(_mm256_castpd_ps(values), order));
            kept as u32
        }
    }
}

/// For each set of lanes, the permutation of half-lanes that brings them to the front.
static TO_THE_FRONT: [[u32; 8]; 16] = {
    let (mut table, mut at) = ([[0; 8]; 16], 0);
    while at < 16 * 4 {
        let (kept, lane) = (at / 4, at as u32 % 4);
        let place = 2 * (kept as u32 & ((1 << lane) - 1)).count_ones() as usize;
        (table[kept][place], table[kept][place + 1]) = (2 * lane, 2 * lane + 1);
        at += 1;
    }
    table
};

/// The permutation that moves each lane down by one.
const ROTATE: i32 = 0b00_11_10_01;

macro_rules! quad {
    ($register:ty, $type:ty, $($name:ident($($argument:tt)*) $(-> $result:ty)? = $intrinsic:expr;)*) => {
        impl Quad<$type> for $register {
            $(#[inline(always)]
            fn $name($($argument)*) $(-> $result)? {
                // SAFETY: these registers are reached only through `Avx2`, and so on a processor
                // with AVX2 and FMA. Each pointer comes from a reference to exactly four lanes.
                unsafe { $intrinsic }
            })*
        }
    };
}

quad! {
    __m128, f32,
    from_f32(lanes: &[f32; 4]) -> Self = _mm_loadu_ps(lanes.as_ptr());
    from_f64(lanes: &[f64; 4]) -> Self = _mm256_cvtpd_ps(_mm256_loadu_pd(lanes.as_ptr()));
    from_last_f32(lanes: &[f32; 4]) -> Self = _mm_permute_ps::<ROTATE>(Self::from_f32(lanes));
    from_last_f64(lanes: &[f64; 4]) -> Self = _mm_permute_ps::<ROTATE>(Self::from_f64(lanes));
    splat(value: f32) -> Self = _mm_set1_ps(value);
    store(self, lanes: &mut [f32; 4]) = _mm_storeu_ps(lanes.as_mut_ptr(), self);
    plus(self, other: Self) -> Self = _mm_add_ps(self, other);
    minus(self, other: Self) -> Self = _mm_sub_ps(self, other);
    times(self, other: Self) -> Self = _mm_mul_ps(self, other);
    abs(self) -> Self = _mm_andnot_ps(_mm_set1_ps(-0.0), self);
    larger(self, other: Self) -> Self = _mm_max_ps(self, other);
    plus_product(self, a: Self, b: Self) -> Self = _mm_fmadd_ps(a, b, self);
}

quad! {
    __m256d, f64,
    from_f32(lanes: &[f32; 4]) -> Self = _mm256_cvtps_pd(_mm_loadu_ps(lanes.as_ptr()));
    from_f64(lanes: &[f64; 4]) -> Self = _mm256_loadu_pd(lanes.as_ptr());
    from_last_f32(lanes: &[f32; 4]) -> Self = _mm256_cvtps_pd(__m128::from_last_f32(lanes));
    from_last_f64(lanes: &[f64; 4]) -> Self = _mm256_permute4x64_pd::<ROTATE>(Self::from_f64(lanes));
    splat(value: f64) -> Self = _mm256_set1_pd(value);
    store(self, lanes: &mut [f64; 4]) = _mm256_storeu_pd(lanes.as_mut_ptr(), self);
    plus(self, other: Self) -> Self = _mm256_add_pd(self, other);
    minus(self, other: Self) -> Self = _mm256_sub_pd(self, other);
    times(self, other: Self) -> Self = _mm256_mul_pd(self, other);
    abs(self) -> Self = _mm256_andnot_pd(_mm256_set1_pd(-0.0), self);
    larger(self, other: Self) -> Self = _mm256_max_pd(self, other);
    plus_product(self, a: Self, b: Self) -> Self = _mm256_fmadd_pd(a, b, self);
}
