//! Incomplete factors on the device, in segments of whole tiles that each fit one binding.

use std::ops::Range;

use super::adapter::{Gpu, USUAL_TURNS};
use super::context::{Context, Vector, spans};
use super::engine::{Engine, MAX_DISPATCH};
use super::matrix::Matrix;
use super::shader::{Float, GROUP, Types};
use super::storage::Storage;
use super::{kernels, pressure};
use crate::host::{headroom, pieces};
use crate::model::DeviceResult;
use crate::plan::{FactorPlan, Fill, Tile};

/// Marks a column in another tile, as in `shaders/ilu_apply.wgsl`.
const OUTSIDE: u32 = 1 << 31;

pub(super) struct Factors {
    block_size: usize,
    is_coupled: bool,
    /// Only the diagonal blocks change, and those of a tile fit its workgroup's memory.
    fits_workgroups: bool,
    held: usize,
    pub(super) segments: Vec<Segment>,
    waves: Vec<Wave>,
    /// The dispatches of a forward sweep.
    sweep: Vec<SweepPart>,
}

/// See `shaders/shared/tile.wgsl` for the layout.
pub(super) struct Segment {
    pub slots: Range<usize>,
    tile_range: Range<usize>,
    tiles: Storage,
    rows: Storage,
    columns: Storage,
    sources: Storage,
    updates: Storage,
    pub values: Storage,
}

/// The tiles of a wavefront that lie in one segment.
struct Wave {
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
struct SweepPart {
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

/// Joins the waves of a single tile, which saves their dispatches.
fn sweep_parts(waves: &[Wave], is_coupled: bool, gpu: &Gpu) -> Vec<SweepPart> {
    let (mut sweep_parts, mut turns): (Vec<SweepPart>, _) = (Vec::new(), 0);
    for wave in waves {
        let in_turn = is_coupled && wave.tiles.len() == 1 && gpu.honours_storage_barriers();
        turns += wave.sweep_turns;
        match sweep_parts.last_mut() {
            Some(part) if in_turn && part.in_turn && part.segment == wave.segment && turns <= USUAL_TURNS => {
                part.tiles.end = wave.tiles.end;
            }
            _ => {
                turns = wave.sweep_turns;
                let bytes = if is_coupled { 0 } else { wave.bytes };
                sweep_parts.push(SweepPart { segment: wave.segment, tiles: wave.tiles.clone(), in_turn, bytes });
            }
        }
    }
    sweep_parts
}

/// How many blocks a thread of `ilu_apply` holds in registers. A row with more holds up its level, and
/// with more registers fewer workgroups fit the chip. So it is enough for nine rows in ten, or for all
/// where the tiles are too few to fill a large GPU.
fn held_blocks(plan: &FactorPlan, real: Float) -> usize {
    const FEW_TILES: usize = 256;
    let most = kernels::most_held(plan.block_size, real);
    let allowed = if plan.tiles.len() <= FEW_TILES { 0 } else { plan.cells.len() / 10 };
    let longest = |tile: &Tile, row| tile.lower_slots(row).len().max(tile.upper_slots(row).len());
    let longer = |held| {
        plan.tiles.iter().map(move |tile| (0..tile.levels.len()).filter(|&row| longest(tile, row) > held).count())
    };
    (1..most).find(|&held| longer(held).sum::<usize>() <= allowed).unwrap_or(most)
}

impl Factors {
    pub(super) fn new(engine: &mut Engine, types: Types, plan: &FactorPlan) -> DeviceResult<Self> {
        let block_bytes = plan.block_size.pow(2) * types.stored.bytes();
        let limit = engine.gpu.binding_bytes();
        let (mut segments, mut start, mut used) = (Vec::new(), 0, 0);
        for (index, tile) in plan.tiles.iter().enumerate() {
            let bytes = (tile.slots().len() * block_bytes)
                .max(tile.rows().len() * 24)
                .max(size_of_val(&tile.updates[..]) + tile.rows().len() * 8);
            if used + bytes > limit && index > start {
                segments.push(Segment::new(engine, types, plan, start..index)?);
                (start, used) = (index, 0);
            }
            used += bytes;
        }
        segments.push(Segment::new(engine, types, plan, start..plan.tiles.len())?);

        let (mut waves, held, gpu) = (Vec::new(), held_blocks(plan, types.real), &engine.gpu);
        for wavefront in &plan.wavefronts {
            for (index, segment) in segments.iter().enumerate() {
                let all = &segment.tile_range;
                for part in pieces(wavefront.start.max(all.start)..wavefront.end.min(all.end), MAX_DISPATCH) {
                    let tiles = &plan.tiles[part.clone()];
                    let first_pivot =
                        tiles.iter().flat_map(|tile| &tile.updates).map(|update| update[2] as usize).min();
                    let bytes = |tile: &Tile| {
                        tile.slots().len() * (block_bytes + 4)
                            + tile.rows().len() * (12 + 2 * plan.block_size * types.real.bytes())
                    };
                    waves.push(Wave {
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
            fits_workgroups: plan.fill == Fill::Diagonal
                && !plan.is_coupled()
                && types.stored == Float::F32
                && plan.block_size <= kernels::LARGEST_SHARED_BLOCK,
            held,
            segments,
            sweep: sweep_parts(&waves, plan.is_coupled(), gpu),
            waves,
        })
    }

    /// The `pivots` are these factors themselves, other ones, or none.
    pub(super) fn factorise(&self, context: &mut Context, a: &Matrix, overlap: Option<&Matrix>, pivots: Option<&Self>) {
        if let ([matrix], None, Some(pivots)) = (&a.segments[..], overlap, pivots)
            && self.fits_workgroups
            && std::ptr::eq(pivots, self)
        {
            return self.waves.iter().for_each(|wave| self.factorise_in_workgroups(context, wave, &matrix.values));
        }
        self.gather(context, a, 0);
        overlap.into_iter().for_each(|overlap| self.gather(context, overlap, a.pattern.columns.len()));
        for wave in &self.waves {
            let Some(pivots) = pivots else {
                self.eliminate(context, wave, None, true);
                continue;
            };
            for source in wave.first_pivots..=wave.segment {
                self.eliminate(context, wave, Some(&pivots.segments[source]), source == wave.segment);
            }
        }
    }

    fn factorise_in_workgroups(&self, context: &mut Context, wave: &Wave, matrix: &Storage) {
        let Segment { tiles, rows, columns, updates, sources, values: factors, slots, .. } =
            &self.segments[wave.segment];
        let (b, first_tile, first_slot) = (self.block_size, wave.tiles.start, slots.start);
        let arguments = kernels::DiluFactorise {
            b,
            first_tile,
            first_slot,
            tiles,
            rows,
            columns,
            updates,
            sources,
            values: matrix,
            factors,
        };
        context.dispatch(Types::all(Float::F32), wave.tiles.len(), 2 * wave.bytes, arguments);
    }

    /// The sources count the blocks of `a` from `first`.
    fn gather(&self, context: &mut Context, a: &Matrix, first: usize) {
        let (b, stored) = (self.block_size, context.types.stored);
        for (segment, source) in
            self.segments.iter().flat_map(|segment| a.segments.iter().map(move |source| (segment, source)))
        {
            let length = segment.slots.len() * b * b;
            let ((span, groups), first_entry, end_entry) =
                (spans(length), first + source.entries.start, first + source.entries.end);
            let (sources, matrix, factors) = (&segment.sources, &source.values, &segment.values);
            let arguments = kernels::IluGather { b, length, span, first_entry, end_entry, sources, matrix, factors };
            let bytes = 2 * length * stored.bytes() / a.segments.len() + segment.slots.len() * 4;
            context.dispatch(Types::all(stored), groups, bytes, arguments);
        }
    }

    /// Applies the updates of `wave` whose pivots lie in `pivots`.
    fn eliminate(&self, context: &mut Context, wave: &Wave, pivots: Option<&Segment>, finish: bool) {
        let segment = &self.segments[wave.segment];
        let pivots_are_own = pivots.is_some_and(|pivots| std::ptr::eq(pivots, segment));
        let slots = pivots.map_or(0..0, |pivots| pivots.slots.clone());
        for Window { levels, tasks } in &wave.windows {
            let arguments = kernels::IluFactorise {
                b: self.block_size,
                first_tile: wave.tiles.start,
                first_pivot: slots.start,
                end_pivot: slots.end,
                pivots_are_own,
                finish,
                first_level: levels.start,
                end_level: levels.end,
                first_task: tasks.start,
                end_task: tasks.end,
                tiles: &segment.tiles,
                rows: &segment.rows,
                updates: &segment.updates,
                pivots: pivots.filter(|_| !pivots_are_own).map_or(&context.shared.nothing, |pivots| &pivots.values),
                values: &segment.values,
            };
            context.dispatch(Types::all(context.types.stored), wave.tiles.len(), 2 * wave.bytes, arguments);
        }
    }

    /// `plus` is an unknown, and what to add to it in each cell.
    pub(super) fn apply(&self, context: &mut Context, r: &Vector, plus: Option<(usize, &Vector)>, z: &Vector) {
        // Coupled tiles read each other's z, and must not find p in it.
        let fused = plus.filter(|_| !self.is_coupled);
        let backward = self.sweep.iter().rev().filter(|_| self.is_coupled).map(|part| (part, false));
        for (part, forward) in self.sweep.iter().map(|part| (part, true)).chain(backward) {
            let segment = &self.segments[part.segment];
            let (groups, in_turn) = if part.in_turn { (1, part.tiles.len()) } else { (part.tiles.len(), 1) };
            let arguments = kernels::IluApply {
                b: self.block_size,
                held: self.held,
                coupled: self.is_coupled.into(),
                guard: context.guard,
                first_tile: part.tiles.start,
                forward,
                in_turn,
                pressure: fused.map_or(self.block_size, |(unknown, _)| unknown),
                p: fused.map_or(&context.shared.nothing, |(_, p)| &p.buffer),
                scalars: &context.shared.scalars,
                tiles: &segment.tiles,
                rows: &segment.rows,
                columns: &segment.columns,
                values: &segment.values,
                r: &r.buffer,
                z: &z.buffer,
            };
            context.dispatch(context.types, groups, part.bytes, arguments);
        }
        plus.into_iter().filter(|_| self.is_coupled).for_each(|(unknown, p)| pressure::add(context, unknown, p, z));
    }
}

impl Segment {
    fn new(engine: &mut Engine, types: Types, plan: &FactorPlan, tile_range: Range<usize>) -> DeviceResult<Self> {
        const WHAT: &str = "a tile of the factors";
        let tiles = &plan.tiles[tile_range.clone()];
        let (first, last) = (&tiles[0], &tiles[tiles.len() - 1]);
        let slots = first.first_slot..last.slots().end;
        let _headroom = headroom(48 * slots.len() + 24 * tiles.iter().map(|tile| tile.updates.len()).sum::<usize>());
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
            tile.places.iter().map(column).collect::<Vec<_>>()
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
        let workers = engine.workers.clone();
        let joined = |parts: &[Vec<u32>]| workers.concat(&parts.iter().map(Vec::as_slice).collect::<Vec<_>>());
        Ok(Self {
            tiles: engine.buffer_of(WHAT, headers.concat())?,
            rows: engine.buffer_of(WHAT, joined(&rows))?,
            columns: engine.buffer_of(WHAT, joined(&columns))?,
            sources: engine
                .buffer_of(WHAT, workers.concat(&tiles.iter().map(|tile| &tile.sources[..]).collect::<Vec<_>>()))?,
            updates: engine.buffer_of(WHAT, joined(&updates))?,
            values: engine.buffer(WHAT, slots.len() * plan.block_size.pow(2) * types.stored.bytes())?,
            slots,
            tile_range,
        })
    }
}
