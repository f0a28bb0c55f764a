//! Living inside an application: its device, its frames, its threads and its device's failures.

use std::ops::ControlFlow;
use std::task::{Context, Poll, Waker};

use krylith::{BackendKind, DeviceError, Error, Gpu, Options, Precision, Preconditioner, Solver, System, wgpu};

use crate::support::*;

#[test(DEFAULT_TARGETS)]
fn a_solve_can_be_polled_once_a_frame_and_dropped_at_any_point(target: Target) {
    let (matrix, b) = reservoir([8, 6, 4], 3);
    let mut solver = target.solver(|options| options.preconditioner = Preconditioner::Jacobi);
    let (expected, _) = solve_checked(&mut solver, &matrix, &b, target.name);
    let mut x = b.clone();
    let mut frames_to_finish = |most: usize| {
        let mut solve = std::pin::pin!(solver.solve_async(matrix.view().unwrap(), &b, &mut x));
        (1..=most).find(|_| {
            std::thread::sleep(std::time::Duration::from_millis(2));
            matches!(solve.as_mut().poll(&mut Context::from_waker(Waker::noop())).map(Result::unwrap), Poll::Ready(_))
        })
    };
    for frames in 1..5 {
        assert_eq!(frames_to_finish(frames), None);
    }
    assert!(frames_to_finish(usize::MAX).is_some() && x == expected);
}

#[test]
fn the_solution_can_go_to_the_applications_buffer(_: &Gpu) {
    let ((matrix, b), gpu) = (reservoir([4, 3, 2], 3), PLAIN_GPU.gpu().unwrap());
    let buffer = |size, usage| {
        gpu.device().create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false })
    };
    let drawn = buffer(4 * b.len() as u64, wgpu::BufferUsages::COPY_DST | wgpu::BufferUsages::MAP_READ);
    let (mut solver, system, mut x) = (PLAIN_GPU.solver(|_| ()), System::new(matrix.view().unwrap()), b.clone());
    solver.solve(system.also_into(&drawn), &b, &mut x).unwrap();
    gpu.queue().submit([]);
    drawn.map_async(wgpu::MapMode::Read, .., Result::unwrap);
    gpu.device().poll(wgpu::PollType::wait_indefinitely()).unwrap();
    let view = loop {
        // Another test's poll may be the one that runs the callback.
        if let Ok(view) = drawn.get_mapped_range(..) {
            break view;
        }
    };
    assert_eq!(bytemuck::cast_slice::<u8, f32>(&view), x.iter().map(|&x| x as f32).collect::<Vec<_>>());
    let short = buffer(4, wgpu::BufferUsages::COPY_DST);
    assert!(
        input_error(solver.solve(system.also_into(&short), &b, &mut x)).contains("has 4 bytes where 288 are needed")
    );
}

#[test(DEFAULT_TARGETS)]
fn eight_solvers_on_eight_threads_give_the_same_bits_as_one(target: Target) {
    let (matrix, b) = reservoir(if target.gpu().is_some() { [6, 5, 4] } else { [20, 16, 10] }, 3);
    let solve = |mut solver: Solver| solve_checked(&mut solver, &matrix, &b, target.name).0;
    let alone = solve(target.solver(|_| ()));
    std::thread::scope(|scope| {
        let threads = [(); 8].map(|()| target.solver(|_| ())).map(|solver| scope.spawn(move || solve(solver)));
        assert!(threads.into_iter().all(|thread| thread.join().unwrap() == alone));
    });
}

/// `auto` with a device named uses that device, even a software driver, and may leave it.
fn on_own_device(backend: BackendKind, limits: wgpu::Limits) -> (Gpu, Solver) {
    let gpu = open(true, limits);
    let options = Options {
        backend,
        device: Some(gpu.name().into()),
        preconditioner: Preconditioner::Jacobi,
        ..Options::default()
    };
    (gpu.clone(), Solver::with_gpu(&gpu, options).unwrap())
}

#[test]
fn a_device_lost_in_mid_solve_ends_in_the_fallback_or_an_error(_: &Gpu) {
    let (matrix, b) = reservoir([6, 5, 3], 2);
    for backend in [BackendKind::Auto, BackendKind::Gpu] {
        let (gpu, mut solver) = on_own_device(backend, wgpu::Limits::default());
        let destroy = |_| {
            gpu.device().destroy();
            ControlFlow::Continue(())
        };
        let mut x = b.clone();
        for _ in 0..2 {
            let outcome = solver.solve(System::new(matrix.view().unwrap()).monitor(&destroy), &b, &mut x);
            match backend {
                BackendKind::Auto => {
                    assert!(outcome.unwrap().backend == BackendKind::Cpu && reduction(&matrix, &b, &x) <= 1.01e-6)
                }
                _ => assert!(matches!(outcome, Err(Error::Device(_))), "{outcome:?}"),
            }
        }
        assert_eq!(solver.statistics().fallbacks, u64::from(backend == BackendKind::Auto));
    }
}

#[test]
fn a_buffer_past_the_limits_ends_in_the_fallback_or_an_error(_: &Gpu) {
    let (matrix, b) = reservoir([30, 20, 5], 2);
    let limits =
        wgpu::Limits { max_buffer_size: 20_000, max_storage_buffer_binding_size: 20_000, ..Default::default() };
    let (_, report) = solve_checked(&mut on_own_device(BackendKind::Auto, limits.clone()).1, &matrix, &b, "fallback");
    assert!(report.backend == BackendKind::Cpu && report.fallbacks[0].contains("the limit is 20000"), "{report:?}");
    let outcome = on_own_device(BackendKind::Gpu, limits).1.solve(matrix.view().unwrap(), &b, &mut b.clone());
    assert!(matches!(outcome, Err(Error::Device(DeviceError::Unsupported(_)))), "{outcome:?}");
}

#[test]
fn where_f32_is_not_enough_the_cpu_finishes_in_f64(_: &Gpu) {
    // The two rows differ by less than f32 can tell.
    let (matrix, b) = (sparse(&[[1.0, 1.0], [1.0, 1.0 + 1e-9]]), [1.0, 2.0]);
    let (_, report) = solve_checked(&mut PLAIN_GPU.solver(|options| options.tolerance = 1e-5), &matrix, &b, "rescue");
    assert_eq!((report.backend, report.precision), (BackendKind::Cpu, Precision::Double));
    assert!(report.fallbacks[0].ends_with("double on the CPU"), "{report:?}");
    let refused = PLAIN_GPU.solver(|options| options.precision = Precision::Double).solve(
        matrix.view().unwrap(),
        &b,
        &mut [0.0; 2],
    );
    assert!(matches!(refused, Err(Error::Device(DeviceError::Unsupported(_)))), "{refused:?}");
}
