//! A test harness that decides at run time what this machine can run, and says why it ignores the rest.
//!
//! ```ignore
//! #[test]
//! fn runs_anywhere() {}
//!
//! #[test]
//! fn needs_a_gpu(gpu: &Gpu) {}
//!
//! #[test([CPU, GPU])]
//! fn is_one_trial_for_each_case(target: Target) {}
//! ```
//!
//! A target that uses it has `harness = false`. Its root has `#[macro_use] extern crate test_attribute;`, and names
//! the library's `Gpu` and `devices`.
#![allow(dead_code, reason = "each target uses a part")]

use std::process::ExitCode;
use std::sync::LazyLock;

use libtest_mimic::{Arguments, Completion, Trial};

use crate::{Gpu, devices};

/// Makes a missing driver a failure, as `--include-ignored` does, without asking for the other ignored tests.
const REQUIRE_GPU: &str = "KRYLITH_REQUIRE_GPU";
const NO_DRIVER: &str = "needs a GPU, or a software driver such as mesa-vulkan-drivers";

/// A driver that is there but does not open is a failure.
static GPU: LazyLock<Option<Gpu>> = LazyLock::new(|| {
    let has_driver = !pollster::block_on(devices()).is_empty();
    has_driver.then(|| pollster::block_on(Gpu::open(None)).unwrap())
});

/// The machine's best GPU, which all tests share.
pub fn gpu() -> &'static Gpu {
    GPU.as_ref().expect(NO_DRIVER)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    Nothing,
    Gpu,
    /// Metal and DX12 have no `f64`, so its absence is never a failure.
    GpuWithF64,
    /// Something that the harness does not look for, as with `#[ignore = "reason"]`.
    Request(&'static str),
}

/// What a test runs on.
pub trait Case: Send + 'static {
    fn name(&self) -> Option<&'static str> {
        None
    }

    fn need(&self) -> Need;
}

impl Case for () {
    fn need(&self) -> Need {
        Need::Nothing
    }
}

pub struct AnyGpu;

impl Case for AnyGpu {
    fn need(&self) -> Need {
        Need::Gpu
    }
}

/// What `#[test]` registers.
pub struct Test {
    pub path: &'static str,
    pub ignore: Option<&'static str>,
    pub runs: fn() -> Vec<Run>,
}

inventory::collect!(Test);

/// A test on one case.
pub struct Run {
    case: Option<&'static str>,
    need: Need,
    body: Box<dyn FnOnce() + Send>,
}

pub fn runs<C: Case>(cases: impl IntoIterator<Item = C>, test: fn(C)) -> Vec<Run> {
    let run = |case: C| Run { case: case.name(), need: case.need(), body: Box::new(move || test(case)) };
    cases.into_iter().map(run).collect()
}

fn trial(test: &Test, Run { case, need, body }: Run, arguments: &Arguments) -> Trial {
    let name = test.path.split("::").skip(1).chain(case).collect::<Vec<_>>().join("::");
    let on_request = if let Need::Request(reason) = need { Some(reason) } else { test.ignore };
    let is_requested = arguments.ignored || arguments.include_ignored;
    let requires_gpu = is_requested || std::env::var_os(REQUIRE_GPU).is_some();
    let trial = Trial::ignorable_test(name, move || {
        if let Some(reason) = on_request.filter(|_| !is_requested) {
            return Ok(Completion::ignored_with(reason));
        }
        if matches!(need, Need::Gpu | Need::GpuWithF64) && GPU.is_none() {
            return if requires_gpu { Err(NO_DRIVER.into()) } else { Ok(Completion::ignored_with(NO_DRIVER)) };
        }
        if need == Need::GpuWithF64 && !gpu().has_f64() {
            return Ok(Completion::ignored_with("needs f64, which this GPU lacks"));
        }
        body();
        Ok(Completion::Completed)
    });
    // A trial that this flag ignores prints no reason, so it only serves to select.
    trial.with_ignored_flag(on_request.is_some() && arguments.ignored)
}

pub fn run(arguments: &Arguments) -> ExitCode {
    let mut trials = Vec::new();
    for test in inventory::iter::<Test> {
        let runs = (test.runs)();
        assert!(!runs.is_empty(), "{} has no case", test.path);
        trials.extend(runs.into_iter().map(|run| trial(test, run, arguments)));
    }
    assert!(!trials.is_empty(), "no test is registered: is `#[macro_use] extern crate test_attribute;` missing?");
    trials.sort_by(|a, b| a.name().cmp(b.name()));
    libtest_mimic::run(arguments, trials).exit_code()
}

pub fn main() -> ExitCode {
    run(&Arguments::from_args())
}
