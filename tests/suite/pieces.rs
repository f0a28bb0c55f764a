//! The dumps of a parallel run of Flow, which are read as one system.

use std::fs;
use std::io::Write;
use std::path::Path;

use krylith::generate::Reservoir;
use krylith::{OwnedMatrix, io};
use tempfile::{TempDir, tempdir};

use crate::command::{assert_solution, krylith, reports};

const SYSTEM: &str = "prob_0_time_000000000000__nit_1";

fn matrix() -> OwnedMatrix {
    Reservoir::new([4, 3, 1], 2, 1).unwrap().system(0).0
}

fn solution() -> Vec<f64> {
    (1..=24).map(f64::from).collect()
}

/// Writes what Dune would: own cells first, and then ghosts, whose rows hold values of no use.
fn write_pieces(folder: &Path, names: [&str; 2], ranks: usize, owner: impl Fn(usize) -> usize) {
    let matrix = matrix();
    let rhs = matrix.times(&solution());
    let blocks = |cell: usize| matrix.row_offsets[cell] as usize..matrix.row_offsets[cell + 1] as usize;
    for rank in 0..ranks {
        let own: Vec<_> = (0..12).rev().filter(|&cell| owner(cell) == rank).collect();
        let is_coupled = |cell| own.iter().any(|&row| matrix.columns[blocks(row)].contains(&(cell as u32)));
        let ghosts = (0..12).filter(|&cell| owner(cell) != rank && is_coupled(cell));
        let cells: Vec<_> = own.iter().copied().chain(ghosts).collect();
        let local = |cell| cells.iter().position(|&other| other == cell);

        let mut piece = OwnedMatrix { block_size: 2, row_offsets: vec![0], columns: vec![], values: vec![] };
        let mut piece_rhs = Vec::new();
        for (row, &cell) in cells.iter().enumerate() {
            if row < own.len() {
                piece.columns.extend(blocks(cell).map(|block| local(matrix.columns[block] as usize).unwrap() as u32));
                piece.values.extend(blocks(cell).flat_map(|block| &matrix.values[4 * block..][..4]));
                piece_rhs.extend(&rhs[2 * cell..][..2]);
            } else {
                piece.columns.push(row as u32);
                piece.values.extend([9.0; 4]);
                piece_rhs.extend([9.0; 2]);
            }
            piece.row_offsets.push(piece.columns.len() as u32);
        }
        let line = |cell| Some(format!("{cell} {} {} 1\n", local(cell)?, if owner(cell) == rank { 1 } else { 3 }));
        let index = (0..12).filter_map(line).collect::<String>() + "neighbours:";
        let path = |name: &str, end: &str| folder.join(format!("{name}_{rank}.{end}"));
        io::write_matrix(path(names[0], "mm"), &piece).unwrap();
        io::write_vector(path(names[1], "mm"), &piece_rhs).unwrap();
        names.iter().for_each(|name| fs::write(path(name, "idx"), &index).unwrap());
    }
}

fn write_system(folder: &Path, system: &str, ranks: usize) {
    write_pieces(folder, [&format!("{system}_matrix_istl"), &format!("{system}_rhs_istl")], ranks, |cell| cell % ranks);
}

fn three_ranks() -> TempDir {
    let folder = tempdir().unwrap();
    write_system(folder.path(), SYSTEM, 3);
    folder
}

#[test]
fn pieces_join_into_the_serial_system() {
    let folder = tempdir().unwrap();
    // Ranks 0 and 11 own nothing.
    write_pieces(folder.path(), ["a", "b"], 12, |cell| 1 + cell % 10);
    let index = folder.path().join("a_1.idx");
    let file = fs::File::create(index.with_extension("idx.gz")).unwrap();
    flate2::write::GzEncoder::new(file, Default::default()).write_all(&fs::read(&index).unwrap()).unwrap();
    fs::remove_file(index).unwrap();
    for name in ["a_0.mm", "a_10.mm", "a", "a.mm"] {
        assert_eq!(io::read_matrix(folder.path().join(name), None).unwrap(), matrix(), "{name}");
    }
    let scalar = io::read_matrix(folder.path().join("a"), Some(1)).unwrap();
    assert!(scalar.block_size == 1 && scalar.values.len() == matrix().values.len());
    assert_eq!(io::read_vector(folder.path().join("b_3.mm")).unwrap(), matrix().times(&solution()));
}

#[test]
fn solve_takes_any_piece_or_prefix() {
    let folder = three_ranks();
    write_system(folder.path(), &format!("{SYSTEM}0"), 2);
    for words in [
        "@_matrix_istl_0.mm @_rhs_istl_0.mm",
        "@_matrix_istl_2.mm @_rhs_istl_1.mm",
        "@_matrix_istl @_rhs_istl",
        "@",
        "@_",
    ] {
        reports(folder.path(), &format!("solve {} --tolerance 1e-13 -o x.npy", words.replace('@', SYSTEM)), 0);
        assert_solution(&folder.path().join("x.npy"), &solution());
    }
}

#[test]
fn replay_takes_each_system_once() {
    let folder = three_ranks();
    let recent = ["matrix", "vector"].map(|half| format!("prob_1_time_000000086400_nit_0_flow__{half}_istl"));
    write_pieces(folder.path(), [&recent[0], &recent[1]], 2, |cell| cell / 6);
    let [first, second] = &reports(folder.path(), "replay .", 0)[..] else { panic!("two reports") };
    // Different partitions give one pattern only if each was joined.
    assert!(first["system"].as_str().unwrap().starts_with(SYSTEM) && second["ms"]["analyse"] == 0.0, "{second}");
    for name in ["prob_1", &format!("{}_1.mm", recent[1])] {
        let [only] = &reports(folder.path(), &format!("replay {name}"), 0)[..] else { panic!("one report") };
        assert_eq!(only["system"], second["system"]);
    }
}

#[test]
fn a_serial_dump_needs_no_index() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("prob_matrix_istl_0.mm");
    io::write_matrix(&path, &matrix()).unwrap();
    assert_eq!(io::read_matrix(&path, None).unwrap(), matrix());
    fs::write(path.with_extension("idx"), "neighbours:").unwrap();
    assert_eq!(io::read_matrix(&path, None).unwrap(), matrix());
}

#[track_caller]
fn assert_refused(folder: &Path, words: &str, cause: &str) {
    let output = krylith(folder, &words.replace('@', SYSTEM));
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(2) && message.contains(cause), "{words}: {message}");
}

#[test]
fn a_missing_file_is_named() {
    for (removed, cause) in [
        (&["matrix_istl_0.mm"][..], "the piece of rank 0"),
        (&["rhs_istl_1.mm"], "the piece of rank 1"),
        (&["matrix_istl_2.mm"], "is the piece of rank 2 missing?"),
        (&["matrix_istl_1.mm", "matrix_istl_2.mm"], "is the piece of rank 1 missing?"),
        (&["matrix_istl_0.idx", "matrix_istl_1.idx", "matrix_istl_2.idx"], "the index of rank 0"),
    ] {
        let folder = three_ranks();
        removed.iter().for_each(|end| fs::remove_file(folder.path().join(format!("{SYSTEM}_{end}"))).unwrap());
        assert_refused(folder.path(), "solve @", cause);
        assert_refused(folder.path(), "replay .", cause);
    }
}

#[test]
fn pieces_that_disagree_are_refused() {
    for (index, cause) in [
        ("neighbours:", "its 0 cells do not fit"),
        ("1 0 1 1\n4 1 1 1\n", "its 2 cells do not fit"),
        ("1 0 1 1\n4 0 1 1\n", "line 2: local cell 0 is listed twice"),
        ("1 7 1 1\n", "is the file truncated?"),
        ("1 0 1 1\n4 1", "line 2: expected `GLOBAL"),
    ] {
        let folder = three_ranks();
        fs::write(folder.path().join(format!("{SYSTEM}_matrix_istl_1.idx")), index).unwrap();
        assert_refused(folder.path(), "solve @_matrix_istl_0.mm", cause);
    }
    let folder = three_ranks();
    assert_refused(folder.path(), "solve @ -o @_rhs_istl_2.mm", "would replace the input");
    write_system(folder.path(), SYSTEM, 2);
    assert_refused(folder.path(), "solve @", "ranks 0 and 2 both own cell 2");
    write_system(folder.path(), "prob_0_time_000000000000__nit_2", 2);
    assert_refused(folder.path(), "solve prob_0", "2 systems");
}
