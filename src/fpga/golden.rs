//! The packer against the original host's buffers, and the model against a simulation of the card's core.

use std::ops::Range;
use std::path::{Path, PathBuf};

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use serde_json::Value;

use super::card::{Request, arguments};
use super::colours::Colours;
use super::debug::{self, FILL, Line, Outcome, field};
use super::devices;
use super::factors::Factors;
use super::layout::{Block, Vector};
use super::limits::Limits;
use super::packer::Packer;
use super::stream::{Origin, Part, Source};
use crate::host::{Groups, Workers};
use crate::matrix::Pattern;
use crate::model::DeviceError;

const CASES: [&str; 3] = ["tiny", "grid", "irregular"];

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/fpga-golden")
}

fn json(path: &str) -> Value {
    serde_json::from_slice(&std::fs::read(folder().join(path)).unwrap()).unwrap()
}

fn words(list: &Value) -> Vec<u64> {
    list.as_array().unwrap().iter().map(|word| u64::from_str_radix(&word.as_str().unwrap()[2..], 16).unwrap()).collect()
}

/// `null` stands for NaN.
fn numbers(list: &Value) -> Vec<f64> {
    list.as_array().unwrap().iter().map(|number| number.as_f64().unwrap_or(f64::NAN)).collect()
}

fn query_line() -> Line {
    words(&json("query.json")["query_line"]).try_into().unwrap()
}

struct Case {
    name: &'static str,
    facts: Value,
    pattern: Pattern,
    values: Vec<Block>,
    lu: Vec<Block>,
}

/// The data of a `.npy` file as it lies.
fn array<T: Pod>(case: &str, name: &str) -> Vec<T> {
    let file = std::fs::read(folder().join(case).join(name).with_extension("npy")).unwrap();
    bytemuck::pod_collect_to_vec(&file[10 + usize::from(u16::from_le_bytes([file[8], file[9]]))..])
}

impl Case {
    fn read(name: &'static str) -> Self {
        let pattern = Pattern::new(3, array(name, "row_ptr"), array(name, "col_idx"));
        Self {
            name,
            facts: json(&format!("{name}/case.json")),
            pattern,
            values: array(name, "values"),
            lu: array(name, "lu"),
        }
    }

    fn sets(&self) -> Groups {
        Groups { offsets: array(self.name, "colour_ptr"), items: (0..self.pattern.rows() as u32).collect() }
    }

    fn region(&self, name: &str) -> (usize, Range<usize>) {
        let get = |key| self.facts["regions"][name][key].as_u64().unwrap() as usize;
        (get("buffer"), get("offset")..get("offset") + get("capacity"))
    }

    /// What the original host sent.
    fn buffers(&self) -> [Vec<u64>; 5] {
        let length = |index| self.facts["buffers"][format!("B{index}")]["bytes"].as_u64().unwrap() as usize;
        let mut buffers = std::array::from_fn(|index| vec![0; length(index) / 8]);
        for name in self.facts["regions"].as_object().unwrap().keys() {
            let (buffer, bytes) = self.region(name);
            if buffer < 2 || name == "R1" {
                let data: Vec<u8> = array(self.name, if name == "R1" { "rhs" } else { name });
                cast_slice_mut(&mut buffers[buffer])[bytes][..data.len()].copy_from_slice(&data);
            }
        }
        buffers
    }

    fn view<'a, T: Pod>(&self, buffers: &'a mut [Vec<u64>; 5], name: &str) -> &'a mut [T] {
        let (buffer, bytes) = self.region(name);
        cast_slice_mut(&mut buffers[buffer][bytes.start / 8..bytes.end / 8])
    }

    /// Packs each source in turn into the same buffers.
    fn pack(&self, sources: &[&impl Source]) -> [Vec<u64>; 5] {
        let limits = Limits::decode(&query_line()).unwrap();
        let colours = Colours::new(&self.pattern, self.sets().iter(), &limits).unwrap();
        let packer = Packer::new(&self.pattern, &colours, &limits).unwrap();
        let mut buffers = packer.layout.lengths().map(|bytes| vec![0; bytes / 8]);
        let [first, second, ..] = buffers.each_mut().map(|buffer| cast_slice_mut(buffer));
        packer.prepare(first, second);
        sources.iter().for_each(|&source| packer.pack(source, first, second, &Workers::Shared).unwrap());
        let (rhs, (buffer, bytes)) = (array(self.name, "rhs"), Vector::R1.place(self.pattern.unknowns()));
        buffers[buffer][bytes.start / 8..][..rhs.len()].copy_from_slice(&rhs);
        buffers
    }
}

impl Source for Case {
    fn block(&self, part: Part, origin: Origin) -> Block {
        (if part == Part::A { &self.values } else { &self.lu })[origin.entry as usize]
    }

    fn inverse(&self, cell: u32) -> Block {
        self.lu[self.pattern.diagonal[cell as usize] as usize]
    }
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64], share: f64, what: &str) {
    let size = expected.iter().fold(0.0, |size, value| value.abs().max(size));
    assert_eq!(found.len(), expected.len(), "{what}");
    for (at, (a, b)) in found.iter().zip(expected).enumerate() {
        assert!((a - b).abs() <= share * size || (a.is_nan() && b.is_nan()), "{what}: {a} for {b} at {at}");
    }
}

#[test]
#[ignore = "needs ../shared"]
fn the_packer_writes_the_original_bytes() {
    for name in CASES {
        let case = Case::read(name);
        // A fuller matrix first, of which nothing may remain.
        let full = vec![[[1.0; 3]; 3]; case.values.len()];
        let earlier = Case { values: full.clone(), lu: full, ..Case::read(name) };
        for (index, (found, expected)) in case.pack(&[&earlier, &case]).iter().zip(case.buffers()).enumerate() {
            assert_eq!(found.len(), expected.len(), "{name}: the length of B{index}");
            assert_eq!(found.iter().zip(expected).position(|(a, b)| *a != b), None, "{name}: a word of B{index}");
        }
        let request = Request { iterations: 200, precision: 1e-6, sends_matrices: true };
        assert_eq!(arguments(2_000_000_000, request, 2)[..], words(&case.facts["args"]));
    }
}

#[test]
#[ignore = "needs ../shared"]
fn the_factors_are_the_originals_and_keep_their_zeros() {
    for case in CASES.map(Case::read) {
        let mut factors = Factors::new(&case.pattern, case.sets(), &Workers::Shared).unwrap();
        let values = cast_slice(&case.values);
        factors.factorise(values, &Workers::Shared);
        let (mut found, mut expected) = (case.pack(&[&factors.source(values, 1.0)]), case.buffers());
        assert!(found[1] == expected[1], "{}: other entries are stored", case.name);
        for region in ["L_val", "U_val", "dinv"] {
            assert_close(case.view(&mut found, region), case.view(&mut expected, region), 1e-13, region);
        }
    }
}

/// Runs the model on `buffers`, leaves its results there, and returns the debug buffer.
fn run_model(buffers: &mut [Vec<u64>; 5], scalars: &[u64]) -> Vec<Line> {
    let (_, mut kernel) = devices::load(Path::new("model"), None).unwrap();
    let placed = |words: &[u64]| {
        let mut buffer = kernel.buffer(8 * words.len(), 0).unwrap();
        buffer.bytes_mut().copy_from_slice(cast_slice(words));
        buffer
    };
    let (mut data, mut debug) = (buffers.each_ref().map(|words| placed(words)), placed(&[FILL; 16]));
    let mut bound = kernel.bind(scalars.try_into().unwrap(), &mut data, &mut debug).unwrap();
    bound.send(0).unwrap();
    bound.run().unwrap();
    data.iter_mut().chain([&mut debug]).for_each(|buffer| kernel.fetch(buffer).unwrap());
    *buffers = data.map(|buffer| cast_slice(buffer.bytes()).to_vec());
    debug::lines(debug.bytes()).to_vec()
}

#[test]
#[ignore = "needs OpenCL and ../shared"]
fn the_model_answers_the_query_like_the_published_build() {
    const WRITES_SWEEP_RESULTS: u64 = 2;
    let mut expected = query_line();
    expected[6] |= WRITES_SWEEP_RESULTS;
    assert_eq!(run_model(&mut std::array::from_fn(|_| vec![0; 512]), &[0, 1 << 48, 0]), [expected, [FILL; 8]]);
}

#[test]
#[ignore = "needs OpenCL and ../shared"]
fn the_model_computes_what_the_simulated_core_did() {
    for case in CASES.map(Case::read) {
        let unknowns = case.pattern.unknowns();
        let variants = case.facts["variants"].as_object().into_iter().flat_map(|variants| variants.values());
        for expected in variants.chain([&case.facts["simulated"]]) {
            let (mut buffers, mut scalars) = (case.buffers(), words(&case.facts["args"]));
            for (key, value) in expected["changes"].as_object().into_iter().flatten() {
                let number = value.as_f64().unwrap_or(f64::NAN);
                match key.as_str() {
                    "max_iters" => scalars[1] = scalars[1] & !0xffff | number as u64,
                    "precision" => scalars[2] = number.to_bits(),
                    "config" => buffers[0][1] |= (number as u64) << 32,
                    "rhs_fill" => case.view(&mut buffers, "R1")[..unknowns].fill(number),
                    "x0_fill" => case.view(&mut buffers, "X1")[..unknowns].fill(number),
                    other => panic!("unknown change {other}"),
                }
            }
            let lines = run_model(&mut buffers, &scalars);
            let what = format!("{} {}", case.name, expected["changes"]);
            let summary = |line: &[u64]| (line[0], field(line[2], 48, 4), field(line[3], 32, 16));
            assert_eq!(summary(&lines[1]), summary(&words(&expected["debug_line_1"])), "{what}");
            assert_eq!(lines[0][0], if expected["no_results"] == true { 2 } else { 0 }, "{what}");
            let norms = numbers(&expected["norms"]);
            assert_close(cast_slice(&lines[1][4..]), &norms, 1e-13, &what);
            let x = if expected["x"].is_null() { array(case.name, "sim_x") } else { numbers(&expected["x"]) };
            let h = expected["h"].as_u64().unwrap() as u32;
            assert_close(
                &case.view(&mut buffers, if h.is_multiple_of(2) { "X2" } else { "X1" })[..unknowns],
                &x,
                1e-12,
                &what,
            );
            let half_iterations =
                if norms[0].is_nan() { Err(DeviceError::NonFiniteNorm) } else { Ok((h + 1) & 0xffff) };
            assert_eq!(Outcome::decode(&lines).map(|outcome| outcome.half_iterations), half_iterations, "{what}");
        }
    }
}

#[test]
#[ignore = "needs OpenCL and ../shared"]
fn the_model_refuses_what_the_card_cannot_take() {
    let case = Case::read("grid");
    let run = |region, at: usize, word: u32| {
        let mut buffers = case.buffers();
        case.view(&mut buffers, region)[at] = word;
        Outcome::decode(&run_model(&mut buffers, &words(&case.facts["args"]))).map(|outcome| outcome.norms)
    };
    let faults = [
        ("setup", 0, 6, "unknowns"),
        ("setup", 2, 253, "colours"),
        ("A_table", 1, 2046, "rows"),
        ("U_table", 6, 8193, "columns"),
        ("L_table", 7, 32800, "entries"),
        ("A_step", 0, 2, "an empty row"),
    ];
    for (region, at, word, what) in faults {
        assert_eq!(run(region, at, word), Err(DeviceError::Aborted(2_000_000_000)), "{what}");
    }
    // All of the second colour's list is the forwarded tail, which the card never reads.
    assert_eq!(run("L_gather", 0, 100).unwrap(), run("L_gather", 0, 0).unwrap());
    assert_ne!(run("A_gather", 0, 100).unwrap(), run("A_gather", 0, 0).unwrap());
}
