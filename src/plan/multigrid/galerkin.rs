//! The coarse matrix PᵀAP, as a fixed linear map of the values of A.
//!
//! In difference form, entry (I, J) is the sum of pᵢ,I aᵢⱼ (pⱼ,J − pᵢ,J) and pᵢ,I sᵢ pᵢ,J. Two cuts bring
//! the map from up to 200 terms for each cell to under 50, at the same iteration counts on fields from Flow
//! and on generated ones. Small terms are left out, and the others make up for them. And an entry is
//! left out where a much stronger path joins its two rows.
//!
//! Both cuts count an entry's slack, which is what it may yet gain. Flow gives a face no derivatives while
//! nothing flows through it. Without such a coupling, a coarse correction would later overshoot a hundredfold.
//!
//! Each rank sums the terms of its own fine rows. What they add to a ghost goes to that row's owner, both
//! here and at each step.

use std::sync::Arc;

use super::interpolation::WIDEST;
use super::level::{Interpolation, Level, append_ghost_rows, collect_shares};
use super::part::{Part, parts};
use super::strength::push_strongest;
use crate::comm::{Halo, Id, Numbering};
use crate::host::{Workers, headroom};
use crate::matrix::Sparse;

/// Paths are sought along couplings above this share of their row's strongest.
const ON_A_PATH: f32 = 0.05;

/// The way from one level to the next, frozen from one step's values.
pub(crate) struct Coarsening {
    pub interpolation: Sparse,
    pub restriction: Sparse,
    /// For the coarse ghosts of those two.
    pub halo: Arc<Halo>,
    /// Gives the coarse matrix's values from the fine one's, and after them this rank's shares of its ghosts'
    /// values. Its rows are in several parts.
    pub galerkin: Vec<Sparse>,
    /// For those shares.
    pub values_halo: Arc<Halo>,
    /// Each row's sum comes first.
    pub coarse: Level,
}

/// Restriction multiplies the first rows by their `scales`. The coarse couplings are divided by `weakening`.
pub(super) fn galerkin(
    fine: &Level,
    Interpolation { matrix: mut interpolation, coarse: mut rows }: Interpolation,
    scales: &[f32],
    weakening: f32,
    workers: &Workers,
) -> Coarsening {
    let _headroom = headroom(16 * fine.matrix.entries.len() + 128 * fine.rows.len());
    append_ghost_rows(&mut interpolation, (&fine.halo, fine.rows.len()), &mut rows);
    let mut restriction = interpolation.transposed(fine.matrix.rows());
    if !scales.is_empty() {
        restriction
            .entries
            .iter_mut()
            .for_each(|entry| entry.value *= scales.get(entry.column as usize).unwrap_or(&1.0));
    }
    let is_injection = interpolation.offsets.windows(2).all(|ends| ends[1] - ends[0] <= 1);
    let parts = if is_injection { parts::<1> } else { parts::<WIDEST> };
    let (mut parts, of_ghosts) = parts(&restriction, rows.owned, (&fine.matrix, &fine.slack), &interpolation, workers);
    interpolation.resize(fine.rows.owned);

    let _headroom =
        headroom(32 * parts.iter().chain([&of_ghosts]).map(|part| part.coarse.entries.len()).sum::<usize>());
    let halo = Halo::of(&rows, (rows.owned..restriction.rows()).filter(|&ghost| !restriction.row(ghost).is_empty()));
    let has_slack = rows.ranks.any(!fine.slack.is_empty());
    let shares = collect_shares(&halo, &mut rows, |ghost| of_ghosts.shares(ghost));
    workers.map(&mut parts, |part| part.add(&shares, has_slack));
    let paths = paths(&parts, &rows, workers);
    let parts = workers.map(parts, |part| {
        let stays = part.unbypassed(&paths);
        part.keeping(&stays, weakening)
    });
    let slack = workers.concat(&parts.iter().map(|part| &part.slack[..]).collect::<Vec<_>>());
    let (coarse, mut galerkin): (_, Vec<_>) = parts.into_iter().map(|part| (part.coarse, part.map)).unzip();
    let matrix = Sparse::stacked(coarse, rows.len(), workers);
    let coarse = Level { halo: Halo::of(&rows, matrix.used_columns()).into(), matrix, slack, rows };

    let targets = targets(&of_ghosts, &coarse, &halo);
    let values_halo =
        Halo::new(&coarse.rows.ranks, (coarse.matrix.entries.len()..).zip(targets.iter().flatten().copied())).into();
    galerkin.push(of_ghosts.keeping(&Vec::from_iter(targets.iter().map(Option::is_some)), weakening).map);
    Coarsening { interpolation, restriction, halo: halo.into(), galerkin, values_halo, coarse }
}

/// The stronger couplings of the own rows, and of the ghosts that those reach.
fn paths(parts: &[Part], rows: &Numbering, workers: &Workers) -> Sparse {
    let paths = workers.map(parts, |part| {
        let mut paths = Sparse::new(rows.len());
        for row in 0..part.rows.len() {
            push_strongest(part.coarse.row(row)[1..].iter(), ON_A_PATH, &mut paths.entries);
            paths.end_row();
        }
        paths
    });
    let mut paths = Sparse::stacked(paths, rows.len(), workers);
    let halo = Halo::of(rows, paths.used_columns());
    append_ghost_rows(&mut paths, (&halo, rows.len()), &mut rows.clone());
    paths
}

/// For each entry of the ghosts' rows: the owner's entry that it adds to, if the owner has kept that.
fn targets(of_ghosts: &Part, Level { matrix, rows, .. }: &Level, halo: &Halo) -> Vec<Option<Id>> {
    let named = |at: usize| [rows.id(matrix.entries[at].column as usize), Id::new(rows.ranks.own(), at)];
    let mut targets = vec![None; of_ghosts.coarse.entries.len()];
    for (ghost, kept) in halo.fetch(|row, out| out.extend(matrix.range(row).map(named))) {
        for at in of_ghosts.coarse.range(ghost - rows.owned) {
            let column = rows.id(of_ghosts.coarse.entries[at].column as usize);
            targets[at] = kept.iter().find(|entry| entry[0] == column).map(|entry| entry[1]);
        }
    }
    targets
}
