//! Wells against the explicitly assembled operator.

use krylith::{Ordering, OwnedMatrix, Phase, Preconditioner, Report, SegmentMatrix, Solver, System, Well};

use crate::ranks::Spread;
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

    /// Its perforations in the own cells of `part`.
    fn within(&self, part: &Part, is_local: bool) -> Self {
        let kept = Vec::from_iter(
            self.cells.iter().enumerate().filter_map(|(at, &cell)| Some((at, part.own_cell(cell, is_local)?))),
        );
        let blocks = |all: &[f64]| {
            let area = all.len() / self.cells.len();
            kept.iter().flat_map(|&(at, _)| &all[at * area..][..area]).copied().collect()
        };
        let (segments, cells) = kept.iter().map(|&(at, cell)| (self.segments[at], cell)).unzip();
        Self {
            cells,
            segments,
            b: blocks(&self.b),
            c: blocks(&self.c),
            d: self.d.clone(),
            d_inverse: self.d_inverse.clone(),
            ..*self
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

fn assert_matches_assembled(
    solver: &mut Solver,
    matrix: &OwnedMatrix,
    wells: &[RandomWell],
    b: &[f64],
    case: &str,
) -> Report {
    let mut operator = dense(matrix);
    wells.iter().for_each(|well| well.subtract_from(&mut operator, matrix.block_size));
    let (views, mut x): (Vec<_>, _) = (wells.iter().map(RandomWell::view).collect(), vec![0.0; b.len()]);
    let report = solver
        .solve(System::new(matrix.view().unwrap()).wells(&views), b, &mut x)
        .unwrap_or_else(|error| panic!("{case}: {error}"));
    assert!(distance(&x, &dense_solve(&operator, b)) < 1e-8 && report.fallbacks.is_empty(), "{case}: {report}");
    report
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
        let mut plans = 1;
        // Fourteen cells make wells share cells, and a well meet one cell twice.
        for shapes in [&[(1, 3)][..], &[], &[(1, 40), (7, 9), (1, 0), (1, 5)], &[(70, 6)], &[(1, 3)]] {
            let wells: Vec<_> = shapes
                .iter()
                .map(|&(segments, perforations)| RandomWell::new(&mut random, &matrix, segments, perforations))
                .collect();
            let b = random_values(&mut random, matrix.rows());
            let report =
                assert_matches_assembled(&mut solver, &matrix, &wells, &b, &format!("seed {seed}, {shapes:?}"));
            plans += u64::from(report.adjustments == ["a strong well has opened; planning anew"]);
        }
        assert_eq!(solver.statistics().milliseconds[&Phase::Analyse].count, plans);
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

/// A field with wells at a fixed rate, which take back their own large terms on the diagonal.
struct RateControlled {
    rows: Rows,
    /// The cells, minus their indices, and the sum of those.
    wells: Vec<(Vec<u32>, Vec<f64>, [f64; 1])>,
}

impl RateControlled {
    fn new(perforations: u32, index: f64) -> Self {
        let (mut rows, mut random) = (closed_box([16, 16, 8], 1.0, 1), fastrand::Rng::with_seed(1));
        rows.iter_mut().for_each(|row| row[0].1 += 1e-4);
        let mut well = |top: u32| {
            let cells: Vec<u32> = (0..perforations).map(|at| top + 256 * (at * 3 % 8)).collect();
            let blocks: Vec<f64> = cells.iter().map(|_| -index * (0.5 + random.f64())).collect();
            cells.iter().zip(&blocks).for_each(|(&cell, block)| rows[cell as usize][0].1 -= block);
            let d = [-blocks.iter().sum::<f64>()];
            (cells, blocks, d)
        };
        let wells = (0..20).map(|at| well(at * 37 % 256)).collect();
        Self { rows, wells }
    }

    fn solve(&self, solver: &mut Solver, b: &[f64]) -> Report {
        let wells: Vec<_> =
            self.wells.iter().map(|(cells, blocks, d)| Well::standard(cells, blocks, blocks, d)).collect();
        let (matrix, mut x) = (assemble(&self.rows), b.to_vec());
        let report = solver.solve(System::new(matrix.view().unwrap()).wells(&wells), b, &mut x).unwrap();
        assert!(reduction(&self.folded(), b, &x) < 2e-6 && report.fallbacks.is_empty(), "{report:?}");
        report
    }

    fn folded(&self) -> OwnedMatrix {
        let mut rows = self.rows.clone();
        for (cells, blocks, [d]) in &self.wells {
            for (&row, c) in cells.iter().zip(blocks) {
                rows[row as usize].extend(cells.iter().zip(blocks).map(|(&column, b)| (column, -c * b / d)));
            }
        }
        assemble(&rows)
    }
}

#[test(DEFAULT_TARGETS)]
fn wells_kept_apart_cost_hardly_more_iterations_than_folded_ones_even_as_they_open(target: Target) {
    let b = random_values(&mut fastrand::Rng::with_seed(1), 2048);
    let cases = [(8, 1e-2), (8, 10.0), (8, 1e3), (8, 1e6), (2, 1e3), (1, 1e3)];
    for (perforations, index) in cases.into_iter().skip(if target.gpu().is_some() { 2 } else { 0 }) {
        let (field, mut solver) = (RateControlled::new(perforations, index), target.solver(|_| ()));
        let folded = solve_checked(&mut target.solver(|_| ()), &field.folded(), &b, "folded").1.iterations;
        solve_checked(&mut solver, &assemble(&RateControlled::new(0, 0.0).rows), &b, "shut");
        for report in [field.solve(&mut solver, &b), field.solve(&mut target.solver(|_| ()), &b)] {
            assert!(report.iterations <= 1.3 * folded, "{perforations} of {index}: {folded} and {report}");
        }
    }
}

#[test]
fn a_well_that_came_without_equations_needs_no_new_plan() {
    let (field, mut solver) = (RateControlled::new(8, 100.0), CPU.solver(|_| ()));
    let (matrix, b) = (assemble(&field.rows), vec![1.0; 2048]);
    let idle: Vec<_> = field.wells.iter().map(|(cells, ..)| Well::standard(cells, &[], &[], &[])).collect();
    solver.solve(System::new(matrix.view().unwrap()).wells(&idle), &b, &mut b.clone()).unwrap();
    let (report, fresh) = (field.solve(&mut solver, &b), field.solve(&mut CPU.solver(|_| ()), &b));
    assert!(report.adjustments.is_empty() && report.iterations <= fresh.iterations + 1.0, "{report:?}");
}

#[test]
fn the_smoother_alone_sees_strong_wells() {
    let (b, dilu) = (vec![1.0; 2048], || CPU.solver(|options| options.preconditioner = Preconditioner::Dilu));
    let [weak, strong] = [1e-2, 1e4].map(|index| RateControlled::new(2, index).solve(&mut dilu(), &b).iterations);
    assert!(strong <= 1.3 * weak, "{strong} and {weak}");
}

/// A pipe whose segments have a rate, two fractions and a pressure, in SI units but for `pressure_unit`.
fn pipe(count: usize, pressure_unit: f64, loops: &[[usize; 2]]) -> OwnedMatrix {
    let along = |segment: usize| segment as f64 / count as f64;
    let flux = |segment: usize| {
        let (q, w, g) = (2e-2 * (1.0 - along(segment)), 0.2 + 0.1 * along(segment), 0.5 - 0.2 * along(segment));
        [1.0 - w - g, -q, -q, 0.0, w, q, 0.0, 0.0, 100.0 * g, 0.0, 100.0 * q, 0.0, 0.0, 0.0, 0.0, 0.0]
    };
    let on_pressure = |row: usize, value: f64| (0..16).map(|at| if at == 4 * row + 3 { value } else { 0.0 }).collect();
    let mut rows = vec![Vec::new(); count];
    for (segment, row) in rows.iter_mut().enumerate() {
        let drop = if segment == 0 { [0.0, 0.0, 0.0, 1.0] } else { [-1e4 * (1.0 - along(segment)), -2e3, 5e4, 0.9999] };
        let storage = [[0.0, -1e-6, -1e-6, 1e-11], [0.0, 1e-6, 0.0, 1e-11], [0.0, 0.0, 1e-4, 1e-9], drop];
        row.extend([flux(segment).to_vec(), storage.concat()].map(|block| (segment as u32, block)));
        row.extend((segment + 1 < count).then(|| (segment as u32 + 1, flux(segment + 1).map(|value| -value).to_vec())));
        row.extend((segment > 0).then(|| (segment as u32 - 1, on_pressure(3, -1.0))));
    }
    for (own, other) in loops.iter().flat_map(|&[a, b]| [(a, b), (b, a)]) {
        rows[own].extend([(own as u32, on_pressure(0, 1e-9)), (other as u32, on_pressure(0, -1e-9))]);
    }
    let mut d = from_rows(4, rows);
    d.values.iter_mut().skip(3).step_by(4).for_each(|value| *value *= pressure_unit);
    d
}

/// Gives the well a perforation in each segment, and a B and a C for which the term of x = 1 is known.
#[track_caller]
fn assert_is_factorised(target: Target, d: &OwnedMatrix, units: &[f64], case: &str) {
    let (count, each, mut random) = (d.block_rows(), d.block_size, fastrand::Rng::with_seed(1));
    let t: Vec<f64> = units.iter().cycle().take(d.rows()).map(|unit| unit * (1.0 + random.f64())).collect();
    let (b, c): (_, Vec<f64>) = (d.times(&t), t.iter().map(|t| 1e-4 / t).collect());
    let (matrix, indices) = (tridiagonal(count as u32), (0..count).collect::<Vec<_>>());
    let rhs: Vec<f64> = matrix.times(&vec![1.0; count]).iter().map(|sum| sum - 1e-4 * each as f64).collect();
    let wells = [Well::multisegment(
        &indices,
        &indices,
        &b,
        &c,
        SegmentMatrix::new(each, &d.row_offsets, &d.columns, &d.values),
    )];
    let (mut solver, mut x) = (target.solver(|options| options.tolerance = 1e-9), rhs.clone());
    let report = solver.solve(System::new(matrix.view().unwrap()).wells(&wells), &rhs, &mut x);
    assert!(report.is_ok() && distance(&x, &vec![1.0; count]) < 1e-7, "{case}: {report:?}");
}

/// Each is too long to be inverted as a whole.
#[test(DEFAULT_TARGETS)]
fn long_wells_are_factorised_in_any_units_and_with_loops(target: Target) {
    let ladder: Vec<_> = (0..280).map(|rung| [rung, 599 - rung]).collect();
    for (count, unit, loops) in
        [(520, 1.0, &[][..]), (520, 1e5, &[]), (520, 1e-12, &[[7, 400]]), (600, 1.0, &ladder), (5000, 1.0, &[])]
    {
        assert_is_factorised(
            target,
            &pipe(count, unit, loops),
            &[1e-2, 1.0, 1.0, 1e5 / unit],
            &format!("{count} in {unit}"),
        );
    }
}

#[test]
fn a_long_well_whose_own_blocks_are_all_zero_is_factorised() {
    let row = |i: u32| [i.wrapping_sub(1), i + 1].into_iter().filter(|&j| j < 3000).map(|j| (j, vec![1.0])).collect();
    assert_is_factorised(CPU, &from_rows(1, (0..3000).map(row)), &[1.0], "zero pivots");
}

#[test]
fn a_long_well_is_saved_in_linear_space() {
    let (d, indices, blocks) = (pipe(5000, 1.0, &[]), (0..5000).collect::<Vec<u32>>(), vec![1.0; 20_000]);
    let d = SegmentMatrix::new(4, &d.row_offsets, &d.columns, &d.values);
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("wells.json");
    krylith::io::write_wells(&file, &[Well::multisegment(&indices, &indices, &blocks, &blocks, d)], 1).unwrap();
    let text = std::fs::read(&file).unwrap();
    krylith::io::write_wells(&file, &krylith::io::read_wells(&file, 1).unwrap().wells(), 1).unwrap();
    assert!(text.len() < 1000 * 5000 && text == std::fs::read(&file).unwrap());
}

#[test]
fn the_units_may_differ_from_segment_to_segment() {
    let (mut d, mut random) = (pipe(600, 1e5, &[]), fastrand::Rng::with_seed(2));
    let units: Vec<f64> = random_values(&mut random, d.rows()).iter().map(|power| 10f64.powf(5.0 * power)).collect();
    for (&column, block) in d.columns.iter().zip(d.values.chunks_exact_mut(16)) {
        block.iter_mut().enumerate().for_each(|(at, value)| *value /= units[4 * column as usize + at % 4]);
    }
    assert_is_factorised(CPU, &d, &units, "mixed units");
}

#[test]
fn a_segment_whose_own_block_is_zero_waits_for_its_neighbour() {
    for parent in [0, 5] {
        let chain = tridiagonal(3000);
        let row = |ends: &[u32]| {
            (ends[0] as usize..ends[1] as usize).map(|at| (chain.columns[at], chain.values[at])).collect()
        };
        let mut rows: Rows = chain.row_offsets.windows(2).map(row).collect();
        rows[parent].push((3000, 1.0));
        rows.push(vec![(parent as u32, 1.0)]);
        assert_is_factorised(CPU, &assemble(&rows), &[1.0], "a lateral");
    }
}

/// Rounding keeps most of their last pivots from zero, and a solve then leaves a small residual.
#[test]
fn a_d_that_is_singular_across_its_segments_is_refused() {
    for seed in 0..20 {
        let (mut rows, mut random): (Rows, _) = (vec![Vec::new(); 20], fastrand::Rng::with_seed(seed));
        for (own, conductance) in (1..20).map(|own| (own, f64::from(random.u8(1..50)))) {
            for (row, column) in [(own, own - 1), (own - 1, own)] {
                rows[row as usize].extend([(row, conductance), (column, -conductance)]);
            }
        }
        let (d, matrix) = (assemble(&rows), tridiagonal(3));
        let full = dense(&d).concat();
        let segmented = SegmentMatrix::new(1, &d.row_offsets, &d.columns, &d.values);
        for well in [
            Well::multisegment(&[0], &[7], &[1.0], &[1.0], segmented),
            Well::standard(&[0], &[1.0; 20], &[1.0; 20], &full),
        ] {
            let outcome =
                CPU.solver(|_| ()).solve(System::new(matrix.view().unwrap()).wells(&[well]), &[1.0; 3], &mut [0.0; 3]);
            assert_eq!(input_error(outcome), "well 0: D is singular", "seed {seed}");
        }
    }
}

#[test([CPU, GPU])]
fn split_wells_match_the_assembled_operator_as_they_open_and_move(target: Target) {
    for seed in 0..if target.gpu().is_some() { 3 } else { 24 } {
        let mut random = fastrand::Rng::with_seed(seed as u64);
        let matrix = random_matrix(&mut random, 20, if target.gpu().is_some() { 3 } else { seed % 6 + 1 });
        let (b, mut operator) = (random_values(&mut random, matrix.rows()), dense(&matrix));
        let wells = [(1, 5), (6, 7), (1, 1), (3, 2)]
            .map(|(segments, cells)| RandomWell::new(&mut random, &matrix, segments, cells));
        wells[1..].iter().for_each(|well| well.subtract_from(&mut operator, matrix.block_size));
        let spread = Spread { nodes: seed % 3 + 1, is_local: seed % 2 == 0, ..Spread::in_ranges(&matrix, 5) };
        let preconditioner = [Preconditioner::Cpr, Preconditioner::Ilu0][seed / 2 % 2];
        let options = krylith::Options { tolerance: 1e-11, preconditioner, ..target.options() };
        let (x, report) = spread.run(&matrix, &options, |solver, part, system, x| {
            let own = wells.each_ref().map(|well| well.within(part, spread.is_local));
            let views = own.iter().zip(0..).map(|(well, id)| (well.cells.is_empty(), well.view().part_of(id)));
            // A rank may pass a part without perforations, or leave it out.
            let [.., last] = [0..0, 0..1, 1..4].map(|open| {
                let open =
                    views.clone().take(open.end).skip(open.start).filter(|(is_empty, _)| !is_empty || seed % 4 < 2);
                solver.solve(system.wells(&Vec::from_iter(open.map(|(_, well)| well))), &part.of(&b, false), x).unwrap()
            });
            last
        });
        assert!(distance(&x, &dense_solve(&operator, &b)) < 1e-8 && report.fallbacks.is_empty(), "{seed}: {report}");
    }
}

#[test([CPU, GPU])]
fn strong_wells_cost_hardly_more_iterations_for_being_split(target: Target) {
    let b = random_values(&mut fastrand::Rng::with_seed(1), 2048);
    for index in [10.0, 1e4] {
        let field = RateControlled::new(8, index);
        let (matrix, whole) = (assemble(&field.rows), field.solve(&mut target.solver(|_| ()), &b));
        let spread = Spread { nodes: 2, ..Spread::in_ranges(&matrix, 4) };
        let (_, report) = spread.run(&matrix, &target.options(), |solver, part, system, x| {
            let own = field.wells.iter().map(|(cells, blocks, _)| -> (Vec<u32>, Vec<f64>) {
                cells
                    .iter()
                    .zip(blocks)
                    .filter_map(|(&cell, &block)| Some((part.own_cell(cell, false)?, block)))
                    .unzip()
            });
            let own = Vec::from_iter(own);
            let parts = own.iter().zip(&field.wells).zip(0..);
            let wells = Vec::from_iter(
                parts.map(|(((cells, blocks), (.., d)), id)| Well::standard(cells, blocks, blocks, d).part_of(id)),
            );
            solver.solve(system.wells(&wells), &part.of(&b, false), x).unwrap()
        });
        assert!(report.iterations <= 1.3 * whole.iterations && report.fallbacks.is_empty(), "{report} against {whole}");
    }
}
