//! Opens a file and tells its format from its first bytes, whatever its name.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;

use super::error::Fault;
use super::limits::check_expansion;
use super::npy;

pub(super) enum Source {
    /// The whole text, decompressed, with a line feed at the end of each line.
    Text(Vec<u8>),
    Npy(BufReader<File>),
    Npz(BufReader<File>),
}

impl Source {
    pub fn open(path: &Path) -> Result<Self, Fault> {
        let mut file = BufReader::new(File::open(path)?);
        let start = file.fill_buf()?;
        let mut text = Vec::new();
        if start.starts_with(npy::MAGIC) {
            return Ok(Self::Npy(file));
        } else if start.starts_with(b"PK") {
            return Ok(Self::Npz(file));
        } else if start.starts_with(b"\x1f\x8b") {
            text = gunzip(file)?;
            check_is_text(&text)?;
        } else {
            // Before the rest is read, since there may be no end to it.
            check_is_text(start)?;
            file.read_to_end(&mut text)?;
        }
        replace_lone_returns(&mut text);
        Ok(Self::Text(text))
    }
}

/// Names the kinds of file that people have at hand and that no reader takes.
fn check_is_text(start: &[u8]) -> Result<(), Fault> {
    const TAR_MAGIC_AT: usize = 257;
    let cause = match start {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => "the text is UTF-16; save it as UTF-8",
        [b'B', b'Z', b'h', ..] | [0xfd, b'7', b'z', ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] => {
            "it is compressed, but not with gzip; unpack it first"
        }
        _ if start.starts_with(npy::MAGIC) || start.starts_with(b"PK") => "only text may be gzipped; unpack it first",
        _ if !start.iter().take(TAR_MAGIC_AT).take_while(|&&byte| byte != b'%').any(|&byte| byte == 0) => return Ok(()),
        _ if start.get(TAR_MAGIC_AT..).is_some_and(|rest| rest.starts_with(b"ustar")) => {
            "it is a tar archive; unpack it first"
        }
        _ => "it is neither text nor a file of NumPy or SciPy",
    };
    Err(Fault::invalid(cause))
}

/// Some editors and spreadsheets end a line with a carriage return alone.
fn replace_lone_returns(mut text: &mut [u8]) {
    while let Some(at) = memchr::memchr(b'\r', text) {
        if text.get(at + 1) != Some(&b'\n') {
            text[at] = b'\n';
        }
        text = &mut text[at + 1..];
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
