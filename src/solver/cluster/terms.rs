//! What all ranks must ask of a step alike.

use serde::{Deserialize, Serialize};

use crate::comm::Ranks;
use crate::model::{InputError, Options};
use crate::solver::system::System;

#[derive(Clone, Serialize, Deserialize)]
struct Terms {
    options: Options,
    block_size: usize,
    uses: [bool; 4],
}

const USES: [&str; 4] = ["a list of neighbours", "a guess", "a kept preconditioner", "a preconditioner's matrix"];

/// A rank with no rows cannot tell no weights from none, and does as the others.
pub(super) fn agreed<'a>(ranks: &Ranks, options: &Options, mut system: System<'a>) -> Result<System<'a>, InputError> {
    if options.fpga_bitstream().is_some() {
        return Err(InputError::Option("the FPGA serves one process alone".into()));
    }
    if system.output.is_some() {
        return Err(InputError::OutputBuffer("serves one process alone".into()));
    }
    let own = Terms {
        options: Options {
            threads: None,
            device: options.device.as_ref().map(|_| String::new()),
            bitstream: None,
            ..*options
        },
        block_size: system.matrix.block_size(),
        uses: [
            system.neighbours.is_some(),
            system.from_guess,
            system.keep_preconditioner,
            system.preconditioner_matrix.is_some(),
        ],
    };
    let has_rows = system.matrix.rows() > 0;
    let (first, has_weights) =
        ranks.reduce((own.clone(), has_rows && system.weights.is_some()), |a, b| (a.0, a.1 || b.1));
    let difference = if own.options != first.options {
        "its options differ from rank 0's; only the number of threads and the name of the device may".into()
    } else if own.block_size != first.block_size {
        format!("its block size is {}, and rank 0's is {}", own.block_size, first.block_size)
    } else if let Some(which) = (0..USES.len()).find(|&which| own.uses[which] != first.uses[which]) {
        format!("{} must be given on all ranks or on none", USES[which])
    } else if has_rows && has_weights && system.weights.is_none() {
        "CPR weights must be given on all ranks or on none".into()
    } else {
        system.weights = has_weights.then(|| system.weights.unwrap_or_default());
        ranks.wait_for_errors();
        return Ok(system);
    };
    Err(InputError::Option(difference))
}
