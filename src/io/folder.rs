//! Finds the systems in a folder and puts them in simulation order.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::error::{Fault, FileError};

const EXTENSIONS: [&str; 6] = [".mm", ".mm.gz", ".mtx", ".mtx.gz", ".npz", ".npy"];

/// How the names of a matrix and of its right-hand side end, before the extension. Flow adds the
/// MPI rank when it has a communicator. The last pair matches every name.
const ENDINGS: [(&str, &str); 3] = [("matrix_istl_0", "rhs_istl_0"), ("matrix_istl", "rhs_istl"), ("", "-rhs")];

/// The two files of one linear system.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SystemFiles {
    /// For [`read_matrix`](super::read_matrix).
    pub matrix: PathBuf,
    /// For [`read_vector`](super::read_vector).
    pub rhs: PathBuf,
}

/// Pairs Flow's `…_matrix_istl_0.mm` with `…_rhs_istl_0.mm`, and `NAME.*` with `NAME-rhs.*`.
///
/// Numbers in names sort by value, which puts Flow's dumps in time order. Half a system, two files
/// for the same half and a folder with no system are errors. Other files are passed over.
pub fn find_systems(folder: impl AsRef<Path>) -> Result<Vec<SystemFiles>, FileError> {
    let folder = folder.as_ref();
    let files = files_by_stem(folder).map_err(|fault| fault.in_file(folder))?;
    let only = |stem: &str, partner: &Path| match files.get(stem).map(Vec::as_slice) {
        Some([path]) => Ok(path.clone()),
        Some([path, other, ..]) => {
            let cause = format!("{} has the same name; keep one of the two", other.display());
            Err(Fault::invalid(cause).in_file(path))
        }
        _ => Err(Fault::invalid(format!("the other half of this system, {stem}.*, is missing")).in_file(partner)),
    };

    let mut systems = Vec::new();
    for (stem, paths) in &files {
        for (matrix_ending, rhs_ending) in ENDINGS {
            if let Some(name) = stem.strip_suffix(rhs_ending) {
                let matrix = only(&format!("{name}{matrix_ending}"), &paths[0])?;
                let rhs = only(stem, &matrix)?;
                systems.push((sort_key(name), SystemFiles { matrix, rhs }));
            } else if !matrix_ending.is_empty()
                && let Some(name) = stem.strip_suffix(matrix_ending)
            {
                // Only Flow's names say that a lone file is a matrix, and not a solution, say.
                only(&format!("{name}{rhs_ending}"), &paths[0])?;
            }
        }
    }
    if systems.is_empty() {
        let cause = "found no systems: expected *_matrix_istl_0.mm with *_rhs_istl_0.mm, \
                     or NAME.mm with NAME-rhs.mm";
        return Err(Fault::invalid(cause).in_file(folder));
    }
    systems.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(systems.into_iter().map(|(_, system)| system).collect())
}

fn files_by_stem(folder: &Path) -> Result<BTreeMap<String, Vec<PathBuf>>, Fault> {
    let mut files = BTreeMap::<_, Vec<_>>::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let lowercase = name.to_ascii_lowercase();
        let stem = EXTENSIONS.iter().find_map(|extension| lowercase.strip_suffix(extension));
        // Hidden files include the `._NAME` twins that macOS leaves in archives.
        if let Some(stem) = stem.filter(|_| !name.starts_with('.')) {
            files.entry(name[..stem.len()].to_owned()).or_default().push(entry.path());
        }
    }
    Ok(files)
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum NamePart {
    /// The bits of a non-negative `f64`, which order as its value does.
    Number(u64),
    Text(Vec<u8>),
}

/// Flow writes `prob_<step>_time_<seconds>__nit_<iteration>_`, and the seconds may have a fraction
/// or an exponent. So a whole field may be a real number; elsewhere only runs of digits count.
fn sort_key(name: &str) -> Vec<NamePart> {
    let number = |text: &[u8]| {
        let value: f64 = fast_float2::parse(text).ok()?;
        text.first()?.is_ascii_digit().then(|| NamePart::Number(value.to_bits()))
    };
    let mut key = Vec::new();
    for field in name.split('_').map(str::as_bytes) {
        match number(field) {
            Some(part) => key.push(part),
            None => key.extend(
                field
                    .chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit())
                    .map(|run| number(run).unwrap_or_else(|| NamePart::Text(run.to_vec()))),
            ),
        }
    }
    key
}
