//! A step's wells, packed for `shaders/wells.wgsl`.

use wgpu::Buffer;

use super::engine::{Dispatch, Engine, MAX_DISPATCH};
use super::matrix::Matrix;
use super::shader::{Float, Kernel, Shader};
use super::{Context, Vector};
use crate::backend::DeviceResult;
use crate::matrix::wells::{PreparedWell, WellSet};
use crate::plan::Groups;
use crate::workers::pieces;

const HEADER: usize = 8;

#[derive(Default)]
pub(super) struct Wells {
    count: usize,
    /// Those of the well that has most.
    levels: usize,
    /// The cell of each perforation, well by well.
    cells: Vec<u32>,
    /// Where each perforation's term goes, so that the terms of a cell lie together.
    terms_at: Vec<u32>,
    words: Growing,
    values: Growing,
    unknowns: Growing,
    terms: Growing,
    /// The true residual of each term's cell, which the host computes.
    perforated: Growing,
}

/// A buffer that is replaced only when the wells outgrow it.
#[derive(Default)]
struct Growing(Option<Buffer>);

impl Growing {
    fn reserve(&mut self, engine: &mut Engine, bytes: usize) -> DeviceResult<&Buffer> {
        if let Some(old) = self.0.take_if(|buffer| buffer.size() < bytes as u64) {
            engine.release(&old);
        }
        match &mut self.0 {
            Some(buffer) => Ok(buffer),
            empty => {
                Ok(empty.insert(engine.buffer("the wells", (2 * bytes).min(engine.gpu.binding_bytes()).max(bytes))?))
            }
        }
    }
}

impl Matrix {
    pub(super) async fn load_wells(&mut self, context: &mut Context, set: &WellSet, scale: f64) -> DeviceResult<()> {
        self.wells.count = 0;
        if set.wells.is_empty() {
            return Ok(());
        }
        let cells: Vec<u32> = set.wells.iter().flat_map(|well| &well.perforations).map(|&[_, cell]| cell).collect();
        if cells != self.wells.cells {
            self.place_terms(&mut context.engine, cells).await?;
        }
        let (wells, engine) = (&mut self.wells, &mut context.engine);
        let (words, unknowns) = pack(set, &wells.terms_at);
        let buffer = wells.words.reserve(engine, size_of_val(&words[..]))?;
        engine.write(buffer, 0, &words).await?;
        let (float, terms) = (context.real, wells.cells.len() * set.block_size);
        wells.unknowns.reserve(engine, unknowns * float.bytes())?;
        wells.terms.reserve(engine, terms * float.bytes())?;
        wells.perforated.reserve(engine, terms * size_of::<f64>())?;
        let buffer = wells.values.reserve(engine, set.wells.iter().map(value_count).sum::<usize>() * float.bytes())?;
        match float {
            Float::F32 => engine.write(buffer, 0, &values_of(set, scale, |value| value as f32)).await?,
            Float::F64 => engine.write(buffer, 0, &values_of(set, scale, |value| value)).await?,
        }
        let levels = |well: &PreparedWell| well.links.list.chunk_by(|a, b| a.level == b.level).count();
        (wells.count, wells.levels) = (set.wells.len(), set.wells.iter().map(levels).max().unwrap_or(0));
        Ok(())
    }

    /// Tells each row of the matrix where its terms lie.
    async fn place_terms(&mut self, engine: &mut Engine, cells: Vec<u32>) -> DeviceResult<()> {
        self.wells.cells.clear();
        let by_cell = Groups::new(self.pattern.rows(), cells.iter().copied().zip(0..));
        for segment in &self.segments {
            let offsets = &by_cell.offsets[segment.rows.start..=segment.rows.end];
            engine.write(&segment.structure, size_of_val(offsets), offsets).await?;
        }
        self.wells.terms_at.resize(cells.len(), 0);
        by_cell.items.iter().zip(0..).for_each(|(&perforation, term)| self.wells.terms_at[perforation as usize] = term);
        self.wells.cells = cells;
        Ok(())
    }
}

impl Wells {
    pub fn perforated(&self) -> Option<&Buffer> {
        self.perforated.0.as_ref().filter(|_| self.count > 0)
    }

    /// Queues the terms CᵀD⁻¹B x, and returns their buffer, if there are wells.
    pub fn apply(&self, context: &mut Context, block_size: usize, x: &Vector) -> Option<&Buffer> {
        let (words, values) = (self.words.0.as_ref().filter(|_| self.count > 0)?, self.values.0.as_ref()?);
        let (unknowns, terms) = (self.unknowns.0.as_ref()?, self.terms.0.as_ref()?);
        let phases = context.engine.gpu.between_barriers(self.levels + 2);
        for (phases, wells) in
            phases.flat_map(|phases| pieces(0..self.count, MAX_DISPATCH).map(move |wells| (phases.clone(), wells)))
        {
            context.engine.dispatch(Dispatch {
                shader: Shader::new(Kernel::Wells, x.float, context.wide).blocks(block_size),
                params: &[wells.start, phases.start, phases.end, self.levels + 1],
                reads: &[&context.state, words, values, &x.buffer],
                writes: &[unknowns, terms],
                groups: wells.len(),
                bytes: (words.size() + values.size()) as usize / 2,
            });
        }
        Some(terms)
    }
}

fn values_of<T>(set: &WellSet, scale: f64, round: impl Fn(f64) -> T) -> Vec<T> {
    let mut values = Vec::with_capacity(set.wells.iter().map(value_count).sum());
    for well in &set.wells {
        values.extend(well.gather.iter().map(|&value| round(value)));
        values.extend(well.scatter.iter().map(|&value| round(value * scale)));
        values.extend(well.links.blocks.iter().map(|&value| round(value)));
    }
    values
}

fn value_count(well: &PreparedWell) -> usize {
    well.gather.len() + well.scatter.len() + well.links.blocks.len()
}

/// The headers, and then each well's lists. Also returns the number of well unknowns.
fn pack(set: &WellSet, terms_at: &[u32]) -> (Vec<u32>, usize) {
    let mut words = vec![0; HEADER * set.wells.len()];
    let (mut unknowns, mut values, mut terms_at) = (0, 0, terms_at.iter());
    for (index, well) in set.wells.iter().enumerate() {
        let perforation_list = words.len();
        words.extend(
            well.perforations.iter().zip(&mut terms_at).flat_map(|(&[segment, cell], &term)| [segment, cell, term]),
        );
        words.extend(
            (0..=well.segments as u32).map(|segment| well.perforations.partition_point(|at| at[0] < segment) as u32),
        );
        let sources = words.len() as u32;
        words.extend(well.links.list.iter().map(|link| link.source));
        let (mut level_starts, mut first_link) = (Vec::new(), 0);
        for level in well.links.list.chunk_by(|a, b| a.level == b.level) {
            level_starts.push(words.len() as u32);
            for task in level.chunk_by(|a, b| a.target == b.target) {
                words.extend([task[0].target, first_link, first_link + task.len() as u32, sources]);
                first_link += task.len() as u32;
            }
        }
        let (levels, level_list) = (level_starts.len(), words.len());
        words.extend(level_starts.into_iter().chain([level_list as u32]));
        let header = [
            well.equations,
            well.segments,
            well.perforations.len(),
            levels,
            unknowns,
            values,
            perforation_list,
            level_list,
        ];
        words[index * HEADER..][..HEADER].copy_from_slice(&header.map(|word| word as u32));
        unknowns += well.segments * well.equations;
        values += value_count(well);
    }
    (words, unknowns)
}
