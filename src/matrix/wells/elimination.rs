//! The order in which a well's segments are eliminated. It follows from the pattern of D alone.

use std::collections::BTreeMap;

use crate::host::Groups;

/// This bounds their list to 200 MB. A tree of n segments needs 4 n.
const MOST_UPDATES: usize = 1 << 24;

/// `t[target] −= block · t[source]`. Links of one level are independent, apart from those with one target.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Link {
    pub level: u32,
    pub target: u32,
    pub source: u32,
}

/// The factors have a slot for each segment's pivot, and then one for each link.
pub(crate) struct Elimination {
    pub segments: usize,
    /// By level and target.
    pub links: Vec<Link>,
    /// That of each given block.
    pub(super) slots: Vec<u32>,
    /// The links that each segment is the target of.
    pub(super) links_to: Groups,
    /// Each segment in its turn, with the end of its updates.
    pub(super) pivots: Vec<[u32; 2]>,
    /// Slots `[target, left, right]`: target −= left · right.
    pub(super) updates: Vec<[u32; 3]>,
}

/// What is left of D: each segment's neighbours, with the slots that they were first given.
struct Graph {
    rows: Vec<BTreeMap<u32, u32>>,
    /// Their levels are found later.
    links: Vec<Link>,
    /// Those whose own block is singular until a neighbour has been eliminated.
    is_waiting: Vec<bool>,
}

impl Graph {
    fn slot(&mut self, target: u32, source: u32) -> u32 {
        if target == source {
            return target;
        }
        let next = (self.rows.len() + self.links.len()) as u32;
        *self.rows[target as usize].entry(source).or_insert_with(|| {
            self.links.push(Link { level: 0, target, source });
            next
        })
    }

    /// Takes from `left` unconnected segments with few neighbours. Taking every other segment of a chain, and
    /// not just its end, gives a well of n segments log n levels instead of n.
    fn take_pivots(&self, left: &mut Vec<u32>, is_taken: &mut [bool]) -> Vec<u32> {
        let mut degrees: Vec<_> = left.iter().map(|&row| self.rows[row as usize].len()).collect();
        let median = *degrees.select_nth_unstable(left.len() / 2).1;
        let is_free = |&mut row: &mut u32| {
            let neighbours = &self.rows[row as usize];
            // The top segment's own block often needs the others to be regular.
            let is_due = row > 0 && !self.is_waiting[row as usize] && neighbours.len() <= median.max(2);
            is_taken[row as usize] = is_due && !neighbours.keys().any(|&other| is_taken[other as usize]);
            is_taken[row as usize]
        };
        let free: Vec<u32> = left.extract_if(.., is_free).collect();
        if !free.is_empty() {
            return free;
        }
        let ready = left.iter().position(|&row| !self.is_waiting[row as usize]);
        vec![left.remove(ready.unwrap_or(0))]
    }
}

impl Elimination {
    /// `places` are the row and column of each block. `None` if they fill in too far.
    pub(super) fn new(segments: usize, places: &[[u32; 2]], is_waiting: Vec<bool>) -> Option<Self> {
        let mut graph = Graph { rows: vec![BTreeMap::new(); segments], links: Vec::new(), is_waiting };
        let mut slots: Vec<u32> = places.iter().map(|&[row, column]| graph.slot(row, column)).collect();
        places.iter().for_each(|&[row, column]| _ = graph.slot(column, row));
        let (mut left, mut is_taken): (Vec<u32>, _) = ((0..segments as u32).rev().collect(), vec![false; segments]);
        let (mut pivots, mut updates, mut levels) = (Vec::new(), Vec::new(), vec![0; segments]);
        while !left.is_empty() {
            for pivot in graph.take_pivots(&mut left, &mut is_taken) {
                let upper = std::mem::take(&mut graph.rows[pivot as usize]);
                if updates.len().saturating_add(upper.len().saturating_pow(2)) > MOST_UPDATES {
                    return None;
                }
                for &row in upper.keys() {
                    graph.is_waiting[row as usize] = false;
                    let left = graph.rows[row as usize].remove(&pivot)?;
                    updates.extend(upper.iter().map(|(&column, &right)| [graph.slot(row, column), left, right]));
                    levels[row as usize] = levels[row as usize].max(levels[pivot as usize] + 1);
                }
                pivots.push([pivot, updates.len() as u32]);
            }
        }

        let top = levels.iter().max().copied().unwrap_or(0);
        let mut links: Vec<(Link, usize)> = graph.links.into_iter().zip(segments..).collect();
        for (link, _) in &mut links {
            let [target, source] = [link.target, link.source].map(|segment| levels[segment as usize]);
            link.level = if source < target { target } else { 2 * top - target };
        }
        links.sort_by_key(|(link, _)| (link.level, link.target));
        let mut sorted: Vec<u32> = (0..(segments + links.len()) as u32).collect();
        links.iter().zip(segments as u32..).for_each(|(&(_, first_slot), slot)| sorted[first_slot] = slot);
        slots.iter_mut().chain(updates.as_flattened_mut()).for_each(|slot| *slot = sorted[*slot as usize]);
        let links: Vec<Link> = links.into_iter().map(|(link, _)| link).collect();
        let links_to = Groups::new(segments, links.iter().map(|link| link.target).zip(0..));
        Some(Self { segments, links, slots, links_to, pivots, updates })
    }
}
