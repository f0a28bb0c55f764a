//! Dune's `.idx` file: a line `GLOBAL LOCAL ATTRIBUTE PUBLIC` for each of a rank's cells, then `neighbours: …`.

use std::path::Path;

use crate::io::error::{Fault, FileError, quoted};
use crate::io::source::Source;

const OWNER: u32 = 1;

#[derive(Clone, Copy)]
pub(super) struct Cell {
    pub global: u32,
    /// Else it is a ghost, whose row holds nothing of use.
    pub is_owned: bool,
}

/// The cells in the order of the piece's rows.
pub(super) fn read(path: &Path) -> Result<Vec<Cell>, FileError> {
    let read = || match Source::open(path)? {
        Source::Text(text) => parse(&String::from_utf8_lossy(&text)),
        _ => Err(Fault::invalid("expected Dune's list of cells, found a file of NumPy or SciPy")),
    };
    read().map_err(|fault| fault.in_file(path))
}

fn parse(text: &str) -> Result<Vec<Cell>, Fault> {
    let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim));
    let lines = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with("neighbours:"));
    let count = lines.clone().count();
    let mut cells = Vec::new();
    cells.try_reserve_exact(count)?;
    cells.resize(count, None);
    for (number, line) in lines {
        let fields: Result<Vec<u32>, _> = line.split_ascii_whitespace().take(5).map(str::parse).collect();
        let Ok(&[global, local, attribute, _]) = fields.as_deref() else {
            let cause = format!("expected `GLOBAL LOCAL ATTRIBUTE PUBLIC`, found {}", quoted(line.as_bytes()));
            return Err(Fault::at_line(number, cause));
        };
        let cause = match cells.get_mut(local as usize) {
            Some(slot @ None) => {
                *slot = Some(Cell { global, is_owned: attribute == OWNER });
                continue;
            }
            Some(_) => format!("local cell {local} is listed twice"),
            None => format!("local cell {local} is beyond the {count} that are listed; is the file truncated?"),
        };
        return Err(Fault::at_line(number, cause));
    }
    Ok(cells.into_iter().flatten().collect())
}
