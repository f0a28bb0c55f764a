//! The matrix in the working precision, and its product. Twin of `shaders/block_product.wgsl`.

use std::ops::Range;
use std::sync::Arc;

use crate::host::{Workers, take_front, zeros};
use crate::matrix::block::{Column, blocks, cells, cells_mut};
use crate::matrix::rounding::Rounding;
use crate::matrix::wells::LumpedWells;
use crate::matrix::{Pattern, Values};
use crate::simd::{Isa, Real, dot, for_block_size, prefetch_beyond};

pub(crate) struct Matrix<S, T> {
    pub(super) pattern: Arc<Pattern>,
    /// Each block column by column.
    pub(super) values: Vec<S>,
    pub(super) pressure: Option<usize>,
    /// Or their remainders, where `T` is `f64`.
    pub(super) row_sums: Vec<T>,
    pub(super) wells: Option<(LumpedWells, f64)>,
    /// What the wells take from a product. It is zero but for the wells' cells.
    well_terms: Vec<T>,
}

impl<S: Real, T: Real> Matrix<S, T> {
    pub(super) const IS_WIDE: bool = size_of::<T>() == size_of::<f64>();

    pub(super) fn new(pattern: &Arc<Pattern>, pressure: Option<usize>) -> Self {
        Self {
            pattern: Arc::clone(pattern),
            values: zeros(pattern.columns.len() * pattern.area()),
            pressure,
            row_sums: zeros(pattern.unknowns()),
            wells: None,
            well_terms: zeros(pattern.unknowns()),
        }
    }

    pub(super) fn load(&mut self, values: &Values, wells: &LumpedWells, scale: f64, workers: &Workers) {
        self.clear_well_terms();
        self.wells = (!wells.set.wells.is_empty()).then(|| (wells.clone(), scale));
        let rounding = Rounding { scale, pressure: self.pressure.unwrap_or(0), remainders: Self::IS_WIDE };
        let (pattern, mut out, mut sums) = (&self.pattern, &mut self.values[..], &mut self.row_sums[..]);
        let jobs = pattern.jobs().map(|rows| {
            (
                take_front(&mut out, pattern.values_of(&rows).len()),
                take_front(&mut sums, rows.len() * pattern.block_size),
                rows,
            )
        });
        workers.map(jobs, |(out, sums, rows)| {
            values.with_rows(rows.clone(), |values| {
                rounding.apply(pattern, rows.clone(), values, wells.row_sums_in(&rows), out, sums)
            });
        });
    }

    fn clear_well_terms(&mut self) {
        let perforations = self.wells.iter().flat_map(|(wells, _)| &wells.set.layout.by_cell);
        for_block_size!(self.pattern.block_size, B => {
            let terms = cells_mut::<T, B>(&mut self.well_terms);
            perforations.for_each(|&[cell, ..]| terms[cell as usize] = [T::ZERO; B]);
        })
    }

    /// Returns each job's w·y and y·y.
    pub(super) fn product(&mut self, x: &[T], y: &mut [T], w: &[T], workers: &Workers) -> Vec<[f64; 2]> {
        let (size, mut rest) = (self.pattern.block_size, y);
        self.clear_well_terms();
        if let Some((wells, scale)) = &self.wells {
            wells.add_product(*scale, |cell, unknown| x[cell * size + unknown].wide(), &mut self.well_terms, workers);
        }
        workers.map(self.pattern.jobs().map(|rows| (take_front(&mut rest, rows.len() * size), rows)), |(y, rows)| {
            for_block_size!(size, B, isa => {
                self.multiply::<B, _>(isa, rows.clone(), cells(x), cells_mut(y));
                let part = rows.start * B..rows.end * B;
                if self.wells.is_some() {
                    y.iter_mut().zip(&self.well_terms[part.clone()]).for_each(|(y, &term)| *y -= term);
                }
                [dot(y, &w[part]), dot(y, y)]
            })
        })
    }

    #[inline(always)]
    fn multiply<const B: usize, I: Isa>(&self, isa: I, rows: Range<usize>, x: &[[T; B]], y: &mut [[T; B]]) {
        let (pattern, values, row_sums) = (&*self.pattern, blocks::<S, B>(&self.values), cells::<T, B>(&self.row_sums));
        let (offsets, columns) = (&pattern.offsets[rows.start..=rows.end], &pattern.columns[..]);
        let (pressure, in_use) = self.pressure.map_or((0, T::ZERO), |pressure| (pressure.min(B - 1), T::ONE));
        let mut is_pressure = [Column::<T, B, _>::splat(isa, T::ZERO); B];
        is_pressure[pressure] = Column::splat(isa, T::ONE);
        for (((y, ends), own), row_sums) in
            y.iter_mut().zip(offsets.windows(2)).zip(&x[rows.clone()]).zip(&row_sums[rows])
        {
            let (entries, own) =
                (ends[0] as usize..ends[1] as usize, Column::<T, B, _>::splat(isa, in_use * own[pressure]));
            let mut shift = [Column::splat(isa, T::ZERO); B];
            if !Self::IS_WIDE {
                shift.iter_mut().zip(is_pressure).for_each(|(shift, mask)| *shift = own.times(mask));
            }
            let mut sum = Column::load(isa, row_sums).times(own);
            for (block, &column) in values[entries.clone()].iter().zip(&columns[entries]) {
                prefetch_beyond(block);
                sum = sum.plus(Column::shifted_product(isa, block, &x[column as usize], &shift));
            }
            sum.store(y);
        }
    }
}
