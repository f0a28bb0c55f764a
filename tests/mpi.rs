//! `Mpi` under mpirun, on any number of ranks. MPI starts only once in a process, so this is one test.

use krylith::{Communicator, Mpi, Options, Solver};

/// Long enough that MPI sends it only once it is awaited.
const LONG: usize = 1 << 20;

fn main() {
    let universe = mpi::initialize().unwrap();
    let mut ranks = Mpi::new(&universe.world());
    let (rank, size) = (ranks.rank(), ranks.size());
    assert_eq!(ranks.node(), 0);

    // All send before any receives.
    let previous = (rank + size - 1) % size;
    for length in [LONG, 0, 1] {
        ranks.send((rank + 1) % size, vec![rank as u8; length]).unwrap();
    }
    for length in [LONG, 0, 1] {
        let arrival = std::iter::repeat_with(|| ranks.try_receive().unwrap()).flatten().next().unwrap();
        assert!(arrival == (previous, vec![previous as u8; length]));
    }
    ranks.flush().unwrap();

    let elsewhere = std::thread::scope(|scope| scope.spawn(|| ranks.try_receive()).join().unwrap());
    assert!(elsewhere.unwrap_err().to_string().contains("another thread"));

    let solver = Solver::with_communicator(Mpi::new(&universe.world()), Options::default()).unwrap();
    drop(universe);
    assert_eq!(ranks.try_receive().unwrap_err().to_string(), "MPI has ended");
    drop(solver);
}
