//! A matrix on the device: the caller's block CSR as it lies, in segments that each fit one binding.

use std::ops::Range;
use std::sync::Arc;

use super::context::{Context, MAX_GROUPS, Shared, Vector};
use super::engine::{Engine, MAX_DISPATCH};
use super::kernels;
use super::packing::{self, Narrowing, Target};
use super::shader::{Float, GROUP, Types};
use super::staging::Writer;
use super::storage::Storage;
use super::wells::Wells;
use crate::host::{Groups, headroom, pieces};
use crate::matrix::rounding::row_sums;
use crate::matrix::wells::{LumpedWells, WellSet};
use crate::matrix::{Pattern, Values};
use crate::model::{DeviceError, DeviceResult};
use crate::program::Scalar;

/// A few threads walk each row, and a kernel must end long before a display driver resets the GPU.
const MAX_ROW: usize = 200_000;

/// The size of a staging chunk that suits `pattern`. The threads wait for each other after each
/// chunk, which costs a tenth of a millisecond.
pub(super) fn chunk_bytes(pattern: &Pattern, stored: Float) -> usize {
    let whole = numbers(pattern, pattern.columns.len(), pattern.rows()) * stored.bytes();
    let chunk = (whole / 10).clamp(25 << 20, 64 << 20).min(whole + (1 << 16));
    chunk.max(numbers(pattern, longest_row(pattern), 1) * stored.bytes())
}

/// A bound on what some rows take on their way: their blocks, their sums and their packing.
fn numbers(pattern: &Pattern, entries: usize, rows: usize) -> usize {
    let values = entries * pattern.area();
    values + values / 15 + rows * pattern.block_size + 16
}

fn longest_row(pattern: &Pattern) -> usize {
    (0..pattern.rows()).map(|row| pattern.entries(row).len()).max().unwrap_or(0)
}

/// `rows` in runs whose `numbers` are at most `most`. A longer row is a run of its own.
fn runs_within(pattern: &Pattern, rows: Range<usize>, most: usize) -> impl Iterator<Item = Range<usize>> {
    let mut start = rows.start;
    std::iter::from_fn(move || {
        let fits = |end: usize| numbers(pattern, pattern.entries_of(&(start..end)).len(), end - start) <= most;
        // Offsets rise with every row, so each names its row.
        let ends = &pattern.offsets[start + 1..=rows.end];
        let fitting = ends.partition_point(|end| fits(pattern.offsets.partition_point(|offset| offset < end)));
        let run = start..rows.end.min(start + fitting.max(1));
        start = run.end;
        (!run.is_empty()).then_some(run)
    })
}

pub(super) struct Matrix {
    types: Types,
    /// Where values in `f32` arrive packed.
    inbox: Option<Storage>,
    pub(super) pattern: Arc<Pattern>,
    pub(super) pressure: Option<usize>,
    pub(super) segments: Vec<Segment>,
    pub(super) wells: Wells,
}

pub(super) struct Segment {
    pub rows: Range<usize>,
    pub entries: Range<usize>,
    /// See `shaders/block_product.wgsl`.
    pub structure: Storage,
    /// The blocks and then the row sums, and after them the remainders of both, if it has those.
    pub values: Storage,
}

fn row_split(pattern: &Pattern) -> [usize; 3] {
    kernels::row_split(pattern.block_size, pattern.columns.len() > 16 * pattern.rows())
}

/// The most partial sums that any kernel leaves for `pattern`.
pub(super) fn most_sums(pattern: &Pattern) -> usize {
    6 * (pattern.rows() / (GROUP / row_split(pattern)[0]) + MAX_GROUPS)
}

impl Matrix {
    pub(super) fn new(
        engine: &mut Engine,
        types: Types,
        pattern: &Arc<Pattern>,
        pressure: Option<usize>,
        has_remainders: bool,
    ) -> DeviceResult<Self> {
        let _headroom = headroom(8 * pattern.rows());
        let longest = longest_row(pattern);
        if longest > MAX_ROW {
            return Err(DeviceError::Unsupported(format!(
                "a row has {longest} blocks, and the limit on a GPU is {MAX_ROW}"
            )));
        }
        let inbox = (types.stored == Float::F32)
            .then(|| engine.buffer("an upload", engine.staging.chunk_bytes()))
            .transpose()?;
        let (mut segments, bytes) = (Vec::new(), types.stored.bytes() << u32::from(has_remainders));
        for rows in runs_within(pattern, 0..pattern.rows(), engine.gpu.binding_bytes() / bytes.max(size_of::<f64>())) {
            let entries = pattern.entries_of(&rows);
            let offsets: Vec<u32> =
                pattern.offsets[rows.start..=rows.end].iter().map(|offset| offset - entries.start as u32).collect();
            let values = entries.len() * pattern.area();
            let structure =
                engine.workers.concat(&[&offsets, &vec![0; offsets.len()], &pattern.columns[entries.clone()]]);
            segments.push(Segment {
                structure: engine.buffer_of("a row of the matrix", structure)?,
                values: engine.buffer("a row of the matrix", (values + rows.len() * pattern.block_size) * bytes)?,
                rows,
                entries,
            });
        }
        if segments.len() > MAX_GROUPS {
            return Err(DeviceError::Unsupported(format!("the matrix needs over {MAX_GROUPS} buffers")));
        }
        Ok(Self { types, inbox, pattern: Arc::clone(pattern), pressure, segments, wells: Wells::default() })
    }

    /// `reshaped` is called if the dispatches for the wells are no longer the same.
    pub(super) async fn load_well_layout(
        &mut self,
        engine: &mut Engine,
        set: &WellSet,
        reshaped: impl FnOnce(),
    ) -> DeviceResult<()> {
        let by_cell = &set.layout.by_cell;
        if !self.wells.has_layout_of(set) && !by_cell.is_empty() {
            // Where the terms of each row start.
            let offsets = Groups::new(self.pattern.rows(), by_cell.iter().map(|&[cell, ..]| (cell, 0))).offsets;
            for segment in &self.segments {
                let offsets = &offsets[segment.rows.start..=segment.rows.end];
                engine.write(&segment.structure, size_of_val(offsets), offsets).await?;
            }
        }
        self.wells.load_layout(engine, self.types.real, set, reshaped).await
    }

    /// Sends `rows`, or else their `remainders`.
    pub(super) async fn load(
        &self,
        engine: &mut Engine,
        (values, wells): (&Values<'_>, &LumpedWells),
        rows: Range<usize>,
        scale: f64,
        remainders: bool,
    ) -> DeviceResult<()> {
        let (pattern, most) = (&*self.pattern, engine.staging.chunk_bytes() / self.types.stored.bytes());
        let narrowing = Narrowing { scale, pressure: self.pressure.unwrap_or(0), remainders };
        for segment in
            self.segments.iter().filter(|segment| segment.rows.start < rows.end && rows.start < segment.rows.end)
        {
            for rows in runs_within(pattern, rows.start.max(segment.rows.start)..rows.end.min(segment.rows.end), most) {
                let first = if remainders { self.remainders(segment) } else { 0 };
                let target = Target {
                    buffer: &segment.values,
                    values: first + pattern.values_of(&(segment.rows.start..rows.start)).len(),
                    row_sums: first + self.row_sums(segment) + (rows.start - segment.rows.start) * pattern.block_size,
                };
                match &self.inbox {
                    Some(inbox) => packing::upload(engine, inbox, (values, wells), rows, narrowing, target).await?,
                    None => upload_in_f64(engine, (values, wells), rows, narrowing, target).await?,
                }
            }
        }
        Ok(())
    }

    /// Where a segment's row sums start among its values.
    pub(super) fn row_sums(&self, segment: &Segment) -> usize {
        segment.entries.len() * self.pattern.area()
    }

    /// Likewise its remainders.
    fn remainders(&self, segment: &Segment) -> usize {
        self.row_sums(segment) + segment.rows.len() * self.pattern.block_size
    }

    /// The workgroups of a product, in runs that fit one dispatch.
    fn product_groups(&self) -> impl Iterator<Item = (&Segment, Range<usize>)> {
        let rows_in_a_group = GROUP / row_split(&self.pattern)[0];
        self.segments.iter().flat_map(move |segment| {
            pieces(0..segment.rows.len().div_ceil(rows_in_a_group), MAX_DISPATCH).map(move |groups| (segment, groups))
        })
    }

    fn product_bytes(&self, segment: &Segment, stored: Float, real: Float) -> usize {
        self.row_sums(segment) * stored.bytes()
            + 3 * self.pattern.block_size * segment.rows.len() * real.bytes()
            + (segment.entries.len() + segment.rows.len()) * size_of::<u32>()
    }

    /// y = A x. Returns how many workgroups have left their shares of w·y and y·y.
    pub(super) fn multiply(&self, context: &mut Context, [x, y, w]: [&Vector; 3]) -> usize {
        let (b, [lanes, unroll, finished]) = (self.pattern.block_size, row_split(&self.pattern));
        let (Shared { scalars, sums, nothing }, well_terms) =
            (context.shared, self.wells.apply(context, b, self.pressure, x, false));
        self.product_groups().fold(0, |first_sum, (segment, groups)| {
            let arguments = kernels::BlockProduct {
                b,
                lanes,
                unroll,
                finished,
                guard: context.guard,
                first_row: segment.rows.start,
                rows: segment.rows.len(),
                first_group: groups.start,
                first_sum,
                row_sums: self.row_sums(segment),
                has_wells: well_terms.is_some(),
                pressure: self.pressure.unwrap_or(b),
                scalars,
                structure: &segment.structure,
                values: &segment.values,
                well_terms: well_terms.unwrap_or(nothing),
                x: &x.buffer,
                w: &w.buffer,
                y: &y.buffer,
                sums,
            };
            context.dispatch(
                self.types,
                groups.len(),
                self.product_bytes(segment, self.types.stored, x.float),
                arguments,
            );
            first_sum + groups.len()
        })
    }

    /// r = b − A x in `f64`. Returns how many workgroups have left their squares.
    pub(super) fn true_residual(
        &self,
        context: &mut Context,
        with_remainders: bool,
        [x, rhs, r]: [&Vector; 3],
        [scale, unscale]: [Scalar; 2],
    ) -> usize {
        let (b, [lanes, unroll, finished]) = (self.pattern.block_size, row_split(&self.pattern));
        let (Shared { scalars, sums, nothing }, perforated) = (context.shared, self.wells.perforated_rows());
        let (stored, roundings) = (self.types.stored, 1 + i32::from(with_remainders));
        let value_error = if stored == Float::F32 { 1.01 * (f32::EPSILON / 2.0).powi(roundings) } else { 0.0 };
        self.product_groups().fold(0, |first_sum, (segment, groups)| {
            let arguments = kernels::TrueResidual {
                b,
                lanes,
                unroll,
                finished,
                guard: context.guard,
                scale,
                unscale,
                row_sums: self.row_sums(segment),
                remainders: if with_remainders { self.remainders(segment) } else { 0 },
                pressure: self.pressure.unwrap_or(b),
                value_error,
                first_row: segment.rows.start,
                rows: segment.rows.len(),
                first_group: groups.start,
                first_sum,
                has_wells: perforated.is_some(),
                scalars,
                structure: &segment.structure,
                values: &segment.values,
                perforated: perforated.unwrap_or(nothing),
                x: &x.buffer,
                rhs: &rhs.buffer,
                r: &r.buffer,
                sums,
            };
            let bytes = self.product_bytes(segment, if with_remainders { Float::F64 } else { stored }, Float::F64);
            context.dispatch(Types { stored, ..Types::all(Float::F64) }, groups.len(), bytes, arguments);
            first_sum + groups.len()
        })
    }
}

async fn upload_in_f64(
    engine: &mut Engine,
    (values, wells): (&Values<'_>, &LumpedWells),
    rows: Range<usize>,
    Narrowing { scale, pressure, .. }: Narrowing,
    target: Target<'_>,
) -> DeviceResult<()> {
    let (pattern, workers, size) = (values.pattern, engine.workers.clone(), size_of::<f64>());
    let bytes = |rows: &Range<usize>| [pattern.values_of(rows).len() * size, rows.len() * pattern.block_size * size];
    let [of_blocks, of_sums] = bytes(&rows);
    let fill = |mut sums: Writer| {
        let mut blocks = sums.take_front(of_blocks);
        let jobs = pattern
            .jobs_in(rows)
            .map(|rows| (blocks.take_front(bytes(&rows)[0]), sums.take_front(bytes(&rows)[1]), rows));
        workers.map(jobs, |(mut blocks, mut sums, rows)| {
            values.with_rows(rows.clone(), |values| {
                blocks.write_scaled::<f64>(values, scale);
                sums.write(&row_sums(pattern, rows.clone(), values, wells.row_sums_in(&rows), pressure, |sum| {
                    scale * sum
                }));
            })
        });
    };
    let place = |first: usize, bytes: usize| (target.buffer, first * size..first * size + bytes);
    engine.upload(&[place(target.values, of_blocks), place(target.row_sums, of_sums)], fill).await
}
