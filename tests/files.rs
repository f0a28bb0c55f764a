//! Reading and writing files, and the generator that supplies their content.
#![cfg(feature = "io")]

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use krylith::OwnedMatrix;
use krylith::generate::{Reservoir, ReservoirError};
use krylith::io::{self, FileError};
use tempfile::tempdir;

fn with_file<T>(content: impl AsRef<[u8]>, read: impl FnOnce(PathBuf) -> T) -> T {
    let folder = tempdir().unwrap();
    let path = folder.path().join("a.mm");
    fs::write(&path, content).unwrap();
    read(path)
}

fn market(text: &str, block_size: Option<usize>) -> Result<OwnedMatrix, FileError> {
    with_file(format!("%%MatrixMarket matrix {text}"), |path| io::read_matrix(path, block_size))
}

fn npy(item_type: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{item_type}', 'fortran_order': False, 'shape': ({shape}), }}\n");
    [b"\x93NUMPY\x01\0", &[header.len() as u8, 0][..], header.as_bytes(), data].concat()
}

/// A 2 × 2 matrix, read as one block.
fn npz(format: &str, arrays: &[(&str, &[u8])]) -> Result<OwnedMatrix, FileError> {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    let fixed = [("format", npy("|S3", "", format.as_bytes())), ("shape", npy("|i1", "2,", &[2, 2]))];
    let given = arrays.iter().map(|&(name, data)| (name, npy("|i1", &format!("{},", data.len()), data)));
    for (name, bytes) in given.chain(fixed) {
        zip.start_file(format!("{name}.npy"), zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(&bytes).unwrap();
    }
    with_file(zip.finish().unwrap().into_inner(), |path| io::read_matrix(path, Some(2)))
}

#[track_caller]
fn assert_refused<T>(result: Result<T, FileError>, expected: &str) {
    let message = result.err().expect(expected).to_string();
    assert!(message.contains(expected), "{message}");
}

#[test]
fn every_format_round_trips() {
    let folder = tempdir().unwrap();
    for block_size in 1..=6 {
        let (matrix, rhs) = Reservoir::new([4, 3, 2], block_size, 7).unwrap().system(3);
        for (matrix_name, rhs_name) in [("a.mm", "b.mm"), ("a.mm.gz", "b.mm.gz"), ("a.npz", "b.npy")] {
            let (a, b) = (folder.path().join(matrix_name), folder.path().join(rhs_name));
            io::write_matrix(&a, &matrix).unwrap();
            io::write_vector(&b, &rhs).unwrap();
            assert_eq!(io::read_matrix(&a, None).unwrap(), matrix);
            assert_eq!(io::read_vector(&b).unwrap(), rhs);
            assert_refused(io::read_matrix(&b, None), "swapped");
            assert_refused(io::read_vector(&a), "swapped");
            let bytes = fs::read(&a).unwrap();
            assert!(with_file(&bytes[..bytes.len() / 2], |path| io::read_matrix(path, None)).is_err());
        }
    }
}

#[test]
fn matrix_market_is_read_as_people_save_it() {
    for (text, values) in [
        ("coordinate real general\n2 2 3\n2 1 1\n1 2 5\n2 1 2", [0.0, 5.0, 3.0, 0.0]),
        ("Coordinate REAL General\r\n\r\n% a\r\n2 2 1\r\n% b\r\n 1\t2\t1.5D+01\r\n\r\n", [0.0, 15.0, 0.0, 0.0]),
        ("coordinate integer symmetric\n2 2 2\n1 1 4\n2 1 -1\n", [4.0, -1.0, -1.0, 0.0]),
        ("coordinate real skew-symmetric\n2 2 1\n2 1 3\n", [0.0, -3.0, 3.0, 0.0]),
        ("coordinate pattern general\n2 2 1\n2 2\n", [0.0, 0.0, 0.0, 1.0]),
        ("coordinate real general\n2 2 1\n1 1 0\n", [0.0; 4]),
        ("array real general\n2 2\n1\n2\n3\n4\n", [1.0, 3.0, 2.0, 4.0]),
        ("array real symmetric\n2 2\n1\n2\n3\n", [1.0, 2.0, 2.0, 3.0]),
    ] {
        assert_eq!(market(text, Some(2)).unwrap().values, values, "{text}");
    }
    let sparse = "\u{feff}%%MatrixMarket matrix coordinate real general\n3 1 1\n2 1 7\n";
    assert_eq!(with_file(sparse, io::read_vector).unwrap(), [0.0, 7.0, 0.0]);
    assert_eq!(market("coordinate real general\n0 0 0\n", None).unwrap().row_offsets, [0]);
    let large_blocks = "coordinate real general\n% ISTL_STRUCT blocked 8 8\n8 8 0\n";
    assert_eq!(market(large_blocks, None).unwrap().block_size, 4);
    assert_refused(market(large_blocks, Some(3)), "8 rows do not divide");
}

#[test]
fn bad_text_is_refused_with_line_and_cause() {
    for (text, expected) in [
        ("complex general\n1 1 1\n1 1 1 0\n", "a.mm, line 1: complex"),
        ("real general\n2 2 2\n1 1 1\n", "line 3: truncated"),
        ("real general\n2 2 1\n1 1 1\n\n2 2 1\n", "line 5: there are more entries"),
        ("real general\n2 2 1\n1 1 1,5\n", "line 3: the value `1,5` has a comma"),
        ("real general\n2 2 1\n1 1 nan\n", "line 3: the value `nan` is not finite"),
        ("real general\n2 2 1\n0 1 1\n", "line 3: the row `0`"),
        ("real general\n2 2 2\n2 1 1e308\n2 1 1e308\n", "row 1, column 0 (from 0) is inf"),
        ("real symmetric\n2 2 2\n2 1 1\n1 2 1\n", "line 4: the banner declares a symmetry"),
        ("real general\n4000000000 4000000000 9000000000\n1 1 1\n", "line 3: truncated"),
        ("real general\n4000000000 4000000000 1\n1 1 1\n", "line 2: 4000000000 rows are too many"),
    ] {
        assert_refused(market(&format!("coordinate {text}"), None), expected);
    }
    let many_chunks = format!("coordinate real general\n1 1 400001\n{}1 1 x", "1 1 1\n".repeat(400_000));
    assert_refused(market(&many_chunks, None), "line 400003: the value `x`");
}

#[test]
fn binary_files_are_converted_and_validated() {
    let data = ("data", &[1, 2, 3][..]);
    let compressed = [data, ("indptr", &[0, 3, 3]), ("indices", &[1, 0, 1])];
    assert_eq!(npz("csr", &compressed).unwrap().values, [2.0, 4.0, 0.0, 0.0]);
    assert_eq!(npz("csc", &compressed).unwrap().values, [2.0, 0.0, 4.0, 0.0]);
    assert_eq!(npz("coo", &[data, ("row", &[1, 0, 1]), ("col", &[0, 1, 1])]).unwrap().values, [0.0, 2.0, 1.0, 3.0]);
    assert_refused(npz("csr", &[data, ("indptr", &[0, 3, 3]), ("indices", &[1, 2, 1])]), "indices[1] is 2");
    assert_refused(npz("csr", &[data, ("indptr", &[0, 4, 3]), ("indices", &[1, 0, 1])]), "offsets decrease");

    let vector = |item_type, shape, data: &[u8]| with_file(npy(item_type, shape, data), io::read_vector);
    assert_eq!(vector(">f4", "1, 1", &1.5f32.to_be_bytes()).unwrap(), [1.5]);
    assert_refused(vector("<f8", "1,", &f64::NAN.to_le_bytes()), "index 0 (from 0) is NaN");
    assert_refused(vector("<f8", "4000000000,", &[]), "truncated");
}

#[test]
fn unbounded_expansion_is_refused() {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(&vec![0; 1 << 20]).unwrap();
    assert_refused(with_file(encoder.finish().unwrap().repeat(10_000), io::read_vector), "expands more than");
}

#[test]
fn output_is_atomic_and_spares_inputs() {
    with_file("old", |path| {
        let failing = |out: &mut dyn Write| out.write_all(b"new").and(Err(std::io::Error::other("disk full")));
        assert_refused(io::write_atomically(&path, failing), "a.mm: disk full");
        assert_eq!(fs::read(&path).unwrap(), b"old");
        assert_eq!(fs::read_dir(path.parent().unwrap()).unwrap().count(), 1);
        #[cfg(unix)]
        {
            let link = path.with_file_name("link");
            std::os::unix::fs::symlink("a.mm", &link).unwrap();
            assert_refused(io::check_not_an_input(&link, [&path]), "would replace the input");
            io::write_atomically(&link, |out| out.write_all(b"new")).unwrap();
            assert_eq!(fs::read(&path).unwrap(), b"new");
        }
    });
}

#[test]
fn flow_dumps_come_in_time_order() {
    let folder = tempdir().unwrap();
    let moments = [(2, "0086400.125", 2), (2, "0086400.125", 10), (2, "000086400.5", 0), (10, "000000900000", 0)];
    let expected = moments.map(|(step, time, iteration)| {
        let [matrix, rhs] = ["matrix", "rhs"].map(|half| {
            let path = folder.path().join(format!("prob_{step}_time_{time}__nit_{iteration}_{half}_istl_0.mm"));
            fs::write(&path, "").unwrap();
            path
        });
        io::SystemFiles { matrix, rhs }
    });
    assert_eq!(io::find_systems(folder.path()).unwrap(), expected);
    fs::remove_file(&expected[1].rhs).unwrap();
    assert_refused(io::find_systems(folder.path()), "is missing");
}

#[test]
fn generated_steps_repeat_and_share_a_pattern() {
    let reservoir = Reservoir::new([15, 14, 6], 3, 1).unwrap();
    let (first, last) = (reservoir.system(0), reservoir.system(60));
    assert_eq!(first, reservoir.system(0));
    assert_eq!((&first.0.row_offsets, &first.0.columns), (&last.0.row_offsets, &last.0.columns));
    assert_ne!(first.0.values, last.0.values);
    assert!(Reservoir::new([1; 3], 6, 0).unwrap().system(0).0.values.iter().all(|value| value.is_finite()));
    assert_eq!(Reservoir::new([1; 3], 7, 0), Err(ReservoirError::BlockSize(7)));
    assert!(Reservoir::new([0, 1, 1], 1, 0).is_err() && Reservoir::new([usize::MAX; 3], 1, 0).is_err());
}

#[test]
#[ignore = "reads systems that are not in the repository"]
fn real_systems_are_read() {
    for system in io::find_systems(Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/data")).unwrap() {
        assert_eq!(io::read_matrix(system.matrix, None).unwrap().rows(), io::read_vector(system.rhs).unwrap().len());
    }
}

#[test]
fn written_wells_give_the_same_solution_bit_for_bit() {
    use krylith::{BackendKind, Options, SegmentMatrix, Solver, System, Well};
    let (matrix, rhs) = Reservoir::new([3, 2, 2], 2, 1).unwrap().system(0);
    let (b, c) = ([0.1, 1.0 / 3.0, 0.2, 1e-7], [1e-4, 2e-5, 3e-4, 1e-4 / 7.0]);
    let wells = [
        Well::standard(&[7, 2], &b, &c, &[0.7]),
        Well::with_inverse(&[2u64], &b, &c, &[1.0, 0.25, 0.0, 2.0]),
        Well::multisegment(&[0, 5], &[1, 0], &b, &c, SegmentMatrix::new(1, &[0, 2, 3], &[0, 1, 1], &[2.0, 0.5, 3.0])),
        Well::standard(&[4], &[], &[], &[]),
    ];
    let solution = |wells: &[Well]| {
        let mut solver = Solver::new(Options { backend: BackendKind::Cpu, ..Options::default() }).unwrap();
        let mut x = vec![0.0; rhs.len()];
        solver.solve(System::new(matrix.view().unwrap()).wells(wells), &rhs, &mut x).unwrap();
        x
    };
    let read = with_file("", |path| io::write_wells(&path, &wells, 2).and_then(|()| io::read_wells(&path, 2))).unwrap();
    assert_eq!(solution(&read.wells()), solution(&wells));
    assert_ne!(solution(&[]), solution(&wells));
}
