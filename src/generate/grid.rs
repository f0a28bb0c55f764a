//! The Cartesian grid.

/// The sides of a cell in metres, as in the tenth SPE comparative solution project.
pub(super) const CELL_SIZE: [f64; 3] = [6.096, 3.048, 0.6096];
pub(super) const CELL_VOLUME: f64 = CELL_SIZE[0] * CELL_SIZE[1] * CELL_SIZE[2];

/// The number of cells along x, y and z. Cells are numbered with x fastest.
#[derive(Clone, Copy)]
pub(super) struct Grid(pub [usize; 3]);

impl Grid {
    pub fn cell_count(self) -> usize {
        self.0.iter().product()
    }

    pub fn stride(self, axis: usize) -> usize {
        self.0[..axis].iter().product()
    }

    pub fn position(self, cell: usize) -> [usize; 3] {
        let [nx, ny, _] = self.0;
        [cell % nx, cell / nx % ny, cell / (nx * ny)]
    }

    /// The cell and its neighbours in ascending order, each neighbour with the axis it lies along.
    pub fn stencil(self, cell: usize) -> impl Iterator<Item = (usize, Option<usize>)> {
        let position = self.position(cell);
        let before = (0..3)
            .rev()
            .filter(move |&axis| position[axis] > 0)
            .map(move |axis| (cell - self.stride(axis), Some(axis)));
        let after = (0..3)
            .filter(move |&axis| position[axis] + 1 < self.0[axis])
            .map(move |axis| (cell + self.stride(axis), Some(axis)));
        before.chain([(cell, None)]).chain(after)
    }

    /// The x and y of the injecting well.
    pub fn injector(self) -> [usize; 2] {
        [self.0[0] / 2, self.0[1] / 2]
    }

    /// The x and y of the producing wells.
    pub fn producers(self) -> [[usize; 2]; 4] {
        let (x, y) = (self.0[0] - 1, self.0[1] - 1);
        [[0, 0], [x, 0], [0, y], [x, y]]
    }
}
