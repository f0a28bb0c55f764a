//! One matrix as the kernel reads it: colour by colour, scalar by scalar, without its zeros.

use std::ops::Range;

use super::colours::Colours;
use super::layout::{Arrays, BLOCK, Block, Capacity};
use super::limits::{Limits, check, refuse};
use crate::matrix::Pattern;
use crate::model::DeviceResult;

/// Entries no larger than this are left out.
const NEGLIGIBLE: f64 = 1e-80;
/// Each colour's arrays are padded to whole lines.
const ENTRY_RUN: usize = 32;
const STEP_RUN: usize = 64;
const GATHER_RUN: usize = 16;
/// A step is a byte, and 255 has never been seen to work.
const LONGEST_STEP: usize = 254;

#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
pub(super) enum Part {
    A,
    L,
    /// Stored from the bottom row up.
    U,
}

/// A block of the pattern.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    pub entry: u32,
    /// The cell of its column.
    pub cell: u32,
    /// Where that cell's unknowns start in the colour's gather list.
    window: u16,
}

/// One step's numbers, with A ≈ (I + L)(D + U).
pub(super) trait Source: Sync {
    fn block(&self, part: Part, origin: Origin) -> Block;
    /// D⁻¹.
    fn inverse(&self, cell: u32) -> Block;
    /// Hears of a block that will soon be wanted.
    fn announce(&self, _: Part, _: Origin) {}
}

struct Colour {
    /// Counted in the stored order.
    rows: Range<usize>,
    /// The positions that its gather list names.
    gathered: Vec<u32>,
}

/// What the pattern decides.
pub(super) struct Stream {
    part: Part,
    limits: Limits,
    /// In the stored order, like the rows.
    colours: Vec<Colour>,
    cells: Vec<u32>,
    offsets: Vec<usize>,
    origins: Vec<Origin>,
}

impl Stream {
    pub fn new(part: Part, pattern: &Pattern, order: &Colours, limits: &Limits) -> DeviceResult<Self> {
        let mut stream = Self {
            part,
            limits: *limits,
            colours: Vec::new(),
            cells: Vec::new(),
            offsets: vec![0],
            origins: Vec::new(),
        };
        let blocks_of = |row: usize| {
            let entries = pattern.entries(order.cells[row] as usize);
            let mut blocks: Vec<_> = entries.map(|at| (order.position[pattern.columns[at] as usize], at)).collect();
            blocks.retain(|&(column, _)| match part {
                Part::A => true,
                Part::L => (column as usize) < row,
                Part::U => column as usize > row,
            });
            blocks.sort_unstable();
            blocks
        };
        let mut window = vec![None; pattern.rows()];
        for index in stream.stored(order.runs.len()) {
            let run = &order.runs[index];
            let rows: Vec<_> = run.clone().map(blocks_of).collect();
            // The kernel fetches L's list before the previous colour is done, and puts that colour's
            // results over the end of it.
            let forwarded = if part == Part::L && index > 0 { order.runs[index - 1].clone() } else { 0..0 };
            let columns = rows.iter().flatten().map(|&(column, _)| column as usize);
            let mut gathered = Vec::new();
            for column in columns.filter(|column| !forwarded.contains(column)).chain(forwarded.clone()) {
                window[column].get_or_insert_with(|| {
                    gathered.push(column as u32);
                    (BLOCK * (gathered.len() - 1)) as u16
                });
            }
            check("the number of rows in a colour", BLOCK * run.len(), limits.rows)?;
            check(format_args!("the number of columns in a colour of {part}"), BLOCK * gathered.len(), limits.columns)?;
            for row in stream.stored(run.len()) {
                stream.origins.extend(rows[row].iter().map(|&(column, entry)| Origin {
                    entry: entry as u32,
                    cell: pattern.columns[entry],
                    window: window[column as usize].expect("every column was listed"),
                }));
                stream.offsets.push(stream.origins.len());
                stream.cells.push(order.cells[run.start + row]);
            }
            gathered.iter().for_each(|&column| window[column as usize] = None);
            stream.colours.push(Colour { rows: stream.cells.len() - run.len()..stream.cells.len(), gathered });
        }
        Ok(stream)
    }

    /// `0..count` in the stored order.
    #[inline(always)]
    fn stored(&self, count: usize) -> impl Iterator<Item = usize> + use<> {
        let is_reversed = self.part == Part::U;
        (0..count).map(move |index| if is_reversed { count - 1 - index } else { index })
    }

    /// The cells of each colour, in the stored order.
    pub fn cells(&self) -> impl Iterator<Item = &[u32]> {
        self.colours.iter().map(|colour| &self.cells[colour.rows.clone()])
    }

    /// With no zero left out, and with the zeros that bridge long steps.
    fn most_entries(&self, colour: &Colour) -> usize {
        match self.offsets[colour.rows.end] - self.offsets[colour.rows.start] {
            0 => 0,
            blocks => BLOCK * BLOCK * blocks + BLOCK * colour.rows.len() / LONGEST_STEP,
        }
    }

    pub fn capacity(&self) -> Capacity {
        let padded = |run| self.colours.iter().map(|colour| self.most_entries(colour).next_multiple_of(run)).sum();
        let colours = self.colours.len();
        let gather = colours * self.limits.columns.next_multiple_of(GATHER_RUN);
        Capacity { entries: padded(ENTRY_RUN), steps: padded(STEP_RUN), gather, colours }
    }

    pub fn write_gather(&self, out: &mut [u32]) {
        let lists = self.colours.iter().flat_map(|Colour { gathered, .. }| {
            let length = BLOCK * gathered.len();
            let padded = (0..length.next_multiple_of(GATHER_RUN)).map(move |at| at.min(length - 1));
            padded.map(|at| BLOCK as u32 * gathered[at / BLOCK] + (at % BLOCK) as u32)
        });
        out.iter_mut().zip(lists).for_each(|(out, unknown)| *out = unknown);
    }

    /// Writes everything but the gather lists, and returns the number of entries.
    pub fn pack(&self, source: &impl Source, out: Arrays) -> DeviceResult<usize> {
        let (part, mut entries, mut steps) = (self.part, 0, 0);
        out.steps.fill(0);
        for (colour, table) in self.colours.iter().zip(out.table) {
            let (values, columns) = (&mut out.values[entries..], &mut out.columns[entries..]);
            let (filled_rows, count) = self.pack_colour(colour, source, values, columns, &mut out.steps[steps..])?;
            check(format_args!("the number of entries in a colour of {part}"), count, self.limits.colour_entries)?;
            if !values[..count].iter().fold(true, |all, value| all & value.is_finite()) {
                return refuse(format!("{part} has an entry that is not finite"));
            }
            *table = [filled_rows, BLOCK * colour.rows.len(), BLOCK * colour.gathered.len(), count].map(|n| n as u32);
            entries += count;
            steps += count.next_multiple_of(STEP_RUN);
        }
        check(format_args!("the number of entries in {part}"), entries, self.limits.entries)?;
        out.values[entries..].fill(0.0);
        out.columns[entries..].fill(0);
        Ok(entries)
    }

    /// Returns the number of rows with entries, and that of entries with the padding.
    fn pack_colour(
        &self,
        colour: &Colour,
        source: &impl Source,
        values: &mut [f64],
        columns: &mut [u16],
        steps: &mut [u8],
    ) -> DeviceResult<(usize, usize)> {
        const LOOK_AHEAD: usize = 24;
        let part = self.part;
        let check_row = |row: usize, entries: usize| {
            let what = format_args!("the number of entries in row {row} of {part}, with its padding,");
            check(what, entries, self.limits.row_entries)
        };
        let (mut count, mut filled_rows, mut step) = (0, 0, 0);
        // The last row with entries, and where they start.
        let mut last = (0, 0);
        let mut blocks = Vec::new();
        for row in colour.rows.clone() {
            blocks.clear();
            blocks.extend((self.offsets[row]..self.offsets[row + 1]).map(|at| {
                self.origins.get(at + LOOK_AHEAD).into_iter().for_each(|&later| source.announce(part, later));
                (source.block(part, self.origins[at]), self.origins[at].window)
            }));
            for line in self.stored(BLOCK) {
                let (mut start, scalar_row) = (count, BLOCK * self.cells[row] as usize + line);
                // Zeros come at random, so each entry is written and only the count depends on it.
                for (block, window) in &blocks {
                    for (offset, &value) in (0..).zip(&block[line]) {
                        (values[count], columns[count]) = (value, window + offset);
                        count += usize::from((value.abs() > NEGLIGIBLE) | value.is_nan());
                    }
                }
                step += 1;
                if count == start {
                    if part == Part::A {
                        return refuse(format!("row {scalar_row} is zero, and the FPGA needs an entry in each row"));
                    }
                    continue;
                }
                while step > LONGEST_STEP {
                    // A stored zero gives a row on the way an entry.
                    values.copy_within(start..count, start + 1);
                    columns.copy_within(start..count, start + 1);
                    (values[start], steps[start]) = (0.0, LONGEST_STEP as u8);
                    (start, count, filled_rows, step) = (start + 1, count + 1, filled_rows + 1, step - LONGEST_STEP);
                }
                if count - start > self.limits.row_entries {
                    check_row(scalar_row, count - start)?;
                }
                (steps[start], step, last) = (step as u8, 0, (scalar_row, start));
                filled_rows += 1;
            }
        }
        let padded = count.next_multiple_of(ENTRY_RUN);
        if let Some(&column) = columns[..count].last() {
            values[count..padded].fill(0.0);
            columns[count..padded].fill(column);
        }
        check_row(last.0, padded - last.1)?;
        Ok((filled_rows, padded))
    }
}
