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

fn npy_with_header(header: &str, data: &[u8]) -> Vec<u8> {
    [b"\x93NUMPY\x01\0", &[header.len() as u8, 0][..], header.as_bytes(), data].concat()
}

fn npy(item_type: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    npy_with_header(&format!("{{'descr': '{item_type}', 'fortran_order': False, 'shape': ({shape}), }}\n"), data)
}

fn archive(format: &str, order: u64, arrays: impl IntoIterator<Item = (&'static str, Vec<u8>)>) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    let shape = npy("<u8", "2,", &order.to_le_bytes().repeat(2));
    for (name, bytes) in arrays.into_iter().chain([("format", npy("|S3", "", format.as_bytes())), ("shape", shape)]) {
        zip.start_file(format!("{name}.npy"), zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(&bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// A 2 × 2 matrix, read as one block.
fn npz(format: &str, arrays: &[(&'static str, &[u8])]) -> Result<OwnedMatrix, FileError> {
    shaped_npz(format, arrays.iter().map(|&(name, data)| (name, npy("|i1", &format!("{},", data.len()), data))))
}

fn shaped_npz(
    format: &str,
    arrays: impl IntoIterator<Item = (&'static str, Vec<u8>)>,
) -> Result<OwnedMatrix, FileError> {
    with_file(archive(format, 2, arrays), |path| io::read_matrix(path, Some(2)))
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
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
        ("coordinate real general\r% a\r2 2 2\r1 2 3\r\r2 1 4\r", [0.0, 3.0, 4.0, 0.0]),
        ("coordinate real general\n2 2 +2\n+1 +2 +3\r2 1 0.5-100\r\n", [0.0, 3.0, 0.5e-100, 0.0]),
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
        ("real general\r\r2 2 1\r1 1 1.5-2\r", "line 4: the value `1.5-2` is not a number"),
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
fn all_that_scipy_loads_is_read() {
    let spare_room = [("data", &[1, 2, 9][..]), ("indptr", &[0, 1, 2]), ("indices", &[1, 0, 7])];
    assert_eq!(npz("csr", &spare_room).unwrap().values, [0.0, 1.0, 2.0, 0.0]);

    let diagonals =
        [("data", npy("|i1", "3, 3", &[1, 2, 3, 4, 5, 6, 7, 8, 9])), ("offsets", npy("|i1", "3,", &[1, 0, 255]))];
    assert_eq!(shaped_npz("dia", diagonals).unwrap().values, [4.0, 2.0, 7.0, 5.0]);

    let coordinates = |shape| {
        shaped_npz("coo", [("data", npy("|i1", "3,", &[1, 2, 3])), ("coords", npy("|i1", shape, &[1, 0, 1, 0, 1, 1]))])
    };
    assert_eq!(coordinates("2, 3").unwrap().values, [0.0, 2.0, 1.0, 3.0]);
    assert_refused(coordinates("3, 2"), "array `coords`: its shape [3, 2] does not fit");
}

#[test]
fn a_numpy_header_may_be_spelled_in_many_ways() {
    let read = |header| with_file(npy_with_header(header, &1.5f64.to_ne_bytes()), io::read_vector);
    for header in [
        "{'shape':\t(1,),\n'descr': 'f8', 'fortran_order': True\n}",
        r#"{"descr": "=d", "fortran_order": False, "shape": (1, 1)}"#,
        "{u'descr': u'float64', u'fortran_order': False, u'shape': (1L,)}",
    ] {
        assert_eq!(read(header).unwrap(), [1.5]);
    }
    assert_refused(read("{'descr': 'f8', 'fortran_order': 1, 'shape': (1,)}"), "the header is `{'descr': 'f8'");

    let many: Vec<u8> = (0..40_000i32).flat_map(i32::to_be_bytes).collect();
    let vector = with_file(npy(">i4", "40000,", &many), io::read_vector).unwrap();
    assert!(vector.into_iter().eq((0..40_000).map(f64::from)));
}

#[test]
fn other_kinds_of_file_are_named() {
    let tar = [&b"a.mtx"[..], &[0; 252], b"ustar"].concat();
    for (content, expected) in [
        (b"\xff\xfe%\0%\0".to_vec(), "UTF-16"),
        (b"BZh91AY".to_vec(), "not with gzip"),
        (gzip(&tar), "tar archive"),
        (gzip(&npy("|i1", "1,", &[1])), "only text may be gzipped"),
        (vec![0; 10], "neither text nor"),
    ] {
        assert_refused(with_file(content, io::read_vector), expected);
    }
}

#[test]
fn the_order_of_entries_does_not_matter() {
    let (matrix, _) = Reservoir::new([20, 15, 6], 2, 7).unwrap().system(0);
    let text = with_file("", |path| io::write_matrix(&path, &matrix).map(|()| fs::read_to_string(path))).unwrap();
    let mut lines: Vec<_> = text.as_ref().unwrap().lines().collect();
    fastrand::Rng::with_seed(1).shuffle(&mut lines[3..]);
    assert_eq!(with_file(lines.join("\n"), |path| io::read_matrix(path, None)).unwrap(), matrix);
}

#[test]
fn wells_out_of_all_proportion_are_refused() {
    use krylith::{SegmentMatrix, Well};
    let list = |item: &str, length| format!("[{}]", vec![item; length].join(","));
    let (zeros, blocks, inverse) = (list("0", 60_000), list("[[1]]", 60_000), list(&list("1", 300), 300));
    let well =
        format!(r#""cells": {zeros}, "segments": {zeros}, "b": {blocks}, "c": {blocks}, "d_inverse": {inverse}"#);
    let file = gzip(format!(r#"{{"wells": [{{{well}}}]}}"#).as_bytes());
    assert_refused(with_file(file, |path| io::read_wells(path, 1)), "too many for `d_inverse`");

    let none: &[u32] = &[];
    let well = Well::multisegment(&[0], &[0], &[], &[], SegmentMatrix::new(usize::MAX, &[0], none, &[]));
    assert_refused(with_file("", |path| io::write_wells(path, &[well], 3)), "a segment cannot have");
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
        Well::multisegment(&[0; 0], &[0; 0], &[], &[], SegmentMatrix::new(1, &[5], &[0], &[])),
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

/// The real command, under limits that a shell sets.
#[cfg(all(target_os = "linux", feature = "cli"))]
mod command {
    use std::process::Command;

    use super::*;

    const BANNER: &str = "%%MatrixMarket matrix coordinate real general\n";
    const MATRIX: &str = "%%MatrixMarket matrix coordinate real general\n1 1 1\n1 1 2\n";

    /// Runs `script` with 1 GB of address space, in a folder with a sound `a.mm` and with `content` in `in`.
    #[track_caller]
    fn assert_fails(content: impl AsRef<[u8]>, script: &str, expected: &str) {
        with_file(MATRIX, |matrix| {
            let input = matrix.with_file_name("in");
            fs::write(&input, &content).unwrap();
            let output = Command::new("sh")
                .args(["-ec", &format!(r#"ulimit -v 1000000; krylith() {{ "$0" "$@"; }}; {script}"#)])
                .arg(env!("CARGO_BIN_EXE_krylith"))
                // Each thread reserves a stack and an arena, so many cores would use up the limit.
                .envs([("RAYON_NUM_THREADS", "2"), ("MALLOC_ARENA_MAX", "2"), ("LC_ALL", "C")])
                .current_dir(input.parent().unwrap())
                .output()
                .unwrap();
            let message = String::from_utf8_lossy(&output.stderr);
            assert!(output.status.code() == Some(2) && message.contains(expected), "{script}: {output:?}");
            assert!(fs::read(&input).unwrap() == content.as_ref() && fs::read(&matrix).unwrap() == MATRIX.as_bytes());
            let mut names = fs::read_dir(input.parent().unwrap()).unwrap().map(|entry| entry.unwrap().file_name());
            assert!(!names.any(|name| name.to_string_lossy().starts_with(".krylith")));
        });
    }

    #[test]
    fn a_promise_of_billions_claims_no_memory() {
        let text = |rest| format!("{BANNER}{rest}").into_bytes();
        let data = |shape| [("data", npy("<f8", shape, &[0; 8]))];
        for (content, expected) in [
            (text("4000000000 4000000000 9000000000\n1 1 1\n"), "ends after 1 of 9000000000 entries"),
            (text("4000000000 4000000000 1\n1 1 1\n"), "4000000000 rows are too many"),
            (b"%%MatrixMarket matrix array real general\n90000 90000\n1\n".to_vec(), "ends after 1 of 8100000000"),
            (archive("csr", 4_000_000_000, data("1,")), "4000000000 rows are too many"),
            (archive("coo", 2, data("9000000000,")), "array `data`: truncated"),
        ] {
            assert_fails(content, "krylith solve in", expected);
        }
        for (content, expected) in [
            (text("4000000000 1 1\n1 1 1\n"), "a length of 4000000000 is too great"),
            (text("4000000000 1 4000000000\n1 1 1\n"), "ends after 1 of 4000000000"),
            (npy("<f8", "4000000000,", &[0; 8]), "cannot hold the shape [4000000000]"),
            (b"\x93NUMPY\x02\0\xff\xff\xff\xff".to_vec(), "a header of 4294967295 bytes is too long"),
        ] {
            assert_fails(content, "krylith solve a.mm in", expected);
        }
        assert_fails(npy("<f8", "4000000000,", &[0; 8]), "cat in | krylith solve a.mm /dev/stdin", "out of memory");
    }

    /// 2 GiB of zeros would be slow to compress, so one flushed mebibyte is repeated.
    fn archive_of_zeros(declared_bytes: u32) -> Vec<u8> {
        let deflated = |bytes: &[u8]| {
            let mut encoder = flate2::write::DeflateEncoder::new(Vec::new(), flate2::Compression::best());
            encoder.write_all(bytes).and_then(|()| encoder.flush()).unwrap();
            encoder.get_ref().clone()
        };
        let stream = [deflated(&npy("<f8", "1,", &[])), deflated(&vec![0; 1 << 20]).repeat(2048), vec![3, 0]].concat();
        let mut zip = zip::ZipWriter::new_append(std::io::Cursor::new(archive("csr", 2, []))).unwrap();
        let stored = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
        zip.start_file("data.npy", stored).unwrap();
        zip.write_all(&stream).unwrap();
        let mut bytes = zip.finish().unwrap().into_inner();
        // The method and the expanded size, in the member's own header and in the directory.
        for (signature, method) in [(b"PK\x03\x04", 8), (b"PK\x01\x02", 10)] {
            let at = bytes.windows(4).rposition(|window| window == signature).unwrap() + method;
            bytes[at] = 8;
            bytes[at + 14..at + 18].copy_from_slice(&declared_bytes.to_le_bytes());
        }
        bytes
    }

    #[test]
    fn unbounded_expansion_is_refused() {
        let endless = gzip(&vec![b' '; 1 << 20]).repeat(10_000);
        assert_fails(&endless, "krylith solve in", "expands more than 100 times");
        assert_fails(&endless, "krylith solve a.mm --wells in", "expands more than 100 times");
        assert_fails(archive_of_zeros(1 << 31), "krylith solve in", "expands more than 100 times");
        assert_fails(archive_of_zeros(1000), "krylith solve in", "array `data`: there is more data than");
        assert_fails("", "krylith solve /dev/zero", "neither text nor");
    }

    #[test]
    fn running_out_of_memory_is_an_error() {
        let header = gzip(b"%%MatrixMarket matrix array real general\n8192 8192\n");
        let text = [header, gzip(&b"1\n".repeat(1 << 20)).repeat(64)].concat();
        assert_fails(text, "krylith solve in", "out of memory");
        let bytes = archive("csr", 2, [("data", npy("|i1", "130000000,", &vec![0; 130_000_000]))]);
        assert_fails(bytes, "krylith solve in", "out of memory");
    }

    #[test]
    fn a_failed_write_is_an_error_and_keeps_the_old_file() {
        for option in ["-o", "--csv", "--plot"] {
            assert_fails("old", &format!("krylith solve a.mm {option} /dev/full"), "No space left");
            assert_fails("old", &format!("trap '' XFSZ; ulimit -f 0; krylith solve a.mm {option} in"), "too large");
        }
        assert_fails("", "trap '' XFSZ; ulimit -f 1; krylith generate . --cells 9x9x9", "0000.npz: File too large");
        // Descriptor 3 lets the pipe be opened for writing, and is then its only reader.
        let closed_pipe = "mkfifo pipe; exec 3<>pipe 4>pipe 3<&-";
        assert_fails("", &format!("{closed_pipe}; krylith solve a.mm --json >&4"), "Broken pipe");
        let brief_reader = "mkfifo x; timeout 60 head -c 1 x &";
        assert_fails("", &format!("{brief_reader} krylith demo --cells 30x30x9 --backend cpu -o x"), "Broken pipe");
    }

    #[test]
    fn no_output_replaces_an_input() {
        for script in [
            "krylith solve a.mm -o ./a.mm",
            r#"mkdir b; krylith solve "$PWD/a.mm" --csv b/../a.mm"#,
            "ln -s a.mm x; krylith solve a.mm --plot x",
            "ln -s a.mm x; krylith solve x -o a.mm",
            "ln -s . here; krylith solve a.mm in -o here/in",
            "ln a.mm x; krylith solve a.mm -o x",
            "ln a.mm x; krylith solve a.mm -o /dev/stdout >>x",
            "krylith solve a.mm --wells in -o in",
            "krylith solve a.mm --guess in -o in",
            "ln in a-rhs.mm; krylith replay . --csv in",
        ] {
            assert_fails("input", script, "would replace the input");
        }
    }
}
