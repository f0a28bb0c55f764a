//! Plain arrays, which the compiler vectorises for whatever the target has, such as NEON.

use std::array::from_fn;

use super::real::{Isa, Quad, Real};

#[derive(Clone, Copy)]
pub(crate) struct Portable;

impl Isa for Portable {
    type F32 = [f32; 4];
    type F64 = [f64; 4];

    #[inline(always)]
    fn compress(self, lanes: [f32; 8], out: &mut [f32; 8]) -> u32 {
        let (mut kept, mut count) = (0, 0);
        for (lane, &value) in lanes.iter().enumerate() {
            out[count % 8] = value;
            kept |= u32::from(value != 0.0) << lane;
            count += usize::from(value != 0.0);
        }
        kept
    }
}

impl<T: Real> Quad<T, Portable> for [T; 4] {
    #[inline(always)]
    fn from_f32(_: Portable, lanes: &[f32; 4]) -> Self {
        from_fn(|lane| T::of(lanes[lane].into()))
    }
    #[inline(always)]
    fn from_f64(_: Portable, lanes: &[f64; 4]) -> Self {
        from_fn(|lane| T::of(lanes[lane]))
    }
    #[inline(always)]
    fn from_last_f32(isa: Portable, &[_, a, b, c]: &[f32; 4]) -> Self {
        Self::from_f32(isa, &[a, b, c, c])
    }
    #[inline(always)]
    fn from_last_f64(isa: Portable, &[_, a, b, c]: &[f64; 4]) -> Self {
        Self::from_f64(isa, &[a, b, c, c])
    }
    #[inline(always)]
    fn splat(_: Portable, value: T) -> Self {
        [value; 4]
    }
    #[inline(always)]
    fn lanes(self) -> Self {
        self
    }
    #[inline(always)]
    fn plus(self, _: Portable, other: Self) -> Self {
        from_fn(|lane| self[lane] + other[lane])
    }
    #[inline(always)]
    fn minus(self, _: Portable, other: Self) -> Self {
        from_fn(|lane| self[lane] - other[lane])
    }
    #[inline(always)]
    fn times(self, _: Portable, other: Self) -> Self {
        from_fn(|lane| self[lane] * other[lane])
    }
    #[inline(always)]
    fn abs(self, _: Portable) -> Self {
        from_fn(|lane| self[lane].abs())
    }
    #[inline(always)]
    fn larger(self, _: Portable, other: Self) -> Self {
        from_fn(|lane| if self[lane] > other[lane] { self[lane] } else { other[lane] })
    }
    #[inline(always)]
    fn plus_product(self, isa: Portable, a: Self, b: Self) -> Self {
        self.plus(isa, a.times(isa, b))
    }
}
