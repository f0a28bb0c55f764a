//! One system on several ranks, against the same on one process.

use std::sync::Mutex;

use krylith::{BackendKind, Matrix, Method, Options, Ordering, OwnedMatrix, Preconditioner, Report, Solver, System};

use crate::support::*;

/// On a GPU, the ranks of each of the `nodes` form a group.
#[derive(Clone)]
pub struct Spread {
    pub owners: Vec<usize>,
    pub ranks: usize,
    pub nodes: usize,
    pub is_local: bool,
}

impl Spread {
    pub fn in_ranges(matrix: &OwnedMatrix, ranks: usize) -> Self {
        Self { owners: in_ranges(matrix.block_rows(), ranks), ranks, nodes: 1, is_local: false }
    }

    /// Whole columns of a grid, in blocks.
    pub fn in_columns([nx, ny, nz]: [usize; 3], [px, py]: [usize; 2]) -> Self {
        let owners = (0..nx * ny * nz).map(|cell| cell % nx * px / nx + cell / nx % ny * py / ny * px).collect();
        Self { owners, ranks: px * py, nodes: 1, is_local: true }
    }

    /// `solve` gets each rank's solver, part, system, and array for the solution. Returns the whole solution, once all
    /// ranks are found to have the same report and the right ghosts.
    pub fn run(
        &self,
        matrix: &OwnedMatrix,
        options: &Options,
        solve: impl Fn(&mut Solver, &Part, System, &mut [f64]) -> Report + Sync,
    ) -> (Vec<f64>, Report) {
        let parts = Part::all(matrix, &self.owners, self.ranks);
        let mut results = on_ranks(self.ranks, self.nodes, |rank| {
            let part = &parts[rank.rank];
            let (system, neighbours) = (System::new(part.matrix(self.is_local)), part.neighbours());
            let mut x = part.of(&vec![f64::NAN; matrix.rows()], self.is_local);
            let mut solver = Solver::with_communicator(rank, options.clone()).unwrap();
            let report =
                solve(&mut solver, part, if self.is_local { system.neighbours(&neighbours) } else { system }, &mut x);
            (x, report)
        });
        let whole = Part::joined(&parts, results.iter().map(|result| &result.0));
        for (part, (x, report)) in parts.iter().zip(&results) {
            assert_eq!(*x, part.of(&whole, self.is_local));
            assert_eq!(
                (&report.history, report.reduction, &report.fallbacks),
                (&results[0].1.history, results[0].1.reduction, &results[0].1.fallbacks)
            );
        }
        (whole, results.swap_remove(0).1)
    }

    #[track_caller]
    pub fn solve(&self, matrix: &OwnedMatrix, b: &[f64], options: &Options) -> (Vec<f64>, Report) {
        let (x, report) =
            self.run(matrix, options, |solver, part, system, x| solver.solve(system, &part.of(b, false), x).unwrap());
        let found = reduction(matrix, b, &x);
        assert!(
            found <= 1.01 * options.tolerance && (found - report.reduction).abs() <= 0.05 * options.tolerance,
            "{found:e}: {report}"
        );
        assert!(report.fallbacks.is_empty() && report.backend == options.backend, "{report:?}");
        (x, report)
    }
}

fn alone(matrix: &OwnedMatrix, b: &[f64], options: &Options) -> (Vec<f64>, Report) {
    solve_checked(&mut Solver::new(options.clone()).unwrap(), matrix, b, "one process")
}

#[test([CPU_DOUBLE, GPU_DOUBLE])]
fn without_a_factorisation_the_iterates_are_those_of_one_process(target: Target) {
    let (matrix, b) = (tridiagonal(50), random_values(&mut fastrand::Rng::with_seed(1), 50));
    for method in [Method::Bicgstab, Method::Gmres, Method::Cg] {
        let options = Options { method, preconditioner: Preconditioner::Jacobi, ..target.options() };
        let (spread, (expected, one)) =
            (Spread { nodes: 3, ..Spread::in_ranges(&matrix, 5) }, alone(&matrix, &b, &options));
        let (x, report) = spread.solve(&matrix, &b, &options);
        assert!(report.iterations == one.iterations && distance(&x, &expected) < 1e-12, "{report}");
    }
}

#[test([CPU, GPU])]
fn any_partition_of_any_matrix_is_solved_in_both_forms(target: Target) {
    use Preconditioner::{Auto, ChowPatel, Cpr, Dilu, Ilu0, Jacobi};
    for seed in 0..if target.gpu().is_some() { 6 } else { 84 } {
        let mut random = fastrand::Rng::with_seed(seed as u64);
        let (ranks, size) = (random.usize(2..9), if target.gpu().is_some() { 2 } else { random.usize(1..7) });
        let cells = random.u32(1..60);
        let matrix = if seed % 4 < 2 {
            random_matrix(&mut random, cells, size)
        } else {
            reservoir([cells as usize, 3, 2], size).0
        };
        // Some ranks get nothing.
        let (used, b) =
            (Vec::from_iter((0..3).map(|_| random.usize(0..ranks))), random_values(&mut random, matrix.rows()));
        let owners = (0..matrix.block_rows()).map(|_| used[random.usize(0..3)]).collect();
        let preconditioner = [Auto, Jacobi, Cpr, Dilu, Ilu0, ChowPatel, Cpr][seed % 7];
        let ordering = [Ordering::Auto, Ordering::None, Ordering::Colors][seed % 3];
        let options = Options { preconditioner, ordering, tolerance: 1e-8, max_iterations: 9999, ..target.options() };
        Spread { owners, ranks, nodes: random.usize(1..4), is_local: seed % 2 == 0 }.solve(
            &matrix,
            &matrix.times(&b),
            &options,
        );
    }
}

#[test]
fn one_hierarchy_keeps_the_iterations_of_one_process() {
    let cells = [32, 24, 10];
    for (size, expected_steps) in [(3, 1000), (2, 1), (1, 1000)] {
        let (matrix, b) = reservoir(cells, size);
        let options = Options { expected_steps, tolerance: 1e-8, ..CPU.options() };
        let one = alone(&matrix, &b, &options).1;
        assert_eq!(one.preconditioner, Preconditioner::Cpr);
        for blocks in [[2, 1], [3, 2], [8, 4]] {
            let (_, report) = Spread::in_columns(cells, blocks).solve(&matrix, &b, &options);
            assert!(report.iterations <= 1.2 * one.iterations + 2.0, "{blocks:?}: {report} against {one}");
        }
        let (_, report) = Spread::in_ranges(&matrix, 13).solve(&matrix, &b, &options);
        assert!(report.iterations <= 3.0 * one.iterations, "{report} against {one}");
    }
}

#[test]
fn the_units_of_each_rank_do_not_matter() {
    let (cells, options) = ([24, 24, 6], Options { tolerance: 1e-8, ..CPU.options() });
    let ((mut matrix, mut b), spread) = (reservoir(cells, 2), Spread::in_columns(cells, [3, 3]));
    let plain = spread.solve(&matrix, &b, &options).1;
    for (cell, ends) in matrix.row_offsets.windows(2).enumerate() {
        let rows = matrix.values[4 * ends[0] as usize..4 * ends[1] as usize].iter_mut().chain(&mut b[2 * cell..][..2]);
        rows.for_each(|value| *value *= [1.0, 30.0, 0.2, 5.0][spread.owners[cell] % 4]);
    }
    let scaled = spread.solve(&matrix, &b, &options).1;
    assert!(scaled.iterations <= plain.iterations + 3.0, "{scaled} against {plain}");
}

#[test([GPU, GPU_SINGLE])]
fn groups_on_a_gpu_keep_the_iterations_of_one_process(target: Target) {
    let (cells, options) = ([16, 14, 8], target.options());
    let (matrix, b) = reservoir(cells, 2);
    let one = alone(&matrix, &b, &options).1;
    for nodes in [1, 3] {
        let (_, report) = Spread { nodes, ..Spread::in_columns(cells, [3, 2]) }.solve(&matrix, &b, &options);
        assert!(report.device.ends_with(&format!("shared by {} ranks", 6 / nodes)), "{report}");
        assert!(report.iterations <= 1.2 * one.iterations + 2.0, "{report} against {one}");
    }
}

#[test]
fn runs_repeat_bit_for_bit_on_any_number_of_threads() {
    let (matrix, b) = reservoir([30, 20, 12], 3);
    let [first, second] = [1, 3].map(|threads| {
        Spread::in_ranges(&matrix, 3).solve(&matrix, &b, &Options { threads: Some(threads), ..CPU.options() }).0
    });
    assert_eq!(first, second);
}

#[test]
fn ranks_do_not_take_more_threads_than_their_node_has_cores() {
    let (cores, (matrix, _)) = (std::thread::available_parallelism().unwrap().get(), reservoir([30, 20, 12], 3));
    let threads = |ranks, nodes| {
        on_ranks(ranks, nodes, |rank| {
            Solver::with_communicator(rank, Options::default()).unwrap().threads_for(&matrix.view().unwrap().into())
        })
    };
    assert_eq!(threads(3, 1), [(cores / 3).max(1); 3]);
    assert_eq!(threads(2, 2), [cores; 2]);
}

#[test([CPU, GPU])]
fn the_particulars_of_a_solve_work_on_ranks(target: Target) {
    let (cells, options) = ([9, 8, 4], Options { preconditioner: Preconditioner::Cpr, ..target.options() });
    let (matrix, b) = reservoir(cells, 2);
    for (nodes, is_local) in [(1, true), (2, false)] {
        let spread = Spread { nodes, is_local, ..Spread::in_columns(cells, [2, 2]) };
        let (x, _) = spread.run(&matrix, &options, |solver, part, system, x| {
            let (b, seen) = (part.of(&b, false), Mutex::new(Vec::new()));
            let (viewer, weights) = (|x: &[f64]| seen.lock().unwrap().push(x.to_vec()), vec![1.0; b.len()]);
            let first =
                solver.solve(if part.first > 0 { system.view_iterates(&viewer) } else { system }, &b, x).unwrap();
            assert!(part.first == 0 || seen.lock().unwrap().last().unwrap()[..] == x[..b.len()]);
            assert_eq!(solver.solve(system.from_guess().keep_preconditioner(), &b, x).unwrap().iterations, 0.0);

            let (doubled, mut z, mut twice) = (Vec::from_iter(b.iter().map(|b| 2.0 * b)), b.clone(), x.to_vec());
            solver.precondition(&b, &mut z).unwrap();
            solver.precondition(&doubled, &mut twice[..b.len()]).unwrap();
            assert!(z.iter().zip(&twice).all(|(z, twice)| 2.0 * z == *twice) && z != b);
            let reports = solver.solve_many(system, [(&b[..], &mut *x), (&doubled, &mut twice)]).unwrap();
            assert!(reports[1].iterations == first.iterations && distance(&twice, x) == 1.0);
            solver.solve(system.cpr_weights(&weights).preconditioner_matrix(part.matrix(is_local)), &b, x).unwrap()
        });
        assert!(reduction(&matrix, &b, &x) <= 1e-6);
    }
}

#[test([CPU, GPU])]
fn a_pattern_may_change_on_one_rank_alone(target: Target) {
    let (matrix, b) = reservoir([9, 8, 4], 2);
    let (x, _) = Spread::in_ranges(&matrix, 3).run(&matrix, &target.options(), |solver, part, system, x| {
        let (b, rows) = (part.of(&b, false), &part.global);
        solver.solve(system, &b, x).unwrap();
        // The same rows as plain CSR, with 64-bit columns.
        let (mut offsets, mut columns, mut values) = (vec![0i64], Vec::<i64>::new(), Vec::new());
        for row in 0..rows.rows() {
            for entry in (rows.row_offsets[row / 2] as usize..rows.row_offsets[row / 2 + 1] as usize).rev() {
                columns.extend([0, 1].map(|k| 2 * i64::from(rows.columns[entry]) + k));
                values.extend(&rows.values[4 * entry + row % 2 * 2..][..2]);
            }
            offsets.push(columns.len() as i64);
        }
        let plain = Matrix::from_csr(2, &offsets, &columns, &values).unwrap();
        solver.solve(if part.first == part.owned { plain.into() } else { system }, &b, x).unwrap()
    });
    assert!(reduction(&matrix, &b, &x) <= 1e-6);
}

#[test]
fn nothing_at_all_is_solved_at_once() {
    let empty = OwnedMatrix { block_size: 3, row_offsets: vec![0], columns: Vec::new(), values: Vec::new() };
    for backend in [BackendKind::Cpu, BackendKind::Auto] {
        let options = Options { backend, ..Options::default() };
        let (_, report) = Spread::in_ranges(&empty, 3)
            .run(&empty, &options, |solver, _, system, x| solver.solve(system, &[], x).unwrap());
        assert!(report.converged && report.iterations == 0.0);
    }
}

#[test([CPU, GPU])]
fn a_cut_through_the_strongest_couplings_costs_few_iterations(target: Target) {
    // Each cell is tied to one in the other half, a thousand times as strongly as to any other.
    let mut rows = side_by_side([1, 2].map(|seed| closed_box([20, 20, 1], 1.0, seed)));
    for (cell, row) in rows.iter_mut().enumerate() {
        row[0].1 += 1e3 + 1.0;
        row.push(((cell as u32 + 400) % 800, -1e3));
    }
    let (matrix, b) = (assemble(&rows), random_values(&mut fastrand::Rng::with_seed(1), 800));
    let options = Options { preconditioner: Preconditioner::Dilu, ..target.options() };
    let (one, (_, report)) = (
        alone(&matrix, &b, &options).1,
        Spread { nodes: 2, ..Spread::in_ranges(&matrix, 2) }.solve(&matrix, &b, &options),
    );
    assert!(report.iterations <= 1.5 * one.iterations, "{report} against {one}");
}
