//! The integration tests that may use a GPU. They are one program, because each program takes a long link.

#[macro_use]
extern crate test_attribute;

#[path = "../harness/mod.rs"]
mod harness;
#[path = "../support/mod.rs"]
mod support;

mod choices;
#[cfg(feature = "cli")]
mod command;
mod conformance;
mod embedding;
mod interface;
mod multigrid;
#[cfg(feature = "cli")]
mod pieces;
mod precondition;
mod rank_faults;
mod ranks;
#[cfg(feature = "cli")]
mod real_systems;
mod verdict;
mod wells;

use harness::main;
use krylith::{Gpu, devices};

#[test]
fn every_file_here_is_a_module() {
    for entry in std::fs::read_dir("tests/suite").unwrap() {
        let path = entry.unwrap().path();
        if path.extension() == Some("rs".as_ref()) && !path.ends_with("main.rs") {
            let line = format!("mod {};", path.file_stem().unwrap().display());
            assert!(include_str!("main.rs").contains(&line), "main.rs lacks `{line}`, so those tests never run");
        }
    }
}
