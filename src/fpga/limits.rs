//! What the kernel can take. Past a limit it hangs or computes nonsense, so the host checks them all.

use std::fmt;

use super::debug::{FILL, Line, check_signature, field};
use super::layout::BLOCK;
use crate::model::{DeviceError, DeviceResult};

/// The true limits, some of which are tighter than the ones reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Limits {
    pub unknowns: usize,
    pub colours: usize,
    /// Scalar rows in a colour.
    pub rows: usize,
    /// The length of a colour's gather list.
    pub columns: usize,
    /// Stored entries, with the padding.
    pub row_entries: usize,
    pub colour_entries: usize,
    pub entries: usize,
}

/// With fewer the kernel hangs.
const MIN_UNKNOWNS: usize = 3 * BLOCK;

impl Limits {
    /// From the answer to a query.
    pub fn decode(line: &Line) -> DeviceResult<Self> {
        check_signature(line)?;
        let get = |word: usize, first, width| field(line[word], first, width) as usize;
        let (width, reads, writes) = (get(6, 16, 16), get(7, 0, 4), get(7, 4, 4));
        if line[0] == FILL || (width, reads, writes) != (512, 5, 3) {
            return Err(DeviceError::Unavailable(format!(
                "the bitstream holds another kernel, with {reads} read and {writes} write ports of {width} bits"
            )));
        }
        Ok(Self {
            unknowns: get(0, 0, 32),
            // The counters of colours and of rows step by 4, and must not wrap.
            colours: get(1, 32, 32).saturating_sub(4),
            rows: get(0, 32, 32).saturating_sub(4),
            // Positions in the list are 16 bits wide.
            columns: get(1, 0, 32).min(1 << 16),
            row_entries: get(2, 0, 16),
            // A 15-bit counter, which the query does not mention.
            colour_entries: 1 << 15,
            entries: get(2, 16, 32),
        })
    }

    pub fn check_size(&self, block_size: usize, unknowns: usize) -> DeviceResult<()> {
        if block_size != BLOCK {
            return refuse(format!("the block size is {block_size}, and the FPGA takes only {BLOCK}"));
        }
        if unknowns < MIN_UNKNOWNS {
            return refuse(format!("the number of unknowns is {unknowns}, under the FPGA's minimum of {MIN_UNKNOWNS}"));
        }
        check("the number of unknowns", unknowns, self.unknowns)
    }
}

impl fmt::Display for Limits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { unknowns, colours, rows, columns, row_entries, colour_entries, entries } = self;
        write!(f, "the FPGA's limits: {unknowns} unknowns, {entries} entries, {colours} colours; ")?;
        write!(f, "{rows} rows, {columns} columns and {colour_entries} entries in a colour; {row_entries} in a row")
    }
}

pub(super) fn check(what: impl fmt::Display, found: usize, limit: usize) -> DeviceResult<()> {
    if found <= limit { Ok(()) } else { refuse(format!("{what} is {found}, over the FPGA's limit of {limit}")) }
}

pub(super) fn refuse<T>(why: String) -> DeviceResult<T> {
    Err(DeviceError::Unsupported(why))
}
