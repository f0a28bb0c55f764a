//! Solves with a matrix that `sprs` assembled. Its CSR arrays are borrowed as they are.
//!
//! `cargo run --release --example from_sprs`

use krylith::{Matrix, Options, Solver};
use sprs::{CsMat, TriMat};

const SIDE: usize = 100;

/// Heat flow through a square plate whose edges are held at zero.
fn laplacian() -> CsMat<f64> {
    let mut entries = TriMat::new((SIDE * SIDE, SIDE * SIDE));
    for cell in 0..SIDE * SIDE {
        entries.add_triplet(cell, cell, 4.0);
        let (left, above) = ((cell % SIDE > 0).then(|| cell - 1), cell.checked_sub(SIDE));
        for other in left.into_iter().chain(above) {
            entries.add_triplet(cell, other, -1.0);
            entries.add_triplet(other, cell, -1.0);
        }
    }
    // Krylith takes rows. Compressed columns would give it the transpose.
    entries.to_csr()
}

fn main() -> krylith::Result<()> {
    let a = laplacian();
    let (b, mut x) = (vec![1.0; a.rows()], vec![0.0; a.rows()]);

    let row_offsets = a.proper_indptr();
    let matrix = Matrix::from_csr(1, &row_offsets, a.indices(), a.data())?;
    let report = Solver::new(Options { tolerance: 1e-8, ..Options::default() })?.solve(matrix, &b, &mut x)?;
    println!("{report}");

    let mut product = vec![0.0; a.rows()];
    sprs::prod::mul_acc_mat_vec_csr(a.view(), &x, &mut product);
    let worst = product.iter().zip(&b).map(|(ax, b)| (b - ax).abs()).fold(0.0, f64::max);
    println!("the largest entry of b − Ax, by sprs, is {worst:.1e}");
    Ok(())
}
