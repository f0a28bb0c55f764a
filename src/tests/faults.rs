//! Each allocation of a solver's life fails in turn, and each submission is dropped in turn.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::ranks::{Part, in_ranges, on_ranks};
use crate::device::gpu::injection::{ALLOCATIONS_LEFT, DROPS_COPIES, SUBMISSIONS_LEFT};
use crate::generate::Reservoir;
use crate::{BackendKind, Error, Gpu, Options, Preconditioner, Report, Result, Solver, System, Well};

#[test]
fn work_that_is_dropped_without_a_word_ends_in_the_fallback(gpu: &Gpu) {
    let reservoir = Reservoir::new([5, 4, 3], 1, 5).unwrap();
    let [(old, b), (new, _)] = [0, 40].map(|step| reservoir.system(step));
    for drops_copies in [false, true] {
        DROPS_COPIES.set(drops_copies);
        for submission in 0.. {
            let options = Options { device: Some("0".into()), threads: Some(1), ..Options::default() };
            let (mut solver, mut x) = (Solver::with_gpu(gpu, options).unwrap(), b.clone());
            // This leaves the device with an answer that would pass for the next.
            solver.solve(old.view().unwrap(), &b, &mut x).unwrap();
            SUBMISSIONS_LEFT.set(Some(submission));
            let report = solver.solve(System::new(new.view().unwrap()).from_guess(), &b, &mut x).unwrap();
            if SUBMISSIONS_LEFT.take().is_some() {
                assert!(submission > 3 && report.backend == BackendKind::Gpu, "{submission}: {report}");
                break;
            }
            assert!(report.fallbacks[0].contains("did not run the work"), "{submission}: {report:?}");
            assert_eq!(report.backend, BackendKind::Cpu);
        }
    }
}

#[test]
fn an_allocation_that_fails_ends_in_the_fallback_or_an_error(_: &Gpu) {
    // A device of its own, because the count of uncaught errors is the whole device's.
    let gpu = pollster::block_on(Gpu::open(None)).unwrap();
    let uncaught = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&uncaught);
    gpu.device().on_uncaptured_error(Arc::new(move |_| _ = counter.fetch_add(1, Ordering::Relaxed)));
    let (matrix, b) = Reservoir::new([5, 4, 3], 1, 5).unwrap().system(0);
    let (cells, blocks): (Vec<u32>, _) = ((0..40).collect(), [1e-12; 40]);
    // The second well outgrows the buffers of the first.
    let wells = [2, 40].map(|length| [Well::standard(&cells[..length], &blocks[..length], &blocks[..length], &[1.0])]);
    let solve = |solver: &mut Solver, wells: &[Well]| -> Result<Report> {
        solver.solve(System::new(matrix.view().unwrap()).wells(wells), &b, &mut b.clone())
    };
    let mut failures = 0;
    for (allocation, backend) in (0..).zip([BackendKind::Auto, BackendKind::Gpu].into_iter().cycle()) {
        // Naming a device makes `Auto` take it even for so small a system.
        let (device, preconditioner) = (Some("0".into()), Preconditioner::Cpr);
        let options =
            Options { backend, device, preconditioner, tolerance: 0.1, threads: Some(1), ..Options::default() };
        let mut solver = Solver::with_gpu(&gpu, options).unwrap();
        ALLOCATIONS_LEFT.set(Some(allocation));
        for wells in &wells {
            match solve(&mut solver, wells) {
                Ok(report) => failures += report.fallbacks.len(),
                Err(Error::Device(_)) if backend == BackendKind::Gpu => {
                    failures += 1;
                    assert_eq!(solve(&mut solver, wells).unwrap().backend, BackendKind::Gpu);
                }
                Err(error) => panic!("allocation {allocation}: {error}"),
            }
        }
        if solver.precondition(&b, &mut b.clone()).is_err() {
            failures += 1;
            solve(&mut solver, &[]).unwrap();
            solver.precondition(&b, &mut b.clone()).unwrap();
        }
        if ALLOCATIONS_LEFT.take().is_some() {
            assert!(failures == allocation && allocation > 50, "{failures} failures in {allocation} allocations");
            break;
        }
    }
    assert_eq!(uncaught.load(Ordering::Relaxed), 0);
}

#[test]
fn a_repeated_step_allocates_no_buffer(gpu: &Gpu) {
    let (matrix, b) = Reservoir::new([5, 4, 3], 2, 5).unwrap().system(0);
    let mut solver = Solver::with_gpu(gpu, Options { backend: BackendKind::Gpu, ..Options::default() }).unwrap();
    // The second step is the first that knows how many applications to queue.
    let [first, _, repeated] = [(); 3].map(|()| {
        ALLOCATIONS_LEFT.set(Some(usize::MAX));
        solver.solve(matrix.view().unwrap(), &b, &mut b.clone()).unwrap();
        usize::MAX - ALLOCATIONS_LEFT.take().unwrap()
    });
    assert!(first > 0 && repeated == 0, "{first} and {repeated}");
}

#[test]
fn a_gpu_that_fails_on_one_rank_has_the_same_outcome_on_all(_: &Gpu) {
    let (matrix, b) = Reservoir::new([5, 4, 4], 1, 5).unwrap().system(0);
    let parts = Part::all(&matrix, &in_ranges(80, 4), 4);
    // Rank 1 drives the second of two groups.
    for (backend, faults) in [
        (BackendKind::Auto, &SUBMISSIONS_LEFT),
        (BackendKind::Gpu, &SUBMISSIONS_LEFT),
        (BackendKind::Auto, &ALLOCATIONS_LEFT),
    ] {
        for count in [0, 7, 19] {
            let outcomes = on_ranks(4, 2, |rank| {
                let (part, options) =
                    (&parts[rank.rank], Options { backend, device: Some("0".into()), ..Options::default() });
                faults.set((rank.rank == 1).then_some(count));
                let (mut solver, b) = (Solver::with_communicator(rank, options).unwrap(), part.of(&b, false));
                let mut solve = || solver.solve(part.matrix(false), &b, &mut b.clone());
                let first = solve().map_or_else(|error| error.to_string(), |report| report.fallbacks.concat());
                solve().unwrap();
                first
            });
            assert!(
                outcomes.iter().all(|own| own.starts_with("rank 1: the device") && *own == outcomes[0]),
                "{outcomes:?}"
            );
            assert_eq!(outcomes[0].contains("going on"), backend == BackendKind::Auto, "{outcomes:?}");
        }
    }
}
