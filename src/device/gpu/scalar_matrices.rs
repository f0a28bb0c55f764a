//! The matrices of the multigrid levels, and the dispatches on them.

use std::ops::Range;
use std::sync::Arc;

use super::context::{Context, Vector};
use super::engine::{Contents, Engine, MAX_DISPATCH};
use super::kernels::{self, Arguments};
use super::shader::{GROUP, IN_FLIGHT, Types};
use super::storage::Storage;
use crate::host::{headroom, pieces};
use crate::matrix::{Entry, Sparse};
use crate::model::DeviceResult;

const WHAT: &str = "a multigrid level";

/// What decides how many threads share a row.
#[derive(Clone, Copy)]
struct Shape {
    rows: usize,
    entries: usize,
    longest_row: usize,
}

/// In segments that each fit one binding.
pub(super) struct Map {
    columns: usize,
    segments: Vec<Segment>,
}

struct Segment {
    first_row: usize,
    first_entry: usize,
    shape: Shape,
    offsets: Storage,
    entries: Storage,
}

/// A segment's share of each part of a map. They are too large to copy together first.
struct Entries {
    parts: Arc<Vec<Sparse>>,
    shares: Vec<Range<usize>>,
}

impl Contents for Entries {
    fn parts(&self) -> Vec<&[u32]> {
        self.parts
            .iter()
            .zip(&self.shares)
            .map(|(part, share)| bytemuck::cast_slice(&part.entries[share.clone()]))
            .collect()
    }
}

pub(super) struct Stencil {
    shape: Shape,
    /// See `shaders/jacobi.wgsl`.
    structure: Storage,
}

impl Shape {
    fn new(engine: &Engine, offsets: &[u32]) -> DeviceResult<Self> {
        let (rows, longest_row) =
            (offsets.len() - 1, offsets.windows(2).map(|ends| (ends[1] - ends[0]) as usize).max().unwrap_or(0));
        engine.gpu.check_turns("a row of a multigrid level", longest_row / IN_FLIGHT)?;
        Ok(Self { rows, entries: (offsets[rows] - offsets[0]) as usize, longest_row })
    }

    /// A small matrix takes as long as one thread's chain of loads, and a large one as long as all of them.
    fn lanes(self, columns: usize) -> usize {
        /// About as many as a large GPU runs at once.
        const THREADS: usize = 200_000;
        if columns > 1 && self.rows * columns > THREADS / 16 {
            // Neighbouring threads then take neighbouring columns, and their loads are contiguous.
            return 1;
        }
        let cost = |&lanes: &usize| {
            let turns = |length: usize| length.div_ceil(lanes * IN_FLIGHT);
            // Threads that run together wait for the longest of their rows, which is half as long again as the mean.
            let (usual, longest) = (turns(3 * self.entries / (2 * self.rows)), turns(self.longest_row));
            // Finding the row costs about a turn, and a thread that takes several reads memory half as fast.
            let all_turns = self.rows * columns * lanes * (1 + usual * usual.min(2));
            (THREADS * longest + THREADS / 16 * lanes).max(all_turns)
        };
        [1, 2, 4, 8, 16, 32].into_iter().min_by_key(cost).unwrap_or(1)
    }

    /// `arguments` takes the lanes and the first workgroup of a dispatch.
    fn dispatch<A: Arguments>(
        self,
        context: &mut Context,
        columns: usize,
        bytes: usize,
        arguments: impl Fn(usize, usize) -> A,
    ) {
        let lanes = self.lanes(columns);
        for groups in pieces(0..(self.rows * columns * lanes).div_ceil(GROUP), MAX_DISPATCH) {
            context.dispatch(context.vector_types(), groups.len(), bytes, arguments(lanes, groups.start));
        }
    }
}

impl Map {
    pub fn new(engine: &mut Engine, parts: Vec<Sparse>) -> DeviceResult<Self> {
        let _headroom = headroom(8 * parts.iter().map(Sparse::rows).sum::<usize>());
        let (offsets, most) = (Sparse::stacked_offsets(&parts), engine.gpu.binding_bytes() / size_of::<Entry>());
        let parts = Arc::new(parts);
        let (mut segments, mut first_row) = (Vec::new(), 0);
        while first_row + 1 < offsets.len() {
            let first_entry = offsets[first_row] as usize;
            let fitting = offsets[first_row + 1..].partition_point(|&end| end as usize - first_entry <= most);
            let own = &offsets[first_row..=first_row + fitting.clamp(1, most)];
            let (mut skipped, mut left) = (first_entry, own[own.len() - 1] as usize - first_entry);
            let share = |part: &'_ Sparse| {
                let length = part.offsets[part.rows()] as usize;
                let (start, end) = (skipped.min(length), (skipped + left).min(length));
                (skipped, left) = (skipped - start, left - (end - start));
                start..end
            };
            let entries = Entries { shares: parts.iter().map(share).collect(), parts: Arc::clone(&parts) };
            segments.push(Segment {
                first_row,
                first_entry,
                shape: Shape::new(engine, own)?,
                offsets: engine.buffer_of(WHAT, own.to_vec())?,
                entries: engine.buffer_of(WHAT, entries)?,
            });
            first_row += own.len() - 1;
        }
        Ok(Self { columns: parts[0].columns, segments })
    }

    pub fn apply(&self, context: &mut Context, weights: Option<&Vector>, columns: usize, x: &Vector, y: &Vector) {
        let (b, weights) =
            weights.map_or((0, &context.shared.nothing), |weights| (weights.length / self.columns, &weights.buffer));
        let (guard, scalars, bytes) = (context.guard, &context.shared.scalars, x.bytes() + y.bytes());
        for &Segment { first_row, first_entry, shape, ref offsets, ref entries } in &self.segments {
            let (rows, x, y) = (shape.rows, &x.buffer, &y.buffer);
            shape.dispatch(context, columns, bytes + offsets.size + entries.size, |lanes, first_group| kernels::Map {
                b,
                weights,
                guard,
                rows,
                columns,
                lanes,
                first_group,
                first_row,
                first_entry,
                scalars,
                offsets,
                entries,
                x,
                y,
            });
        }
    }
}

impl Stencil {
    pub fn new(engine: &mut Engine, pattern: &Sparse) -> DeviceResult<Self> {
        let _headroom = headroom(8 * (pattern.offsets.len() + pattern.entries.len()));
        let structure: Vec<u32> =
            pattern.offsets.iter().copied().chain(pattern.entries.iter().map(|entry| entry.column)).collect();
        Ok(Self { shape: Shape::new(engine, &pattern.offsets)?, structure: engine.buffer_of(WHAT, structure)? })
    }

    pub fn jacobi(&self, context: &mut Context, damping: f32, columns: usize, vectors @ [values, b, ..]: [&Vector; 4]) {
        let (guard, scalars, rows, structure) =
            (context.guard, &context.shared.scalars, self.shape.rows, &self.structure);
        let bytes = structure.size + values.bytes() + 3 * b.bytes();
        let [values, b, x, y] = vectors.map(|vector| &vector.buffer);
        self.shape.dispatch(context, columns, bytes, |lanes, first_group| kernels::Jacobi {
            guard,
            rows,
            columns,
            lanes,
            first_group,
            damping,
            scalars,
            structure,
            values,
            b,
            x,
            y,
        });
    }

    pub fn invert(&self, context: &mut Context, values: &Vector, inverse: &Vector) {
        let (rows, epsilon, structure) = (self.shape.rows, values.float.epsilon(), &self.structure);
        let arguments = kernels::Invert { rows, epsilon, structure, values: &values.buffer, inverse: &inverse.buffer };
        context.dispatch(Types::all(values.float), 1, inverse.bytes(), arguments);
    }
}

pub(super) fn dense_product(context: &mut Context, vectors @ [matrix, x, _]: [&Vector; 3]) {
    let (guard, scalars, rows) = (context.guard, &context.shared.scalars, matrix.length.isqrt());
    let (shape, columns, bytes) =
        (Shape { rows, entries: matrix.length, longest_row: rows }, x.length / rows, matrix.bytes());
    let [matrix, x, y] = vectors.map(|vector| &vector.buffer);
    shape.dispatch(context, columns, bytes, |lanes, first_group| kernels::DenseProduct {
        guard,
        rows,
        columns,
        lanes,
        first_group,
        scalars,
        matrix,
        x,
        y,
    });
}
