//! Puts a file in place whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;

use super::error::{Fault, FileError};
use super::pieces::{self, Stored};

/// Replaces the file at `path` with what `write` produces, or leaves it untouched on any error.
///
/// A symbolic link is followed, and an existing file keeps its permissions. A target that is not a
/// regular file, such as `/dev/stdout` or a pipe, is written directly.
pub fn write_atomically(
    path: impl AsRef<Path>,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), FileError> {
    let path = path.as_ref();
    let attempt = || match replaceable_target(path)? {
        Some(target) => replace(&target, write),
        None => write_buffered(File::options().append(true).open(path)?, write),
    };
    attempt().map_err(|error| Fault::Io(error).in_file(path))
}

/// Fails if writing `output` would replace one of `inputs`, however the paths are spelled, or another of its pieces.
pub fn check_not_an_input(
    output: impl AsRef<Path>,
    inputs: impl IntoIterator<Item = impl AsRef<Path>>,
) -> Result<(), FileError> {
    let output = output.as_ref();
    let Some(target) = identity(output).ok().filter(|_| output.is_file()) else {
        return Ok(());
    };
    let files_of = |input: &Path| match pieces::find(input) {
        Ok(Stored::Whole(file)) => vec![file],
        Ok(Stored::InPieces(pieces)) => pieces.into_iter().flat_map(|piece| [piece.values, piece.index]).collect(),
        // Reading it will say what is wrong.
        Err(_) => vec![input.to_owned()],
    };
    for input in inputs.into_iter().flat_map(|input| files_of(input.as_ref())) {
        if identity(&input).is_ok_and(|input| input == target) {
            let cause = format!("the output would replace the input {}", input.display());
            return Err(Fault::invalid(cause).in_file(output));
        }
    }
    Ok(())
}

/// A hard link or a second mount gives one file two canonical paths.
#[cfg(unix)]
fn identity(path: &Path) -> io::Result<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    fs::metadata(path).map(|metadata| (metadata.dev(), metadata.ino()))
}

#[cfg(not(unix))]
fn identity(path: &Path) -> io::Result<PathBuf> {
    fs::canonicalize(path)
}

/// [`write_atomically`], through gzip if the extension is `.gz`.
pub(super) fn write_text(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), FileError> {
    write_atomically(path, |out| {
        if !has_extension(path, "gz") {
            return write(out);
        }
        let mut encoder = GzEncoder::new(out, Compression::default());
        write_buffered(&mut encoder, write)?;
        encoder.try_finish()
    })
}

pub(super) fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|actual| actual.eq_ignore_ascii_case(extension))
}

/// The name to rename onto, or `None` for a stream. Links are followed one by one because the last
/// may dangle, and because `/dev/stdout` is a stream even when the shell has sent it to a file.
fn replaceable_target(path: &Path) -> io::Result<Option<PathBuf>> {
    match fs::metadata(path) {
        Ok(metadata) if !metadata.is_file() => return Ok(None),
        // A loop of links ends here.
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
        _ => {}
    }
    let mut target = std::path::absolute(path)?;
    loop {
        let folder = fs::canonicalize(target.parent().unwrap_or(&target))?;
        if folder.starts_with("/proc") || folder.starts_with("/dev/fd") {
            return Ok(None);
        }
        if !target.is_symlink() {
            return Ok(Some(target));
        }
        target = folder.join(fs::read_link(&target)?);
    }
}

fn replace(target: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    // Opening the file ourselves gives it the user's usual permissions, not tempfile's private ones.
    let temporary = tempfile::Builder::new()
        .prefix(".krylith-")
        .make_in(target.parent().unwrap_or(target), |path| File::create_new(path))?;
    let file = temporary.as_file();
    if let Ok(existing) = fs::metadata(target) {
        if existing.permissions().readonly() {
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, "the file is read-only"));
        }
        file.set_permissions(existing.permissions())?;
    }
    write_buffered(file, write)?;
    // Some file systems report a full disk only now.
    file.sync_data()?;
    temporary.persist(target)?;
    Ok(())
}

fn write_buffered(sink: impl Write, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut buffered = BufWriter::with_capacity(1 << 16, sink);
    write(&mut buffered)?;
    buffered.flush()
}
