//! Wells that are split over ranks.
//!
//! Each rank with a part gets the whole well, whose other cells become ghosts. It then computes all of the well as
//! one process would, and keeps the terms of its own cells. So a product needs no sum over the well's ranks.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::owned::{Kind, OwnedWell};
use crate::comm::{Id, Numbering, Waiting};
use crate::matrix::partition::Partition;
use crate::matrix::values::Values;
use crate::model::InputError;

/// Ranks may have summed their copies of D in different orders.
const ROUNDING: f64 = 1e-9;

#[derive(Clone, Serialize, Deserialize)]
struct Part {
    /// Among its rank's wells.
    index: usize,
    /// Its row in that rank's pressure system.
    row: Id,
    well: OwnedWell,
    /// The diagonal block of each of its cells.
    diagonals: Vec<f64>,
}

#[derive(Default)]
pub(crate) struct Joined {
    /// See [`Step`](crate::matrix::Step).
    pub led_elsewhere: Vec<(usize, Id)>,
    /// If it has to change, which it then does on all ranks.
    pub partition: Option<Partition>,
}

/// Puts each whole well in the place of this rank's first part of it, and empties its other parts.
pub(crate) fn join_parts(
    wells: &mut [OwnedWell],
    matrix: &mut Values,
    partition: &Partition,
) -> Result<Joined, InputError> {
    let (ranks, mut parts) = (partition.ranks(), BTreeMap::<u64, Vec<Part>>::new());
    for (index, well) in wells.iter_mut().enumerate() {
        let (Some(id), mut diagonals) = (well.id, Vec::new()) else { continue };
        well.cells.iter().for_each(|&cell| matrix.with_diagonal(cell as usize, |block| diagonals.extend(block)));
        let row = Id::new(ranks.own(), partition.cells.owned + index);
        parts.entry(id).or_default().push(Part { index, row, well: std::mem::take(well), diagonals });
    }
    let holders = ranks.concat(parts.keys().map(|&id| (id, ranks.own())).collect());
    if holders.is_empty() {
        return Ok(Joined::default());
    }
    let fellows =
        Vec::from_iter(holders.into_iter().filter(|(id, rank)| *rank != ranks.own() && parts.contains_key(id)));
    fellows.iter().for_each(|(id, rank)| ranks.send(*rank, &parts[id]));
    let places = Vec::from_iter(parts.values().map(|own| own[0].index));
    for &(id, rank) in &fellows {
        parts.entry(id).or_default().extend(ranks.receive::<Vec<Part>>(rank, Waiting::Awake));
    }

    ranks.flush();
    let (mut cells, mut led_elsewhere) = (partition.cells.clone(), Vec::new());
    for (place, mut parts) in places.into_iter().zip(parts.into_values()) {
        parts.sort_by_key(|part| part.row.rank);
        led_elsewhere.extend((parts[0].row.rank as usize != ranks.own()).then_some((place, parts[0].row)));
        wells[place] = whole(parts, &mut cells, matrix).map_err(|cause| InputError::Well { well: place, cause })?;
    }
    let is_new = cells.len() > partition.cells.len() || !(fellows.is_empty() || partition.has_split_wells);
    Ok(Joined { led_elsewhere, partition: ranks.any(is_new).then(|| partition.with_split_wells(cells)) })
}

fn whole(parts: Vec<Part>, cells: &mut Numbering, matrix: &mut Values) -> Result<OwnedWell, String> {
    let mut whole = OwnedWell::default();
    for Part { row, mut well, diagonals, .. } in parts.into_iter().filter(|part| !part.well.cells.is_empty()) {
        for (cell, block) in well.cells.iter_mut().zip(diagonals.chunks_exact(matrix.pattern.area())) {
            let number = cells.number(Id { index: *cell as u32, ..row }) as usize;
            matrix.ghost_diagonals.extend((number >= cells.owned).then(|| (number, block.to_vec())));
            *cell = number as i64;
        }
        if whole.cells.is_empty() {
            whole = well;
        } else {
            whole.append(well).ok_or("its parts differ in D, of which each needs the whole")?;
        }
    }
    Ok(whole)
}

impl OwnedWell {
    /// `None` if they are not parts of one well.
    fn append(&mut self, part: Self) -> Option<()> {
        match (&mut self.kind, part.kind) {
            (Kind::Standard, Kind::Standard) | (Kind::Inverted, Kind::Inverted) => {}
            (
                Kind::Multisegment { segments, equations, offsets, columns },
                Kind::Multisegment { segments: more, equations: size, offsets: rows, columns: places },
            ) if (*equations, &*offsets, &*columns) == (size, &rows, &places) => segments.extend(more),
            _ => return None,
        }
        let noise = f64::EPSILON * self.d.iter().fold(0.0, |largest, value| value.abs().max(largest));
        let is_same = |(a, b): (&f64, &f64)| (a - b).abs() <= ROUNDING * a.abs() + noise;
        self.cells.extend(part.cells);
        self.b.extend(part.b);
        self.c.extend(part.c);
        (self.d.len() == part.d.len() && self.d.iter().zip(&part.d).all(is_same)).then_some(())
    }
}
