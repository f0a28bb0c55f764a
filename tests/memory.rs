//! Long runs hold host and device memory flat. A program of its own, because the count is the whole process's.

#[macro_use]
extern crate test_attribute;

mod harness;
mod support;

use std::alloc::{GlobalAlloc, Layout, System as SystemAllocator};
use std::process::ExitCode;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicIsize, AtomicUsize};

use krylith::{Gpu, System, Well, devices, generate::Reservoir};
use libtest_mimic::Arguments;
use support::*;

static LIVE_BYTES: AtomicIsize = AtomicIsize::new(0);
static LARGEST_ALLOCATION: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: it passes each call on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE_BYTES.fetch_add(layout.size() as isize, Relaxed);
        LARGEST_ALLOCATION.fetch_max(layout.size(), Relaxed);
        // SAFETY: as the caller promises.
        unsafe { SystemAllocator.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size() as isize, Relaxed);
        // SAFETY: as the caller promises.
        unsafe { SystemAllocator.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn main() -> ExitCode {
    harness::run(&Arguments { test_threads: Some(1), ..Arguments::from_args() })
}

#[test(DEFAULT_TARGETS)]
fn a_repeated_step_allocates_nothing_as_large_as_a_vector(target: Target) {
    let ((matrix, b), mut solver) = (reservoir([40, 30, 20], 2), target.solver(|options| options.tolerance = 1e-2));
    let mut x = b.clone();
    let [first, repeated] = [(); 2].map(|()| {
        LARGEST_ALLOCATION.store(0, Relaxed);
        solver.solve(matrix.view().unwrap(), &b, &mut x).unwrap();
        LARGEST_ALLOCATION.load(Relaxed)
    });
    assert!(repeated < 4 * b.len() && first > 4 * b.len(), "{first} and {repeated} bytes");
}

#[test([CPU, GPU])]
fn ten_thousand_steps_keep_no_memory(target: Target) {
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
        (reports.fold(0, u64::max), buffers(), LIVE_BYTES.load(Relaxed))
    };
    let (warm, later) = (run(60), run(10_000));
    assert_eq!((warm.0, warm.1), (later.0, later.1));
    assert!(later.2 - warm.2 < 20_000, "{} bytes more", later.2 - warm.2);
}
