//! The FPGA back end: the host of OPM's ILU0-BiCGStab kernel for the Alveo U280.
//!
//! The host orders, factorises and packs; the card iterates. `fpga/README.md` describes the interface.

mod card;
mod colours;
mod debug;
mod devices;
mod factors;
#[cfg(all(test, feature = "io"))]
mod golden;
mod host;
mod layout;
mod limits;
mod opencl;
mod packer;
mod stream;
mod wells;

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use self::card::Card;
pub use self::devices::{OpenClDevice, opencl_devices};
use super::{Backend, Step};
use crate::{Options, Ordering, Result};

/// The only block size that the kernel takes.
const BLOCK: usize = 3;

/// `block[row][column]`.
type Block = [[f64; BLOCK]; BLOCK];

/// A card, or its model, with the kernel loaded. It outlives the patterns that are solved on it.
#[derive(Clone)]
pub(crate) struct Fpga {
    name: String,
    card: Arc<Mutex<Card>>,
}

impl Fpga {
    pub fn open(bitstream: &Path, options: &Options) -> Result<Self> {
        let (name, kernel) = devices::load(bitstream, options.device.as_deref())?;
        let card = Card::new(kernel, options.banks, options.abort_cycles)?;
        Ok(Self { name, card: Arc::new(Mutex::new(card)) })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn backend(&self, ordering: Ordering, step: &Step) -> Result<Box<dyn Backend>> {
        Ok(Box::new(host::Host::new(self.clone(), ordering, step)?))
    }

    fn card(&self) -> MutexGuard<'_, Card> {
        self.card.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
