//! The parts of a file's name: the stem, the extension, and the rank that Dune adds.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::error::{Fault, FileError};

const EXTENSIONS: [&str; 6] = [".mm", ".mm.gz", ".mtx", ".mtx.gz", ".npz", ".npy"];

/// How Flow ends the name of a matrix or vector, before the rank.
pub(super) const FLOW_ENDING: &str = "_istl";

/// The name without its extension, if that is one of a matrix or vector.
pub(super) fn stem(name: &str) -> Option<&str> {
    let lowercase = name.to_ascii_lowercase();
    EXTENSIONS.iter().find_map(|extension| lowercase.strip_suffix(extension)).map(|stem| &name[..stem.len()])
}

/// `NAME` and 3, of `NAME_3`.
pub(super) fn split_rank(stem: &str) -> Option<(&str, usize)> {
    let (name, digits) = stem.rsplit_once('_')?;
    digits.parse().ok().filter(|rank: &usize| rank.to_string() == digits).map(|rank| (name, rank))
}

/// The matrices and vectors in a folder whose names start with `prefix`. An empty path is the working folder.
pub(super) fn files_by_stem(folder: &Path, prefix: &str) -> Result<BTreeMap<String, Vec<PathBuf>>, Fault> {
    let mut files = BTreeMap::<_, Vec<_>>::new();
    for entry in fs::read_dir(if folder.as_os_str().is_empty() { Path::new(".") } else { folder })? {
        let file_name = entry?.file_name();
        let name = file_name.to_string_lossy();
        // Hidden files include the `._NAME` twins that macOS leaves in archives.
        if name.starts_with(prefix)
            && !name.starts_with('.')
            && let Some(stem) = stem(&name)
        {
            files.entry(stem.to_owned()).or_default().push(folder.join(&file_name));
        }
    }
    Ok(files)
}

/// The file of a stem, which must have no other.
pub(super) fn only_file(paths: &[PathBuf]) -> Result<PathBuf, FileError> {
    match paths.get(1) {
        None => Ok(paths[0].clone()),
        Some(other) => {
            let cause = format!("{} has the same name; keep one of the two", other.display());
            Err(Fault::invalid(cause).in_file(&paths[0]))
        }
    }
}
