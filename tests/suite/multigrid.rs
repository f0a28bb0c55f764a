//! CPR's multigrid on what real fields hold, and over the life of a plan.

use krylith::generate::Reservoir;
use krylith::{Method, OwnedMatrix, Phase, Preconditioner, Report};

use crate::support::*;

/// For one solve, and for a simulator's many. The two have different hierarchies.
const EXPECTED_STEPS: [u32; 2] = [1, 1000];

fn solve(target: Target, expected_steps: u32, matrix: &OwnedMatrix, b: &[f64]) -> (Vec<f64>, Report) {
    let (x, report) =
        solve_checked(&mut target.solver(|options| options.expected_steps = expected_steps), matrix, b, target.name);
    assert!(report.preconditioner == Preconditioner::Cpr && report.fallbacks.is_empty(), "{report:?}");
    (x, report)
}

/// Each scalar entry as a block, with a saturation beside the pressure.
fn with_saturations(rows: &Rows) -> OwnedMatrix {
    let scalar = assemble(rows);
    let block = |row: usize, entry: usize| {
        let (column, value) = (scalar.columns[entry], scalar.values[entry]);
        let storage = f64::from(column as usize == row);
        (column, vec![value / 2.0, storage, value / 2.0, -storage])
    };
    let rows = scalar.row_offsets.windows(2).enumerate();
    from_rows(2, rows.map(|(row, ends)| (ends[0]..ends[1]).map(|entry| block(row, entry as usize)).collect()))
}

#[test(DEFAULT_TARGETS)]
fn sealed_compartments_are_solved_with_pressures_of_a_natural_size(target: Target) {
    // Some shrink to a point on the way, and some reach the last level.
    for shapes in [[[5, 10, 10]; 12], [[2, 2, 1], [20, 15, 8], [3, 1, 1], [6, 6, 6]].repeat(3).try_into().unwrap()] {
        let fields = shapes.into_iter().zip(0..).map(|(shape, seed)| closed_box(shape, 2.0, seed));
        let balanced = |shape: [u32; 3]| {
            let cells = shape.into_iter().product();
            (0..cells).map(move |cell| f64::from(cell == 0) - f64::from(cell + 1 == cells))
        };
        let (rows, b): (_, Vec<f64>) = (side_by_side(fields), shapes.into_iter().flat_map(balanced).collect());
        let in_blocks: Vec<f64> = b.iter().flat_map(|&rate| [rate, 0.0]).collect();
        for (matrix, b) in [(assemble(&rows), b), (with_saturations(&rows), in_blocks)] {
            let (x, report) = solve(target, 1000, &matrix, &b);
            assert!(report.iterations <= 20.0 && x.iter().all(|x| x.abs() < 1e3), "{report}");
        }
    }
}

#[test(DEFAULT_TARGETS)]
fn the_units_of_the_rows_hardly_change_the_iterations(target: Target) {
    for (block_size, expected_steps) in [(1, 1000), (3, 1), (3, 1000)] {
        let (matrix, b) = reservoir([20, 20, 8], block_size);
        let (scaled, scaled_b) = with_scaled_rows(&matrix, &b, 2.0, 1);
        let [natural, scaled] = [(&matrix, &b), (&scaled, &scaled_b)]
            .map(|(matrix, b)| solve(target, expected_steps, matrix, b).1.iterations);
        assert!(scaled <= 1.25 * natural, "{scaled} and {natural}, with blocks of {block_size}");
    }
}

#[test]
fn a_plan_from_the_first_step_serves_a_whole_run() {
    let field = Reservoir::new([30, 30, 10], 3, 1).unwrap();
    // Aggregates, which are meant for a few steps, age faster.
    for (expected_steps, ageing) in EXPECTED_STEPS.into_iter().zip([1.4, 1.2]) {
        let mut solver = CPU.solver(|options| options.expected_steps = expected_steps);
        for step in (0..=60).step_by(10) {
            let (matrix, b) = field.system(step);
            let (aged, fresh) =
                (solve_checked(&mut solver, &matrix, &b, "aged").1, solve(CPU, expected_steps, &matrix, &b).1);
            assert!(
                aged.iterations <= ageing * fresh.iterations + 1.0,
                "step {step}, {expected_steps} expected: {aged} and {fresh}"
            );
        }
        assert_eq!(solver.statistics().milliseconds[&Phase::Analyse].count, 1);
    }
}

#[test]
fn a_plan_from_a_short_time_step_serves_a_long_one() {
    let with_storage = |storage: f64| {
        let mut rows = closed_box([30, 30, 10], 1.0, 1);
        rows.iter_mut().for_each(|row| row[0].1 += storage);
        assemble(&rows)
    };
    let (b, mut solver) = (random_values(&mut fastrand::Rng::with_seed(1), 9000), CPU.solver(|_| ()));
    solve_checked(&mut solver, &with_storage(0.5), &b, "short");
    let (aged, fresh) =
        (solve_checked(&mut solver, &with_storage(1e-4), &b, "long").1, solve(CPU, 1000, &with_storage(1e-4), &b).1);
    assert!(aged.adjustments.is_empty() && aged.iterations <= fresh.iterations + 1.0, "{aged} and {fresh}");
}

#[test([CPU_MIXED, GPU])]
fn gmres_in_f32_does_not_stall_near_the_rounding_unit(target: Target) {
    let mut rows = closed_box([20, 20, 20], 0.0, 1);
    rows.iter_mut().for_each(|row| row[0].1 = 6.0);
    let mut solver = target.solver(|options| (options.method, options.tolerance) = (Method::Gmres, 2e-7));
    let history = solve_checked(&mut solver, &assemble(&rows), &[1.0; 8000], "Poisson").1.history;
    let stalls = history.windows(2).filter(|pair| (0.9..=1.0).contains(&(pair[1].reduction / pair[0].reduction)));
    assert!(stalls.count() <= 1, "{history:?}");
}

/// Flow gives a face no derivatives while nothing flows through it.
#[test]
fn a_plan_serves_couplings_that_were_zero_when_it_was_made() {
    let mut flowing = closed_box([60, 6, 6], 0.5, 1);
    flowing.iter_mut().for_each(|row| row[0].1 += 1e-2);
    let mut at_rest = flowing.clone();
    let is_still = |cell: u32| (20..30).contains(&(cell % 60));
    for (row, cell) in at_rest.iter_mut().zip(0..).filter(|&(_, cell)| is_still(cell)) {
        let along = row[1..].iter_mut().filter(|(other, _)| is_still(*other) && other.abs_diff(cell) == 1);
        row[0].1 += along.map(|entry| std::mem::take(&mut entry.1)).sum::<f64>();
    }
    let b = random_values(&mut fastrand::Rng::with_seed(1), 2 * 2160);
    for expected_steps in EXPECTED_STEPS {
        let mut solver = CPU.solver(|options| options.expected_steps = expected_steps);
        solve_checked(&mut solver, &with_saturations(&at_rest), &b, "at rest");
        let aged = solve_checked(&mut solver, &with_saturations(&flowing), &b, "flowing").1;
        let fresh = solve(CPU, expected_steps, &with_saturations(&flowing), &b).1;
        assert!(aged.adjustments.is_empty() && aged.fallbacks.is_empty(), "{aged:?}");
        assert!(aged.iterations <= 1.5 * fresh.iterations, "{aged} and {fresh}");
    }
}

#[test([GPU_SINGLE])]
fn without_f64_rounding_the_solution_costs_gmres_no_second_cycle(target: Target) {
    let mut rows = closed_box([20, 20, 8], 1.0, 1);
    rows.iter_mut().for_each(|row| row[0].1 += 1e-3);
    let (matrix, b) = (assemble(&rows), random_values(&mut fastrand::Rng::with_seed(1), 3200));
    let b: Vec<f64> = b.iter().map(|b| b + 0.3).collect();
    let history =
        solve_checked(&mut target.solver(|options| options.tolerance = 5e-6), &matrix, &b, "single").1.history;
    assert!(history.is_sorted_by(|a, b| a.reduction >= b.reduction), "{history:?}");
}
