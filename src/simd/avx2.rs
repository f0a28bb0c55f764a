//! AVX2 and FMA through `pulp`, chosen at run time so that one binary serves every x86-64 processor.

use std::arch::x86_64::{__m128, __m256d, _CMP_NEQ_UQ};

use bytemuck::cast;
/// Proof that the processor has AVX2 and FMA.
pub(crate) use pulp::x86::V3;

use super::real::{Isa, Quad};

impl Isa for V3 {
    type F32 = __m128;
    type F64 = __m256d;

    #[inline(always)]
    fn compress(self, lanes: [f32; 8], out: &mut [f32; 8]) -> u32 {
        let Self { avx, avx2, .. } = self;
        let kept = avx._mm256_movemask_ps(avx._mm256_cmp_ps::<_CMP_NEQ_UQ>(cast(lanes), avx._mm256_setzero_ps()));
        *out = cast(avx2._mm256_permutevar8x32_ps(cast(lanes), cast(TO_THE_FRONT[kept as usize % 256])));
        kept as u32
    }
}

/// For each set of lanes, the permutation that brings them to the front.
static TO_THE_FRONT: [[u32; 8]; 256] = {
    let (mut table, mut at) = ([[0; 8]; 256], 0);
    while at < 256 * 8 {
        let (kept, lane) = (at / 8, at as u32 % 8);
        table[kept][(kept as u32 & ((1 << lane) - 1)).count_ones() as usize] = lane;
        at += 1;
    }
    table
};

/// The permutation that moves each lane down by one.
const ROTATE: i32 = 0b00_11_10_01;

macro_rules! quad {
    ($register:ty, $type:ty, $($name:ident($($argument:tt)*) = $intrinsic:expr;)*) => {
        impl Quad<$type, V3> for $register {
            $(#[inline(always)]
            fn $name($($argument)*) -> Self {
                $intrinsic
            })*

            #[inline(always)]
            fn lanes(self) -> [$type; 4] {
                cast(self)
            }
        }
    };
}

quad! {
    __m128, f32,
    from_f32(_: V3, lanes: &[f32; 4]) = cast(*lanes);
    from_f64(isa: V3, lanes: &[f64; 4]) = isa.avx._mm256_cvtpd_ps(cast(*lanes));
    from_last_f32(isa: V3, lanes: &[f32; 4]) = isa.avx._mm_permute_ps::<ROTATE>(cast(*lanes));
    from_last_f64(isa: V3, lanes: &[f64; 4]) = isa.avx._mm_permute_ps::<ROTATE>(Self::from_f64(isa, lanes));
    splat(isa: V3, value: f32) = isa.sse._mm_set1_ps(value);
    plus(self, isa: V3, other: Self) = isa.sse._mm_add_ps(self, other);
    minus(self, isa: V3, other: Self) = isa.sse._mm_sub_ps(self, other);
    times(self, isa: V3, other: Self) = isa.sse._mm_mul_ps(self, other);
    abs(self, isa: V3) = isa.sse._mm_andnot_ps(Self::splat(isa, -0.0), self);
    larger(self, isa: V3, other: Self) = isa.sse._mm_max_ps(self, other);
    plus_product(self, isa: V3, a: Self, b: Self) = isa.fma._mm_fmadd_ps(a, b, self);
}

quad! {
    __m256d, f64,
    from_f32(isa: V3, lanes: &[f32; 4]) = isa.avx._mm256_cvtps_pd(cast(*lanes));
    from_f64(_: V3, lanes: &[f64; 4]) = cast(*lanes);
    from_last_f32(isa: V3, lanes: &[f32; 4]) = isa.avx._mm256_cvtps_pd(__m128::from_last_f32(isa, lanes));
    from_last_f64(isa: V3, lanes: &[f64; 4]) = isa.avx2._mm256_permute4x64_pd::<ROTATE>(cast(*lanes));
    splat(isa: V3, value: f64) = isa.avx._mm256_set1_pd(value);
    plus(self, isa: V3, other: Self) = isa.avx._mm256_add_pd(self, other);
    minus(self, isa: V3, other: Self) = isa.avx._mm256_sub_pd(self, other);
    times(self, isa: V3, other: Self) = isa.avx._mm256_mul_pd(self, other);
    abs(self, isa: V3) = isa.avx._mm256_andnot_pd(Self::splat(isa, -0.0), self);
    larger(self, isa: V3, other: Self) = isa.avx._mm256_max_pd(self, other);
    plus_product(self, isa: V3, a: Self, b: Self) = isa.fma._mm256_fmadd_pd(a, b, self);
}
