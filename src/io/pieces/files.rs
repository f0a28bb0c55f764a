//! Finds all the pieces from the name of one.

use std::path::{Path, PathBuf};

use super::index;
use crate::io::error::{Fault, FileError};
use crate::io::names::{FLOW_ENDING, files_by_stem, only_file, split_rank, stem};

/// The files of one rank.
pub struct Piece {
    pub values: PathBuf,
    pub index: PathBuf,
}

/// What a path stands for.
pub enum Stored {
    Whole(PathBuf),
    /// In the order of their ranks.
    InPieces(Vec<Piece>),
}

/// `path` is any file, any rank's piece, or the pieces' name without the rank.
pub fn find(path: &Path) -> Result<Stored, FileError> {
    let whole = || Ok(Stored::Whole(path.to_owned()));
    let (Some(folder), Some(file_name)) = (path.parent(), path.file_name().and_then(|name| name.to_str())) else {
        return whole();
    };
    let index_of = |name: &str, rank: usize| {
        [".idx", ".idx.gz"].map(|end| folder.join(format!("{name}_{rank}{end}"))).into_iter().find(|path| path.exists())
    };
    // Other programs number their files too, so it takes Flow's name or an index to make a piece.
    let is_piece = |&(name, rank): &(&str, usize)| name.ends_with(FLOW_ENDING) || index_of(name, rank).is_some();
    let bare = stem(file_name).unwrap_or(file_name).trim_end_matches('_');
    let name = match (path.exists(), stem(file_name).and_then(split_rank)) {
        (true, Some(piece)) if is_piece(&piece) => piece.0,
        (false, _) if is_piece(&(bare, 0)) => bare,
        _ => return whole(),
    };

    let files = files_by_stem(folder, name).map_err(|fault| fault.in_file(path))?;
    let rank_of = |stem| split_rank(stem).filter(|piece| piece.0 == name).map(|piece| piece.1);
    let Some(last_rank) = files.keys().filter_map(|stem| rank_of(stem)).max() else {
        return files.get(name).map_or_else(whole, |paths| only_file(paths).map(Stored::Whole));
    };
    let mut pieces = Vec::new();
    for rank in 0..=last_rank {
        let missing = |what: &str, end: &str| {
            let cause =
                format!("this is part of a parallel run, and {what} of rank {rank}, {name}_{rank}.{end}, is missing");
            Fault::invalid(cause).in_file(path)
        };
        let values = only_file(files.get(&format!("{name}_{rank}")).ok_or_else(|| missing("the piece", "mm"))?)?;
        match index_of(name, rank) {
            // A serial Flow writes an index of no cells, which people often leave behind.
            None if last_rank == 0 => return Ok(Stored::Whole(values)),
            Some(index) if last_rank == 0 && index::read(&index)?.is_empty() => return Ok(Stored::Whole(values)),
            None => return Err(missing("the index", "idx")),
            Some(index) => pieces.push(Piece { values, index }),
        }
    }
    Ok(Stored::InPieces(pieces))
}
