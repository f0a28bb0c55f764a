//! A step's wells, packed for `shaders/wells.wgsl`.

use super::storage::Storage;

use super::context::{Context, Vector};
use super::engine::{Engine, MAX_DISPATCH};
use super::kernels;
use super::shader::Float;
use crate::host::{Groups, pieces};
use crate::matrix::wells::{PreparedWell, WellSet};
use crate::model::DeviceResult;

const HEADER: usize = 8;

#[derive(Default)]
pub(super) struct Wells {
    /// The cell of each perforation, well by well, once the matrix knows where their terms lie.
    cells: Vec<u32>,
    /// Where each perforation's term goes, so that the terms of a cell lie together.
    terms_at: Vec<u32>,
    shape: Shape,
}

/// All that the dispatches depend on. Buffers are replaced only when the wells outgrow them.
#[derive(Clone, Default, PartialEq)]
struct Shape {
    count: usize,
    /// Those of the well that has most.
    levels: usize,
    /// The words, the values, the unknowns, the terms, and the true residual of each term's cell.
    buffers: [Option<Storage>; 5],
}

fn perforated_cells(set: &WellSet) -> Vec<u32> {
    set.wells.iter().flat_map(|well| &well.perforations).map(|&[_, cell]| cell).collect()
}

impl Wells {
    /// Makes room for `set`. If its cells are new, returns where the terms of each row of the matrix start.
    pub fn reserve(
        &mut self,
        engine: &mut Engine,
        real: Float,
        set: &WellSet,
        rows: usize,
        reshaped: impl FnOnce(),
    ) -> DeviceResult<Option<Vec<u32>>> {
        let (cells, sum) =
            (perforated_cells(set), |count: fn(&PreparedWell) -> usize| set.wells.iter().map(count).sum::<usize>());
        let levels = |well: &PreparedWell| well.links.list.chunk_by(|a, b| a.level == b.level).count();
        let mut shape = Shape {
            count: set.wells.len(),
            levels: set.wells.iter().map(levels).max().unwrap_or(0),
            ..self.shape.clone()
        };
        let needed = [
            sum(|well| HEADER + 3 * well.perforations.len() + well.segments + 6 * well.links.list.len() + 2)
                * size_of::<u32>(),
            sum(value_count) * real.bytes(),
            sum(|well| well.segments * well.equations) * real.bytes(),
            cells.len() * set.block_size * real.bytes(),
            cells.len() * set.block_size * size_of::<f64>(),
        ];
        for (buffer, bytes) in shape.buffers.iter_mut().zip(needed) {
            if buffer.as_ref().map_or(0, |buffer| buffer.size) < bytes {
                buffer.iter().for_each(|old| engine.release(old));
                *buffer = Some(engine.buffer("the wells", (2 * bytes).min(engine.gpu.binding_bytes()).max(bytes))?);
            }
        }
        if shape != self.shape {
            self.shape = shape;
            reshaped();
        }
        if cells.is_empty() || cells == self.cells {
            return Ok(None);
        }
        self.cells.clear();
        let by_cell = Groups::new(rows, cells.iter().copied().zip(0..));
        self.terms_at.resize(cells.len(), 0);
        by_cell.items.iter().zip(0..).for_each(|(&perforation, term)| self.terms_at[perforation as usize] = term);
        Ok(Some(by_cell.offsets))
    }

    pub async fn load(&mut self, engine: &mut Engine, real: Float, set: &WellSet, scale: f64) -> DeviceResult<()> {
        let Some([words, values, ..]) = self.buffers() else { return Ok(()) };
        engine.write(words, 0, &pack(set, &self.terms_at)).await?;
        match real {
            Float::F32 => engine.write(values, 0, &values_of(set, scale, |value| value as f32)).await?,
            Float::F64 => engine.write(values, 0, &values_of(set, scale, |value| value)).await?,
        }
        self.cells = perforated_cells(set);
        Ok(())
    }

    /// Takes them from the host's `residual`.
    pub async fn load_perforated_rows(&self, engine: &mut Engine, set: &WellSet, residual: &[f64]) -> DeviceResult<()> {
        let Some(buffer) = self.perforated_rows() else { return Ok(()) };
        let of_cell = |&[cell, ..]: &[u32; 3]| &residual[cell as usize * set.block_size..][..set.block_size];
        engine.write(buffer, 0, &set.by_cell.iter().flat_map(of_cell).copied().collect::<Vec<_>>()).await
    }

    /// `None` without wells.
    fn buffers(&self) -> Option<[&Storage; 5]> {
        let [Some(a), Some(b), Some(c), Some(d), Some(e)] = &self.shape.buffers else { return None };
        (self.shape.count > 0).then_some([a, b, c, d, e])
    }

    pub fn perforated_rows(&self) -> Option<&Storage> {
        self.buffers().map(|[.., perforated]| perforated)
    }

    /// Dispatches the terms CᵀD⁻¹B x, and returns their buffer, if there are wells. x may hold `only` one unknown of each cell.
    pub fn apply(&self, context: &mut Context, b: usize, x: &Vector, only: Option<usize>) -> Option<&Storage> {
        let ([words, values, t, terms, _], last_phase) = (self.buffers()?, self.shape.levels + 1);
        let (stop, scalars, x) = (context.stop, &context.shared.scalars, &x.buffer);
        for phases in context.engine.gpu.between_barriers(last_phase + 1) {
            for wells in pieces(0..self.shape.count, MAX_DISPATCH) {
                let (first_well, first_phase, end_phase) = (wells.start, phases.start, phases.end);
                let arguments = kernels::Wells {
                    b,
                    stop,
                    first_well,
                    first_phase,
                    end_phase,
                    last_phase,
                    only: only.unwrap_or(b),
                    scalars,
                    words,
                    values,
                    x,
                    t,
                    terms,
                };
                context.dispatch(context.vector_types(), wells.len(), (words.size + values.size) / 2, arguments);
            }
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

/// The headers, and then each well's lists.
fn pack(set: &WellSet, terms_at: &[u32]) -> Vec<u32> {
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
    words
}
