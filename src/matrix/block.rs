//! Arithmetic on one small dense block, stored column by column so that a product is a few
//! multiplications of whole SIMD registers.

use std::array::from_fn;

use crate::simd::{Isa, Quad, Real};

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
pub(crate) struct Column<T: Real, const B: usize, I: Isa>([T::Quad<I>; 2], I);

/// The length of a column that is stored in whole registers. A load that follows a store of another
/// width would stall.
pub(crate) const fn padded(block_size: usize) -> usize {
    if block_size <= 2 { block_size } else { block_size.next_multiple_of(4) }
}

impl<T: Real, const B: usize, I: Isa> Column<T, B, I> {
    #[inline(always)]
    pub fn splat(isa: I, value: T) -> Self {
        Self([Quad::splat(isa, value); 2], isa)
    }

    #[inline(always)]
    pub fn load<S: Real>(isa: I, values: &[S]) -> Self {
        Self::load_at(isa, values, 0)
    }

    /// The column that starts at `values[start]`. It reads whole registers where `values` has the
    /// numbers to fill them, which saves assembling them lane by lane.
    #[inline(always)]
    pub fn load_at<S: Real>(isa: I, values: &[S], start: usize) -> Self {
        Self([Self::quad(isa, values, start, 0), Self::quad(isa, values, start, 4)], isa)
    }

    #[inline(always)]
    fn quad<S: Real>(isa: I, values: &[S], start: usize, first: usize) -> T::Quad<I> {
        if first >= B {
            return Quad::splat(isa, T::ZERO);
        }
        match (values[start + first..].first_chunk(), values.last_chunk()) {
            (Some(whole), _) => S::load::<T, I>(isa, whole),
            (None, Some(last)) if B == 3 => S::load_last::<T, I>(isa, last),
            _ => {
                let lane = |at: usize| if first + at < B { values[start + first + at] } else { S::ZERO };
                S::load::<T, I>(isa, &[lane(0), lane(1), lane(2), S::ZERO])
            }
        }
    }

    /// Fills `out`, which holds `B` or `padded(B)` numbers.
    #[inline(always)]
    pub fn store(self, out: &mut [T]) {
        for (quad, out) in self.0.into_iter().zip(out.chunks_mut(4)) {
            if let Some(whole) = out.first_chunk_mut() {
                *whole = quad.lanes();
            } else {
                out.copy_from_slice(&quad.lanes()[..out.len()]);
            }
        }
    }

    #[inline(always)]
    pub fn plus(self, other: Self) -> Self {
        Self([self.0[0].plus(self.1, other.0[0]), self.0[1].plus(self.1, other.0[1])], self.1)
    }

    #[inline(always)]
    pub fn minus(self, other: Self) -> Self {
        Self([self.0[0].minus(self.1, other.0[0]), self.0[1].minus(self.1, other.0[1])], self.1)
    }

    #[inline(always)]
    pub fn times(self, other: Self) -> Self {
        Self([self.0[0].times(self.1, other.0[0]), self.0[1].times(self.1, other.0[1])], self.1)
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        Self([self.0[0].abs(self.1), self.0[1].abs(self.1)], self.1)
    }

    #[inline(always)]
    pub fn larger(self, other: Self) -> Self {
        Self([self.0[0].larger(self.1, other.0[0]), self.0[1].larger(self.1, other.0[1])], self.1)
    }

    #[inline(always)]
    pub fn lanes(self) -> [T; B] {
        let mut lanes = [T::ZERO; B];
        self.store(&mut lanes);
        lanes
    }

    #[inline(always)]
    pub fn plus_product(self, a: Self, b: Self) -> Self {
        Self([self.0[0].plus_product(self.1, a.0[0], b.0[0]), self.0[1].plus_product(self.1, a.0[1], b.0[1])], self.1)
    }

    /// `block · x`.
    #[inline(always)]
    pub fn product<S: Real>(isa: I, block: &Block<S, B>, x: &[T]) -> Self {
        Self::shifted_product(isa, block, x, &[Self::splat(isa, T::ZERO); B])
    }

    /// `block · (x − shift)`, with each entry of `shift` in all lanes.
    #[inline(always)]
    pub fn shifted_product<S: Real>(isa: I, block: &Block<S, B>, x: &[T], shift: &[Self; B]) -> Self {
        let values = block.as_flattened();
        let mut sum = Self::load(isa, values).times(Self::splat(isa, x[0]).minus(shift[0]));
        for column in 1..B {
            sum = sum
                .plus_product(Self::load_at(isa, values, column * B), Self::splat(isa, x[column]).minus(shift[column]));
        }
        sum
    }
}

/// A block in registers.
pub(crate) type Columns<T, const B: usize, I> = [Column<T, B, I>; B];

#[inline(always)]
pub(crate) fn load_block<T: Real, const B: usize, I: Isa>(isa: I, block: &Block<T, B>) -> Columns<T, B, I> {
    let mut columns = [Column::splat(isa, T::ZERO); B];
    for (index, column) in columns.iter_mut().enumerate() {
        *column = Column::load_at(isa, block.as_flattened(), index * B);
    }
    columns
}

#[inline(always)]
pub(crate) fn store_block<T: Real, const B: usize, I: Isa>(columns: Columns<T, B, I>, block: &mut Block<T, B>) {
    for (index, column) in columns.into_iter().enumerate() {
        // What a whole register writes past its column, the next column mends.
        let rest = &mut block.as_flattened_mut()[index * B..];
        let length = if rest.len() >= padded(B) { padded(B) } else { B };
        column.store(&mut rest[..length]);
    }
}

/// `sum + sign · left · right`.
#[inline(always)]
pub(crate) fn add_product<T: Real, const B: usize, I: Isa>(
    mut sum: Columns<T, B, I>,
    sign: f64,
    left: &Columns<T, B, I>,
    right: &Block<T, B>,
) -> Columns<T, B, I> {
    let isa = left[0].1;
    for (sum, right) in sum.iter_mut().zip(right) {
        let mut product = left[0].times(Column::splat(isa, right[0]));
        for k in 1..B {
            product = product.plus_product(left[k], Column::splat(isa, right[k]));
        }
        *sum = if sign < 0.0 { sum.minus(product) } else { sum.plus(product) };
    }
    sum
}

/// `block = left · block`.
#[inline(always)]
pub(crate) fn multiply<T: Real, const B: usize, I: Isa>(left: &Columns<T, B, I>, block: &mut Block<T, B>) {
    // Adding to −0 changes no number, so the compiler leaves the addition out.
    store_block(add_product([Column::splat(left[0].1, T::of(-0.0)); B], 1.0, left, block), block);
}

#[inline(always)]
pub(crate) fn transpose<T: Real, const B: usize>(block: &Block<T, B>) -> Block<T, B> {
    from_fn(|column| from_fn(|row| block[row][column]))
}

/// The inverse, or something usable in its place for a singular block.
#[inline(always)]
pub(crate) fn invert<T: Real, const B: usize>(block: &Block<T, B>) -> Block<T, B> {
    match by_cofactors(block) {
        Some(inverse) => inverse,
        None => by_elimination(block),
    }
}

/// For small blocks whose determinant is not lost to cancellation. It has no pivots to mispredict,
/// which makes it several times as fast.
#[inline(always)]
fn by_cofactors<T: Real, const B: usize>(block: &Block<T, B>) -> Option<Block<T, B>> {
    if B != 2 && B != 3 {
        return None;
    }
    let at = |i: usize, j: usize| block[i % B][j % B].wide();
    // A cofactor is the difference of these two.
    let products = |i: usize, j: usize| match B {
        2 if i == j => [at(i + 1, j + 1), 0.0],
        2 => [0.0, at(i + 1, j + 1)],
        _ => [at(i + 1, j + 1) * at(i + 2, j + 2), at(i + 1, j + 2) * at(i + 2, j + 1)],
    };
    let (mut determinant, mut magnitude) = (0.0, 0.0);
    for j in 0..B {
        let [plus, minus] = products(0, j);
        determinant += at(0, j) * (plus - minus);
        magnitude += at(0, j).abs() * (plus.abs() + minus.abs());
    }
    if !(determinant.abs() > 1e-4 * magnitude && (1e-100..1e100).contains(&magnitude)) {
        return None;
    }
    let (reciprocal, mut inverse) = (1.0 / determinant, [[T::ZERO; B]; B]);
    for (j, column) in inverse.iter_mut().enumerate() {
        for (i, entry) in column.iter_mut().enumerate() {
            let [plus, minus] = products(i, j);
            *entry = T::of((plus - minus) * reciprocal);
        }
    }
    Some(inverse)
}

/// Gauss–Jordan, with each pivot chosen relative to the size of its row. One that is exactly zero is
/// replaced by that size. Twin of `invert` in `shaders/shared/block.wgsl`.
#[inline(always)]
fn by_elimination<T: Real, const B: usize>(block: &Block<T, B>) -> Block<T, B> {
    let (mut left, mut right) = ([[T::ZERO; B]; B], [[T::ZERO; B]; B]);
    for row in 0..B {
        let size = block.iter().map(|column| column[row].abs()).fold(T::ZERO, |a, b| if b > a { b } else { a });
        let scale = T::ONE / if size > T::ZERO { size } else { T::ONE };
        left[row] = from_fn(|column| block[column][row] * scale);
        right[row][row] = scale;
    }
    for k in 0..B {
        for other in k + 1..B {
            if left[other][k].abs() > left[k][k].abs() {
                (left[k], left[other], right[k], right[other]) = (left[other], left[k], right[other], right[k]);
            }
        }
        let reciprocal = T::ONE / if left[k][k] == T::ZERO { T::ONE } else { left[k][k] };
        for c in 0..B {
            (left[k][c], right[k][c]) = (left[k][c] * reciprocal, right[k][c] * reciprocal);
        }
        for row in 0..B {
            let factor = left[row][k];
            for c in 0..if row == k { 0 } else { B } {
                (left[row][c], right[row][c]) =
                    (left[row][c] - factor * left[k][c], right[row][c] - factor * right[k][c]);
            }
        }
    }
    transpose(&right)
}
