//! What goes wrong with a file, and where.

use std::collections::TryReserveError;
use std::io;
use std::path::{Path, PathBuf};

/// A file could not be read or written. The message names the file, the line if any, and the cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FileError {
    /// Reading, decompressing or writing failed.
    #[error("{}: {error}", path.display())]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// The failure as the system or the decompressor reported it.
        error: io::Error,
    },
    /// The content is malformed, beyond a limit, or not what was asked for.
    #[error("{}{}: {cause}", path.display(), line.map(|n| format!(", line {n}")).unwrap_or_default())]
    Invalid {
        /// The file or folder.
        path: PathBuf,
        /// The line of a text file, from 1.
        line: Option<usize>,
        /// What is wrong.
        cause: String,
    },
}

/// A [`FileError`] before its path is known, so that the parsers need not carry one.
#[derive(Debug)]
pub(super) enum Fault {
    Io(io::Error),
    Invalid { line: Option<usize>, cause: String },
}

impl Fault {
    pub fn at_line(line: usize, cause: impl Into<String>) -> Self {
        Self::Invalid { line: Some(line), cause: cause.into() }
    }

    pub fn invalid(cause: impl Into<String>) -> Self {
        Self::Invalid { line: None, cause: cause.into() }
    }

    pub fn in_file(self, path: &Path) -> FileError {
        let path = path.to_owned();
        match self {
            Self::Io(error) => FileError::Io { path, error },
            Self::Invalid { line, cause } => FileError::Invalid { path, line, cause },
        }
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl From<TryReserveError> for Fault {
    fn from(error: TryReserveError) -> Self {
        Self::Io(error.into())
    }
}

impl From<String> for Fault {
    fn from(cause: String) -> Self {
        Self::invalid(cause)
    }
}

/// Text from a file, made short and printable for a message.
pub(super) fn quoted(text: &[u8]) -> String {
    const SHOWN: usize = 40;
    let ellipsis = if text.len() > SHOWN { "..." } else { "" };
    format!("`{}{ellipsis}`", text[..text.len().min(SHOWN)].escape_ascii()).replace(r"\'", "'")
}
