//! The model raises each of the card's faults.

use krylith::{BackendKind, DeviceError, Options, Solver};

use crate::{device_error, matrix, on_model, on_variant, reservoir, solve, solve_once};

#[test]
#[ignore = "needs OpenCL"]
fn a_fatal_fault_disables_the_card_and_leaves_the_cpu_if_allowed() {
    for (options, fault) in [
        (on_variant("RUN_SIGNATURE", 0x123), DeviceError::BadSignature(0x123)),
        (Options { abort_cycles: 5000, ..on_model() }, DeviceError::Aborted(5000)),
        (on_variant("ROW_CAPACITY", 8), DeviceError::Overflow(1)),
    ] {
        let disabled = DeviceError::Disabled(Box::new(fault.clone()));
        let mut solver = Solver::new(options.clone()).unwrap();
        assert_eq!(device_error(solve(&mut solver, &reservoir())), fault);
        assert_eq!(device_error(solve(&mut solver, &reservoir())), disabled);
        assert_eq!(device_error(solve(&mut solver, &matrix(3, false, |_| Vec::new()))), disabled);

        let mut solver = Solver::new(Options { backend: BackendKind::Auto, ..options }).unwrap();
        for cause in [fault, disabled] {
            let report = solve(&mut solver, &reservoir()).unwrap();
            assert_eq!(report.backend, BackendKind::Cpu);
            assert!(report.fallbacks[0].starts_with(&cause.to_string()), "{:?}", report.fallbacks);
        }
        // Other settings open the device anew.
        solver.set_options(on_model()).unwrap();
        assert_eq!(solve(&mut solver, &reservoir()).unwrap().backend, BackendKind::Fpga);
    }
}

#[test]
#[ignore = "needs OpenCL"]
fn a_breakdown_is_no_convergence_and_leaves_the_card_in_use() {
    // The right-hand side is at right angles to all that this matrix can give, so α divides by zero.
    let (mut a, _) = matrix(3, false, |_| Vec::new());
    a.values = [1.0, 1.0, 0.0, 1.0, 1.0, 0.0, 0.0, 0.0, 1.0].repeat(3);
    let mut solver = Solver::new(on_model()).unwrap();
    assert_eq!(device_error(solve(&mut solver, &(a, [1.0, -1.0, 0.0].repeat(3)))), DeviceError::NonFiniteNorm);
    assert_eq!(solve(&mut solver, &reservoir()).unwrap().backend, BackendKind::Fpga);
}

#[test]
#[ignore = "needs OpenCL"]
fn another_kernel_is_found_out_by_the_query() {
    let outcome = solve_once(on_variant("QUERY_SIGNATURE", 0x456), &reservoir());
    assert_eq!(device_error(outcome), DeviceError::BadSignature(0x456));
}

#[test]
#[ignore = "needs OpenCL"]
fn warnings_do_not_cost_the_result() {
    let [warned, plain] = [on_variant("WARNINGS", 12), on_model()].map(|options| solve_once(options, &reservoir()));
    assert_eq!(warned.unwrap().history, plain.unwrap().history);
}

#[test]
#[ignore = "needs OpenCL"]
fn a_refused_system_goes_to_the_cpu_and_the_next_to_the_card() {
    let mut solver = Solver::new(Options { backend: BackendKind::Auto, ..on_model() }).unwrap();
    let reports = [matrix(2, true, |_| Vec::new()), reservoir()].map(|system| solve(&mut solver, &system).unwrap());
    assert_eq!(
        reports.map(|report| (report.backend, report.fallbacks.len())),
        [(BackendKind::Cpu, 1), (BackendKind::Fpga, 0)]
    );
}
