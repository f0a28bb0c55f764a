//! Where everything lies in the five buffers, and the setup lines that tell the kernel so.
//!
//! Arrays of three are for A, L and U.

use std::array::from_fn;
use std::ops::Range;

use bytemuck::cast_slice_mut;

use crate::host::take_front;

/// The only block size that the kernel takes.
pub(super) const BLOCK: usize = 3;

/// `block[row][column]`.
pub(super) type Block = [[f64; BLOCK]; BLOCK];

/// The bytes that a port moves at once. Each region starts on a line.
pub(super) const LINE: usize = 64;
const SETUP_WORDS: usize = 40;

/// The vectors, ten times their buffer plus their place in it.
#[derive(Clone, Copy)]
pub(super) enum Vector {
    X2 = 20,
    /// The right-hand side goes here.
    R1,
    /// The guess goes here.
    X1 = 30,
    R2,
    P1,
    P2,
    Rt,
    T = 40,
    V,
}

/// The number of vectors in the last three buffers. The two after V are for the sweeps' results.
const VECTORS: [usize; 3] = [2, 5, 4];

fn vector_bytes(unknowns: usize) -> usize {
    (unknowns * size_of::<f64>()).next_multiple_of(LINE)
}

impl Vector {
    /// The buffer, and the bytes in it.
    pub fn place(self, unknowns: usize) -> (usize, Range<usize>) {
        let (index, length) = (self as usize % 10, vector_bytes(unknowns));
        (self as usize / 10, index * length..(index + 1) * length)
    }
}

/// The elements that one matrix can need.
#[derive(Clone, Copy)]
pub(super) struct Capacity {
    pub entries: usize,
    pub steps: usize,
    pub gather: usize,
    pub colours: usize,
}

/// One matrix's arrays.
pub(super) struct Arrays<'a> {
    pub values: &'a mut [f64],
    /// Each entry's position in its colour's gather list.
    pub columns: &'a mut [u16],
    /// How many rows further each entry is than the one before.
    pub steps: &'a mut [u8],
    pub gather: &'a mut [u32],
    /// For each colour: rows with entries, rows, the length of its gather list, and padded entries.
    pub table: &'a mut [[u32; 4]],
}

pub(super) struct Regions<'a> {
    pub setup: &'a mut [u64],
    pub matrices: [Arrays<'a>; 3],
    /// The rows of D⁻¹, each with a zero after it.
    pub inverses: &'a mut [[f64; 4]],
}

pub(super) struct Layout {
    unknowns: usize,
    colours: usize,
    /// The bytes of the regions in buffer 0: the setup, values, tables, and D⁻¹.
    first: [usize; 8],
    /// And in buffer 1: gather lists, columns and steps.
    second: [usize; 9],
}

impl Layout {
    pub fn new(unknowns: usize, matrices: [Capacity; 3], inverse_rows: usize) -> Self {
        let [a, l, u] = matrices;
        let table = a.colours * 16;
        let first =
            [SETUP_WORDS * 8, a.entries * 8, l.entries * 8, u.entries * 8, table, table, table, inverse_rows * 32];
        let second = [matrices.map(|m| m.gather * 4), matrices.map(|m| m.entries * 2), matrices.map(|m| m.steps)];
        Self {
            unknowns,
            colours: a.colours,
            first: first.map(|bytes| bytes.next_multiple_of(LINE)),
            second: from_fn(|index| second[index / 3][index % 3].next_multiple_of(LINE)),
        }
    }

    pub fn lengths(&self) -> [usize; 5] {
        let [third, fourth, fifth] = VECTORS.map(|count| count * vector_bytes(self.unknowns));
        [self.first.iter().sum(), self.second.iter().sum(), third, fourth, fifth]
    }

    /// Cuts up the first two buffers.
    pub fn regions<'a>(&self, mut first: &'a mut [u8], mut second: &'a mut [u8]) -> Regions<'a> {
        let mut first = self.first.map(|bytes| take_front(&mut first, bytes));
        let mut second = self.second.map(|bytes| take_front(&mut second, bytes));
        let take = std::mem::take::<&'a mut [u8]>;
        Regions {
            setup: cast_slice_mut(take(&mut first[0])),
            inverses: cast_slice_mut(take(&mut first[7])),
            matrices: from_fn(|matrix| Arrays {
                values: cast_slice_mut(take(&mut first[1 + matrix])),
                table: cast_slice_mut(take(&mut first[4 + matrix])),
                gather: cast_slice_mut(take(&mut second[matrix])),
                columns: cast_slice_mut(take(&mut second[3 + matrix])),
                steps: take(&mut second[6 + matrix]),
            }),
        }
    }

    /// `entries` are each matrix's, with the padding.
    pub fn setup(&self, entries: [usize; 3]) -> [u64; SETUP_WORDS] {
        let line = |regions: &[usize], index: usize| (regions[..index].iter().sum::<usize>() / LINE) as u64;
        let vector = |vector: Vector| (vector.place(self.unknowns).1.start / LINE) as u64;
        let mut words = [0xdead_c0de_dead_c0de; SETUP_WORDS];
        for (matrix, entries) in entries.into_iter().enumerate() {
            words[8 * matrix] = self.unknowns as u64 | (entries as u64) << 32;
            words[8 * matrix + 1] = self.colours as u64;
            words[[10, 18, 24][matrix]..][..5].copy_from_slice(&[
                line(&self.first, 4 + matrix),
                line(&self.second, matrix),
                line(&self.first, 1 + matrix),
                line(&self.second, 3 + matrix),
                line(&self.second, 6 + matrix),
            ]);
        }
        words[2..8]
            .copy_from_slice(&[Vector::R1, Vector::R2, Vector::X1, Vector::X2, Vector::P1, Vector::P2].map(vector));
        (words[15], words[23]) = (vector(Vector::Rt), line(&self.first, 7));
        (words[29], words[30]) = (vector(Vector::T), vector(Vector::V));
        words
    }
}
