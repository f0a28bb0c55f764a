//! The true residual b − (A − Σ CᵀD⁻¹B) x on the host, from the caller's own values.

use std::ops::Range;

use super::squares::{Row, Scales, Squares};
use crate::host::{Workers, headroom, take_front};
use crate::matrix::Values;
use crate::matrix::block::{Block, Column, blocks, cells, cells_mut};
use crate::matrix::compensated::Compensated;
use crate::matrix::wells::WellSet;
use crate::simd::{Isa, for_block_size, prefetch_beyond};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Arithmetic {
    /// As fast as memory delivers the matrix.
    F64,
    /// For a verdict that rounding could decide.
    Compensated,
}

#[derive(Clone, Copy)]
pub(crate) struct TrueResidual<'a> {
    pub matrix: &'a Values<'a>,
    pub wells: &'a WellSet,
    pub rhs: &'a [f64],
    pub scales: Scales,
    pub workers: &'a Workers,
}

const PERFORATIONS_IN_A_JOB: usize = 64;

impl TrueResidual<'_> {
    /// Writes the rows of the cells that no well perforates.
    pub fn unperforated(&self, arithmetic: Arithmetic, x: &[f64], mut out: &mut [f64]) -> Squares {
        let (pattern, size) = (self.matrix.pattern, self.matrix.pattern.block_size);
        let jobs = pattern.jobs().map(|rows| (take_front(&mut out, rows.len() * size), rows));
        let parts = self.workers.map(jobs, |(out, rows)| {
            self.matrix.with_rows(rows.clone(), |values| match arithmetic {
                Arithmetic::F64 => for_block_size!(size, B, isa => self.sum_cells(
                    rows,
                    values,
                    out,
                    #[inline(always)]
                    |blocks, columns, b| in_f64::<B, _>(isa, blocks, columns, x, b),
                )),
                Arithmetic::Compensated => for_block_size!(size, B => self.sum_cells(
                    rows,
                    values,
                    out,
                    #[inline(always)]
                    |blocks, columns, b| compensated::<B>(blocks, columns, x, b, b.map(Compensated::of)),
                )),
            })
        });
        parts.into_iter().fold(Squares::default(), Squares::plus)
    }

    #[inline(always)]
    fn sum_cells<const B: usize>(
        &self,
        rows: Range<usize>,
        values: &[f64],
        out: &mut [f64],
        cell_rows: impl Fn(&[Block<f64, B>], &[u32], [f64; B]) -> [Row; B],
    ) -> Squares {
        let pattern = self.matrix.pattern;
        let (mut squares, mut values) = (Squares::default(), blocks::<f64, B>(values));
        let mut perforations = self.wells.layout.perforations_in(&rows);
        for (cell, out) in rows.zip(cells_mut::<f64, B>(out)) {
            let columns = &pattern.columns[pattern.entries(cell)];
            let own;
            (own, values) = values.split_at(columns.len());
            let perforated = perforations.iter().take_while(|perforation| perforation[0] as usize == cell).count();
            perforations = &perforations[perforated..];
            if perforated == 0 {
                for (row, out) in cell_rows(own, columns, cells(self.rhs)[cell]).into_iter().zip(out) {
                    *out = row.residual;
                    squares.add_row(row, self.scales);
                }
            }
        }
        squares
    }

    /// Writes the rows of the other cells, which no device computes: a well needs its own refinement.
    pub fn perforated(&self, arithmetic: Arithmetic, x: &[f64], out: &mut [f64]) -> Squares {
        let (pattern, size) = (self.matrix.pattern, self.matrix.pattern.block_size);
        let of_wells = self
            .wells
            .map(self.workers, |well| (well.exact_terms(size, x, arithmetic == Arithmetic::F64), well.row_sizes(size)));
        let (layout, mut rest) = (&self.wells.layout, out);
        let firsts = layout.by_cell.iter().step_by(PERFORATIONS_IN_A_JOB).map(|&[cell, ..]| cell as usize);
        let jobs = firsts.clone().zip(firsts.skip(1).chain([pattern.rows()])).scan(0, |done, (first, end)| {
            let skipped = first - std::mem::replace(done, end);
            Some((first..end, &mut take_front(&mut rest, (skipped + end - first) * size)[skipped * size..]))
        });
        let parts = self.workers.map(jobs, |(rows, out)| {
            let (mut squares, first, perforations) = (Squares::default(), rows.start, layout.perforations_in(&rows));
            perforations.iter().for_each(|&[cell, ..]| self.matrix.prefetch_row(cell as usize));
            for perforations in perforations.chunk_by(|a, b| a[0] == b[0]) {
                let cell = perforations[0][0] as usize;
                self.matrix.with_rows(cell..cell + 1, |values| for_block_size!(size, B, isa => {
                    let b = cells::<f64, B>(self.rhs)[cell];
                    let (mut sums, mut sizes) = (b.map(Compensated::of), [0.0; B]);
                    for &[_, well, perforation] in perforations {
                        let (terms, term_sizes) = &of_wells[well as usize];
                        for r in 0..B {
                            sums[r].add_scaled(1.0, terms[perforation as usize * B + r]);
                            sizes[r] = term_sizes[perforation as usize * B + r].max(sizes[r]);
                        }
                    }
                    let (blocks, columns) = (blocks(values), &pattern.columns[pattern.entries(cell)]);
                    let (rows, errors) = match arithmetic {
                        Arithmetic::F64 => {
                            (in_f64::<B, _>(isa, blocks, columns, x, sums.map(Compensated::value)), sums.map(|sum| sum.error))
                        }
                        Arithmetic::Compensated => (compensated(blocks, columns, x, b, sums), [0.0; B]),
                    };
                    for (r, row) in rows.into_iter().enumerate() {
                        let (error, size) = (row.error + errors[r], row.size.max(sizes[r]));
                        out[(cell - first) * B + r] = row.residual;
                        squares.add_row(Row { error, rhs: b[r], size, ..row }, self.scales);
                    }
                }));
            }
            squares
        });
        parts.into_iter().fold(Squares::default(), Squares::plus)
    }

    /// One over the size of each row, and zero for an empty one.
    pub fn equilibration(&self) -> Vec<f64> {
        let (pattern, size) = (self.matrix.pattern, self.matrix.pattern.block_size);
        let _headroom = headroom(40 * self.rhs.len());
        let parts = self.workers.map(pattern.jobs(), |rows| {
            let mut sizes = vec![0.0; rows.len() * size];
            self.matrix.with_rows(rows.clone(), |values| {
                let mut blocks = values.chunks_exact(pattern.area());
                for (cell, sizes) in rows.zip(sizes.chunks_exact_mut(size)) {
                    for block in blocks.by_ref().take(pattern.entries(cell).len()) {
                        for (largest, row) in sizes.iter_mut().zip(block.chunks_exact(size)) {
                            *largest = row.iter().fold(*largest, |largest, value| value.abs().max(largest));
                        }
                    }
                }
            });
            sizes
        });
        let mut sizes = parts.concat();
        for well in &self.wells.wells {
            for (&[_, cell], own) in well.shape.perforations.iter().zip(well.row_sizes(size).chunks_exact(size)) {
                sizes.iter_mut().skip(cell as usize * size).zip(own).for_each(|(size, own)| *size = own.max(*size));
            }
        }
        sizes.iter().map(|&size| if size > 0.0 { size.recip().min(f64::MAX) } else { 0.0 }).collect()
    }
}

/// One cell's rows. A sum of n terms is off by at most n rounding units of their magnitudes.
#[inline(always)]
fn in_f64<const B: usize, I: Isa>(
    isa: I,
    blocks: &[Block<f64, B>],
    columns: &[u32],
    x: &[f64],
    b: [f64; B],
) -> [Row; B] {
    let [mut sums, mut magnitudes, mut sizes] = [[Column::<f64, B, _>::splat(isa, 0.0); B]; 3];
    for (block, &column) in blocks.iter().zip(columns) {
        prefetch_beyond(block);
        let x = Column::load_at(isa, x, column as usize * B);
        for r in 0..B {
            let entries = Column::load_at(isa, block.as_flattened(), r * B);
            sums[r] = sums[r].plus_product(entries, x);
            magnitudes[r] = magnitudes[r].plus_product(entries.abs(), x.abs());
            sizes[r] = sizes[r].larger(entries.abs());
        }
    }
    let (rounding, mut rows) = ((blocks.len() + B + 1) as f64 * f64::EPSILON / 2.0, [Row::default(); B]);
    for r in 0..B {
        let [sums, magnitudes, sizes] = [sums[r].lanes(), magnitudes[r].lanes(), sizes[r].lanes()];
        rows[r] = Row {
            residual: b[r] - sums.iter().sum::<f64>(),
            error: rounding * (b[r].abs() + magnitudes.iter().sum::<f64>()),
            rhs: b[r],
            size: (1..B).fold(sizes[0], |size, c| if sizes[c] > size { sizes[c] } else { size }),
        };
    }
    rows
}

/// One cell's rows, which start from `sums`.
#[inline(always)]
fn compensated<const B: usize>(
    blocks: &[Block<f64, B>],
    columns: &[u32],
    x: &[f64],
    b: [f64; B],
    mut sums: [Compensated; B],
) -> [Row; B] {
    let mut sizes = [0.0; B];
    for (block, &column) in blocks.iter().zip(columns) {
        for (c, &x) in cells::<f64, B>(x)[column as usize].iter().enumerate() {
            for r in 0..B {
                sums[r].add_product(-block[r][c], x);
                sizes[r] = if block[r][c].abs() > sizes[r] { block[r][c].abs() } else { sizes[r] };
            }
        }
    }
    std::array::from_fn(|r| Row { residual: sums[r].value(), error: sums[r].error, rhs: b[r], size: sizes[r] })
}
