//! A step's wells, packed for `shaders/wells.wgsl`.

use std::sync::Arc;

use super::context::{Context, Vector, spans};
use super::engine::{Engine, MAX_DISPATCH};
use super::kernels;
use super::shader::Float;
use super::storage::Storage;
use crate::host::pieces;
use crate::matrix::wells::{Layout, LumpedWells, PreparedWell, WellSet};
use crate::model::DeviceResult;

const HEADER: usize = 8;

#[derive(Default)]
pub(super) struct Wells {
    /// The one that the device has.
    layout: Option<Arc<Layout>>,
    /// The last set is freed here, when the device is busy.
    loaded: Arc<WellSet>,
    dispatches: Dispatches,
}

/// All that the dispatches depend on. Buffers are replaced only when the wells outgrow them.
#[derive(Clone, Default, PartialEq)]
struct Dispatches {
    count: usize,
    perforations: usize,
    /// Those of the well that has most.
    levels: usize,
    /// Each well's unknowns fit in a workgroup's memory.
    are_short: bool,
    /// The words, the values, the unknowns, the terms, and the true residual of each term's cell.
    buffers: [Option<Storage>; 5],
}

impl Wells {
    pub fn has_layout_of(&self, set: &WellSet) -> bool {
        self.layout.as_ref().is_some_and(|own| Arc::ptr_eq(own, &set.layout))
    }

    /// `reshaped` is called if the dispatches are no longer the same.
    pub async fn load_layout(
        &mut self,
        engine: &mut Engine,
        real: Float,
        set: &WellSet,
        reshaped: impl FnOnce(),
    ) -> DeviceResult<()> {
        if !self.has_layout_of(set) {
            self.layout = None;
            let words = pack(set);
            self.reserve(engine, real, set, words.len(), reshaped)?;
            if let Some([buffer, ..]) = self.buffers() {
                engine.write(buffer, 0, &words).await?;
            }
            self.layout = Some(Arc::clone(&set.layout));
        }
        Ok(())
    }

    pub async fn load_values(
        &mut self,
        engine: &mut Engine,
        real: Float,
        wells: &LumpedWells,
        scale: f64,
    ) -> DeviceResult<()> {
        assert!(self.has_layout_of(&wells.set), "wells come after their layout");
        self.loaded = Arc::clone(&wells.set);
        let Some([_, values, ..]) = self.buffers() else { return Ok(()) };
        let mut parts = Vec::with_capacity(4 * wells.set.wells.len());
        for well in &wells.set.wells {
            // Without a pressure, nothing reads what stands in the place of the row sums.
            let sums = wells.pressure.map_or(&well.gather[..term_count(well)], |_| well.row_sums(wells.pressure));
            parts.extend([
                (&well.gather[..], 1.0),
                (&well.scatter, scale),
                (sums, scale),
                (well.factors.links(&well.shape), 1.0),
            ]);
        }
        engine.write_scaled(values, real, parts).await
    }

    fn reserve(
        &mut self,
        engine: &mut Engine,
        real: Float,
        set: &WellSet,
        words: usize,
        reshaped: impl FnOnce(),
    ) -> DeviceResult<()> {
        let (perforations, sum) =
            (set.layout.by_cell.len(), |count: fn(&PreparedWell) -> usize| set.wells.iter().map(count).sum::<usize>());
        let levels =
            set.wells.iter().map(|well| well.shape.elimination.links.chunk_by(|a, b| a.level == b.level).count());
        let (terms, levels) = ((perforations + set.layout.in_ghosts.len()) * set.block_size, levels.max().unwrap_or(0));
        let are_short = set.wells.iter().all(|well| well.shape.unknowns() <= kernels::SHORT_WELL);
        let mut dispatches =
            Dispatches { count: set.wells.len(), perforations, levels, are_short, ..self.dispatches.clone() };
        let needed = [
            words * size_of::<u32>(),
            sum(value_count) * real.bytes(),
            sum(|well| well.shape.unknowns()) * real.bytes(),
            terms * real.bytes(),
            terms * size_of::<f64>(),
        ];
        for (buffer, bytes) in dispatches.buffers.iter_mut().zip(needed) {
            if buffer.as_ref().map_or(0, |buffer| buffer.size) < bytes {
                buffer.iter().for_each(|old| engine.release(old));
                *buffer = Some(engine.buffer("the wells", (2 * bytes).min(engine.gpu.binding_bytes()).max(bytes))?);
            }
        }
        if dispatches != self.dispatches {
            self.dispatches = dispatches;
            reshaped();
        }
        Ok(())
    }

    /// Takes them from the host's `residual`.
    pub async fn load_perforated_rows(&self, engine: &mut Engine, set: &WellSet, residual: &[f64]) -> DeviceResult<()> {
        let Some(buffer) = self.perforated_rows() else { return Ok(()) };
        let of_cell = |&[cell, ..]: &[u32; 3]| &residual[cell as usize * set.block_size..][..set.block_size];
        engine.write(buffer, 0, &set.layout.by_cell.iter().flat_map(of_cell).copied().collect::<Vec<_>>()).await
    }

    /// `None` without wells.
    fn buffers(&self) -> Option<[&Storage; 5]> {
        let [Some(a), Some(b), Some(c), Some(d), Some(e)] = &self.dispatches.buffers else { return None };
        (self.dispatches.count > 0).then_some([a, b, c, d, e])
    }

    pub fn perforated_rows(&self) -> Option<&Storage> {
        self.buffers().map(|[.., perforated]| perforated)
    }

    pub fn are_present(&self) -> bool {
        self.dispatches.count > 0
    }

    /// Dispatches the terms CᵀD⁻¹B x, with `pressure` in difference form. Returns their buffer, if there are wells.
    /// `is_pressure` says that x holds nothing else.
    pub fn apply(
        &self,
        context: &mut Context,
        b: usize,
        pressure: Option<usize>,
        x: &Vector,
        is_pressure: bool,
    ) -> Option<&Storage> {
        let ([words, values, t, terms, _], last_phase) = (self.buffers()?, self.dispatches.levels + 1);
        let (guard, scalars, x) = (context.guard, &context.shared.scalars, &x.buffer);
        let (are_short, all) = (self.dispatches.are_short, last_phase + 1);
        for phases in if are_short {
            pieces(0..all, all).collect::<Vec<_>>()
        } else {
            context.engine.gpu.between_barriers(all).collect()
        } {
            for wells in pieces(0..self.dispatches.count, MAX_DISPATCH) {
                let (first_well, first_phase, end_phase) = (wells.start, phases.start, phases.end);
                let arguments = kernels::Wells {
                    b,
                    short_well: if are_short { kernels::SHORT_WELL } else { 1 },
                    guard,
                    first_well,
                    first_phase,
                    end_phase,
                    last_phase,
                    pressure: pressure.unwrap_or(b),
                    is_pressure,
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

    /// y = y + Σ CᵀD⁻¹B y.
    pub fn add_terms(&self, context: &mut Context, block_size: usize, y: &Vector) {
        let (Some(terms), Some([words, ..])) = (self.apply(context, block_size, None, y, false), self.buffers()) else {
            return;
        };
        let (guard, scalars, length) =
            (context.guard, &context.shared.scalars, self.dispatches.perforations * block_size);
        let ((span, groups), cells) = (spans(length), HEADER * self.dispatches.count);
        let arguments =
            kernels::AddWellTerms { guard, length, span, block_size, cells, scalars, words, terms, y: &y.buffer };
        context.dispatch(context.vector_types(), groups, 3 * length * y.float.bytes(), arguments);
    }
}

fn term_count(well: &PreparedWell) -> usize {
    well.scatter.len() / well.shape.equations()
}

fn value_count(well: &PreparedWell) -> usize {
    well.gather.len() + well.scatter.len() + term_count(well) + well.factors.links(&well.shape).len()
}

/// The headers, the cell of each term, and then each well's lists. The terms of a cell lie together, and those
/// of ghosts last.
fn pack(set: &WellSet) -> Vec<u32> {
    let mut words = vec![0; HEADER * set.wells.len()];
    let mut terms: Vec<_> = set.wells.iter().map(|well| vec![0; well.shape.perforations.len()]).collect();
    for (&[cell, well, perforation], term) in set.layout.by_cell.iter().chain(&set.layout.in_ghosts).zip(0..) {
        terms[well as usize][perforation as usize] = term;
        words.push(cell);
    }
    let (mut unknowns, mut values) = (0, 0);
    for (index, (well, terms)) in set.wells.iter().zip(terms).enumerate() {
        let (perforations, elimination, perforation_list) =
            (&well.shape.perforations, &well.shape.elimination, words.len());
        words.extend(perforations.iter().zip(terms).flat_map(|(&[segment, cell], term)| [segment, cell, term]));
        words.extend(
            (0..=elimination.segments as u32).map(|segment| perforations.partition_point(|at| at[0] < segment) as u32),
        );
        let sources = words.len() as u32;
        words.extend(elimination.links.iter().map(|link| link.source));
        let (mut level_starts, mut first_link) = (Vec::new(), 0);
        for level in elimination.links.chunk_by(|a, b| a.level == b.level) {
            level_starts.push(words.len() as u32);
            for task in level.chunk_by(|a, b| a.target == b.target) {
                words.extend([task[0].target, first_link, first_link + task.len() as u32, sources]);
                first_link += task.len() as u32;
            }
        }
        let (levels, level_list) = (level_starts.len(), words.len());
        words.extend(level_starts.into_iter().chain([level_list as u32]));
        let (equations, segments) = (well.shape.equations(), elimination.segments);
        let header = [equations, segments, perforations.len(), levels, unknowns, values, perforation_list, level_list];
        words[index * HEADER..][..HEADER].copy_from_slice(&header.map(|word| word as u32));
        unknowns += well.shape.unknowns();
        values += value_count(well);
    }
    words
}
