//! What befalls one rank ends the call alike on all, and leaves the solver usable.

use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use krylith::{Error, Neighbour, Options, OwnedMatrix, Report, Result, Solver, Status, System, Well};

use crate::support::*;

const CULPRIT: usize = 2;

/// One rank's input, to be spoilt.
#[derive(Clone)]
struct Input {
    matrix: OwnedMatrix,
    b: Vec<f64>,
    lists: Vec<(usize, [Vec<u32>; 2])>,
    options: Options,
}

impl Input {
    fn neighbours(&self) -> Vec<Neighbour<'_>> {
        self.lists.iter().map(|(rank, [send, receive])| Neighbour::new(*rank, send, receive)).collect()
    }

    fn solve(&self, solver: &mut Solver, wells: &[Well], x: &mut [f64]) -> Result<Report> {
        let neighbours = self.neighbours();
        solver.set_options(self.options.clone())?;
        let matrix = self.matrix.view().map_err(|cause| solver.refuse(cause))?;
        solver.solve(System::new(matrix).neighbours(&neighbours).wells(wells), &self.b, x)
    }
}

/// The outcome of `call` on each of four ranks, between two sound solves.
fn between_sound_solves<R: Send>(
    target: Target,
    call: impl Fn(usize, &mut Solver, Input, &mut [f64]) -> R + Sync,
) -> Vec<R> {
    let (matrix, b) = reservoir([6, 5, 8], 2);
    let parts = Part::all(&matrix, &in_ranges(240, 4), 4);
    on_ranks(4, 2, |communicator| {
        let (rank, part) = (communicator.rank, &parts[communicator.rank]);
        let lists = || part.lists.clone().into_iter().collect();
        let input =
            || Input { matrix: part.local.clone(), b: part.of(&b, false), lists: lists(), options: target.options() };
        let (mut solver, mut x) =
            (Solver::with_communicator(communicator, target.options()).unwrap(), part.of(&b, true));
        input().solve(&mut solver, &[], &mut x).unwrap();
        let (first, outcome) = (x.clone(), call(rank, &mut solver, input(), &mut x));
        input().solve(&mut solver, &[], &mut x).unwrap();
        assert!(distance(&x, &first) < 1e-3);
        outcome
    })
}

fn assert_all_say(messages: &[String], expected: &str) {
    assert!(
        messages.iter().all(|message| *message == messages[0] && message.starts_with(expected)),
        "{expected}: {messages:?}"
    );
}

#[test([CPU, GPU])]
fn bad_input_on_one_rank_is_named_on_all(target: Target) {
    type Spoil = fn(&mut Input);
    let cases: [(Spoil, &str); 13] = [
        (|input| input.matrix.values[5] = f64::NAN, "rank 2: the matrix at row 0, column 3"),
        (|input| input.b[7] = f64::INFINITY, "rank 2: the right-hand side at row 7"),
        (|input| input.b.truncate(3), "rank 2: the right-hand side has 3 entries"),
        (|input| input.matrix.values.truncate(3), "rank 2: the array of values has 3 entries"),
        (|input| input.matrix.columns[1] = 120, "rank 2: row 0 has the column index 120, but there are 120"),
        (|input| input.options.tolerance = -1.0, "rank 2: the tolerance is -1"),
        (|input| input.options.tolerance = 0.5, "rank 2: its options differ from rank 0's"),
        (
            |input| input.lists[1].1[0].truncate(9),
            "rank 3: neighbour 2: it sends 9 cells, but this rank's list receives 30",
        ),
        (
            |input| input.lists.push((0, [vec![1], vec![]])),
            "rank 0: neighbour 2: it sends 1 cells, but this rank's list receives 0",
        ),
        (
            |input| input.lists[0].1[0][4] = 60,
            "rank 2: neighbour 1: entry 4 of the cells to send is not among the 60 own",
        ),
        (|input| input.lists[0].1[1][4] = 60, "rank 2: neighbour 1: the ghost 60 is received twice"),
        (|input| input.lists[0].0 = 4, "rank 2: neighbour 4: that is not another of the 4 ranks"),
        (|input| input.lists[0].0 = 3, "rank 2: neighbour 3: it is listed twice"),
    ];
    let messages = between_sound_solves(target, |rank, solver, sound, x| {
        cases.map(|(spoil, expected)| {
            let (mut input, before) = (sound.clone(), x.to_vec());
            (rank == CULPRIT).then(|| spoil(&mut input));
            let message = input_error(input.solve(solver, &[], x).inspect(|_| panic!("{expected}")));
            assert_eq!(x, before);
            message
        })
    });
    for (case, (_, expected)) in cases.iter().enumerate() {
        assert_all_say(&Vec::from_iter(messages.iter().map(|own| own[case].clone())), expected);
    }
}

#[test([CPU, GPU])]
fn a_bad_well_on_one_rank_is_named_on_all(target: Target) {
    let cases = [
        ([60], 1.0, "rank 2: well 0: it names cell 60, but this rank's own are the 60 from 0 on"),
        ([3], 2.0, "rank 0: well 0: its parts differ in D"),
    ];
    for (cells, d, expected) in cases {
        let messages = between_sound_solves(target, |rank, solver, input, x| {
            let (cells, d) = if rank == CULPRIT { (cells, [d]) } else { ([0], [1.0]) };
            input_error(input.solve(solver, &[Well::standard(&cells, &[1e-9; 2], &[1e-9; 2], &d).part_of(7)], x))
        });
        assert_all_say(&messages, expected);
    }
}

#[test([CPU, GPU])]
fn any_rank_can_cancel(target: Target) {
    // The ranks of a GPU hear late.
    let expected = (Status::Cancelled, if target.gpu().is_some() { 16.0 } else { 2.0 });
    let reports = between_sound_solves(target, |rank, solver, input, x| {
        let (method, preconditioner) = (krylith::Method::Gmres, krylith::Preconditioner::Jacobi);
        solver.set_options(Options { method, preconditioner, ..target.options() }).unwrap();
        let neighbours = input.neighbours();
        let system = System::new(input.matrix.view().unwrap()).neighbours(&neighbours);
        let monitor = |at: krylith::Progress| {
            if at.iterations < 2.0 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        not_converged(
            solver.solve(if rank == CULPRIT { system.monitor(&monitor) } else { system }, &input.b, x),
            "cancel",
        )
    });
    assert!(reports.iter().all(|report| (report.status, report.iterations) == expected), "{reports:?}");
}

#[test([CPU, GPU])]
fn a_panic_on_one_rank_leaves_none_waiting(target: Target) {
    let outcomes = between_sound_solves(target, |rank, solver, input, x| {
        let neighbours = input.neighbours();
        let monitor = |_| if rank == CULPRIT { resume_unwind(Box::new(())) } else { ControlFlow::Continue(()) };
        let system = System::new(input.matrix.view().unwrap()).neighbours(&neighbours).monitor(&monitor);
        match catch_unwind(AssertUnwindSafe(|| solver.solve(system, &input.b, x))) {
            Ok(Err(Error::Communication(cause))) => cause,
            other => format!("{:?}", other.map_err(drop)),
        }
    });
    assert_eq!(outcomes, ["rank 2 has panicked", "rank 2 has panicked", "Err(())", "rank 2 has panicked"]);
}

#[test]
fn a_missing_gpu_on_one_rank_is_named_on_all(_: &krylith::Gpu) {
    let messages = between_sound_solves(CPU, |rank, solver, mut input, x| {
        input.options =
            Options { device: Some(if rank == CULPRIT { "no such" } else { "0" }.into()), ..Options::default() };
        match input.solve(solver, &[], x) {
            Err(Error::Device(cause)) => cause.to_string(),
            other => panic!("{other:?}"),
        }
    });
    assert_all_say(&messages, "rank 2: no device: no GPU matches");
}

#[test]
fn a_driver_that_never_comes_leaves_no_other_waiting(_: &krylith::Gpu) {
    let parts = Part::all(&tridiagonal(9), &in_ranges(9, 3), 3);
    let messages = on_ranks(3, 3, |rank| {
        let (part, cells) = (&parts[rank.rank], [3 * rank.rank.min(1)]);
        let mut solver = Solver::with_communicator(rank, GPU.options()).unwrap();
        let (system, wells) = (System::new(part.matrix(false)), [Well::standard(&cells, &[0.1], &[0.1], &[1.0])]);
        let message = input_error(solver.solve(system.wells(&wells), &[1.0; 3], &mut [0.0; 3]));
        solver.solve(system, &[1.0; 3], &mut [0.0; 3]).unwrap();
        message
    });
    assert_all_say(&messages, "rank 2: well 0: it names cell 3");
}
