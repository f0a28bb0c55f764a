//! Opens a file and tells its format from its first bytes, whatever its name.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;

use super::error::Fault;
use super::limits::check_expansion;
use super::npy;

pub(super) enum Source {
    /// The whole text, decompressed.
    Text(Vec<u8>),
    Npy(BufReader<File>),
    Npz(BufReader<File>),
}

impl Source {
    pub fn open(path: &Path) -> Result<Self, Fault> {
        let mut file = BufReader::new(File::open(path)?);
        let start = file.fill_buf()?;
        if start.starts_with(npy::MAGIC) {
            Ok(Self::Npy(file))
        } else if start.starts_with(b"PK") {
            Ok(Self::Npz(file))
        } else if start.starts_with(b"\x1f\x8b") {
            gunzip(file).map(Self::Text)
        } else {
            let mut text = Vec::new();
            file.read_to_end(&mut text)?;
            Ok(Self::Text(text))
        }
    }
}

/// Gzip states no size that can be trusted, so the expansion is watched as it goes.
fn gunzip(file: impl BufRead) -> Result<Vec<u8>, Fault> {
    const STRIDE: u64 = 1 << 22;
    // `take` serves only to count the compressed bytes consumed.
    let mut decoder = MultiGzDecoder::new(file.take(u64::MAX));
    let mut text = Vec::new();
    loop {
        match decoder.by_ref().take(STRIDE).read_to_end(&mut text) {
            Ok(0) => return Ok(text),
            Ok(_) => check_expansion(u64::MAX - decoder.get_ref().limit(), text.len() as u64)?,
            Err(error) if error.kind() == std::io::ErrorKind::OutOfMemory => return Err(error.into()),
            Err(error) => return Err(format!("the gzip data is truncated or damaged: {error}").into()),
        }
    }
}
