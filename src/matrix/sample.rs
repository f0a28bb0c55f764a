//! A few rows of one step's values: all that `auto` looks at before it iterates.

use super::partition::Partition;
use super::values::Values;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Sample {
    /// The largest magnitude.
    pub largest: f64,
    /// The share of the blocks beside the diagonal that are not all zero.
    pub coupled_share: f64,
    /// For each kind of unknown, the mean share of a row's entries that is left when they are summed.
    /// Diffusion, and so a pressure, leaves nearly nothing; transport and storage leave much.
    pub row_sum_shares: Vec<f64>,
    /// For each kind of unknown, the summed magnitude of its entries in each sampled cell.
    pub magnitudes: Vec<Vec<f64>>,
}

impl Sample {
    /// It is the same on all ranks.
    pub fn new(values: &Values, partition: &Partition) -> Self {
        let (pattern, size) = (values.pattern, values.pattern.block_size);
        let cells = (partition.cells.all / 12).clamp(16, 64);
        let (mut largest, mut blocks, mut coupled_blocks, mut coupled_cells) = (0.0, 0, 0, 0);
        let (mut shares, mut magnitudes) = (vec![0.0; size], vec![Vec::with_capacity(2 * cells); size]);
        let (mut sums, mut sizes) = (vec![0.0; size * size], vec![0.0; size * size]);
        let rows = partition.sampled(cells);
        rows.clone().for_each(|row| values.prefetch_row(row));
        for row in rows {
            sums.fill(0.0);
            sizes.fill(0.0);
            values.with_rows(row..row + 1, |values| {
                for (block, entry) in values.chunks_exact(size * size).zip(pattern.entries(row)) {
                    let mut own = 0.0;
                    for ((sum, size), value) in sums.iter_mut().zip(&mut sizes).zip(block) {
                        (*sum, *size) = (*sum + value, *size + value.abs());
                        own = if value.abs() > own { value.abs() } else { own };
                    }
                    largest = own.max(largest);
                    coupled_blocks += usize::from(own > 0.0 && entry != pattern.diagonal[row] as usize);
                }
            });
            let neighbours = pattern.entries(row).len() - 1;
            (blocks, coupled_cells) = (blocks + neighbours, coupled_cells + usize::from(neighbours > 0));
            for (unknown, (share, magnitudes)) in shares.iter_mut().zip(&mut magnitudes).enumerate() {
                let column =
                    |block: &[f64]| block[unknown..].iter().step_by(size).map(|value| value.abs()).sum::<f64>();
                let whole = column(&sizes);
                magnitudes.push(whole);
                if neighbours > 0 {
                    *share += if whole > 0.0 { column(&sums) / whole } else { 1.0 };
                }
            }
        }
        let own = Tally { largest, counts: [blocks, coupled_blocks, coupled_cells], shares, magnitudes };
        let Tally { largest, counts: [blocks, coupled_blocks, coupled_cells], shares, magnitudes } =
            partition.ranks().reduce(own, Tally::plus);
        let mean = |sum: f64, count: usize| if count > 0 { sum / count as f64 } else { 1.0 };
        let row_sum_shares = shares.into_iter().map(|share| mean(share, coupled_cells)).collect();
        Self { largest, coupled_share: mean(coupled_blocks as f64, blocks), row_sum_shares, magnitudes }
    }
}

/// What some ranks have found.
#[derive(serde::Serialize, serde::Deserialize)]
struct Tally {
    largest: f64,
    counts: [usize; 3],
    shares: Vec<f64>,
    magnitudes: Vec<Vec<f64>>,
}

impl Tally {
    fn plus(mut self, other: Self) -> Self {
        self.counts.iter_mut().zip(other.counts).for_each(|(sum, count)| *sum += count);
        self.shares.iter_mut().zip(other.shares).for_each(|(sum, share)| *sum += share);
        self.magnitudes.iter_mut().zip(other.magnitudes).for_each(|(all, more)| all.extend(more));
        Self { largest: self.largest.max(other.largest), ..self }
    }
}
