//! The card's order of the rows: colours, each a run of rows that do not depend on each other.

use std::ops::Range;

use super::layout::BLOCK;
use super::limits::{self, Limits};
use crate::matrix::Pattern;
use crate::model::DeviceResult;
use crate::plan::positions;

pub(super) struct Colours {
    /// The cell at each position.
    pub cells: Vec<u32>,
    pub position: Vec<u32>,
    /// The positions of each colour.
    pub runs: Vec<Range<usize>>,
}

impl Colours {
    /// Cuts independent `sets` of cells into colours that fit the card, which changes no factor.
    pub fn new<'a>(pattern: &Pattern, sets: impl Iterator<Item = &'a [u32]>, limits: &Limits) -> DeviceResult<Self> {
        let sets: Vec<_> = sets.collect();
        let cells = sets.concat();
        let mut colours = Self { position: positions(&cells), cells, runs: Vec::new() };
        // Colours that would hold their blocks even without a zero suit every later step. If that
        // makes too many, each step must show that it has zeros enough.
        for most_blocks in [limits.colour_entries / BLOCK.pow(2), usize::MAX] {
            colours.runs = colours.cut(pattern, &sets, limits, most_blocks);
            if colours.runs.len() <= limits.colours {
                break;
            }
        }
        limits::check("the number of colours", colours.runs.len(), limits.colours)?;
        Ok(colours)
    }

    fn cut(&self, pattern: &Pattern, sets: &[&[u32]], limits: &Limits, most_blocks: usize) -> Vec<Range<usize>> {
        let mut runs: Vec<Range<usize>> = Vec::new();
        // The start of the last colour that had each column.
        let mut listed_by = vec![usize::MAX; self.cells.len()];
        let (mut start, mut set_end) = (0, 0);
        for set in sets {
            set_end += set.len();
            while start < set_end {
                let previous = runs.last().map_or(0..0, Range::clone);
                // U's columns are among A's, but L also lists the whole colour before.
                let (mut blocks, mut columns, mut lower) = (0, 0, previous.len());
                let fitting = self.cells[start..set_end].iter().take(limits.rows / BLOCK).take_while(|&&cell| {
                    for &column in &pattern.columns[pattern.entries(cell as usize)] {
                        let column = self.position[column as usize] as usize;
                        let is_new = std::mem::replace(&mut listed_by[column], start) != start;
                        blocks += 1;
                        columns += usize::from(is_new);
                        lower += usize::from(is_new && column < previous.start);
                    }
                    blocks <= most_blocks && BLOCK * columns.max(lower) <= limits.columns
                });
                // A row that does not fit even alone is refused later, by the limit that it breaks.
                let end = start + fitting.count().max(1);
                runs.push(start..end);
                start = end;
            }
        }
        runs
    }
}
