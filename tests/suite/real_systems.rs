//! Jacobians from OPM Flow, with Dune's iteration counts. They have a licence of their own, so they
//! lie beside the repository.

use std::path::Path;

use krylith::{Ordering, OwnedMatrix, Preconditioner, io};

use crate::ranks::Spread;
use crate::support::*;

struct Case {
    name: String,
    matrix: OwnedMatrix,
    rhs: Vec<f64>,
    /// Tolerance and iterations.
    dune: Vec<(f64, f64)>,
}

/// A software driver takes too long over the larger systems.
fn cases(target: Target) -> Vec<Case> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/data");
    let reference: serde_json::Value =
        serde_json::from_slice(&std::fs::read(folder.join("reference.json")).unwrap()).unwrap();
    let is_slow = target.is_software();
    let systems = reference["systems"].as_object().unwrap().iter();
    let cases = systems
        .filter(|(name, system)| !is_slow || (system["block_rows"].as_u64() < Some(1000) && !name.contains('/')))
        .map(|(name, system)| Case {
            name: name.clone(),
            matrix: io::read_matrix(folder.join(system["matrix"].as_str().unwrap()), None).unwrap(),
            rhs: io::read_vector(folder.join(system["rhs"].as_str().unwrap())).unwrap(),
            dune: system["dune"]
                .as_array()
                .unwrap()
                .iter()
                .map(|run| (run["tol"].as_f64().unwrap(), run["iterations"].as_f64().unwrap()))
                .collect(),
        });
    cases.collect()
}

/// Until the plain reduction first meets the tolerance, which is where Dune stops.
fn iterations(target: Target, case: &Case, tolerance: f64, preconditioner: Preconditioner, ordering: Ordering) -> f64 {
    let mut solver = target.solver(|options| {
        (options.tolerance, options.preconditioner, options.ordering) = (tolerance, preconditioner, ordering)
    });
    let (_, report) = solve_checked(&mut solver, &case.matrix, &case.rhs, &case.name);
    assert!(report.fallbacks.is_empty(), "{}: {report:?}", case.name);
    report.history.iter().find(|at| at.reduction <= tolerance).map_or(report.iterations, |at| at.iterations)
}

#[test(DEFAULT_TARGETS)]
#[ignore = "needs the systems in ../shared/data"]
fn the_default_reaches_each_tolerance_in_few_iterations(target: Target) {
    for case in cases(target) {
        for &(tolerance, dune) in &case.dune {
            let found = iterations(target, &case, tolerance, Preconditioner::Auto, Ordering::Auto);
            let most = if case.name.starts_with("norne") { 12.0 } else { 1.5 * dune + 2.0 };
            assert!(found <= most, "{} at {tolerance}: {found}, and Dune {dune}", case.name);
        }
        iterations(target, &case, 1e-10, Preconditioner::Auto, Ordering::Auto);
    }
}

#[test([CPU_DOUBLE, GPU_DOUBLE])]
#[ignore = "needs the systems in ../shared/data"]
fn natural_ilu0_in_f64_takes_dunes_iterations(target: Target) {
    for case in cases(target) {
        for &(tolerance, dune) in &case.dune {
            let found = iterations(target, &case, tolerance, Preconditioner::Ilu0, Ordering::Levels).floor();
            assert!(
                (found - dune).abs() <= (0.15 * dune).max(1.0),
                "{} at {tolerance}: {found}, and Dune {dune}",
                case.name
            );
        }
    }
}

#[test([CPU, GPU])]
#[ignore = "needs the systems in ../shared/data"]
fn dilu_and_chow_patel_converge_on_every_system(target: Target) {
    for case in cases(target) {
        for &(tolerance, dune) in &case.dune {
            let found = iterations(target, &case, tolerance, Preconditioner::Dilu, Ordering::Auto);
            assert!(found <= 1.5 * dune + 2.0, "{} at {tolerance}: {found}, and Dune {dune}", case.name);
        }
        iterations(target, &case, 1e-6, Preconditioner::ChowPatel, Ordering::Auto);
    }
}

#[test]
#[ignore = "needs the systems in ../shared/data"]
fn what_a_solver_has_learnt_does_not_hold_it_back_on_spe10() {
    let case = cases(CPU).into_iter().find(|case| case.name == "spe10model1").unwrap();
    assert_nothing_learnt_hurts(CPU, &case.matrix, &case.rhs);
}

/// Parts that are grown along the strongest couplings of the unknown 1, and then dealt out in turn.
fn weighted_partition(matrix: &OwnedMatrix, ranks: usize) -> Vec<usize> {
    let (cells, size) = (matrix.block_rows(), matrix.block_size);
    let entries = (0..cells)
        .flat_map(|row| (matrix.row_offsets[row]..matrix.row_offsets[row + 1]).map(move |at| (row, at as usize)));
    let weight = |at: usize| (0..size).map(|r| matrix.values[(at * size + r) * size + 1].abs()).sum::<f64>();
    let mut couplings = Vec::from_iter(entries.map(|(row, at)| (weight(at), row, matrix.columns[at] as usize)));
    couplings.sort_by(|a, b| b.0.total_cmp(&a.0));
    let (mut cluster_of, mut clusters) = (Vec::from_iter(0..cells), Vec::from_iter((0..cells).map(|cell| vec![cell])));
    for (_, row, column) in couplings {
        let (a, b) = (cluster_of[row], cluster_of[column]);
        if a != b && clusters[a].len() + clusters[b].len() <= cells / ranks {
            let (large, small) = if clusters[a].len() > clusters[b].len() { (a, b) } else { (b, a) };
            let moved = std::mem::take(&mut clusters[small]);
            moved.iter().for_each(|&cell| cluster_of[cell] = large);
            clusters[large].extend(moved);
        }
    }
    clusters.sort_by_key(|cluster| std::cmp::Reverse(cluster.len()));
    clusters
        .iter()
        .enumerate()
        .for_each(|(at, cluster)| cluster.iter().for_each(|&cell| cluster_of[cell] = at % ranks));
    cluster_of
}

#[test]
#[ignore = "needs the systems in ../shared/data"]
fn norne_on_ranks_takes_about_the_iterations_of_one_process() {
    let Case { matrix, rhs, .. } = cases(CPU).into_iter().find(|case| case.name == "norne").unwrap();
    for tolerance in [1e-2, 1e-6] {
        let mut solver = CPU.solver(|options| options.tolerance = tolerance);
        let one = solve_checked(&mut solver, &matrix, &rhs, "norne").1.iterations;
        for ranks in [2, 7, 64] {
            let (ranges, owners) = (Spread::in_ranges(&matrix, ranks), weighted_partition(&matrix, ranks));
            // Two of these iterations are one of BiCGStab.
            for (spread, most) in
                [(Spread { owners, is_local: true, ..ranges.clone() }, 1.2 * one + 2.0), (ranges, 3.0 * one)]
            {
                let (_, report) = spread.solve(&matrix, &rhs, solver.options());
                assert!(report.iterations <= most, "{ranks} ranks: {report}");
            }
        }
    }
}
