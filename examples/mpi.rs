//! One generated system, of which each MPI rank solves a range of rows.
//!
//! `cargo build --release --features mpi --example mpi && mpirun -n 3 target/release/examples/mpi`

use krylith::generate::Reservoir;
use krylith::{Matrix, Mpi, Options, Solver};
use mpi::traits::Communicator;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let universe = mpi::initialize().ok_or("MPI has already been started")?;
    let world = universe.world();
    let (rank, size) = (world.rank() as usize, world.size() as usize);

    // A simulator would assemble its own rows alone. Their columns are global.
    let (whole, _) = Reservoir::new([20, 20, 5], 3, 1)?.system(0);
    let exact: Vec<f64> = (0..whole.rows()).map(|row| (row % 5) as f64).collect();
    let [first, end] = [rank, rank + 1].map(|rank| whole.block_rows() * rank / size);
    let offsets: Vec<u32> = whole.row_offsets[first..=end].iter().map(|at| at - whole.row_offsets[first]).collect();
    let (start, blocks) = (whole.row_offsets[first] as usize, offsets[end - first] as usize);
    let own =
        Matrix::from_bsr(3, &offsets, &whole.columns[start..][..blocks], &whole.values[9 * start..][..9 * blocks])?;
    let b = &whole.times(&exact)[3 * first..3 * end];

    // Every rank makes these calls, and gets the same report or the same error.
    let mut solver = Solver::with_communicator(Mpi::new(&world), Options { tolerance: 1e-12, ..Options::default() })?;
    let mut x = vec![0.0; b.len()];
    let report = solver.solve(own, b, &mut x)?;

    let error = x.iter().zip(&exact[3 * first..]).map(|(x, exact)| (x - exact).abs()).fold(0.0, f64::max);
    println!("rank {rank}: {} iterations, and the largest error is {error:.3}", report.iterations);
    Ok(())
}
