//! Newton's method for −∇²u + u³ = 1 on a square: one pattern, and new values at each step.
//! `cargo run --release --example newton_loop`.

use krylith::{Error, Matrix, Options, Solver};

const SIDE: usize = 300;

fn neighbours(cell: usize) -> impl Iterator<Item = usize> {
    let (x, y) = (cell % SIDE, cell / SIDE);
    let all = [
        (y > 0, cell.wrapping_sub(SIDE)),
        (x > 0, cell.wrapping_sub(1)),
        (true, cell),
        (x + 1 < SIDE, cell + 1),
        (y + 1 < SIDE, cell + SIDE),
    ];
    all.into_iter().filter_map(|(exists, other)| exists.then_some(other))
}

fn main() -> Result<(), Error> {
    let cells = SIDE * SIDE;
    let (mut row_offsets, mut columns) = (vec![0], Vec::new());
    for cell in 0..cells {
        columns.extend(neighbours(cell));
        row_offsets.push(columns.len());
    }

    // A Newton step needs only a rough solution.
    let mut solver = Solver::new(Options { tolerance: 1e-2, ..Options::default() })?;
    let (mut u, mut correction) = (vec![0.0f64; cells], vec![0.0; cells]);
    let (mut jacobian, mut residual) = (vec![0.0; columns.len()], vec![0.0; cells]);
    let diffusion = (SIDE as f64 / 10.0).powi(2);
    loop {
        for cell in 0..cells {
            residual[cell] = u[cell].powi(3) - 1.0;
            for (entry, other) in (row_offsets[cell]..).zip(neighbours(cell)) {
                let stencil = if other == cell { 4.0 * diffusion } else { -diffusion };
                residual[cell] += stencil * u[other];
                jacobian[entry] = stencil + if other == cell { 3.0 * u[cell].powi(2) } else { 0.0 };
            }
        }
        if residual.iter().all(|value| value.abs() < 1e-9) {
            break;
        }
        let matrix = Matrix::from_csr(1, &row_offsets, &columns, &jacobian)?;
        println!("{}", solver.solve(matrix, &residual, &mut correction)?);
        u.iter_mut().zip(&correction).for_each(|(u, correction)| *u -= correction);
    }
    println!("u at the centre is {:.6}\n\n{}", u[cells / 2 + SIDE / 2], solver.statistics());
    Ok(())
}
