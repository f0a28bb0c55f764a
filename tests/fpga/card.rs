//! The command's way to a card, against a stand-in for Xilinx's runtime, and without any runtime.

#![cfg(target_os = "linux")]

use std::process::Command;

use crate::{MODEL, scratch};

/// The exit status, and all that was printed.
fn krylith(arguments: &[&str], environment: &[(&str, &str)]) -> (Option<i32>, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_krylith"));
    let output = command.args(arguments).env_remove("XCL_EMULATION_MODE").envs(environment.to_vec()).output().unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn demo(bitstream: &str, more: &[&str], environment: &[(&str, &str)]) -> (Option<i32>, String) {
    krylith(
        &[&["demo", "--cells", "8x7x4", "-v", "--backend", "fpga", "--bitstream", bitstream], more].concat(),
        environment,
    )
}

fn path(name: &str) -> String {
    scratch(name).into_os_string().into_string().unwrap()
}

#[test]
#[ignore = "needs OpenCL and a C compiler"]
fn a_card_gets_the_calls_and_banks_of_the_interface() {
    let (library, bitstream) = (path("libxilinx.so"), path("model.xclbin"));
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fpga/xilinx.c");
    let built = Command::new("cc").args(["-shared", "-fPIC", source, "-o", &library, "-l:libOpenCL.so.1"]).status();
    assert!(built.unwrap().success());
    std::fs::write(&bitstream, MODEL).unwrap();
    for (banks, mode, placed, control) in
        [("ddr", "", "32 33 2 4 6", "0x1ffff03e7"), ("hbm", "hw_emu", "2 4 6 8 10", "0x27fffff03e7")]
    {
        let environment = [("OPENCL_DYLIB_PATH", &*library), ("XCL_EMULATION_MODE", mode)];
        let (status, text) = demo(&bitstream, &["--banks", banks], &environment);
        assert_eq!(status, Some(0), "{text}");
        let calls: Vec<_> = text.lines().filter_map(|line| line.strip_prefix("xilinx: ")).collect();
        let query = "control 0x1000000000000, send 34, fetch 34";
        assert_eq!(calls.join(", "), format!("{query}, control {control}, send 34, send {placed}, fetch 34"));
        assert!(text.contains("opened xilinx_aws-vu9p-f1-04261818 (AWS F1)") && text.contains("252 colours"), "{text}");
    }
    let (status, text) = demo(source, &[], &[("OPENCL_DYLIB_PATH", &library)]);
    assert!(status == Some(3) && text.contains("refused"), "{text}");
}

#[test]
#[ignore = "needs OpenCL"]
fn the_devices_are_listed_and_can_be_picked() {
    let listed: serde_json::Value =
        serde_json::from_str(krylith(&["devices", "--json"], &[]).1.lines().next().unwrap()).unwrap();
    let device = listed["opencl"].as_array().unwrap().iter().find(|device| device["f64"] == true).unwrap();
    let (status, text) = demo("model", &["--device", &device["index"].to_string()], &[]);
    assert!(status == Some(0) && text.contains(device["name"].as_str().unwrap()), "{text}");
    let (status, text) = demo("model", &["--device", "no such device"], &[]);
    assert!(status == Some(3) && text.contains("matches `no such device`"), "{text}");
    let (status, text) = demo(env!("CARGO_BIN_EXE_krylith"), &["--device", &device["index"].to_string()], &[]);
    assert!(status == Some(3) && text.contains("no Xilinx card"), "{text}");
}

#[test]
fn a_machine_without_opencl_is_told_what_is_missing() {
    let empty = path("no-drivers");
    std::fs::create_dir_all(&empty).unwrap();
    let environment = [("OCL_ICD_VENDORS", &*empty)];
    let (status, text) = demo("model", &[], &environment);
    let is_named = text.contains("OpenCL has no platform") || text.contains("OpenCL library is not installed");
    assert!(status == Some(3) && is_named, "{text}");
    // An empty file shadows the library, if there is one.
    std::fs::write(format!("{empty}/libOpenCL.so.1"), "").unwrap();
    let environment = [("LD_LIBRARY_PATH", &*empty)];
    let (status, text) = demo("model", &[], &environment);
    assert!(status == Some(3) && text.contains("OpenCL library is not installed"), "{text}");
    assert_eq!(krylith(&["devices"], &environment).0, Some(0));
}
