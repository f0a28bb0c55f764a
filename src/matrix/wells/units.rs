//! Takes the units out of a well's own unknowns. Scaling them by powers of two changes none of its terms.

use super::dense::with_usual_size;
use super::shape::Shape;
use crate::matrix::rounding::unit_scale;

/// Each evens out the unknowns of one more neighbour.
pub(super) const EQUILIBRATIONS: usize = 3;

/// `scales` gives those of a segment's unknowns.
#[inline(always)]
pub(super) fn scale_unknowns<'a>(
    shape: &Shape,
    size: usize,
    scales: impl Fn(usize) -> &'a [f64],
    [c, d]: [&mut [f64]; 2],
) {
    let equations = shape.equations();
    with_usual_size!(equations => {
        for (&[_, column], block) in shape.given.places.iter().zip(d.chunks_exact_mut(equations * equations)) {
            let scales = &scales(column as usize)[..equations];
            block.chunks_exact_mut(equations).for_each(|row| row.iter_mut().zip(scales).for_each(|(value, scale)| *value *= scale));
        }
        for (&[segment, _], block) in shape.perforations.iter().zip(c.chunks_exact_mut(equations * size)) {
            for (row, scale) in block.chunks_exact_mut(size).zip(scales(segment as usize)) {
                row.iter_mut().for_each(|value| *value *= scale);
            }
        }
    })
}

/// For each unknown: what makes its largest entry as large as the largest in that entry's row.
pub(super) fn equilibrating_scales(shape: &Shape, d: &[f64]) -> Vec<f64> {
    let size = shape.equations();
    let entries = shape.given.places.iter().zip(d.chunks_exact(size * size)).flat_map(|(&[row, column], block)| {
        let place = move |at: usize| [row as usize * size + at / size, column as usize * size + at % size];
        block.iter().enumerate().map(move |(at, value)| (place(at), value.abs()))
    });
    let (mut rows, mut columns) = (vec![0.0; shape.unknowns()], vec![0.0; shape.unknowns()]);
    entries.clone().for_each(|([row, _], value)| rows[row] = value.max(rows[row]));
    entries.for_each(|([row, column], value)| columns[column] = (value / rows[row]).max(columns[column]));
    columns.into_iter().map(unit_scale).collect()
}

/// A power of two for each column of `blocks`, which takes out the unit of its unknown. This is Curtis and Reid's
/// scaling (1972) of the largest entries: unlike one by norms, it ends the same from whatever units it starts.
#[inline(always)]
pub(super) fn column_scales(blocks: &[f64], size: usize) -> Vec<f64> {
    const SWEEPS: usize = 12;
    let mut largest = vec![0.0; size * size];
    for block in blocks.chunks_exact(size * size) {
        for (largest, value) in largest.iter_mut().zip(block) {
            *largest = if value.abs() > *largest { value.abs() } else { *largest };
        }
    }
    let entries = largest.iter().enumerate().filter(|(_, largest)| largest.is_normal());
    let exponents: Vec<_> = entries.map(|(at, largest)| ([at / size, at % size], largest.log2())).collect();
    // For the rows and the columns: the mean exponent that the other side leaves.
    let (mut means, mut counts) = ([vec![0.0; size], vec![0.0; size]], [vec![0.0; size], vec![0.0; size]]);
    exponents.iter().for_each(|(place, _)| (0..2).for_each(|side| counts[side][place[side]] += 1.0));
    for side in (0..2 * SWEEPS).map(|sweep| sweep % 2) {
        means[side].fill(0.0);
        for (place, exponent) in &exponents {
            means[side][place[side]] += (exponent - means[1 - side][place[1 - side]]) / counts[side][place[side]];
        }
    }
    let lowest = means[1].iter().copied().fold(f64::INFINITY, f64::min);
    means[1].iter().map(|mean| (lowest - mean).round().max(-200.0).exp2()).collect()
}
