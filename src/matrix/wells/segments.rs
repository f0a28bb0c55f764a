//! Block LU of a multisegment well's D, in the form that one workgroup can apply.

use std::collections::{BTreeMap, BTreeSet};

use super::dense::{add_product, inverse, product};

/// For each segment, its blocks by column.
pub(super) type SparseRows = Vec<BTreeMap<usize, Vec<f64>>>;

/// `t[target] −= block · t[source]`. Links of one level are independent, apart from those with one target.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Link {
    pub level: u32,
    pub target: u32,
    pub source: u32,
}

/// By level and target, with a block for each.
#[derive(Default)]
pub(crate) struct Links {
    pub list: Vec<Link>,
    pub blocks: Vec<f64>,
}

/// D⁻¹ t is: multiply each segment of t by its `pivot_inverses` block, then apply the `links`.
pub(super) struct Factors {
    pub pivot_inverses: Vec<Vec<f64>>,
    pub links: Links,
}

impl Links {
    #[inline(always)]
    pub(super) fn apply(&self, size: usize, t: &mut [f64]) {
        // The usual sizes as constants, so that their loops unroll.
        match size {
            3 => self.apply_with(3, t),
            4 => self.apply_with(4, t),
            _ => self.apply_with(size, t),
        }
    }

    #[inline(always)]
    fn apply_with(&self, size: usize, t: &mut [f64]) {
        for (link, block) in self.list.iter().zip(self.blocks.chunks_exact(size * size)) {
            for (equation, row) in block.chunks_exact(size).enumerate() {
                let source = &t[link.source as usize * size..][..size];
                t[link.target as usize * size + equation] -= row.iter().zip(source).map(|(a, t)| a * t).sum::<f64>();
            }
        }
    }
}

/// `None` if D needs pivoting between segments, or is singular.
pub(super) fn factorise(d: &SparseRows, size: usize) -> Option<Factors> {
    let mut rows = d.clone();
    for (row, blocks) in d.iter().enumerate() {
        for other in blocks.keys().copied().chain([row]) {
            rows[other].entry(row).or_insert_with(|| vec![0.0; size * size]);
        }
    }
    let mut pivot_inverses = vec![Vec::new(); rows.len()];
    let mut lower: Vec<Vec<(usize, Vec<f64>)>> = vec![Vec::new(); rows.len()];
    let (mut level, mut links) = (vec![0; rows.len()], Vec::new());
    let mut backward = Vec::new();
    let mut left: BTreeSet<usize> = (0..rows.len()).collect();
    while !left.is_empty() {
        for pivot in independent_pivots(&rows, &left) {
            left.remove(&pivot);
            let mut upper = std::mem::take(&mut rows[pivot]);
            let pivot_inverse = inverse(&upper.remove(&pivot)?, size)?;
            upper.values_mut().for_each(|block| *block = product(&pivot_inverse, block, size));
            for &row in upper.keys() {
                let multiplier = rows[row].remove(&pivot)?;
                for (&column, block) in &upper {
                    let target = rows[row].entry(column).or_insert_with(|| vec![0.0; size * size]);
                    add_product(target, -1.0, &multiplier, block, size);
                }
                lower[row].push((pivot, multiplier));
                level[row] = level[row].max(level[pivot] + 1);
            }
            for (source, block) in std::mem::take(&mut lower[pivot]) {
                let block = product(&pivot_inverse, &block, size);
                links.push((Link { level: level[pivot], target: pivot as u32, source: source as u32 }, block));
            }
            backward.extend(upper.into_iter().map(|(source, block)| (pivot, source, block)));
            pivot_inverses[pivot] = pivot_inverse;
        }
    }
    let top = level.iter().max().copied().unwrap_or(0);
    links.extend(backward.into_iter().map(|(target, source, block)| {
        (Link { level: 2 * top - level[target], target: target as u32, source: source as u32 }, block)
    }));
    links.sort_by_key(|(link, _)| (link.level, link.target));
    let (list, blocks): (_, Vec<_>) = links.into_iter().unzip();
    let links = Links { list, blocks: blocks.concat() };
    let factors = Factors { pivot_inverses, links };
    is_accurate(d, &factors, size).then_some(factors)
}

/// Unconnected segments with few neighbours. Taking every other segment of a chain, and not just
/// its end, gives a well of n segments log n levels instead of n.
fn independent_pivots(rows: &SparseRows, left: &BTreeSet<usize>) -> Vec<usize> {
    let fewest = left.iter().map(|&row| rows[row].len()).min().unwrap_or(0);
    let mut taken = BTreeSet::new();
    // From the far end, since the top segment's own block often needs the others to be regular.
    for &row in left.iter().rev() {
        let waits = row == 0 && left.len() > 1;
        if !waits && rows[row].len() <= fewest + 1 && !rows[row].keys().any(|other| taken.contains(other)) {
            taken.insert(row);
        }
    }
    if taken.is_empty() { left.last().into_iter().copied().collect() } else { taken.into_iter().collect() }
}

/// Whether a trial solve leaves a residual of rounding size in every equation. The true residual
/// rests on these factors, so a bad pivot must not go unseen.
fn is_accurate(d: &SparseRows, factors: &Factors, size: usize) -> bool {
    // D x, and the magnitude of each equation's terms.
    let multiply = |x: &[f64]| {
        let mut sums = vec![[0.0; 2]; x.len()];
        for (blocks, sums) in d.iter().zip(sums.chunks_exact_mut(size)) {
            for (column, block) in blocks {
                for ([sum, magnitude], row) in sums.iter_mut().zip(block.chunks_exact(size)) {
                    for term in row.iter().zip(&x[column * size..]).map(|(a, x)| a * x) {
                        (*sum, *magnitude) = (*sum + term, *magnitude + term.abs());
                    }
                }
            }
        }
        sums
    };
    let trial: Vec<f64> = (0..d.len() * size).map(|index| 1.0 + (index as f64).sin() / 2.0).collect();
    let (rhs, scales): (Vec<f64>, Vec<f64>) = multiply(&trial).into_iter().map(<(f64, f64)>::from).unzip();
    let pivots = factors.pivot_inverses.iter().zip(rhs.chunks_exact(size));
    let mut solution: Vec<f64> = pivots.flat_map(|(pivot, rhs)| product(pivot, rhs, 1)).collect();
    factors.links.apply(size, &mut solution);
    multiply(&solution)
        .iter()
        .zip(&rhs)
        .zip(&scales)
        .all(|(([found, _], rhs), scale)| (found - rhs).abs() <= 1e-12 * scale)
}
