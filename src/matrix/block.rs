//! Arithmetic on one small dense block, stored column by column so that a product is a few
//! multiplications of whole SIMD registers.

use std::array::from_fn;

use crate::simd::Real;

/// `block[column][row]`.
pub(crate) type Block<T, const B: usize> = [[T; B]; B];

#[inline(always)]
pub(crate) fn cells<T, const B: usize>(values: &[T]) -> &[[T; B]] {
    values.as_chunks().0
}

#[inline(always)]
pub(crate) fn cells_mut<T, const B: usize>(values: &mut [T]) -> &mut [[T; B]] {
    values.as_chunks_mut().0
}

#[inline(always)]
pub(crate) fn blocks<T, const B: usize>(values: &[T]) -> &[Block<T, B>] {
    cells(cells(values))
}

#[inline(always)]
pub(crate) fn blocks_mut<T, const B: usize>(values: &mut [T]) -> &mut [Block<T, B>] {
    cells_mut(cells_mut(values))
}

/// `B` numbers in registers. The lanes past `B` hold anything.
#[derive(Clone, Copy)]
pub(crate) struct Column<T: Real, const B: usize>([T::Quad; 2]);

impl<T: Real, const B: usize> Column<T, B> {
    #[inline(always)]
    pub fn splat(value: T) -> Self {
        Self([T::quad([value; 4]); 2])
    }

    /// Reads whole registers as far as `values` reaches, which saves assembling them lane by lane.
    #[inline(always)]
    pub fn load(values: &[T]) -> Self {
        let lane = |at: usize| if B > 1 || at == 0 { values.get(at).copied().unwrap_or(T::ZERO) } else { T::ZERO };
        Self([T::quad([lane(0), lane(1), lane(2), lane(3)]), T::quad([lane(4), lane(5), lane(6), lane(7)])])
    }

    #[inline(always)]
    pub fn get(self) -> [T; B] {
        let lanes = [T::lanes(self.0[0]), T::lanes(self.0[1])];
        from_fn(|row| lanes[row / 4][row % 4])
    }

    #[inline(always)]
    pub fn plus(self, other: Self) -> Self {
        Self([self.0[0] + other.0[0], self.0[1] + other.0[1]])
    }

    #[inline(always)]
    pub fn minus(self, other: Self) -> Self {
        Self([self.0[0] - other.0[0], self.0[1] - other.0[1]])
    }

    #[inline(always)]
    pub fn times(self, factor: T) -> Self {
        self.times_each(Self::splat(factor))
    }

    #[inline(always)]
    fn times_each(self, other: Self) -> Self {
        Self([self.0[0] * other.0[0], self.0[1] * other.0[1]])
    }

    /// `block · (x − shift)`, with each entry of `shift` in all lanes.
    #[inline(always)]
    pub fn shifted_product(block: &Block<T, B>, x: &[T; B], shift: &[Self; B]) -> Self {
        let values = block.as_flattened();
        let mut sum = Self::load(values).times_each(Self::splat(x[0]).minus(shift[0]));
        for column in 1..B {
            sum = sum.plus(Self::load(&values[column * B..]).times_each(Self::splat(x[column]).minus(shift[column])));
        }
        sum
    }

    /// `block · x`.
    #[inline(always)]
    pub fn product(block: &Block<T, B>, x: &[T; B]) -> Self {
        let values = block.as_flattened();
        let mut sum = Self::load(values).times(x[0]);
        for column in 1..B {
            sum = sum.plus(Self::load(&values[column * B..]).times(x[column]));
        }
        sum
    }
}

#[inline(always)]
pub(crate) fn multiply<T: Real, const B: usize>(left: &Block<T, B>, right: &Block<T, B>) -> Block<T, B> {
    let mut product = *right;
    for column in &mut product {
        *column = Column::product(left, column).get();
    }
    product
}

/// `target −= left · right`.
#[inline(always)]
pub(crate) fn subtract_product<T: Real, const B: usize>(
    target: &mut Block<T, B>,
    left: &Block<T, B>,
    right: &Block<T, B>,
) {
    for (target, right) in target.iter_mut().zip(right) {
        *target = Column::load(target).minus(Column::product(left, right)).get();
    }
}

/// Gauss–Jordan elimination, with each pivot chosen relative to the size of its row.
///
/// A pivot that is exactly zero is replaced by that size, so a singular block still gives a usable
/// preconditioner. Twin of `invert` in `shaders/shared/block.wgsl`.
#[inline(always)]
pub(crate) fn invert<T: Real, const B: usize>(block: &Block<T, B>) -> Block<T, B> {
    let mut rows: [[[T; B]; 2]; B] = [[[T::ZERO; B]; 2]; B];
    for (index, [left, right]) in rows.iter_mut().enumerate() {
        let size = block.iter().map(|column| column[index].abs()).fold(T::ZERO, |a, b| if b > a { b } else { a });
        let scale = if size > T::ZERO { T::ONE / size } else { T::ONE };
        *left = from_fn(|column| block[column][index] * scale);
        right[index] = scale;
    }
    for k in 0..B {
        for other in k + 1..B {
            if rows[other][0][k].abs() > rows[k][0][k].abs() {
                rows.swap(k, other);
            }
        }
        let pivot = rows[k][0][k];
        let reciprocal = if pivot == T::ZERO { T::ONE } else { T::ONE / pivot };
        let pivot_row = rows[k].map(|half| Column::<T, B>::load(&half).times(reciprocal));
        for (index, row) in rows.iter_mut().enumerate() {
            let factor = row[0][k];
            for (half, pivot_half) in row.iter_mut().zip(pivot_row) {
                let eliminated = Column::load(half).minus(pivot_half.times(factor));
                *half = if index == k { pivot_half } else { eliminated }.get();
            }
        }
    }
    from_fn(|column| from_fn(|row| rows[row][1][column]))
}
