//! Wells against the explicitly assembled operator.

use krylith::{Ordering, OwnedMatrix, Phase, Preconditioner, SegmentMatrix, Solver, System, Well};

use crate::support::*;

/// B ≠ C and D is unsymmetric. The segments form a random tree.
struct RandomWell {
    equations: usize,
    cells: Vec<u32>,
    segments: Vec<usize>,
    b: Vec<f64>,
    c: Vec<f64>,
    d: OwnedMatrix,
    d_inverse: Vec<f64>,
}

impl RandomWell {
    fn new(random: &mut fastrand::Rng, matrix: &OwnedMatrix, segment_count: usize, perforations: usize) -> Self {
        let equations = random.usize(1..6);
        let mut rows: Vec<Vec<(u32, Vec<f64>)>> = vec![Vec::new(); segment_count];
        for segment in 1..segment_count {
            let outlet = if random.u8(0..4) > 0 { segment - 1 } else { random.usize(0..segment) };
            rows[segment].push((outlet as u32, random_values(random, equations * equations)));
            rows[outlet].push((segment as u32, random_values(random, equations * equations)));
        }
        for (segment, row) in rows.iter_mut().enumerate() {
            let mut own = random_values(random, equations * equations);
            (0..equations)
                .for_each(|k| own[k * equations + (k + 1) % equations] += (equations * (row.len() + 2)) as f64);
            row.push((segment as u32, own));
        }
        let (d, length) = (from_rows(equations, rows), perforations * equations * matrix.block_size);
        let mut well = Self {
            equations,
            cells: (0..perforations).map(|_| random.u32(0..matrix.block_rows() as u32)).collect(),
            segments: (0..perforations).map(|_| random.usize(0..segment_count)).collect(),
            b: random_values(random, length),
            c: random_values(random, length),
            d_inverse: Vec::new(),
            d,
        };
        if segment_count == 1 && random.bool() {
            let columns: Vec<_> = (0..equations)
                .map(|j| dense_solve(&dense(&well.d), &(0..equations).map(|i| f64::from(i == j)).collect::<Vec<_>>()))
                .collect();
            well.d_inverse = (0..equations * equations).map(|at| columns[at % equations][at / equations]).collect();
        }
        well
    }

    fn view(&self) -> Well<'_> {
        let Self { cells, segments, b, c, d, d_inverse, .. } = self;
        match (d.block_rows(), d_inverse.is_empty()) {
            (1, true) => Well::standard(cells, b, c, &d.values),
            (1, false) => Well::with_inverse(cells, b, c, d_inverse),
            _ => Well::multisegment(
                cells,
                segments,
                b,
                c,
                SegmentMatrix::new(self.equations, &d.row_offsets, &d.columns, &d.values),
            ),
        }
    }

    fn subtract_from(&self, operator: &mut [Vec<f64>], size: usize) {
        let columns = |blocks: &[f64]| {
            let mut columns = vec![vec![0.0; self.d.rows()]; operator.len()];
            for (at, value) in blocks.iter().enumerate() {
                let (perforation, equation) = (at / (self.equations * size), at / size % self.equations);
                columns[self.cells[perforation] as usize * size + at % size]
                    [self.segments[perforation] * self.equations + equation] += value;
            }
            columns
        };
        let (b, c, d) = (columns(&self.b), columns(&self.c), dense(&self.d));
        for (j, b) in b.iter().enumerate().filter(|(_, b)| b.iter().any(|&value| value != 0.0)) {
            let solved = dense_solve(&d, b);
            operator
                .iter_mut()
                .zip(&c)
                .for_each(|(row, c)| row[j] -= c.iter().zip(&solved).map(|(c, t)| c * t).sum::<f64>());
        }
    }
}

fn assert_matches_assembled(solver: &mut Solver, matrix: &OwnedMatrix, wells: &[RandomWell], b: &[f64], case: &str) {
    let mut operator = dense(matrix);
    wells.iter().for_each(|well| well.subtract_from(&mut operator, matrix.block_size));
    let (views, mut x): (Vec<_>, _) = (wells.iter().map(RandomWell::view).collect(), vec![0.0; b.len()]);
    let report = solver
        .solve(System::new(matrix.view().unwrap()).wells(&views), b, &mut x)
        .unwrap_or_else(|error| panic!("{case}: {error}"));
    assert!(distance(&x, &dense_solve(&operator, b)) < 1e-8 && report.fallbacks.is_empty(), "{case}: {report}");
}

#[test(ALL_TARGETS)]
fn wells_open_shut_and_change_under_one_analysis(target: Target) {
    let orderings = [Ordering::Tiles, Ordering::None, Ordering::Levels, Ordering::Colors];
    for seed in 0..if target.gpu().is_some() { 4 } else { 24 } {
        let mut random = fastrand::Rng::with_seed(seed as u64);
        let matrix = random_matrix(&mut random, 14, if target.gpu().is_some() { 3 } else { seed % 6 + 1 });
        let mut solver = target.solver(|options| {
            (options.tolerance, options.ordering) = (1e-11, orderings[seed % 4]);
            options.preconditioner = if seed % 4 == 0 { Preconditioner::Cpr } else { Preconditioner::Ilu0 };
        });
        // Fourteen cells make wells share cells, and a well meet one cell twice.
        for shapes in [&[(1, 3)][..], &[], &[(1, 40), (7, 9), (1, 0), (1, 5)], &[(70, 6)], &[(1, 3)]] {
            let wells: Vec<_> = shapes
                .iter()
                .map(|&(segments, perforations)| RandomWell::new(&mut random, &matrix, segments, perforations))
                .collect();
            let b = random_values(&mut random, matrix.rows());
            assert_matches_assembled(&mut solver, &matrix, &wells, &b, &format!("seed {seed}, {shapes:?}"));
        }
        assert_eq!(solver.statistics().milliseconds[&Phase::Analyse].count, 1);
    }
}

#[test(ALL_TARGETS)]
fn a_well_through_all_cells_gives_ones(target: Target) {
    let matrix = from_rows(3, (0..24).map(|cell| vec![(cell, vec![2.0, 0.0, 0.0, 0.0, 2.0, 0.0, 0.0, 0.0, 2.0])]));
    let blocks = [1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0].repeat(24);
    let (cells, d_inverse): (Vec<u32>, Vec<f64>) =
        ((0..24).collect(), (0..16).map(|at| f64::from(at % 5 == 0) / 24.0).collect());
    let (wells, mut x) = ([Well::with_inverse(&cells, &blocks, &blocks, &d_inverse)], [0.0; 72]);
    let mut solver = target.solver(|options| options.tolerance = 1e-13);
    solver.solve(System::new(matrix.view().unwrap()).wells(&wells), &[1.0; 72], &mut x).unwrap();
    assert!(distance(&x, &[1.0; 72]) < 1e-12);
}

#[test]
fn a_d_that_needs_pivoting_between_segments_is_solved() {
    let mut random = fastrand::Rng::with_seed(3);
    let matrix = random_matrix(&mut random, 10, 2);
    for own in [0.0, 1e-15] {
        let d = from_rows(1, [vec![(0, vec![own]), (1, vec![3.0])], vec![(0, vec![-4.0]), (1, vec![own])]]);
        let (b, c) = (random_values(&mut random, 4), random_values(&mut random, 4));
        let well = RandomWell { equations: 1, cells: vec![7, 2], segments: vec![0, 1], b, c, d, d_inverse: Vec::new() };
        assert_matches_assembled(
            &mut CPU.solver(|options| options.tolerance = 1e-11),
            &matrix,
            &[well],
            &[1.0; 20],
            "pivoting",
        );
    }
}

#[test]
fn a_bad_well_is_named_and_the_solver_stays_usable() {
    let (matrix, mut solver) = (tridiagonal(3), CPU.solver(|_| ()));
    let (two, good) = ([1.0, 2.0], Well::standard(&[0], &[1.0], &[1.0], &[4.0]));
    let singular = SegmentMatrix::new(1, &[0, 2, 4], &[0, 1, 0, 1], &[1.0, 2.0, 2.0, 4.0]);
    let cases = [
        (Well::standard(&[0], &two, &two, &[0.1, 0.2, 0.3, 0.6]), "well 1: D is singular"),
        (Well::multisegment(&[0], &[1], &[1.0], &[1.0], singular), "well 1: D is singular"),
        (Well::multisegment(&[0], &[2], &[1.0], &[1.0], singular), "well 1: it names segment 2, but there are 2"),
        (Well::standard(&[-1], &[1.0], &[1.0], &[4.0]), "well 1: it names cell -1, but there are 3"),
        (Well::standard(&[0], &[1.0], &[f64::NAN], &[4.0]), "well 1: entry 0 of C is NaN"),
        (Well::standard(&[0], &two, &[1.0], &[4.0]), "well 1: B has 2 entries, not 1 blocks of 1×1"),
        (Well::with_inverse(&[0], &[1.0], &[1.0], &two), "well 1: D has 2 entries, which is no square matrix"),
    ];
    for (well, message) in cases {
        assert_eq!(
            input_error(solver.solve(
                System::new(matrix.view().unwrap()).wells(&[good, well]),
                &[1.0; 3],
                &mut [0.0; 3]
            )),
            message
        );
        solve_checked(&mut solver, &matrix, &[1.0; 3], message);
    }
}

/// Wells at a fixed rate cancel their own large terms on the diagonal, but for the differences
/// between their cells' pressures.
#[test([CPU, GPU])]
fn cpr_copes_with_strong_rate_controlled_wells(target: Target) {
    let cells: Vec<Vec<u32>> = (0..4).map(|well| (5..35).map(|y| y * 40 + 4 + 10 * well).collect()).collect();
    let index = |cell: u32| if cells.iter().any(|well| well.contains(&cell)) { 100.0 } else { 0.0 };
    let row = |i: u32| {
        let sides =
            [(i % 40 >= 1, i.wrapping_sub(1)), (i % 40 < 39, i + 1), (i >= 40, i.wrapping_sub(40)), (i < 1560, i + 40)];
        let others: Vec<_> = sides.into_iter().filter(|side| side.0).map(|(_, j)| (j, vec![-1.0])).collect();
        [(i, vec![others.len() as f64 + 1e-3 + index(i)])].into_iter().chain(others).collect()
    };
    let (matrix, b) = (from_rows(1, (0..1600).map(row)), random_values(&mut fastrand::Rng::with_seed(1), 1600));
    let wells: Vec<_> =
        cells.iter().map(|cells| Well::standard(cells, &[-100.0; 30], &[-100.0; 30], &[3000.0])).collect();
    let without_equations: Vec<_> = cells.iter().map(|cells| Well::standard(cells, &[], &[], &[])).collect();
    let iterations = |solver: &mut Solver, wells| {
        solver.solve(System::new(matrix.view().unwrap()).wells(wells), &b, &mut b.clone()).unwrap().iterations
    };
    let known = iterations(&mut target.solver(|_| ()), &wells[..]);
    let mut solver = target.solver(|_| ());
    iterations(&mut solver, &without_equations);
    assert_eq!(iterations(&mut solver, &wells[..]), known);
    let mut solver = target.solver(|_| ());
    iterations(&mut solver, &[]);
    // The aggregates are found anew once the well has cost enough iterations.
    let opened_later = [(); 5].map(|()| iterations(&mut solver, &wells[..]));
    assert!(known <= 30.0 && opened_later[4] <= 30.0, "{known} and {opened_later:?}");
}
