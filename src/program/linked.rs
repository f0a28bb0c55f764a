//! A program made ready to run. This is the one place for halo exchanges and global sums: algorithms
//! never mention them, and one process has none.

use super::device::{Compiled, Device, Input};
use super::formula::Scalar;
use super::fusion::fuse;
use super::op::{Op, Program, Vector};
use crate::comm::Communicator;
use crate::model::DeviceResult;

pub(crate) struct Linked(Vec<Piece>);

enum Piece {
    Device(Compiled),
    Halo(Vector),
    Sum(Vec<Scalar>),
}

impl Linked {
    pub fn new(program: Program, device: &mut dyn Device, communicator: &dyn Communicator) -> DeviceResult<Self> {
        let (mut pieces, mut ops, is_shared) = (Vec::new(), Vec::new(), communicator.ranks() > 1);
        let mut cut = |ops: &mut Vec<Op>, exchange: Option<Piece>| {
            let ops = std::mem::take(ops);
            pieces.push(Piece::Device(device.compile(Program { ops, guard: program.guard })?));
            pieces.extend(exchange);
            DeviceResult::Ok(())
        };
        for op in fuse(program.ops) {
            if let Some(vector) = ghosts_read_by(&op).filter(|_| is_shared) {
                cut(&mut ops, Some(Piece::Halo(vector)))?;
            }
            let sums = sums_left_by(&op);
            ops.push(op);
            if is_shared && !sums.is_empty() {
                cut(&mut ops, Some(Piece::Sum(sums)))?;
            }
        }
        cut(&mut ops, None)?;
        Ok(Self(pieces))
    }

    /// It waits only at an exchange.
    pub async fn run(&self, device: &mut dyn Device, communicator: &dyn Communicator) -> DeviceResult<()> {
        for piece in &self.0 {
            match piece {
                Piece::Device(program) => device.run(*program).await?,
                Piece::Halo(vector) => {
                    let mut values = Vec::new();
                    device.read(*vector, &mut |_, numbers| values = numbers.widened()).await?;
                    communicator.exchange_halo(&mut values)?;
                    device.write(Input::Vector { to: *vector, values: &values, scale: 1.0 }).await?;
                }
                Piece::Sum(sums) => {
                    let ticket = device.request_scalars().await?;
                    let mut scalars = device.scalars(ticket).await?;
                    let mut parts: Vec<f64> = sums.iter().map(|&sum| scalars[sum]).collect();
                    communicator.sum(&mut parts)?;
                    sums.iter().zip(parts).for_each(|(&sum, total)| scalars[sum] = total);
                    device.write(Input::Scalars(&scalars)).await?;
                }
            }
        }
        Ok(())
    }
}

fn ghosts_read_by(op: &Op) -> Option<Vector> {
    match *op {
        Op::Product { x, .. } | Op::TrueResidual { x, .. } => Some(x),
        _ => None,
    }
}

fn sums_left_by(op: &Op) -> Vec<Scalar> {
    match *op {
        Op::Dots { dots, .. } | Op::Product { dots: Some(dots), .. } | Op::Advance { dots, .. } => dots.into.to_vec(),
        Op::TrueResidual { squares: sums, .. } | Op::BasisDots { into: sums, .. } => {
            (0..sums.length).map(|index| sums.scalar(index)).collect()
        }
        _ => Vec::new(),
    }
}
