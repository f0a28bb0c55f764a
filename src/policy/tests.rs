//! The policy alone: each test plays the solver, and makes up how attempts end.

use super::course::{Action, Attempt, Course, Ending, Event};
use super::facts::{Facts, Hardware};
use super::knowledge::Knowledge;
use super::ladder::Route;
use super::placement::{GpuState, gpu_pays};
use crate::matrix::Sample;
use crate::model::Preconditioner::{Cpr, Dilu, Ilu0};
use crate::model::{
    Attempted, BackendKind, DeviceError, GpuClass, GpuFacts, Method, Options, Precision, Preconditioner, Reuse, Status,
};

const H100: GpuFacts = GpuFacts { class: GpuClass::DataCentre, has_f64: true, compiles_slowly: false };

type Outcome = Result<(Status, f64), DeviceError>;
const QUICK: Outcome = Ok((Status::Converged, 8.0));
const STALLED: Outcome = Ok((Status::Stalled, 30.0));

/// A solver's life, with the facts of its next step.
struct Play {
    knowledge: Knowledge,
    options: Options,
    hardware: Hardware,
    sample: Sample,
    reuse: Reuse,
    routes: [Option<Route>; 3],
    plans: usize,
}

impl Play {
    fn new() -> Self {
        let sample = Sample {
            largest: 1.0,
            coupled_share: 1.0,
            row_sum_shares: vec![0.6, 0.01],
            magnitudes: vec![vec![1.0; 64]; 2],
        };
        let (knowledge, options, routes, plans) = Default::default();
        Self { knowledge, options, hardware: Hardware::Cpu, sample, reuse: Reuse::Nothing, routes, plans }
    }

    /// Each step's values differ a little from the last's.
    fn step(&mut self, mut outcome: impl FnMut(Route, Attempt) -> Outcome) -> (Ending, Vec<Route>) {
        self.sample.largest += 1.0;
        let Self { ref options, hardware, ref sample, reuse, .. } = *self;
        let facts = Facts {
            options,
            hardware,
            sample,
            well_cells: &[],
            well_strength: &|_, _| 0.0,
            anywhere: &|holds| holds,
            reuse,
        };
        let ((mut course, mut action), mut tried) = (Course::begin(&mut self.knowledge, facts), Vec::new());
        loop {
            assert!(tried.len() < 20, "the step does not end");
            action = match action {
                Action::Finish(status) => return (course.end(status.unwrap()), tried),
                Action::Plan(slot, route) => {
                    (self.routes[slot as usize], self.plans) = (Some(route), self.plans + 1);
                    course.after(Event::Planned { has_pressure_stage: route.recipe.preconditioner == Cpr })
                }
                Action::Attempt(attempt) => {
                    tried.push(self.routes[attempt.slot as usize].unwrap());
                    course.after(match outcome(tried[tried.len() - 1], attempt) {
                        Ok((status, iterations)) => Event::Attempted(
                            attempt,
                            Attempted {
                                status,
                                was_too_slow: status == Status::Stalled,
                                iterations,
                                digits_gained: 6.0,
                            },
                        ),
                        Err(cause) => Event::Failed(cause.into()),
                    })
                }
            };
        }
    }

    fn scale_the_rows(&mut self, seed: u64) {
        let mut random = fastrand::Rng::with_seed(seed);
        self.sample.magnitudes[1].iter_mut().for_each(|magnitude| *magnitude = 10f64.powf(2.0 * random.f64()));
    }
}

fn only_ilu0_works(route: Route, _: Attempt) -> Outcome {
    if route.recipe.preconditioner == Ilu0 { Ok((Status::Converged, 60.0)) } else { STALLED }
}

#[test]
fn a_sound_sequence_is_planned_once_and_reports_nothing() {
    let mut play = Play::new();
    for _ in 0..20 {
        let (ending, tried) = play.step(|_, _| QUICK);
        assert_eq!((tried.len(), ending.route.recipe.preconditioner, ending.route.recipe.pressure), (1, Cpr, Some(1)));
        assert!(ending.fallbacks.is_empty() && ending.adjustments.is_empty());
    }
    assert_eq!(play.plans, 1);
}

#[test]
fn every_rung_that_is_left_is_listed_and_the_callers_choice_stands() {
    let mut play = Play::new();
    play.options.precision = Precision::Single;
    let (ending, tried) = play.step(|_, _| Ok((Status::Breakdown, 2.0)));
    assert_eq!((ending.status, ending.fallbacks.len()), (Status::Breakdown, tried.len() - 1));
    assert!(tried.len() > 3 && tried.iter().all(|route| route.recipe.precision == Precision::Single));
}

#[test]
fn repeated_rescues_skip_the_first_route_but_try_it_ever_again() {
    let mut play = Play::new();
    let steps: Vec<_> = (0..300).map(|_| play.step(only_ilu0_works)).collect();
    let tries: Vec<_> = (0..300).filter(|&step| steps[step].1[0].recipe.preconditioner == Cpr).collect();
    assert_eq!(tries[..5], [0, 1, 4, 9, 18]);
    assert!(tries.windows(2).all(|pair| pair[1] - pair[0] <= 65) && tries[tries.len() - 1] > 234, "{tries:?}");
    assert!(steps[2].0.adjustments[0].starts_with("earlier steps needed a fallback"));
}

#[test]
fn a_learnt_rescue_that_fails_goes_back_to_the_first_route() {
    let mut play = Play::new();
    (0..2).for_each(|_| drop(play.step(only_ilu0_works)));
    play.options.max_iterations = 50;
    let (ending, tried) = play.step(|route, attempt| match route.recipe.preconditioner {
        Cpr => QUICK,
        _ => Ok((Status::Stalled, attempt.effort.pace.unwrap().grace)),
    });
    assert_eq!(tried.iter().map(|route| route.recipe.preconditioner).collect::<Vec<_>>(), [Ilu0, Cpr]);
    assert_eq!(ending.fallbacks, ["stalled after 12.5 iterations; going back to gmres, cpr, mixed on the CPU"]);
}

#[test]
fn unrelated_values_void_what_was_learnt_but_plans_are_rationed() {
    let mut play = Play::new();
    (0..2).for_each(|_| drop(play.step(only_ilu0_works)));
    let before = play.plans;
    for seed in 0..50 {
        play.scale_the_rows(seed);
        let (ending, tried) = play.step(|_, _| QUICK);
        assert!(
            tried[0].recipe.preconditioner == Cpr && ending.adjustments[0].starts_with("the values are unlike"),
            "{seed}"
        );
        assert!(seed > 0 || play.plans == before + 1);
    }
    assert!(play.plans <= before + 5, "{}", play.plans);
}

#[test]
fn the_pressure_is_followed_when_it_appears_hides_and_moves() {
    let mut play = Play::new();
    let chosen = [[0.9, 0.7], [0.9, 0.1], [0.9, 0.7], [0.1, 0.9]].map(|shares| {
        play.sample.row_sum_shares = shares.to_vec();
        let recipe = play.step(|_, _| QUICK).0.route.recipe;
        (recipe.preconditioner, recipe.pressure)
    });
    assert_eq!(chosen, [(Dilu, None), (Cpr, Some(1)), (Cpr, Some(1)), (Cpr, Some(0))]);
}

#[test]
fn an_old_plan_and_a_kept_preconditioner_are_doubted_before_the_route() {
    let mut play = Play::new();
    play.step(|_, _| QUICK);
    play.reuse = Reuse::Preconditioner;
    let mut outcomes = [STALLED, STALLED, QUICK].into_iter();
    let (ending, tried) = play.step(|_, _| outcomes.next().unwrap());
    assert!(tried.iter().all(|route| route.recipe.method == Method::Gmres) && play.plans == 2);
    assert!(ending.fallbacks[0].contains("kept preconditioner") && ending.fallbacks[1].contains("planning anew"));
}

#[test]
fn a_plan_is_made_anew_once_its_ageing_has_cost_as_much() {
    let mut play = Play::new();
    (0..3).for_each(|_| drop(play.step(|_, _| QUICK)));
    let replanned = (1..30).find(|_| !play.step(|_, _| Ok((Status::Converged, 16.0))).0.adjustments.is_empty());
    assert!((5..15).contains(&replanned.unwrap()) && play.plans == 2, "{replanned:?}");
}

#[test]
fn the_cpu_couples_its_tiles_once_a_plan_has_aged_quickly() {
    for (hardware, sound_steps, couples) in
        [(Hardware::Cpu, 3, true), (Hardware::Cpu, 40, false), (Hardware::Gpu(H100), 3, false)]
    {
        let mut play = Play { hardware, ..Play::new() };
        (0..sound_steps).for_each(|_| drop(play.step(|_, _| QUICK)));
        let tried = Vec::from_iter((0..4).flat_map(|_| play.step(|_, _| Ok((Status::Converged, 300.0))).1));
        assert!(play.plans > 1 && !tried[0].recipe.couples_tiles && tried[3].recipe.couples_tiles == couples);
    }
}

#[test]
fn a_failing_gpu_or_fpga_hands_over_to_the_cpu() {
    for (hardware, failure) in [
        (Hardware::Gpu(H100), Err(DeviceError::Failed("lost".into()))),
        (Hardware::Fpga, Err(DeviceError::NonFiniteNorm)),
        (Hardware::Fpga, STALLED),
    ] {
        let mut play = Play { hardware, ..Play::new() };
        let (ending, _) = play.step(|route, _| if route.backend == BackendKind::Cpu { QUICK } else { failure.clone() });
        assert_eq!((ending.status, ending.route.backend), (Status::Converged, BackendKind::Cpu));
        assert!(ending.fallbacks.len() == 1 && ending.fallbacks[0].ends_with("going on on the CPU"));
    }
}

#[test]
fn a_gpu_out_of_memory_gets_the_leanest_plan_before_the_cpu_takes_over() {
    for (fits, backend, fallbacks) in [(true, BackendKind::Gpu, 1), (false, BackendKind::Cpu, 2)] {
        let mut play = Play { hardware: Hardware::Gpu(H100), ..Play::new() };
        let (ending, _) = play.step(|Route { backend, recipe }, _| {
            let is_lean = recipe.is_lean && !recipe.keeps_remainders && recipe.method == Method::Bicgstab;
            if backend == BackendKind::Cpu || (is_lean && fits) { QUICK } else { Err(DeviceError::OutOfMemory) }
        });
        assert_eq!(
            (ending.route.backend, ending.route.recipe.preconditioner, ending.fallbacks.len()),
            (backend, Cpr, fallbacks)
        );
    }
}

#[test]
fn cpr_that_does_not_fit_the_gpu_is_given_up_aloud() {
    let mut play = Play { hardware: Hardware::Gpu(H100), ..Play::new() };
    let outcome = |route: Route, _| {
        if route.recipe.preconditioner == Cpr { Err(DeviceError::Unsupported("large".into())) } else { QUICK }
    };
    let [(first, _), (second, tried)] = [(); 2].map(|()| play.step(outcome));
    assert!(first.fallbacks[0].ends_with("without CPR") && second.adjustments[0].contains("does not fit"));
    assert_eq!((tried.len(), tried[0].backend), (1, BackendKind::Gpu));
}

#[test]
fn what_a_gpu_has_refused_is_not_held_against_the_cpu() {
    let mut play = Play { hardware: Hardware::Gpu(H100), ..Play::new() };
    play.step(
        |route, _| {
            if route.recipe.preconditioner == Cpr { Err(DeviceError::Unsupported("large".into())) } else { QUICK }
        },
    );
    play.hardware = Hardware::Cpu;
    assert_eq!(play.step(|_, _| QUICK).0.route.recipe.preconditioner, Cpr);
}

#[test]
fn no_route_is_tried_twice() {
    for &preconditioner in <Preconditioner as strum::VariantArray>::VARIANTS {
        let mut play = Play::new();
        play.options.preconditioner = preconditioner;
        let (_, tried) = play.step(|_, _| Ok((Status::Breakdown, 2.0)));
        assert!((0..tried.len()).all(|rung| !tried[..rung].contains(&tried[rung])), "{tried:?}");
    }
}

fn pays_on_norne(class: GpuClass, compiles_slowly: bool, threads: usize, expected_steps: u32) -> bool {
    let state = GpuState::Found(GpuFacts { class, compiles_slowly, ..H100 });
    gpu_pays(state, &Options { expected_steps, ..Options::default() }, 320_000, 3, threads)
}

#[test]
fn an_integrated_gpu_beats_only_a_few_threads() {
    assert!(
        pays_on_norne(GpuClass::Integrated, false, 2, 1000) && !pays_on_norne(GpuClass::Integrated, false, 8, 1000)
    );
    assert!(pays_on_norne(GpuClass::Discrete, false, 8, 1000) && !pays_on_norne(GpuClass::Software, false, 1, 1000));
}

#[test]
fn a_slow_compiler_needs_more_steps_to_pay() {
    assert!(pays_on_norne(GpuClass::Discrete, false, 1, 30) && !pays_on_norne(GpuClass::Discrete, true, 1, 30));
    assert!(pays_on_norne(GpuClass::Discrete, true, 1, 100));
}
