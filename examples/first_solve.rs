//! One system in plain CSR: `cargo run --release --example first_solve`.

use krylith::{Error, Matrix, Options, Solver};

fn main() -> Result<(), Error> {
    let row_offsets = [0, 2, 5, 7];
    let columns = [0, 1, 0, 1, 2, 1, 2];
    let values = [4.0, -1.0, -1.0, 4.0, -1.0, -1.0, 4.0];
    let matrix = Matrix::from_csr(1, &row_offsets, &columns, &values)?;

    let mut solver = Solver::new(Options::default())?;
    let mut x = [0.0; 3];
    let report = solver.solve(matrix, &[2.0, 4.0, 10.0], &mut x)?;
    println!("x = {x:.4?}\n{report}");
    Ok(())
}
