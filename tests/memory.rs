//! Long runs hold host and device memory flat. A program of its own, because the count is the whole process's.

#[macro_use]
extern crate test_attribute;

mod harness;
mod support;

use std::alloc::System as SystemAllocator;
use std::process::ExitCode;

use krylith::{Gpu, System, Well, devices, generate::Reservoir};
use libtest_mimic::Arguments;
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};
use support::*;

#[global_allocator]
static ALLOCATOR: &StatsAlloc<SystemAllocator> = &INSTRUMENTED_SYSTEM;

fn main() -> ExitCode {
    harness::run(&Arguments { test_threads: Some(1), ..Arguments::from_args() })
}

fn live_bytes() -> isize {
    let counts = ALLOCATOR.stats();
    counts.bytes_allocated as isize - counts.bytes_deallocated as isize
}

#[test([CPU, GPU])]
fn ten_thousand_steps_allocate_no_buffers_and_keep_no_memory(target: Target) {
    let systems = [0, 30].map(|step| Reservoir::new([3, 2, 2], 2, 1).unwrap().system(step));
    let wells =
        [Well::standard(&[1, 7], &[1e-9; 4], &[1e-9; 4], &[1.0]), Well::standard(&[4], &[1e-9; 2], &[1e-9; 2], &[1.0])];
    let (mut solver, mut x) = (target.solver(|options| options.tolerance = 0.9), vec![0.0; 24]);
    let mut run = |steps: usize| {
        let reports = (0..steps).map(|step| {
            let (matrix, b) = &systems[step % 2];
            solver.solve(System::new(matrix.view().unwrap()).wells(&wells[..step % 3]), b, &mut x).unwrap().device_bytes
        });
        let buffers =
            || target.gpu().map(|gpu| gpu.device().generate_allocator_report().map(|report| report.allocations.len()));
        (reports.fold(0, u64::max), buffers(), live_bytes())
    };
    let (warm, later) = (run(60), run(10_000));
    assert_eq!((warm.0, warm.1), (later.0, later.1));
    assert!(later.2 - warm.2 < 20_000, "{} bytes more", later.2 - warm.2);
}
