//! Scalar pressure systems on a box of cells.

use krylith::OwnedMatrix;

use super::from_rows;

/// The rows of a matrix that is being put together. Repeated entries are summed.
pub type Rows = Vec<Vec<(u32, f64)>>;

/// Rock whose permeability spans `decades`, with no flow over the boundary, so the matrix is singular.
pub fn closed_box([nx, ny, nz]: [u32; 3], decades: f64, seed: u64) -> Rows {
    let (cells, mut random) = (nx * ny * nz, fastrand::Rng::with_seed(seed));
    let resistances: Vec<f64> = (0..cells).map(|_| 10f64.powf(decades * (random.f64() - 0.5))).collect();
    let mut rows: Rows = (0..cells).map(|cell| vec![(cell, 0.0)]).collect();
    for i in 0..cells {
        for (step, count) in [(1, nx), (nx, ny), (nx * ny, nz)] {
            if i / step % count + 1 < count {
                let transmissibility = 2.0 / (resistances[i as usize] + resistances[(i + step) as usize]);
                for (row, column) in [(i, i + step), (i + step, i)] {
                    rows[row as usize][0].1 += transmissibility;
                    rows[row as usize].push((column, -transmissibility));
                }
            }
        }
    }
    rows
}

/// The fields as one, with no flow between them.
pub fn side_by_side(fields: impl IntoIterator<Item = Rows>) -> Rows {
    let mut all = Rows::new();
    for field in fields {
        let first = all.len() as u32;
        all.extend(field.iter().map(|row| row.iter().map(|&(column, value)| (first + column, value)).collect()));
    }
    all
}

pub fn assemble(rows: &Rows) -> OwnedMatrix {
    from_rows(1, rows.iter().map(|row| row.iter().map(|&(column, value)| (column, vec![value])).collect()))
}
