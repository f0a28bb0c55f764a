//! A well that opens, and shuts again, under one analysis: `cargo run --release --example wells`.

use krylith::{Error, Matrix, Options, Solver, System, Well};

fn main() -> Result<(), Error> {
    // Three cells in a row, with one unknown each. The first and the last are perforated, and the
    // perforations' own terms are on the diagonal already.
    let matrix = Matrix::from_csr(1, &[0, 2, 5, 7], &[0, 1, 0, 1, 2, 1, 2], &[3.0, -1.0, -1.0, 3.0, -1.0, -1.0, 3.0])?;

    // The well has one equation, for its pressure, so each block of B and C is 1×1.
    let well = [Well::standard(&[0, 2], &[-1.0, -1.0], &[-1.0, -1.0], &[2.0])];

    let mut solver = Solver::new(Options::default())?;
    let mut x = [0.0; 3];
    for (state, wells) in [("open", &well[..]), ("shut", &[])] {
        solver.solve(System::new(matrix).wells(wells), &[1.0, 0.0, 0.0], &mut x)?;
        println!("{state}: x = {x:.4?}");
    }
    Ok(())
}
