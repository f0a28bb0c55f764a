//! The first pass of Ruge and Stüben's splitting. Interpolation over distance two needs no second.

use crate::matrix::Sparse;

/// Points that would serve more rows than this are equally good.
const HIGHEST_MEASURE: usize = 63;

#[derive(Clone, Copy, PartialEq)]
enum Point {
    /// With the number of undecided rows that depend on it, and twice that of the fine ones.
    Undecided(u32),
    Coarse,
    Fine,
}

/// Takes the point with the highest measure as coarse, and those that depend on it as fine, until none is left.
pub(super) fn coarse_points(strong: &Sparse) -> Vec<bool> {
    let dependants = strong.transposed();
    let mut points = vec![Point::Fine; strong.rows()];
    let mut queue = Queue { stacks: vec![Vec::new(); HIGHEST_MEASURE + 1], highest: 0 };
    for row in (0..strong.rows()).rev().filter(|&row| !dependants.row(row).is_empty()) {
        points[row] = Point::Undecided(dependants.row(row).len() as u32);
        queue.push(row as u32, dependants.row(row).len() as u32);
    }
    while let Some((row, rank)) = queue.pop() {
        let Point::Undecided(measure) = points[row as usize] else { continue };
        if (measure as usize) < rank {
            queue.push(row, measure);
            continue;
        }
        points[row as usize] = Point::Coarse;
        for dependant in dependants.row(row as usize).iter().map(|entry| entry.column as usize) {
            if let Point::Undecided(_) = points[dependant] {
                points[dependant] = Point::Fine;
                for other in strong.row(dependant) {
                    if let Point::Undecided(measure) = &mut points[other.column as usize] {
                        *measure += 1;
                        queue.push(other.column, *measure);
                    }
                }
            }
        }
        for other in strong.row(row as usize) {
            if let Point::Undecided(measure) = &mut points[other.column as usize] {
                *measure = measure.saturating_sub(1);
            }
        }
    }
    points.into_iter().map(|point| point == Point::Coarse).collect()
}

/// A stack of rows for each measure. A row whose measure changes stays where it was, and is checked when it comes up.
struct Queue {
    stacks: Vec<Vec<u32>>,
    highest: usize,
}

impl Queue {
    fn push(&mut self, row: u32, measure: u32) {
        let rank = HIGHEST_MEASURE.min(measure as usize);
        self.stacks[rank].push(row);
        self.highest = self.highest.max(rank);
    }

    fn pop(&mut self) -> Option<(u32, usize)> {
        while self.stacks[self.highest].is_empty() {
            self.highest = self.highest.checked_sub(1)?;
        }
        Some((self.stacks[self.highest].pop()?, self.highest))
    }
}
