//! The table of fusions: runs of operations that a device takes in one pass over memory. Each gives
//! what its parts would.

use super::formula::Scalar;
use super::op::Coefficient::{Minus, One, Plus};
use super::op::{Axpby, Dots, Op};

pub(super) fn fuse(ops: Vec<Op>) -> Vec<Op> {
    let mut fused = Vec::with_capacity(ops.len());
    for op in ops.into_iter().rev() {
        fused.insert(0, op);
        if let Some((length, op)) = first_fusion(&fused) {
            fused.splice(..length, [op]);
        }
    }
    fused
}

/// How many of the first `ops` become one, and that one. Those after the first are fused already.
fn first_fusion(ops: &[Op]) -> Option<(usize, Op)> {
    const NONE: Scalar = Scalar::DISCARDED;
    Some(match *ops {
        // Both dots of one vector.
        [
            Op::Dots { y, dots: Dots { w, into: [with_w, NONE] } },
            Op::Dots { y: same, dots: Dots { into: [NONE, own], .. } },
            ..,
        ] if same == y => (2, Op::Dots { y, dots: Dots { w, into: [with_w, own] } }),
        // The dots of a product: in every method.
        [Op::Product { a, x, y, dots: None }, Op::Dots { y: same, dots }, ..] if same == y && dots.w != y => {
            (2, Op::Product { a, x, y, dots: Some(dots) })
        }
        // BiCGStab's new direction.
        [Op::Axpby(Axpby { a, x: u, b: One, y }), Op::Axpby(Axpby { a: One, x: v, b: b @ Plus(_), y: same }), ..]
            if same == y =>
        {
            (2, Op::AxpbyTwice { y, a, u, b, v })
        }
        // The new iterate and residual of a short recurrence.
        [
            Op::CopyIf(save),
            Op::Axpby(Axpby { a: Plus(a), x: z, b: One, y: x }),
            Op::Axpby(Axpby { a: Minus(same_a), x: v, b: One, y: r }),
            Op::Dots { y: same_r, dots },
            ..,
        ] if (save.from, same_a, same_r) == (x, a, r) && z != r => {
            // A kernel cannot read as w what it writes as r.
            let dots = if dots.w == r { Dots { w: v, ..dots } } else { dots };
            (4, Op::Advance { save, a, z, v, r, dots })
        }
        // The end of CPR.
        [Op::Sweep { factors, r, z }, Op::AddPressure { unknown, p, z: same }, ..] if same == z => {
            (2, Op::SweepAndAdd { factors, r, unknown, p, z })
        }
        _ => return None,
    })
}
