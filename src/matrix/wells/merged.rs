//! Neighbouring segments joined into one, so that inverting its block can pivot between them.

use std::collections::BTreeMap;

use super::form::Blocks;
use super::shape::Indexing;
use crate::host::Groups;

/// The same well with `run` segments in each. `blocks` are in the order of `given`, and so are those returned.
pub(super) fn merged(given: &Indexing, blocks: [&[f64]; 3], size: usize, run: usize) -> (Indexing, Blocks) {
    let (each, positions, [b, c, d]) = (given.equations, depth_first_positions(given), blocks);
    let (equations, segments) = (each * run, given.segments.div_ceil(run));
    let mut joined = BTreeMap::new();
    let mut add = |[row, column]: [usize; 2], block: &[f64]| {
        let place = [row, column].map(|position| (position / run) as u32);
        let sums = joined.entry(place).or_insert_with(|| vec![0.0; equations * equations]);
        for (line, values) in (row % run * each..).zip(block.chunks_exact(each)) {
            sums[line * equations + column % run * each..]
                .iter_mut()
                .zip(values)
                .for_each(|(sum, value)| *sum += value);
        }
    };
    for (place, block) in given.places.iter().zip(d.chunks_exact(each * each)) {
        add(place.map(|segment| positions[segment as usize]), block);
    }
    let identity: Vec<f64> = (0..each * each).map(|at| f64::from(at % (each + 1) == 0)).collect();
    (given.segments..segments * run).for_each(|padding| add([padding; 2], &identity));

    let widened = |blocks: &[f64]| {
        let (area, mut wide) = (each * size, vec![0.0; blocks.len() * run]);
        for (at, (block, &[segment, _])) in blocks.chunks_exact(area).zip(&given.perforations).enumerate() {
            wide[(at * run + positions[segment as usize] % run) * area..][..area].copy_from_slice(block);
        }
        wide
    };
    let perforations =
        given.perforations.iter().map(|&[segment, cell]| [(positions[segment as usize] / run) as u32, cell]);
    let places = joined.keys().copied().collect();
    (
        Indexing { equations, perforations: perforations.collect(), segments, places },
        Blocks { b: widened(b), c: widened(c), d: joined.into_values().flatten().collect() },
    )
}

/// In this order most segments follow a neighbour.
fn depth_first_positions(given: &Indexing) -> Vec<usize> {
    let pairs = given.places.iter().flat_map(|&[row, column]| [(row, column), (column, row)]);
    let (neighbours, mut positions) = (Groups::new(given.segments, pairs), vec![usize::MAX; given.segments]);
    let (mut stack, mut next): (Vec<u32>, _) = ((0..given.segments as u32).rev().collect(), 0..);
    while let Some(segment) = stack.pop() {
        if positions[segment as usize] == usize::MAX {
            positions[segment as usize] = next.next().unwrap_or_default();
            stack.extend(neighbours.get(segment as usize).iter().rev());
        }
    }
    positions
}
