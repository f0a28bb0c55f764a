//! A program made ready to run. On several ranks it is cut wherever it needs ghosts or a global sum, so the
//! methods never mention either. On one process it stays whole.

use std::sync::Arc;

use super::device::{Compiled, Device, Input};
use super::formula::Scalar;
use super::fusion::fuse;
use super::op::{Op, Passage, Program, Vector};
use crate::comm::{Halo, Ranks};
use crate::matrix::Partition;
use crate::model::DeviceResult;
use crate::simd::NumbersMut;

pub(crate) struct Linked {
    pieces: Vec<Piece>,
    ranks: Ranks,
}

enum Piece {
    Device(Compiled),
    Exchange(Arc<Halo>, Passage, Vector),
    Sum(Vec<Scalar>),
    /// All take the first rank's scalars. Unlike GPUs round differently, and must still stop together.
    Agreement,
}

impl Linked {
    pub fn new(
        Program { ops: all, guard }: Program,
        device: &mut dyn Device,
        partition: &Partition,
    ) -> DeviceResult<Self> {
        let (ranks, is_gpu) = (partition.ranks().clone(), device.traits().is_latency_bound);
        let (mut pieces, mut ops, mut has_sums) = (Vec::new(), Vec::new(), false);
        let mut cut = |ops: &mut Vec<Op>, next: Option<Piece>| {
            if !ops.is_empty() {
                pieces.push(Piece::Device(device.compile(Program { ops: std::mem::take(ops), guard })?));
            }
            pieces.extend(next);
            DeviceResult::Ok(())
        };
        for op in fuse(all) {
            if let Op::Exchange(halo, passage, vector) = op {
                cut(&mut ops, Some(Piece::Exchange(halo, passage, vector)))?;
                continue;
            }
            if let Some((vector, width)) = ghosts_read_by(&op, partition).filter(|_| !partition.halo.is_empty()) {
                cut(&mut ops, Some(Piece::Exchange(Arc::clone(&partition.halo), Passage::Fill(width), vector)))?;
            }
            let sums = sums_left_by(&op);
            ops.push(op);
            if ranks.are_several() && !sums.is_empty() {
                cut(&mut ops, Some(Piece::Sum(sums)))?;
                has_sums = true;
            }
        }
        cut(&mut ops, (has_sums && is_gpu).then_some(Piece::Agreement))?;
        Ok(Self { pieces, ranks })
    }

    /// It waits only where it was cut.
    pub async fn run(&self, device: &mut dyn Device) -> DeviceResult<()> {
        for piece in &self.pieces {
            match *piece {
                Piece::Device(program) => device.run(program).await?,
                Piece::Exchange(ref halo, passage, vector) => {
                    let mut exchange = |numbers: NumbersMut| match (passage, numbers) {
                        (Passage::Fill(width), NumbersMut::F32(numbers)) => halo.fill(numbers, width),
                        (Passage::Fill(width), NumbersMut::F64(numbers)) => halo.fill(numbers, width),
                        (Passage::AddToOwners(width), NumbersMut::F32(numbers)) => halo.add_to_owners(numbers, width),
                        (Passage::AddToOwners(width), NumbersMut::F64(numbers)) => halo.add_to_owners(numbers, width),
                    };
                    device.edit(vector, &mut exchange).await?
                }
                Piece::Sum(_) | Piece::Agreement => {
                    let ticket = device.request_scalars().await?;
                    let mut scalars = device.scalars(ticket).await?;
                    if let Piece::Sum(sums) = piece {
                        let totals = self.ranks.sums(sums.iter().map(|&sum| scalars[sum]).collect());
                        sums.iter().zip(totals).for_each(|(&sum, total)| scalars[sum] = total);
                    } else {
                        let first = self.ranks.first(scalars.0.to_vec());
                        scalars.0.copy_from_slice(&first);
                    }
                    device.write(Input::Scalars(&scalars)).await?;
                }
            }
        }
        Ok(())
    }
}

/// The vector whose ghost cells it reads, and how many entries each of those has.
fn ghosts_read_by(op: &Op, partition: &Partition) -> Option<(Vector, usize)> {
    match *op {
        Op::Product { x, .. } => Some((x, partition.block_size)),
        Op::PressureResidual { p, .. } => Some((p, 1)),
        Op::AddWellTerms { y, .. } if partition.has_split_wells => Some((y, partition.block_size)),
        _ => None,
    }
}

fn sums_left_by(op: &Op) -> Vec<Scalar> {
    match *op {
        Op::Dots { dots, .. } | Op::Product { dots: Some(dots), .. } | Op::Advance { dots, .. } => dots.into.to_vec(),
        Op::BasisDots { into, .. } => (0..into.length).map(|index| into.scalar(index)).collect(),
        _ => Vec::new(),
    }
}
