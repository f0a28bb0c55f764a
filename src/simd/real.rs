//! The two floating-point types, alone and four at a time.

use std::ops::{Add, AddAssign, Div, Mul, Sub, SubAssign};

/// Four numbers in a register.
pub(crate) trait Quad<T, I>: Copy {
    fn from_f32(isa: I, lanes: &[f32; 4]) -> Self;
    fn from_f64(isa: I, lanes: &[f64; 4]) -> Self;
    /// The last three lanes, moved to the front.
    fn from_last_f32(isa: I, lanes: &[f32; 4]) -> Self;
    fn from_last_f64(isa: I, lanes: &[f64; 4]) -> Self;
    fn splat(isa: I, value: T) -> Self;
    fn lanes(self) -> [T; 4];
    fn plus(self, isa: I, other: Self) -> Self;
    fn minus(self, isa: I, other: Self) -> Self;
    fn times(self, isa: I, other: Self) -> Self;
    fn abs(self, isa: I) -> Self;
    /// Either one, where a lane is NaN.
    fn larger(self, isa: I, other: Self) -> Self;
    /// self + a b.
    fn plus_product(self, isa: I, a: Self, b: Self) -> Self;
}

/// An instruction set. Its value is the proof that the processor has it.
pub(crate) trait Isa: Copy {
    type F32: Quad<f32, Self>;
    type F64: Quad<f64, Self>;

    /// Moves the lanes that are not zero to the front of `out`, and returns a bit for each of them.
    fn compress(self, lanes: [f32; 8], out: &mut [f32; 8]) -> u32;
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
    type Quad<I: Isa>: Quad<Self, I>;
    const ZERO: Self;
    const ONE: Self;
    const EPSILON: f64;

    fn of(value: f64) -> Self;
    fn numbers(values: &[Self]) -> Numbers<'_>;
    fn numbers_mut(values: &mut [Self]) -> NumbersMut<'_>;
    fn wide(self) -> f64;
    fn abs(self) -> Self;
    /// Loads four numbers of this type into a register of the type `T`.
    fn load<T: Real, I: Isa>(isa: I, lanes: &[Self; 4]) -> T::Quad<I>;
    /// Likewise the last three of them.
    fn load_last<T: Real, I: Isa>(isa: I, lanes: &[Self; 4]) -> T::Quad<I>;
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
            fn numbers(values: &[Self]) -> Numbers<'_> {
                Numbers::$quad(values)
            }
            fn numbers_mut(values: &mut [Self]) -> NumbersMut<'_> {
                NumbersMut::$quad(values)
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
            fn load<T: Real, I: Isa>(isa: I, lanes: &[Self; 4]) -> T::Quad<I> {
                Quad::$load(isa, lanes)
            }
            #[inline(always)]
            fn load_last<T: Real, I: Isa>(isa: I, lanes: &[Self; 4]) -> T::Quad<I> {
                Quad::$load_last(isa, lanes)
            }
        }
    };
}

real!(f32, F32, from_f32, from_last_f32);
real!(f64, F64, from_f64, from_last_f64);

/// Numbers as a device holds them.
#[derive(Clone, Copy)]
pub(crate) enum Numbers<'a> {
    F32(&'a [f32]),
    F64(&'a [f64]),
    /// Each is the sum of its two parts.
    Pairs(&'a [[f32; 2]]),
}

pub(crate) enum NumbersMut<'a> {
    F32(&'a mut [f32]),
    F64(&'a mut [f64]),
}

impl Numbers<'_> {
    pub fn widened(self) -> Vec<f64> {
        match self {
            Self::F32(numbers) => numbers.iter().map(|&number| number.into()).collect(),
            Self::F64(numbers) => numbers.to_vec(),
            Self::Pairs(pairs) => pairs.iter().map(|&[high, low]| f64::from(high) + f64::from(low)).collect(),
        }
    }
}
