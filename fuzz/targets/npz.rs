//! A sound archive of any members, so that checksums do not hide the arrays from the fuzzer.
//!
//! The input is `@@NAME=CONTENT` for each member.
#![no_main]

use std::io::{Cursor, Write};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let starts: Vec<_> = (0..bytes.len()).filter(|&at| bytes[at..].starts_with(b"@@")).chain([bytes.len()]).collect();
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    for member in starts.windows(2).map(|ends| &bytes[ends[0]..ends[1]]) {
        let Some(at) = member.iter().position(|&byte| byte == b'=') else { continue };
        if zip.start_file(String::from_utf8_lossy(&member[2..at]), options).is_ok() {
            zip.write_all(&member[at + 1..]).unwrap();
        }
    }
    krylith_fuzz::with_file(zip.finish().unwrap().get_ref(), |path| krylith_fuzz::read_matrix(path, bytes.len()));
});
