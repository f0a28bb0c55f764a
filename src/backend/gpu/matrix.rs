//! A matrix on the device: the caller's block CSR as it lies, in segments that each fit one binding.

use std::ops::Range;
use std::sync::Arc;

use wgpu::Buffer;

use super::engine::{Dispatch, MAX_DISPATCH};
use super::shader::{Float, GROUP, Kernel, Shader};
use super::wells::Wells;
use super::{Context, MAX_GROUPS, Vector, packing};
use crate::DeviceError;
use crate::backend::DeviceResult;
use crate::backend::state::{Control, MATRIX_SCALE};
use crate::matrix::rounding::Rounding;
use crate::matrix::{Pattern, Values};
use crate::simd::Real;
use crate::workers::pieces;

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

pub(crate) struct Matrix {
    pub(super) pattern: Arc<Pattern>,
    pub(super) pressure: Option<usize>,
    pub(super) segments: Vec<Segment>,
    pub(super) wells: Wells,
}

pub(super) struct Segment {
    pub rows: Range<usize>,
    pub entries: Range<usize>,
    /// See `shaders/spmv_blocked.wgsl`.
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

/// How many threads share a row, and how many blocks each takes at a time. Small blocks need
/// several in flight to cover the memory's latency.
pub(super) fn row_split_for(block_size: usize, long_rows: bool) -> [usize; 2] {
    let (lanes, unroll) = match block_size {
        1 => (1, 8),
        2 => (2, 4),
        3 => (4, 2),
        _ => (8, 1),
    };

    [if long_rows { 4 * lanes } else { lanes }, unroll]
}

fn row_split(pattern: &Pattern) -> [usize; 2] {
    row_split_for(pattern.block_size, pattern.columns.len() > 16 * pattern.rows())
}

/// The most workgroups that leave sums in any kernel for `pattern`.
pub(super) fn most_sums(pattern: &Pattern) -> usize {
    pattern.rows() / (GROUP / row_split(pattern)[0]) + MAX_GROUPS
}

impl Matrix {
    pub(super) fn new(
        context: &mut Context,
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
        let engine = &mut context.engine;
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
                values: engine.buffer(
                    "a row of the matrix",
                    (values + rows.len() * pattern.block_size) * context.stored.bytes(),
                )?,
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
        Ok(Self { pattern: Arc::clone(pattern), pressure, segments, wells: Wells::default() })
    }

    pub(super) async fn load(&self, context: &mut Context, values: &Values<'_>, scale: f64) -> DeviceResult<()> {
        if self.segments.iter().any(|segment| segment.exact.is_some()) {
            context
                .engine
                .write(&context.state, size_of::<Control>() + MATRIX_SCALE * size_of::<f64>(), &[scale])
                .await?;
        }
        let rounding = Rounding { scale, pressure: self.pressure.unwrap_or(0), transpose: false, remainders: false };

        for segment in &self.segments {
            for rows in runs_within(&self.pattern, segment.rows.clone(), context.engine.staging.chunk_bytes()) {
                match (&segment.exact, context.stored) {
                    (Some(exact), _) => self.round_on_device(context, segment, exact, rows, values).await?,
                    (None, Float::F32) => self.round_on_host::<f32>(context, segment, rows, values, rounding).await?,
                    (None, Float::F64) => self.round_on_host::<f64>(context, segment, rows, values, rounding).await?,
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
        context: &mut Context,
        segment: &Segment,
        exact: &Exact,
        rows: Range<usize>,
        values: &Values<'_>,
    ) -> DeviceResult<()> {
        let (pattern, bytes) = (&*self.pattern, self.bytes_of::<f64>(segment, &rows));
        packing::upload(context, &exact.inbox, values, rows.clone(), &exact.values, bytes.start / size_of::<f64>())
            .await?;
        let groups = rows.len().div_ceil(GROUP / pattern.block_size).min(MAX_GROUPS);
        let (start, end) = (rows.start - segment.rows.start, rows.end - segment.rows.start);
        context.engine.dispatch(Dispatch {
            shader: context.storage_shader(Kernel::RoundMatrix, pattern.block_size),
            params: &[start, end, self.row_sums(segment), self.pressure.unwrap_or(0), groups],
            reads: &[&context.state, &segment.structure, &exact.values],
            writes: &[&segment.values],
            groups,
            bytes: (bytes.len() * 3 / 2).next_multiple_of(1 << 16),
        });
        Ok(())
    }

    async fn round_on_host<T: Real>(
        &self,
        context: &mut Context,
        segment: &Segment,
        rows: Range<usize>,
        values: &Values<'_>,
        rounding: Rounding,
    ) -> DeviceResult<()> {
        let (pattern, workers) = (&*self.pattern, context.engine.workers.clone());
        let blocks = self.bytes_of::<T>(segment, &rows);
        let sum_at =
            |row: usize| (self.row_sums(segment) + (row - segment.rows.start) * pattern.block_size) * size_of::<T>();
        let targets = [(&segment.values, blocks.clone()), (&segment.values, sum_at(rows.start)..sum_at(rows.end))];
        let fill = |mut sums: super::staging::Outlet| {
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
        context.engine.upload(&targets, fill).await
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

    pub(super) fn multiply(&self, context: &mut Context, x: &Vector, y: &Vector, w: &Vector) {
        let (size, [lanes, unroll]) = (self.pattern.block_size, row_split(&self.pattern));
        let well_terms = self.wells.apply(context, size, x);
        let constants = [lanes, unroll, size.div_ceil(lanes), self.pressure.unwrap_or(size)];
        context.sum_count = 0;
        for (segment, groups) in self.product_groups() {
            let (rows, has_wells, terms) =
                (&segment.rows, well_terms.is_some(), well_terms.unwrap_or(&context.nothing));
            context.engine.dispatch(Dispatch {
                shader: context.matrix_shader(Kernel::SpmvBlocked, size).with(constants),
                params: &[
                    rows.start,
                    rows.len(),
                    groups.start,
                    context.sum_count,
                    self.row_sums(segment),
                    has_wells.into(),
                ],
                reads: &[&context.state, &segment.structure, &segment.values, terms, &x.buffer, &w.buffer],
                writes: &[&y.buffer, &context.sums],
                groups: groups.len(),
                bytes: self.product_bytes(segment, context.stored, context.real),
            });
            context.sum_count += groups.len();
        }
    }

    /// r = b − Ax from the caller's own values. Its squares, scaled by `scale`, go to `squares`.
    pub(super) fn true_residual(
        &self,
        context: &mut Context,
        [x, b, r]: [&Vector; 3],
        scale: &Buffer,
        squares: &Buffer,
    ) {
        let (size, [lanes, unroll]) = (self.pattern.block_size, row_split(&self.pattern));
        let (shader, perforated) = (|kernel| Shader::new(kernel, Float::F64, Float::F64), self.wells.perforated());
        let mut sums = 0;
        for (segment, groups) in self.product_groups() {
            let values = segment.exact.as_ref().map_or(&segment.values, |exact| &exact.values);
            context.engine.dispatch(Dispatch {
                shader: shader(Kernel::TrueResidual).blocks(size).with([lanes, unroll, size.div_ceil(lanes)]),
                params: &[segment.rows.start, segment.rows.len(), groups.start, sums, perforated.is_some().into()],
                reads: &[
                    scale,
                    &segment.structure,
                    values,
                    perforated.unwrap_or(&context.nothing),
                    &x.buffer,
                    &b.buffer,
                ],
                writes: &[&r.buffer, &context.sums],
                groups: groups.len(),
                bytes: self.product_bytes(segment, Float::F64, Float::F64),
            });
            sums += groups.len();
        }
        context.engine.dispatch(Dispatch {
            shader: shader(Kernel::FinishSums),
            params: &[sums, 3],
            reads: &[&context.sums],
            writes: &[squares],
            groups: 3,
            bytes: sums * 48,
        });
    }
}
