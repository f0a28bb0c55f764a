//! Long runs hold host and device memory flat, and running out of it is an error. A program of its own, because the count is the whole process's.

#[macro_use]
extern crate test_attribute;

mod harness;
mod support;

use std::alloc::{GlobalAlloc, Layout, System as SystemAllocator};
use std::cell::Cell;
use std::process::ExitCode;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicIsize, AtomicUsize};

use krylith::{Error, Gpu, Options, Preconditioner, Solver, System, Well, devices, generate::Reservoir};
use libtest_mimic::Arguments;
use support::*;

static LIVE_BYTES: AtomicIsize = AtomicIsize::new(0);
static LARGEST_ALLOCATION: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// What this thread may still take.
    static BUDGET: Cell<isize> = const { Cell::new(isize::MAX / 2) };
}

struct Counting;

// SAFETY: it fails, or passes the call on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if BUDGET.get() < layout.size() as isize {
            return std::ptr::null_mut();
        }
        BUDGET.set(BUDGET.get() - layout.size() as isize);
        LIVE_BYTES.fetch_add(layout.size() as isize, Relaxed);
        LARGEST_ALLOCATION.fetch_max(layout.size(), Relaxed);
        // SAFETY: as the caller promises.
        unsafe { SystemAllocator.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        BUDGET.set(BUDGET.get() + layout.size() as isize);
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

/// Raises this thread's budget until `solve` succeeds, and returns the errors on the way.
fn errors_until_it_fits(is_limited: bool, mut solve: impl FnMut() -> krylith::Result<krylith::Report>) -> Vec<Error> {
    let attempt = |step: i32| {
        BUDGET.set(if is_limited { (3e5 * 1.06f64.powi(step)) as isize } else { isize::MAX / 2 });
        let outcome = solve();
        BUDGET.set(isize::MAX / 2);
        outcome.err()
    };
    (0..200).map_while(attempt).collect()
}

#[test]
fn running_out_of_memory_is_an_error_and_the_solver_stays_usable() {
    let mut cube = closed_box([36, 36, 36], 0.0, 1);
    cube[0][0].1 += 1.0;
    let (cube, field) = ((assemble(&cube), vec![1.0; cube.len()]), reservoir([40, 30, 30], 3));
    for ((matrix, b), preconditioner) in
        [(&field, Preconditioner::Auto), (&field, Preconditioner::Ilu0), (&cube, Preconditioner::Auto)]
    {
        let mut solver = CPU.solver(|options| {
            (options.threads, options.tolerance, options.preconditioner) = (Some(1), 0.1, preconditioner)
        });
        let mut x = b.clone();
        let errors = errors_until_it_fits(true, || solver.solve(matrix.view()?, b, &mut x));
        assert!(
            (50..200).contains(&errors.len())
                && errors.iter().all(|error| matches!(error, Error::OutOfMemory { rank: None })),
            "{errors:?}"
        );
        assert!(reduction(matrix, b, &x) <= 0.1);
    }
}

#[test]
fn running_out_of_memory_on_one_rank_is_named_on_all() {
    let (matrix, b) = reservoir([40, 30, 30], 3);
    let parts = Part::all(&matrix, &in_ranges(matrix.block_rows(), 3), 3);
    let errors = on_ranks(3, 1, |rank| {
        let (is_limited, part) = (rank.rank == 1, &parts[rank.rank]);
        let mut solver =
            Solver::with_communicator(rank, Options { threads: Some(1), tolerance: 0.1, ..CPU.options() }).unwrap();
        let (b, mut x) = (part.of(&b, false), part.of(&b, false));
        errors_until_it_fits(is_limited, || solver.solve(part.matrix(false), &b, &mut x))
    });
    assert!(errors.iter().all(|own| (50..200).contains(&own.len()) && own.len() == errors[0].len()));
    assert!(errors.iter().flatten().all(|error| error.to_string() == "rank 1: out of memory"));
}
