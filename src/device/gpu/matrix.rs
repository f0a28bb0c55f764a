//! A matrix on the device: the caller's block CSR as it lies, in segments that each fit one binding.

use std::ops::Range;
use std::sync::Arc;

use wgpu::Buffer;

use super::context::{Context, MAX_GROUPS, Shared, Vector};
use super::engine::{Call, Engine, MAX_DISPATCH};
use super::shader::{Float, GROUP, Types};
use super::staging::Writer;
use super::wells::Wells;
use super::{kernels, packing};
use crate::host::pieces;
use crate::matrix::rounding::Rounding;
use crate::matrix::wells::WellSet;
use crate::matrix::{Pattern, Values};
use crate::model::{DeviceError, DeviceResult};
use crate::program::Scalar;
use crate::simd::Real;

/// A few threads walk each row, and a kernel must end long before a display driver resets the GPU.
const MAX_ROW: usize = 200_000;

/// The size of a staging chunk that suits `pattern`. The threads wait for each other after each
/// chunk, which costs a tenth of a millisecond.
pub(super) fn chunk_bytes(pattern: &Pattern) -> usize {
    let whole = upload_bytes(pattern, pattern.columns.len(), pattern.rows());
    let chunk = (whole / 10).clamp(25 << 20, 64 << 20).min(whole + (1 << 16));
    chunk.max(upload_bytes(pattern, longest_row(pattern), 1))
}

/// A bound on what some rows take on their way: their blocks, and their sums or their packing.
fn upload_bytes(pattern: &Pattern, entries: usize, rows: usize) -> usize {
    let values = entries * pattern.area();
    (values + (rows * pattern.block_size).max(values / 30) + 4) * size_of::<f64>()
}

fn longest_row(pattern: &Pattern) -> usize {
    (0..pattern.rows()).map(|row| pattern.entries(row).len()).max().unwrap_or(0)
}

/// `rows` in runs whose `upload_bytes` are at most `bytes`. A longer row is a run of its own.
fn runs_within(pattern: &Pattern, rows: Range<usize>, bytes: usize) -> impl Iterator<Item = Range<usize>> {
    let mut start = rows.start;
    std::iter::from_fn(move || {
        let fits = |end: usize| upload_bytes(pattern, pattern.entries_of(&(start..end)).len(), end - start) <= bytes;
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
    /// What the device multiplies the exact values by, as it rounds them.
    scale: Buffer,
    pub(super) pattern: Arc<Pattern>,
    pub(super) pressure: Option<usize>,
    pub(super) segments: Vec<Segment>,
    pub(super) wells: Wells,
}

pub(super) struct Segment {
    pub rows: Range<usize>,
    pub entries: Range<usize>,
    /// See `shaders/block_product.wgsl`.
    pub structure: Buffer,
    /// The blocks and then the row sums, in the working precision.
    pub values: Buffer,
    /// The caller's own values, where the working precision is lower and the device has `f64`.
    exact: Option<Exact>,
}

struct Exact {
    values: Buffer,
    /// Where they arrive packed. All segments share it.
    inbox: Buffer,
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
        keeps_exact: bool,
    ) -> DeviceResult<Self> {
        let longest = longest_row(pattern);
        if longest > MAX_ROW {
            return Err(DeviceError::Unsupported(format!(
                "a row has {longest} blocks, and the limit on a GPU is {MAX_ROW}"
            )));
        }
        let inbox = keeps_exact.then(|| engine.buffer("an upload", engine.staging.chunk_bytes())).transpose()?;
        let mut segments = Vec::new();
        for rows in runs_within(pattern, 0..pattern.rows(), engine.gpu.binding_bytes()) {
            let entries = pattern.entries_of(&rows);
            let offsets: Vec<u32> =
                pattern.offsets[rows.start..=rows.end].iter().map(|offset| offset - entries.start as u32).collect();
            let values = entries.len() * pattern.area();
            let structure = [&offsets, &vec![0; offsets.len()], &pattern.columns[entries.clone()]];
            segments.push(Segment {
                structure: engine.buffer_of("a row of the matrix", &structure)?,
                values: engine
                    .buffer("a row of the matrix", (values + rows.len() * pattern.block_size) * types.stored.bytes())?,
                exact: match inbox.clone() {
                    Some(inbox) => {
                        Some(Exact { values: engine.buffer("a row of the matrix", values * size_of::<f64>())?, inbox })
                    }
                    None => None,
                },
                rows,
                entries,
            });
        }
        if segments.len() > MAX_GROUPS {
            return Err(DeviceError::Unsupported(format!("the matrix needs over {MAX_GROUPS} buffers")));
        }
        Ok(Self {
            types,
            scale: engine.buffer("a scale", 8)?,
            pattern: Arc::clone(pattern),
            pressure,
            segments,
            wells: Wells::default(),
        })
    }

    /// `reshaped` is called if the dispatches for the wells are no longer the same.
    pub(super) async fn load_wells(
        &mut self,
        engine: &mut Engine,
        set: &WellSet,
        scale: f64,
        reshaped: impl FnOnce(),
    ) -> DeviceResult<()> {
        if let Some(offsets) = self.wells.reserve(engine, self.types.real, set, self.pattern.rows(), reshaped)? {
            for segment in &self.segments {
                let offsets = &offsets[segment.rows.start..=segment.rows.end];
                engine.write(&segment.structure, size_of_val(offsets), offsets).await?;
            }
        }
        self.wells.load(engine, self.types.real, set, scale).await
    }

    pub(super) async fn load(&self, engine: &mut Engine, values: &Values<'_>, scale: f64) -> DeviceResult<()> {
        if self.segments.iter().any(|segment| segment.exact.is_some()) {
            engine.write(&self.scale, 0, &[scale]).await?;
        }
        let rounding = Rounding { scale, pressure: self.pressure.unwrap_or(0), transpose: false, remainders: false };

        for segment in &self.segments {
            for rows in runs_within(&self.pattern, segment.rows.clone(), engine.staging.chunk_bytes()) {
                match (&segment.exact, self.types.stored) {
                    (Some(exact), _) => self.round_on_device(engine, segment, exact, rows, values).await?,
                    (None, Float::F32) => self.round_on_host::<f32>(engine, segment, rows, values, rounding).await?,
                    (None, Float::F64) => self.round_on_host::<f64>(engine, segment, rows, values, rounding).await?,
                }
            }
        }
        Ok(())
    }

    /// Where the values of `rows` lie in their segment, in bytes.
    fn bytes_of<T>(&self, segment: &Segment, rows: &Range<usize>) -> Range<usize> {
        let (first, values) = (segment.entries.start * self.pattern.area(), self.pattern.values_of(rows));
        (values.start - first) * size_of::<T>()..(values.end - first) * size_of::<T>()
    }

    /// Where a segment's row sums start among its values.
    pub(super) fn row_sums(&self, segment: &Segment) -> usize {
        segment.entries.len() * self.pattern.area()
    }

    async fn round_on_device(
        &self,
        engine: &mut Engine,
        segment: &Segment,
        exact: &Exact,
        rows: Range<usize>,
        values: &Values<'_>,
    ) -> DeviceResult<()> {
        let (pattern, bytes) = (&*self.pattern, self.bytes_of::<f64>(segment, &rows));
        packing::upload(engine, &exact.inbox, values, rows.clone(), &exact.values, bytes.start / size_of::<f64>())
            .await?;
        let groups = rows.len().div_ceil(GROUP / pattern.block_size).min(MAX_GROUPS);
        let (start, end) = (rows.start - segment.rows.start, rows.end - segment.rows.start);
        let arguments = kernels::RoundMatrix {
            b: pattern.block_size,
            start,
            end,
            row_sums: self.row_sums(segment),
            pressure: self.pressure.unwrap_or(0),
            groups,
            scale: &self.scale,
            offsets: &segment.structure,
            exact: &exact.values,
            rounded: &segment.values,
        };
        let call = Call::new(Types { real: self.types.stored, ..self.types }, arguments);
        let command = engine.dispatch(call, groups, (bytes.len() * 3 / 2).next_multiple_of(1 << 16));
        engine.queue(command);
        Ok(())
    }

    async fn round_on_host<T: Real>(
        &self,
        engine: &mut Engine,
        segment: &Segment,
        rows: Range<usize>,
        values: &Values<'_>,
        rounding: Rounding,
    ) -> DeviceResult<()> {
        let (pattern, workers) = (&*self.pattern, engine.workers.clone());
        let blocks = self.bytes_of::<T>(segment, &rows);
        let sum_at =
            |row: usize| (self.row_sums(segment) + (row - segment.rows.start) * pattern.block_size) * size_of::<T>();
        let targets = [(&segment.values, blocks.clone()), (&segment.values, sum_at(rows.start)..sum_at(rows.end))];
        let fill = |mut sums: Writer| {
            let mut blocks = sums.take_front(blocks.len());
            let jobs = pattern.jobs_in(rows).map(|rows| {
                let (values, unknowns) = (pattern.values_of(&rows).len(), rows.len() * pattern.block_size);
                (blocks.take_front(values * size_of::<T>()), sums.take_front(unknowns * size_of::<T>()), rows)
            });
            workers.map(jobs, |(mut blocks, mut sums, rows)| {
                // In pieces that stay in the first-level cache: upload memory is slow to write piecemeal.
                let (mut rounded, mut row_sums) = (Vec::new(), Vec::new());
                for rows in pattern.runs(rows, 4096 / pattern.area()) {
                    rounded.resize(pattern.values_of(&rows).len(), T::ZERO);
                    row_sums.resize(rows.len() * pattern.block_size, T::ZERO);
                    values.with_rows(rows.clone(), |values| {
                        rounding.apply(pattern, rows, values, &mut rounded, &mut row_sums)
                    });
                    blocks.write(&rounded);
                    sums.write(&row_sums);
                }
            });
        };
        engine.upload(&targets, fill).await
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
        let (Shared { scalars, sums, nothing }, well_terms) = (context.shared, self.wells.apply(context, b, x));
        self.product_groups().fold(0, |first_sum, (segment, groups)| {
            let arguments = kernels::BlockProduct {
                b,
                lanes,
                unroll,
                finished,
                stop: context.stop,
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

    /// r = b − A x from the caller's own values. Returns how many workgroups have left their squares.
    pub(super) fn true_residual(&self, context: &mut Context, [x, rhs, r]: [&Vector; 3], scale: Scalar) -> usize {
        let (b, [lanes, unroll, finished]) = (self.pattern.block_size, row_split(&self.pattern));
        let (Shared { scalars, sums, nothing }, perforated) = (context.shared, self.wells.perforated_rows());
        self.product_groups().fold(0, |first_sum, (segment, groups)| {
            let arguments = kernels::TrueResidual {
                b,
                lanes,
                unroll,
                finished,
                stop: context.stop,
                scale,
                first_row: segment.rows.start,
                rows: segment.rows.len(),
                first_group: groups.start,
                first_sum,
                has_wells: perforated.is_some(),
                scalars,
                structure: &segment.structure,
                values: segment.exact.as_ref().map_or(&segment.values, |exact| &exact.values),
                perforated: perforated.unwrap_or(nothing),
                x: &x.buffer,
                rhs: &rhs.buffer,
                r: &r.buffer,
                sums,
            };
            let bytes = self.product_bytes(segment, Float::F64, Float::F64);
            context.dispatch(Types::all(Float::F64), groups.len(), bytes, arguments);
            first_sum + groups.len()
        })
    }
}
