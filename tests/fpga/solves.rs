//! Systems that the card takes.

use std::path::Path;

use krylith::generate::Reservoir;
use krylith::{
    BackendKind, Error, Method, Options, Ordering, Phase, Precision, Preconditioner, Solver, Status, System, Well, io,
};

use crate::{matrix, on_model, reservoir, solve, solve_once};

fn on_cpu(options: &Options) -> Options {
    Options {
        backend: BackendKind::Cpu,
        method: Method::Bicgstab,
        preconditioner: Preconditioner::Ilu0,
        precision: Precision::Double,
        ..options.clone()
    }
}

#[test]
#[ignore = "needs OpenCL and ../shared"]
fn field_systems_take_the_iterations_of_the_cpu() {
    let data = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/data");
    for (a, b) in [("spe1.mm", "spe1-rhs.mm"), ("spe9.mm.gz", "spe9-rhs.mm.gz"), ("norne.npz", "norne-rhs.npy")] {
        let system = (io::read_matrix(data.join(a), None).unwrap(), io::read_vector(data.join(b)).unwrap());
        for ordering in [Ordering::Levels, Ordering::Colors] {
            for tolerance in [1e-2, 1e-6] {
                let options = Options { ordering, tolerance, ..on_model() };
                // Where the plain norm misleads, the two go on differently: the card cannot weight its rows.
                let reached = |report: &krylith::Report| {
                    report.history.iter().find(|progress| progress.reduction <= tolerance).unwrap().iterations
                };
                let cpu = reached(&solve_once(on_cpu(&options), &system).unwrap());
                let report = solve_once(options, &system).unwrap();
                println!("{a}, {ordering}, {tolerance:e}: {} iterations, and {cpu} on the CPU", reached(&report));
                assert_eq!((report.backend, report.ordering), (BackendKind::Fpga, ordering));
                assert!((reached(&report) - cpu).abs() <= 0.15 * cpu, "{a}: {report} against {cpu}");
            }
        }
    }
}

#[test]
#[ignore = "needs OpenCL"]
fn a_sequence_is_analysed_once_and_each_phase_is_counted() {
    let mut solver = Solver::new(on_model()).unwrap();
    let field = Reservoir::new([8, 7, 4], 3, 1).unwrap();
    let reports = [0, 20, 40].map(|step| solve(&mut solver, &field.system(step)).unwrap());
    let statistics = solver.statistics();
    for phase in [Phase::Reorder, Phase::Factorise, Phase::Pack, Phase::Transfer, Phase::Kernel, Phase::ReadBack] {
        assert_eq!(statistics.milliseconds[&phase].count, 3, "{phase}");
    }
    assert_eq!([Phase::Open, Phase::Analyse].map(|phase| statistics.milliseconds[&phase].count), [1, 1]);
    assert_eq!(statistics.kernel_cycles.count, 3);
    assert_eq!(statistics.kernel_cycles.total, reports.iter().map(|report| report.kernel_cycles as f64).sum::<f64>());
    // Nothing of the earlier steps is left in the buffers.
    assert_eq!(solve_once(on_model(), &field.system(40)).unwrap().history, reports[2].history);
}

#[test]
#[ignore = "needs OpenCL"]
fn a_guess_does_not_tighten_the_tolerance() {
    let (a, rhs) = reservoir();
    let mut x = vec![0.0; rhs.len()];
    Solver::new(Options { tolerance: 1e-4, ..on_model() }).unwrap().solve(a.view().unwrap(), &rhs, &mut x).unwrap();
    let options = Options { ordering: Ordering::Levels, ..on_model() };
    let [cpu, fpga] = [on_cpu(&options), options].map(|options| {
        let system = System::new(a.view().unwrap()).from_guess();
        Solver::new(options).unwrap().solve(system, &rhs, &mut x.clone()).unwrap()
    });
    assert!(fpga.iterations > 0.0);
    assert_eq!(fpga.iterations, cpu.iterations);
}

#[test]
#[ignore = "needs OpenCL"]
fn the_limits_on_iterations_hold_to_the_half() {
    for max_iterations in [0, 1, 3] {
        match solve_once(Options { max_iterations, tolerance: 1e-12, ..on_model() }, &reservoir()) {
            Err(Error::NotConverged(report)) => {
                assert_eq!((report.status, report.iterations), (Status::IterationLimit, max_iterations.into()));
            }
            other => panic!("{other:?}"),
        }
    }
    let report = solve_once(Options { min_iterations: 9, tolerance: 0.9, ..on_model() }, &reservoir()).unwrap();
    assert!((9.0..=9.5).contains(&report.iterations), "{report}");
    // Cut to the card's 16 bits, this limit would restart the method after each half iteration.
    let [many, usual] = [0x1_0001, 1000].map(|max_iterations| Options { max_iterations, ..on_model() });
    assert_eq!(solve_once(many, &reservoir()).unwrap().history, solve_once(usual, &reservoir()).unwrap().history);
}

#[test]
#[ignore = "needs OpenCL"]
fn units_do_not_matter() {
    let expected = solve_once(on_model(), &reservoir()).unwrap().iterations;
    for (matrix_scale, rhs_scale) in [(-330, -330), (0, -600), (300, 600)] {
        let (mut a, mut rhs) = reservoir();
        a.values.iter_mut().for_each(|value| *value *= 2f64.powi(matrix_scale));
        rhs.iter_mut().for_each(|value| *value *= 2f64.powi(rhs_scale));
        assert_eq!(solve_once(on_model(), &(a, rhs)).unwrap().iterations, expected);
    }
}

#[test]
#[ignore = "needs OpenCL"]
fn wells_are_folded_into_the_matrix_as_they_change() {
    let (a, rhs) = matrix(60, true, |row| vec![row.wrapping_sub(6), row.wrapping_sub(1), row + 1, row + 6]);
    let b: Vec<_> = (0..18).map(|at| f64::from(at % 5) - 1.0).collect();
    let c: Vec<_> = (0..18).map(|at| f64::from(at % 4) - 2.0).collect();
    let well = |cells| Well::standard(cells, &b, &c, &[2.0, 1.0, 0.0, 3.0]);
    let options = Options { tolerance: 1e-11, ..on_model() };
    let mut solvers = [on_cpu(&options), options].map(|options| Solver::new(options).unwrap());
    let cells: [[u32; 3]; 3] = [[40, 3, 17], [3, 59, 3], [0, 1, 30]];
    for wells in [vec![well(&cells[0][..])], vec![well(&cells[1]), well(&cells[2]), well(&cells[0])], vec![]] {
        let [cpu, fpga] = solvers.each_mut().map(|solver| {
            let mut x = vec![0.0; rhs.len()];
            let system = System::new(a.view().unwrap()).wells(&wells).keep_preconditioner();
            (solver.solve(system, &rhs, &mut x).unwrap().history.len(), x)
        });
        assert!(cpu.1.iter().zip(&fpga.1).all(|(a, b)| (a - b).abs() < 1e-9));
        // A single run, which would not do if restarts had to make up for a wrong operator.
        assert!(fpga.0 <= 4);
    }
}

#[test]
#[ignore = "needs OpenCL"]
fn several_right_hand_sides_share_one_packing() {
    let (a, rhs) = reservoir();
    let (other, mut x, mut y) = (a.times(&vec![1.0; rhs.len()]), rhs.clone(), rhs.clone());
    let pairs = [(&rhs[..], &mut x[..]), (&other[..], &mut y[..])];
    let reports = Solver::new(on_model()).unwrap().solve_many(a.view().unwrap(), pairs).unwrap();
    assert!(!reports[0].times.get(Phase::Pack).is_zero() && reports[1].times.get(Phase::Pack).is_zero());
}
