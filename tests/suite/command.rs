//! The command's contract: files, JSON and exit statuses.

use std::path::Path;
use std::process::{Command, Output};

use krylith::{Gpu, wgpu};
use serde_json::Value;

use crate::support::{CPU, GPU, Target};

const T: &str = "%%MatrixMarket matrix coordinate real symmetric\n3 3 5\n1 1 4\n2 1 -1\n2 2 4\n3 2 -1\n3 3 4\n";
const B: &str = "%%MatrixMarket matrix array real general\n3 1\n2\n4\n10\n";

fn folder() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("t.mm"), T).unwrap();
    std::fs::write(folder.path().join("t-rhs.mm"), B).unwrap();
    folder
}

pub fn krylith(folder: &Path, words: &str) -> Output {
    Command::new(env!("CARGO_BIN_EXE_krylith")).current_dir(folder).args(words.split(' ')).output().unwrap()
}

#[track_caller]
pub fn reports(folder: &Path, words: &str, status: i32) -> Vec<Value> {
    let output = krylith(folder, &format!("{words} --json"));
    assert_eq!(output.status.code(), Some(status), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap).collect()
}

#[track_caller]
pub fn assert_solution(path: &Path, expected: &[f64]) {
    let x = krylith::io::read_vector(path).unwrap();
    assert!(x.len() == expected.len() && x.iter().zip(expected).all(|(x, e)| (x - e).abs() < 1e-5), "{x:?}");
}

#[test([CPU, GPU])]
fn solve_writes_the_solution_and_one_report(target: Target) {
    let folder = folder();
    for (words, expected) in [("t.mm t-rhs.mm", [1.0, 2.0, 3.0]), ("t.mm --repeat 3 --block-size 3", [1.0; 3])] {
        let words = format!("solve {words} --backend {} -o x.npy", target.options().backend);
        let [report] = &reports(folder.path(), &words, 0)[..] else { panic!("one report") };
        assert_solution(&folder.path().join("x.npy"), &expected);
        assert!(
            report["status"] == "converged"
                && report["converged"] == true
                && report["reduction"].as_f64().unwrap() <= 1e-6
        );
        assert_eq!(report["backend"], target.name);
        assert!(["read", "open", "analyse", "step"].iter().all(|phase| report["ms"][phase].is_number()), "{report}");
        assert!(
            ["method", "preconditioner", "ordering", "precision"]
                .iter()
                .all(|choice| report[choice].as_str().unwrap() != "auto")
        );
    }
    assert_eq!(reports(folder.path(), "solve t.mm --guess x.npy --tolerance 1e-4", 0)[0]["iterations"], 0.0);
}

#[test]
fn each_failure_has_its_exit_status() {
    let folder = folder();
    let report = &reports(folder.path(), "solve t.mm t-rhs.mm -o x.mm --preconditioner none --max-iterations 1", 1)[0];
    assert!(report["status"] == "iteration-limit" && folder.path().join("x.mm").exists());
    for (words, status, cause) in [
        ("solve missing.mm", 2, "missing.mm"),
        ("solve t.mm -o t.mm", 2, "would replace the input"),
        ("solve t.mm -o a --csv ./a", 2, "named for two outputs"),
        ("solve t.mm -o nowhere/x.mm", 2, "the folder of"),
        ("solve t.mm --tolerance -1", 2, "the tolerance is -1"),
        ("solve t.mm --pressure-index 1", 2, "the pressure index is 1"),
        ("solve t.mm --backend gpu --device no-such-card", 3, "no device"),
    ] {
        let output = krylith(folder.path(), words);
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(status) && message.contains(cause) && output.stdout.is_empty(),
            "{words}: {message}"
        );
    }
    assert_eq!(std::fs::read_to_string(folder.path().join("t.mm")).unwrap(), T);
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_and_a_closed_pipe_are_errors() {
    let folder = folder();
    assert_eq!(krylith(folder.path(), "solve t.mm -o /dev/full").status.code(), Some(2));
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = Command::new(env!("CARGO_BIN_EXE_krylith"));
    let output = command.current_dir(folder.path()).args(["solve", "t.mm", "--json"]).stdout(writer).output().unwrap();
    assert!(output.status.code() == Some(2) && String::from_utf8_lossy(&output.stderr).contains("standard output"));
}

#[test]
fn wells_of_each_kind_are_read() {
    let folder = folder();
    // Each takes x₀ from row 2, so that T x = (2, 4, 10) becomes 4x₂ − x₁ − x₀ = 10.
    let blocks = r#""cells": [0, 2], "b": [[[2]], [[0]]], "c": [[[0]], [[1]]]"#;
    for d in [
        r#""d": [[2]]"#,
        r#""d_inverse": [[0.5]]"#,
        r#""segments": [0, 1], "d": [[1, 0], [-1, 2]]"#,
        r#""segments": [0, 1], "d_inverse": [[1, 0], [0.5, 0.5]]"#,
    ] {
        std::fs::write(folder.path().join("wells.json"), format!(r#"{{"wells": [{{{blocks}, {d}}}]}}"#)).unwrap();
        reports(folder.path(), "solve t.mm t-rhs.mm --wells wells.json -o x.mm", 0);
        assert_solution(&folder.path().join("x.mm"), &[56.0 / 55.0, 114.0 / 55.0, 180.0 / 55.0]);
    }
}

#[test]
fn replay_analyses_once_and_writes_its_tables() {
    let folder = tempfile::tempdir().unwrap();
    assert!(krylith(folder.path(), "generate run --cells 6x5x4 --steps 3").status.success());
    for end in [".npz", "-rhs.npy"] {
        std::fs::rename(folder.path().join(format!("run/0002{end}")), folder.path().join(format!("run/=sum(1){end}")))
            .unwrap();
    }
    let analysed: Vec<_> = reports(folder.path(), "replay run --csv t.csv --plot p.svg", 0)
        .iter()
        .map(|report| report["ms"]["analyse"] != 0.0)
        .collect();
    assert_eq!(analysed, [true, false, false]);
    let text = |name| std::fs::read_to_string(folder.path().join(name)).unwrap();
    assert!(text("t.csv").lines().count() == 4 && text("t.csv").contains("\n'=sum(1).npz,"));
    assert_eq!(text("p.svg").matches(r#"stroke-width="2""#).count(), 3);
    assert!(
        String::from_utf8_lossy(&krylith(folder.path(), "replay run").stderr).contains("3 solves, 0 not converged")
    );
}

#[test]
fn each_level_of_logging_adds_its_lines(gpu: &Gpu) {
    let folder = folder();
    let marks = ["ms (bicgstab", "iteration    0.5:", " ms, upload", "GB/s"];
    let timestamps = gpu.device().features().contains(wgpu::Features::TIMESTAMP_QUERY);
    for level in 0..=4 {
        let output = krylith(folder.path(), &format!("solve t.mm --backend gpu --json{}", " -v".repeat(level)));
        let log = String::from_utf8_lossy(&output.stderr);
        let expected: Vec<_> = (0..4).map(|index| index < level && (index < 3 || timestamps)).collect();
        assert_eq!(marks.map(|mark| log.contains(mark)), expected[..], "{log}");
    }
}

#[test]
fn the_demo_needs_no_files_and_leaves_a_small_field_to_the_cpu() {
    let report = &reports(Path::new("."), "demo --cells 10x10x5", 0)[0];
    assert!(report["preconditioner"] == "cpr" && report["backend"] == "cpu", "{report}");
}

#[test]
fn devices_lists_what_the_device_option_takes(_: &Gpu) {
    let here = Path::new(".");
    let first = &reports(here, "devices", 0)[0]["gpus"][0];
    assert!(first["f64"].is_boolean() && first["max_binding_bytes"].as_u64().unwrap() >= 1 << 27);
    assert_eq!(reports(here, "demo --cells 2x2x2 --block-size 1 --device 0", 0)[0]["device"], first["name"]);
    let refused = krylith(here, "demo --cells 2x2x2 --backend gpu --device no-such-card");
    assert!(String::from_utf8_lossy(&refused.stderr).contains("no GPU matches"));
}
