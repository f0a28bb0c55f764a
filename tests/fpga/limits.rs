//! Systems at and past the card's limits. The model aborts or overflows where a card would fail.

use krylith::generate::Reservoir;
use krylith::{BackendKind, DeviceError, Error, InputError, Method, Options, Ordering, OwnedMatrix, Solver, System};

use crate::{device_error, matrix, on_model, on_variant, reservoir, solve, solve_once};

type Equations = (OwnedMatrix, Vec<f64>);

#[track_caller]
fn assert_refused(solver: &mut Solver, system: &Equations, words: [&str; 2]) {
    match device_error(solve(solver, system)) {
        DeviceError::Unsupported(why) => assert!(words.iter().all(|word| why.contains(word)), "{why}"),
        other => panic!("{other}"),
    }
}

fn chain(cells: u32) -> Equations {
    matrix(cells, true, |row| vec![row.wrapping_sub(1), row + 1])
}

/// `colours` runs of `rows`, each row of which has `blocks` in the run before.
fn layers(colours: u32, rows: u32, blocks: u32, is_full: bool) -> Equations {
    matrix(colours * rows, is_full, |row| {
        (0..blocks).filter(|_| row >= rows).map(|block| row / rows * rows - rows + (row + block) % rows).collect()
    })
}

#[test]
#[ignore = "needs OpenCL"]
fn each_limit_is_named_and_the_last_system_within_it_solves() {
    let solver = &mut Solver::new(Options { ordering: Ordering::Levels, ..on_model() }).unwrap();
    let diagonal = |cells| matrix(cells, true, |_| Vec::new());
    // Row 50 is followed by another of its colour, and so not by padding.
    let long_row =
        |blocks| matrix(52, true, |row| if row == 50 { (1..blocks).collect() } else { vec![0; row as usize / 51] });
    for (within, past, words) in [
        (chain(3), chain(2), ["unknowns is 6", "minimum of 9"]),
        (diagonal(54613), diagonal(54614), ["unknowns is 163842", "limit of 163840"]),
        (chain(252), chain(253), ["colours is 253", "limit of 252"]),
        (long_row(40), long_row(41), ["row 150 of A, with its padding, is 123", "limit of 121"]),
        (layers(29, 300, 28, false), layers(29, 300, 28, true), ["entries in A", "limit of 2097152"]),
        (layers(130, 160, 24, false), layers(130, 160, 24, true), ["entries in a colour of A", "limit of 32768"]),
    ] {
        assert_refused(solver, &past, words);
        solve(solver, &within).unwrap();
    }
    assert_refused(solver, &Reservoir::new([4, 4, 4], 2, 1).unwrap().system(0), ["block size is 2", "only 3"]);
    let padded_row = matrix(40, true, |row| (0..if row == 39 { 39 } else { 0 }).collect());
    assert_refused(solver, &padded_row, ["row 119 of A, with its padding, is 144", "limit of 121"]);
    let mut zero_row = diagonal(4);
    zero_row.0.values[12..15].fill(0.0);
    assert_refused(solver, &zero_row, ["row 4 is zero", "entry in each row"]);
}

#[test]
#[ignore = "needs OpenCL"]
fn stored_entries_are_counted_at_each_step() {
    let mut solver = Solver::new(on_model()).unwrap();
    let system = |is_full| matrix(60, is_full, |row| (0..if row == 59 { 50 } else { 0 }).collect());
    solve(&mut solver, &system(false)).unwrap();
    assert_refused(&mut solver, &system(true), ["row 177 of A", "limit of 121"]);
    solve(&mut solver, &system(false)).unwrap();
}

#[test]
#[ignore = "needs OpenCL"]
fn colours_are_cut_to_the_queried_length_of_a_gather_list() {
    let solver = &mut Solver::new(on_variant("MAX_COLUMNS", 96)).unwrap();
    let expected = solve_once(on_model(), &reservoir()).unwrap().iterations;
    assert_eq!(solve(solver, &reservoir()).unwrap().iterations, expected);
    let wide_row = matrix(40, false, |row| (0..if row == 39 { 32 } else { 0 }).collect());
    assert_refused(solver, &wide_row, ["columns in a colour of A is 99", "limit of 96"]);
}

#[test]
#[ignore = "needs OpenCL"]
fn long_runs_of_empty_rows_are_bridged() {
    for far in [84, 85, 169, 170, 599] {
        // U has the one block, which is all that stands between its sweep and the exact answer.
        let system = matrix(601, true, |row| if row == 599 - far { vec![600] } else { Vec::new() });
        let report = solve_once(Options { tolerance: 1e-13, ..on_model() }, &system).unwrap();
        assert_eq!(report.iterations, 0.5, "{far}");
    }
}

#[test]
#[ignore = "needs OpenCL"]
fn too_many_levels_give_way_to_colours() {
    let orderings = [252, 253].map(|cells| solve_once(on_model(), &chain(cells)).unwrap().ordering);
    assert_eq!(orderings, [Ordering::Levels, Ordering::Colors]);
}

#[test]
#[ignore = "needs OpenCL"]
fn a_value_that_is_not_finite_is_the_callers_error() {
    let mut system = reservoir();
    system.0.values[100] = f64::NAN;
    assert!(matches!(solve_once(on_model(), &system), Err(Error::Input(InputError::NotFinite { .. }))));
}

#[test]
#[ignore = "needs OpenCL"]
fn a_second_matrix_is_refused() {
    let (a, rhs) = reservoir();
    let system = System::new(a.view().unwrap()).preconditioner_matrix(a.view().unwrap());
    let outcome = Solver::new(on_model()).unwrap().solve(system, &rhs, &mut rhs.clone());
    assert!(matches!(device_error(outcome), DeviceError::Unsupported(_)));
}

#[test]
fn options_that_the_card_lacks_are_refused() {
    for options in [
        Options { bitstream: None, ..on_model() },
        Options { method: Method::Gmres, ..on_model() },
        Options { ordering: Ordering::Tiles, backend: BackendKind::Auto, ..on_model() },
        Options { bitstream: Some("no-such.xclbin".into()), ..on_model() },
    ] {
        assert!(matches!(solve_once(options, &reservoir()), Err(Error::Input(InputError::Option(_)))));
    }
}
