//! Uploads `f64` values without their zeros.
//!
//! About half the entries inside a reservoir's blocks are zero, in places that change from step to
//! step, and the bus is the slowest part of a step. Each thread packs a parcel of rows into room of
//! the full size, so none waits for another, and what it leaves unwritten never crosses the bus
//! where upload memory lies on the card.

use std::ops::Range;

use wgpu::Buffer;

use super::engine::{Call, Engine};
use super::kernels::{UNPACKING_GROUPS, Unpack};
use super::shader::{Float, Types};
use super::staging::Writer;
use crate::matrix::Values;
use crate::model::DeviceResult;
use crate::simd::{prefetch_beyond, vectorised};

/// The values that one mask covers.
const RUN: usize = 32;
/// A parcel's entry in the table, in words of 8 bytes.
const HEADER: usize = 2;

/// Sends the values of `rows` to `target`, where they start at the value `first`.
pub(super) async fn upload(
    engine: &mut Engine,
    inbox: &Buffer,
    values: &Values<'_>,
    rows: Range<usize>,
    target: &Buffer,
    first: usize,
) -> DeviceResult<()> {
    let (pattern, workers) = (values.pattern, engine.workers.clone());
    let parcels: Vec<_> = pattern.jobs_in(rows.clone()).collect();
    let (origin, mut words) = (pattern.values_of(&rows).start, HEADER * parcels.len());
    let mut table = Vec::with_capacity(parcels.len());
    for rows in &parcels {
        let own = pattern.values_of(rows);
        let masks = own.len().div_ceil(RUN);
        table.push([first + own.start - origin, own.len(), words, words + masks].map(|word| word as u32));
        words += masks + own.len();
    }
    let fill = |mut writer: Writer| {
        writer.write(&table);
        let jobs = parcels.iter().zip(&table).map(|(rows, &[_, count, masks, packed])| {
            (rows, writer.take_front(8 * (packed - masks) as usize), writer.take_front(8 * count as usize))
        });
        workers.map(jobs, |(rows, mut masks, mut packed)| {
            values.with_rows(rows.clone(), |values| vectorised!(isa => pack(isa, values, &mut masks, &mut packed)));
        });
    };
    engine.upload(&[(inbox, 0..8 * words)], fill).await?;
    let arguments = Unpack { shares: UNPACKING_GROUPS, words: inbox, packed: inbox, values: target };
    let (groups, bytes) = (UNPACKING_GROUPS * parcels.len(), (12 * words).next_multiple_of(1 << 20));
    let command = engine.dispatch(Call::new(Types::all(Float::F64), arguments), groups, bytes);
    engine.queue(command);
    Ok(())
}

#[inline(always)]
fn pack<I: crate::simd::Isa>(isa: I, values: &[f64], masks: &mut Writer, packed: &mut Writer) {
    // Upload memory is slow to write piecemeal, so the values gather in the cache first.
    const BATCH: usize = 512;
    let (mut all_masks, mut sent) = (Vec::with_capacity(values.len().div_ceil(RUN)), 0);
    let (mut batch, mut held) = ([0.0; BATCH + RUN + 4], 0);
    let (whole, rest) = values.as_chunks::<RUN>();
    let mut last = [0.0; RUN];
    last[..rest.len()].copy_from_slice(rest);
    for run in whole.iter().chain((!rest.is_empty()).then_some(&last)) {
        prefetch_beyond(run);
        let (mut mask, before) = (0, sent + held);
        for (index, lanes) in run.as_chunks::<4>().0.iter().enumerate() {
            let kept = isa.compress(lanes, batch[held..].first_chunk_mut().expect("a batch has room for one more run"));
            mask |= kept << (4 * index);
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
