//! The first pass of Ruge and Stüben's splitting. Interpolation over distance two needs no second.
//!
//! Neighbouring ranks take turns, each going on from what those before have chosen. So the result is that of one
//! process which takes the rows in another order, and a border leaves no seam.

use super::level::{Level, append_ghost_rows};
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

/// A choice as it travels.
const UNKNOWN: u8 = 0;
const COARSE: u8 = 1;
const FINE: u8 = 2;

/// Whether each own row is coarse. `strong` gets the ghosts' rows too.
pub(super) fn coarse_points(strong: &mut Sparse, Level { rows, halo, .. }: &Level) -> Vec<bool> {
    append_ghost_rows(strong, (halo, rows.len()), &mut rows.clone());
    strong.resize(strong.columns);
    let mut splitting = Splitting::new(strong, rows.owned);
    let mut choices = vec![UNKNOWN; rows.len()];
    halo.decide_in_turn(&mut choices, |choices| {
        let chosen =
            |choice: u8| (rows.owned..rows.len()).filter(|&ghost| choices[ghost] == choice).collect::<Vec<_>>();
        chosen(FINE).into_iter().for_each(|ghost| splitting.make_fine(ghost));
        chosen(COARSE).into_iter().for_each(|ghost| splitting.make_coarse(ghost));
        splitting.finish();
        let own = choices.iter_mut().zip(&splitting.points[..rows.owned]);
        own.for_each(|(choice, &point)| *choice = if point == Point::Coarse { COARSE } else { FINE });
    });
    choices[..rows.owned].iter().map(|&choice| choice == COARSE).collect()
}

struct Splitting<'a> {
    strong: &'a Sparse,
    dependants: Sparse,
    owned: usize,
    points: Vec<Point>,
    queue: Queue,
}

impl<'a> Splitting<'a> {
    fn new(strong: &'a Sparse, owned: usize) -> Self {
        let (dependants, mut points) = (strong.transposed(strong.rows()), vec![Point::Fine; owned]);
        let mut queue = Queue { stacks: vec![Vec::new(); HIGHEST_MEASURE + 1], highest: 0 };
        for row in (0..owned).rev().filter(|&row| !dependants.row(row).is_empty()) {
            points[row] = Point::Undecided(dependants.row(row).len() as u32);
            queue.push(row as u32, dependants.row(row).len() as u32);
        }
        points.resize(strong.rows(), Point::Undecided(0));
        Self { strong, dependants, owned, points, queue }
    }

    /// Takes the own point with the highest measure as coarse, until none is left.
    fn finish(&mut self) {
        while let Some((row, rank)) = self.queue.pop() {
            match self.points[row as usize] {
                Point::Undecided(_) if row as usize >= self.owned => {}
                Point::Undecided(measure) if (measure as usize) < rank => self.queue.push(row, measure),
                Point::Undecided(_) => self.make_coarse(row as usize),
                _ => {}
            }
        }
    }

    /// Those that depend on it become fine.
    #[inline(always)]
    fn make_coarse(&mut self, row: usize) {
        self.points[row] = Point::Coarse;
        for at in self.dependants.range(row) {
            self.make_fine(self.dependants.entries[at].column as usize);
        }
        for other in self.strong.row(row) {
            if let Point::Undecided(measure) = &mut self.points[other.column as usize] {
                *measure = measure.saturating_sub(1);
            }
        }
    }

    /// Unless it is decided.
    #[inline(always)]
    fn make_fine(&mut self, row: usize) {
        let Point::Undecided(_) = self.points[row] else { return };
        self.points[row] = Point::Fine;
        for other in self.strong.row(row) {
            if let Point::Undecided(measure) = &mut self.points[other.column as usize] {
                *measure += 1;
                self.queue.push(other.column, *measure);
            }
        }
    }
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
