//! Aggregates of about four or eight rows, by matching along the strongest couplings again and again (Notay, 2010).
//!
//! As the first level they make the whole hierarchy a third as large, and cost up to half as many
//! iterations more. On further levels a V-cycle would suffer much more.

use super::level::{Interpolation, Level, place};
use crate::host::Groups;
use crate::matrix::{Entry, Sparse};

/// A constant on each aggregate has all its change at the borders, where it costs more than the smooth
/// error that it stands for. So the coarse couplings are weakened by this factor.
pub(super) const OVER_CORRECTION: f32 = 1.4;
/// A coupling is too weak to follow below this share of the strongest.
const WEAK: f32 = 0.25;
/// The aggregate of a row that the smoother alone takes care of.
const NONE: u32 = u32::MAX;

/// No aggregate crosses a rank's border. A row without `strong` couplings belongs to none.
pub(super) fn aggregates(Level { matrix: a, rows, .. }: &Level, strong: &Sparse, matchings: usize) -> Interpolation {
    let mut aggregate: Vec<u32> =
        (0..rows.owned).map(|row| if strong.row(row).is_empty() { NONE } else { row as u32 }).collect();
    let coarse = place(rows, (0..matchings).fold(rows.owned, |count, _| match_up(a, &mut aggregate, count)));
    let mut interpolation = Sparse::new(coarse.len());
    for column in aggregate {
        interpolation.entries.extend((column != NONE).then_some(Entry { column, value: 1.0 }));
        interpolation.end_row();
    }
    Interpolation { matrix: interpolation, coarse }
}

/// Joins the `count` aggregates in pairs, and returns their new number. One that finds no partner joins
/// the pair that it leans on, unless that has a third already.
fn match_up(a: &Sparse, aggregate: &mut [u32], count: usize) -> usize {
    let members = Groups::new(count, aggregate.iter().copied().zip(0..).filter(|&(own, _)| own != NONE));
    let (mut joined, mut sizes) = (vec![NONE; count], Vec::<u8>::new());
    let (mut couplings, mut neighbours) = (vec![0.0; count], Vec::new());
    for own in (0..count).filter(|&own| !members.get(own).is_empty()) {
        if joined[own] != NONE {
            continue;
        }
        let mut to_a_ghost = 0.0;
        for entry in members.get(own).iter().flat_map(|&row| a.row(row as usize)) {
            let Some(&other) = aggregate.get(entry.column as usize) else {
                to_a_ghost = (-entry.value).max(to_a_ghost);
                continue;
            };
            if other != NONE && other as usize != own {
                couplings[other as usize] -= entry.value;
                neighbours.push(other as usize);
            }
        }
        let [mut strongest, mut strongest_free] = [(to_a_ghost, own), (0.0, own)];
        for other in neighbours.drain(..) {
            let coupling = (std::mem::take(&mut couplings[other]), other);
            strongest = if coupling.0 > strongest.0 { coupling } else { strongest };
            strongest_free =
                if coupling.0 > strongest_free.0 && joined[other] == NONE { coupling } else { strongest_free };
        }
        let has_partner = strongest_free.0 > WEAK * strongest.0;
        if let Some(size @ ..3) = sizes.get_mut(joined[strongest.1] as usize).filter(|_| !has_partner) {
            (joined[own], *size) = (joined[strongest.1], *size + 1);
        } else {
            joined[own] = sizes.len() as u32;
            joined[if has_partner { strongest_free.1 } else { own }] = joined[own];
            sizes.push(1 + u8::from(has_partner));
        }
    }
    aggregate.iter_mut().filter(|own| **own != NONE).for_each(|own| *own = joined[*own as usize]);
    sizes.len()
}
