//! Incomplete factors on the device, in segments of whole tiles that each fit one binding.

use std::ops::Range;

use wgpu::Buffer;

use super::device::{Gpu, USUAL_TURNS};
use super::engine::{Dispatch, MAX_DISPATCH};
use super::matrix::Matrix;
use super::shader::{Float, GROUP, Kernel};
use super::{Context, Vector, spans};
use crate::backend::DeviceResult;
use crate::plan::{FactorPlan, Tile};
use crate::workers::pieces;

/// Marks a column in another tile, as in `shaders/ilu_apply.wgsl`.
const OUTSIDE: u32 = 1 << 31;

pub(crate) struct Factors {
    block_size: usize,
    is_coupled: bool,
    held: usize,
    pub(super) segments: Vec<Segment>,
    runs: Vec<Run>,
    /// The dispatches of a forward sweep.
    sweep: Vec<Leg>,
}

/// See `shaders/shared/tile.wgsl` for the layout.
pub(super) struct Segment {
    pub slots: Range<usize>,
    tile_range: Range<usize>,
    tiles: Buffer,
    rows: Buffer,
    columns: Buffer,
    sources: Buffer,
    updates: Buffer,
    pub values: Buffer,
}

/// Independent tiles of one segment.
struct Run {
    segment: usize,
    /// Counted in the segment.
    tiles: Range<usize>,
    /// The first segment that holds one of their pivots.
    first_pivots: usize,
    /// The dispatches of its factorisation.
    windows: Vec<Window>,
    /// A bound on a thread's loop turns in a sweep.
    sweep_turns: usize,
    bytes: usize,
}

/// Tiles of one segment, for one dispatch of `ilu_apply`.
struct Leg {
    segment: usize,
    tiles: Range<usize>,
    /// One workgroup takes them all, one after another.
    in_turn: bool,
    bytes: usize,
}

/// The share of a factorisation that one dispatch takes; see `shaders/ilu_factorise.wgsl`.
struct Window {
    levels: Range<usize>,
    tasks: Range<usize>,
}

/// For each level, the most that `count` gives for one of its rows.
fn most_in_each_level(tiles: &[Tile], count: impl Fn(&Tile, usize) -> usize) -> Vec<usize> {
    let mut most = vec![0; tiles.iter().map(Tile::level_count).max().unwrap_or(0) as usize];
    for tile in tiles {
        for (row, &level) in tile.levels.iter().enumerate() {
            most[level as usize] = most[level as usize].max(count(tile, row));
        }
    }
    most
}

fn windows(tiles: &[Tile], gpu: &Gpu) -> Vec<Window> {
    let tasks =
        |tile: &Tile, row| tile.updates_of(row).len() + 1 + tile.upper_slots(row).len() + tile.lower_slots(row).len();
    let (mut windows, mut turns): (Vec<Window>, _) = (Vec::new(), usize::MAX);
    for (level, tasks) in most_in_each_level(tiles, tasks).into_iter().enumerate() {
        turns = turns.saturating_add(tasks);
        match windows.last_mut() {
            Some(window) if turns <= USUAL_TURNS && gpu.honours_storage_barriers() => window.levels.end += 1,
            _ => {
                let shares = pieces(0..tasks.next_multiple_of(USUAL_TURNS), USUAL_TURNS);
                windows.extend(shares.map(|tasks| Window { levels: level..level + 1, tasks }));
                turns = tasks;
            }
        }
    }
    windows
}

/// All rows take their blocks from other tiles at once, and then those of their own tile level by level.
fn sweep_turns(tiles: &[Tile], held: usize) -> usize {
    let longest = |tile: &Tile, row| tile.lower_slots(row).len().max(tile.upper_slots(row).len());
    let lengths = most_in_each_level(tiles, longest);
    let inside: usize = lengths.iter().map(|length| 2 + length.min(&GROUP) / 2).sum();
    lengths.iter().max().map_or(0, |longest| longest / held) + inside
}

/// Joins the runs of a single tile, which saves their dispatches.
fn legs(runs: &[Run], is_coupled: bool, gpu: &Gpu) -> Vec<Leg> {
    let (mut legs, mut turns): (Vec<Leg>, _) = (Vec::new(), 0);
    for run in runs {
        let in_turn = is_coupled && run.tiles.len() == 1 && gpu.honours_storage_barriers();
        turns += run.sweep_turns;
        match legs.last_mut() {
            Some(leg) if in_turn && leg.in_turn && leg.segment == run.segment && turns <= USUAL_TURNS => {
                leg.tiles.end = run.tiles.end;
            }
            _ => {
                turns = run.sweep_turns;
                let bytes = if is_coupled { 0 } else { run.bytes };
                legs.push(Leg { segment: run.segment, tiles: run.tiles.clone(), in_turn, bytes });
            }
        }
    }
    legs
}

/// How many blocks a thread of `ilu_apply` holds in registers: enough for nine rows in ten, but not
/// so many that fewer workgroups fit the chip.
fn held_blocks(plan: &FactorPlan, real: Float) -> usize {
    let most = most_held(plan.block_size, real);
    let longest = |tile: &Tile, row| tile.lower_slots(row).len().max(tile.upper_slots(row).len());
    let longer = |held| {
        plan.tiles.iter().map(move |tile| (0..tile.levels.len()).filter(|&row| longest(tile, row) > held).count())
    };
    (1..most).find(|&held| longer(held).sum::<usize>() * 10 <= plan.cells.len()).unwrap_or(most)
}

pub(super) fn most_held(block_size: usize, real: Float) -> usize {
    (300 / (block_size * block_size * real.bytes())).clamp(1, 4)
}

impl Factors {
    pub(super) fn new(context: &mut Context, plan: &FactorPlan) -> DeviceResult<Self> {
        let block_bytes = plan.block_size.pow(2) * context.stored.bytes();
        let limit = context.engine.gpu.binding_bytes();
        let (mut segments, mut start, mut used) = (Vec::new(), 0, 0);
        for (index, tile) in plan.tiles.iter().enumerate() {
            let bytes = (tile.slots().len() * block_bytes)
                .max(tile.rows().len() * 24)
                .max(size_of_val(&tile.updates[..]) + tile.rows().len() * 8);
            if used + bytes > limit && index > start {
                segments.push(Segment::new(context, plan, start..index)?);
                (start, used) = (index, 0);
            }
            used += bytes;
        }
        segments.push(Segment::new(context, plan, start..plan.tiles.len())?);

        let (mut runs, held, gpu) = (Vec::new(), held_blocks(plan, context.real), &context.engine.gpu);
        for stage in &plan.stages {
            for (index, segment) in segments.iter().enumerate() {
                let all = &segment.tile_range;
                for part in pieces(stage.start.max(all.start)..stage.end.min(all.end), MAX_DISPATCH) {
                    let tiles = &plan.tiles[part.clone()];
                    let first_pivot =
                        tiles.iter().flat_map(|tile| &tile.updates).map(|update| update[2] as usize).min();
                    let bytes = |tile: &Tile| {
                        tile.slots().len() * (block_bytes + 4)
                            + tile.rows().len() * (12 + 2 * plan.block_size * context.real.bytes())
                    };
                    runs.push(Run {
                        segment: index,
                        tiles: part.start - all.start..part.end - all.start,
                        first_pivots: first_pivot
                            .map_or(index, |slot| segments.partition_point(|segment| segment.slots.end <= slot)),
                        windows: windows(tiles, gpu),
                        sweep_turns: gpu.check_turns("a row of the factors", sweep_turns(tiles, held))?,
                        bytes: tiles.iter().map(bytes).sum(),
                    });
                }
            }
        }
        Ok(Self {
            block_size: plan.block_size,
            is_coupled: plan.is_coupled(),
            held,
            segments,
            sweep: legs(&runs, plan.is_coupled(), gpu),
            runs,
        })
    }

    fn gather(&self, context: &mut Context, a: &Matrix) {
        for (segment, source) in
            self.segments.iter().flat_map(|segment| a.segments.iter().map(move |source| (segment, source)))
        {
            let length = segment.slots.len() * self.block_size.pow(2);
            let (span, groups) = spans(length);
            context.engine.dispatch(Dispatch {
                shader: context.storage_shader(Kernel::IluGather, self.block_size),
                params: &[length, span, source.entries.start, source.entries.end],
                reads: &[&segment.sources, &source.values],
                writes: &[&segment.values],
                groups,
                bytes: 2 * length * context.stored.bytes() / a.segments.len() + segment.slots.len() * 4,
            });
        }
    }

    /// Applies the updates of `run` whose pivots lie in `pivots`.
    fn eliminate(&self, context: &mut Context, run: &Run, pivots: Option<&Segment>, finish: bool) {
        let segment = &self.segments[run.segment];
        let are_own = pivots.is_some_and(|pivots| std::ptr::eq(pivots, segment));
        let slots = pivots.map_or(0..0, |pivots| pivots.slots.clone());
        let other = pivots.filter(|_| !are_own).map_or(&context.nothing, |pivots| &pivots.values);
        for Window { levels, tasks } in &run.windows {
            context.engine.dispatch(Dispatch {
                shader: context.storage_shader(Kernel::IluFactorise, self.block_size),
                params: &[
                    run.tiles.start,
                    slots.start,
                    slots.end,
                    are_own.into(),
                    finish.into(),
                    levels.start,
                    levels.end,
                    tasks.start,
                    tasks.end,
                ],
                reads: &[&segment.tiles, &segment.rows, &segment.updates, other],
                writes: &[&segment.values],
                groups: run.tiles.len(),
                bytes: 2 * run.bytes,
            });
        }
    }

    fn eliminate_with(&self, context: &mut Context, pivots: &Self) {
        for run in &self.runs {
            for source in run.first_pivots..=run.segment {
                self.eliminate(context, run, Some(&pivots.segments[source]), source == run.segment);
            }
        }
    }

    pub(super) fn factorise(&self, context: &mut Context, a: &Matrix) {
        self.gather(context, a);
        self.eliminate_with(context, self);
    }

    pub(super) fn sweep(&self, context: &mut Context, a: &Matrix, previous: Option<&Self>) {
        self.gather(context, a);
        match previous {
            Some(previous) => self.eliminate_with(context, previous),
            None => self.runs.iter().for_each(|run| self.eliminate(context, run, None, true)),
        }
    }

    pub(super) fn apply(&self, context: &mut Context, r: &Vector, z: &Vector) {
        let shader = context.matrix_shader(Kernel::IluApply, self.block_size).with([self.held, self.is_coupled.into()]);
        let backward = self.sweep.iter().rev().filter(|_| self.is_coupled).map(|leg| (leg, false));
        for (leg, forward) in self.sweep.iter().map(|leg| (leg, true)).chain(backward) {
            let segment = &self.segments[leg.segment];
            let (groups, in_turn) = if leg.in_turn { (1, leg.tiles.len()) } else { (leg.tiles.len(), 1) };
            context.engine.dispatch(Dispatch {
                shader,
                params: &[leg.tiles.start, forward.into(), in_turn],
                reads: &[&context.state, &segment.tiles, &segment.rows, &segment.columns, &segment.values, &r.buffer],
                writes: &[&z.buffer],
                groups,
                bytes: leg.bytes,
            });
        }
    }
}

impl Segment {
    fn new(context: &mut Context, plan: &FactorPlan, tile_range: Range<usize>) -> DeviceResult<Self> {
        const WHAT: &str = "a tile of the factors";
        let (engine, tiles) = (&mut context.engine, &plan.tiles[tile_range.clone()]);
        let (first, last) = (&tiles[0], &tiles[tiles.len() - 1]);
        let slots = first.first_slot..last.slots().end;
        let base = |tile: &Tile| (tile.first_slot - slots.start) as u32;
        let headers: Vec<[u32; 6]> = tiles
            .iter()
            .map(|tile| {
                let (rows, base) = (tile.levels.len(), base(tile));
                let levels = tile.level_count();
                [
                    (tile.first_row - first.first_row) as u32,
                    rows as u32,
                    levels,
                    base,
                    base + tile.lower[rows],
                    base + tile.upper[0],
                ]
            })
            .collect();
        let rows = engine.workers.map(tiles, |tile| {
            let row = |(row, &cell): (usize, &u32)| {
                [cell, tile.levels[row], base(tile) + tile.lower[row], base(tile) + tile.upper[row + 1]]
            };
            plan.cells[tile.rows()].iter().enumerate().flat_map(row).collect::<Vec<_>>()
        });
        let columns = engine.workers.map(tiles, |tile| {
            let inside = |position: u32| tile.rows().contains(&(position as usize));
            let column = |&[_, at]: &[u32; 2]| {
                if inside(at) { at - tile.first_row as u32 } else { OUTSIDE + plan.cells[at as usize] }
            };
            tile.links.iter().map(column).collect::<Vec<_>>()
        });
        let mut next = (last.rows().end - first.first_row + 1) as u32;
        let mut update_offsets = vec![next];
        for tile in tiles {
            update_offsets.extend(tile.update_offsets[1..].iter().map(|offset| next + 3 * offset));
            next += 3 * tile.updates.len() as u32;
        }
        let mut updates = engine.workers.map(tiles, |tile| {
            let in_segment =
                |&[target, left, right]: &[u32; 3]| [target - slots.start as u32, left - slots.start as u32, right];
            tile.updates.iter().flat_map(in_segment).collect::<Vec<_>>()
        });
        updates.insert(0, update_offsets);
        Ok(Self {
            tiles: engine.buffer_of(WHAT, &headers)?,
            rows: engine.buffer_of(WHAT, &rows)?,
            columns: engine.buffer_of(WHAT, &columns)?,
            sources: engine.buffer_of(WHAT, &tiles.iter().map(|tile| &tile.sources).collect::<Vec<_>>())?,
            updates: engine.buffer_of(WHAT, &updates)?,
            values: engine.buffer(WHAT, slots.len() * plan.block_size.pow(2) * context.stored.bytes())?,
            slots,
            tile_range,
        })
    }
}
