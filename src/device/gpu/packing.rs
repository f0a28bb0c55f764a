//! Uploads a matrix in `f32`, without its zeros.
//!
//! About half the entries inside a reservoir's blocks are zero, in places that change from step to
//! step, and the bus is the slowest part of a step. Each thread packs a parcel of rows into room of
//! the full size, so none waits for another, and what it leaves unwritten never crosses the bus
//! where upload memory lies on the card.

use std::ops::Range;

use super::engine::{Call, Engine};
use super::kernels::{UNPACKING_GROUPS, Unpack};
use super::shader::{Float, Types};
use super::staging::Writer;
use super::storage::Storage;
use crate::matrix::Values;
use crate::matrix::rounding::row_sums;
use crate::matrix::wells::LumpedWells;
use crate::model::DeviceResult;
use crate::simd::{Isa, prefetch_beyond, vectorised};

/// The values that one mask covers.
const RUN: usize = 32;
/// A parcel's entry in the table, in words.
const HEADER: usize = 4;
/// Upload memory is slow to write piecemeal, so this many values gather in the cache first.
const BATCH: usize = 1024;

/// What is sent of each value and row sum, once it is multiplied by `scale`.
#[derive(Clone, Copy)]
pub(super) struct Narrowing {
    pub scale: f64,
    pub pressure: usize,
    /// What rounding to `f32` leaves over, and not the rounded number.
    pub remainders: bool,
}

/// Where the first row's values and row sums go, counted in numbers.
pub(super) struct Target<'a> {
    pub buffer: &'a Storage,
    pub values: usize,
    pub row_sums: usize,
}

impl Narrowing {
    #[inline(always)]
    fn of(self, value: f64) -> f32 {
        let scaled = self.scale * value;
        (if self.remainders { scaled - f64::from(scaled as f32) } else { scaled }) as f32
    }
}

pub(super) async fn upload(
    engine: &mut Engine,
    inbox: &Storage,
    (values, wells): (&Values<'_>, &LumpedWells),
    rows: Range<usize>,
    narrowing: Narrowing,
    target: Target<'_>,
) -> DeviceResult<()> {
    let (pattern, workers) = (values.pattern, engine.workers.clone());
    let parcels: Vec<_> = pattern.jobs_in(rows.clone()).collect();
    let (origin, mut words) = (pattern.values_of(&rows).start, HEADER * parcels.len());
    let mut table = Vec::with_capacity(parcels.len());
    for rows in &parcels {
        let own = pattern.values_of(rows);
        let masks = 2 * own.len().div_ceil(RUN);
        table.push([target.values + own.start - origin, own.len(), words, words + masks].map(|word| word as u32));
        words += masks + own.len();
    }
    let fill = |mut writer: Writer| {
        writer.write(&table);
        let mut packed = writer.take_front(4 * (words - HEADER * parcels.len()));
        let jobs = parcels.iter().zip(&table).map(|(rows, &[_, count, masks, first])| {
            let own = [first - masks, count].map(|words| packed.take_front(4 * words as usize));
            (rows, own, writer.take_front(4 * rows.len() * pattern.block_size))
        });
        workers.map(jobs, |(rows, [mut masks, mut packed], mut sums)| {
            values.with_rows(rows.clone(), |values| {
                match narrowing.remainders {
                    true => vectorised!(isa => pack(isa, values, Narrowing { remainders: true, ..narrowing }, &mut masks, &mut packed)),
                    false => vectorised!(isa => pack(isa, values, Narrowing { remainders: false, ..narrowing }, &mut masks, &mut packed)),
                }
                sums.write(&row_sums(pattern, rows.clone(), values, wells.row_sums_in(rows), narrowing.pressure, |sum| narrowing.of(sum)));
            });
        });
    };
    let sums = 4 * target.row_sums..4 * (target.row_sums + rows.len() * pattern.block_size);
    engine.upload(&[(inbox, 0..4 * words), (target.buffer, sums)], fill).await?;
    let arguments = Unpack { shares: UNPACKING_GROUPS, words: inbox, values: target.buffer };
    let (groups, bytes) = (UNPACKING_GROUPS * parcels.len(), (6 * words).next_multiple_of(1 << 20));
    let command = engine.dispatch(Call::new(Types::all(Float::F32), arguments), groups, bytes);
    engine.queue(command);
    Ok(())
}

#[inline(always)]
fn pack(isa: impl Isa, values: &[f64], narrowing: Narrowing, masks: &mut Writer, packed: &mut Writer) {
    let (mut all_masks, mut sent) = (Vec::with_capacity(values.len().div_ceil(RUN)), 0);
    let (mut batch, mut held) = ([0.0; BATCH + RUN + 8], 0);
    let (whole, rest) = values.as_chunks::<RUN>();
    let mut last = [0.0; RUN];
    last[..rest.len()].copy_from_slice(rest);
    for run in whole.iter().chain((!rest.is_empty()).then_some(&last)) {
        prefetch_beyond(run);
        let (mut mask, before) = (0, sent + held);
        for (index, lanes) in run.as_chunks::<8>().0.iter().enumerate() {
            let mut narrowed = [0.0; 8];
            for lane in 0..8 {
                narrowed[lane] = narrowing.of(lanes[lane]);
            }
            let kept =
                isa.compress(narrowed, batch[held..].first_chunk_mut().expect("a batch has room for one more run"));
            mask |= kept << (8 * index);
            held += kept.count_ones() as usize;
        }
        all_masks.push([mask, before as u32]);
        if held >= BATCH {
            packed.write(&batch[..BATCH]);
            batch.copy_within(BATCH..BATCH + RUN, 0);
            (sent, held) = (sent + BATCH, held - BATCH);
        }
    }
    packed.write(&batch[..held]);
    masks.write(&all_masks);
}
