//! Any bytes as wells, which then go to a solver.
#![no_main]

use krylith::generate::Reservoir;
use krylith::{io, BackendKind, Options, Solver, System};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    krylith_fuzz::with_file(bytes, |path| {
        for block_size in 1..=2 {
            let Ok(file) = io::read_wells(path, block_size) else { continue };
            let (matrix, rhs) = Reservoir::new([2, 2, 1], block_size, 0).unwrap().system(0);
            let options = Options { backend: BackendKind::Cpu, max_iterations: 3, ..Options::default() };
            let (wells, mut x) = (file.wells(), vec![0.0; rhs.len()]);
            _ = Solver::new(options).unwrap().solve(System::new(matrix.view().unwrap()).wells(&wells), &rhs, &mut x);
            assert!(x.iter().all(|value| value.is_finite()));
        }
    });
});
