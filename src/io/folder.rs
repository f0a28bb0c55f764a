//! Finds the systems in a folder and puts them in simulation order.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::error::{Fault, FileError};
use super::names::{FLOW_ENDING, files_by_stem, only_file, split_rank, stem};

/// How Flow's names end, before the rank. It has called a right-hand side `vector` since 2025.04.
const FLOW_HALVES: [(&str, Half); 3] =
    [("matrix_istl", Half::Matrix), ("rhs_istl", Half::Rhs), ("vector_istl", Half::Rhs)];

#[derive(Clone, Copy)]
enum Half {
    Matrix,
    Rhs,
}

/// The two files of one linear system. For a parallel run they are rank 0's, which stand for all.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SystemFiles {
    /// For [`read_matrix`](super::read_matrix).
    pub matrix: PathBuf,
    /// For [`read_vector`](super::read_vector).
    pub rhs: PathBuf,
}

/// Pairs Flow's `…_matrix_istl_0.mm` with `…_rhs_istl_0.mm` or `…_vector_istl_0.mm`, and `NAME.*` with `NAME-rhs.*`.
///
/// Numbers in names sort by value, which puts Flow's dumps in time order. Half a system, two files
/// for the same half and a folder with no system are errors. Other files are passed over.
///
/// In place of a folder, `path` may be one of Flow's dumps, or the leading fields of their names, as in `reports/prob_2`.
pub fn find_systems(path: impl AsRef<Path>) -> Result<Vec<SystemFiles>, FileError> {
    let path = path.as_ref();
    let files = match (path.parent(), path.file_name().and_then(|name| name.to_str())) {
        (Some(folder), Some(name)) if !path.is_dir() => {
            let name = flow_half(stem(name).unwrap_or(name)).map_or(name, |(system, ..)| system);
            files_by_stem(folder, &format!("{}_", name.trim_end_matches('_')))
        }
        _ => files_by_stem(path, ""),
    };
    let files = files.map_err(|fault| fault.in_file(path))?;

    // For each system and half, the files of each rank.
    let mut systems = BTreeMap::<_, [BTreeMap<usize, Vec<PathBuf>>; 2]>::new();
    for (stem, paths) in &files {
        let mut add = |system, half: Half, rank: Option<usize>, paths: &[PathBuf]| {
            let halves = systems.entry((sort_key(system), system, rank.is_some())).or_default();
            halves[half as usize].entry(rank.unwrap_or(0)).or_default().extend_from_slice(paths);
        };
        if let Some((system, half, rank)) = flow_half(stem) {
            add(system, half, rank, paths);
        } else if let Some(system) = stem.strip_suffix("-rhs") {
            // Only Flow's names say that a lone file is a matrix, and not a solution, say.
            add(system, Half::Rhs, None, paths);
            files.get(system).into_iter().for_each(|paths| add(system, Half::Matrix, None, paths));
        }
    }
    if systems.is_empty() {
        let cause = "found no systems: expected a folder that has *_matrix_istl_0.mm with *_rhs_istl_0.mm, \
                     or NAME.mm with NAME-rhs.mm";
        return Err(path.metadata().map_or_else(Fault::from, |_| Fault::invalid(cause)).in_file(path));
    }
    let pair = |halves: &[BTreeMap<usize, Vec<PathBuf>>; 2]| match halves.each_ref().map(|ranks| ranks.values().next())
    {
        [Some(matrix), Some(rhs)] => Ok(SystemFiles { matrix: only_file(matrix)?, rhs: only_file(rhs)? }),
        [matrix, rhs] => {
            let missing = if matrix.is_some() { "right-hand side" } else { "matrix" };
            let found = matrix.or(rhs).map_or(path, |paths| &paths[0]);
            Err(Fault::invalid(format!("the other half of this system, its {missing}, is missing")).in_file(found))
        }
    };
    systems.values().map(pair).collect()
}

/// The system, the half and the rank that one of Flow's stems names. Flow adds a rank when it has a communicator.
fn flow_half(stem: &str) -> Option<(&str, Half, Option<usize>)> {
    let piece = split_rank(stem).filter(|(name, _)| name.ends_with(FLOW_ENDING));
    let (name, rank) = piece.map_or((stem, None), |(name, rank)| (name, Some(rank)));
    FLOW_HALVES.iter().find_map(|&(ending, half)| Some((name.strip_suffix(ending)?, half, rank)))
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
