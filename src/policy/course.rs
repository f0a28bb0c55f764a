//! The course of one step. The solver carries out each [`Action`] and answers with an [`Event`],
//! until the action is [`Action::Finish`].
//!
//! A step goes down the ladder of routes until one converges. Before it leaves a route it first doubts
//! whatever it has taken from earlier steps: a kept preconditioner, an old plan, or a start on a lower rung.

use super::ageing::Ageing;
use super::facts::{Facts, Hardware};
use super::knowledge::{Knowledge, PlanRecord, Slot};
use super::ladder::{Room, Route, ladder};
use super::tuning::{
    CPU_PLANNING_COST, EXCUSED_SLOWDOWN, GPU_PLANNING_COST, GRACE, LEARNT_GRACE_SHARE, LEAST_GRACE, PACE, PATIENCE,
};
use crate::model::{
    Attempted, BackendKind, DeviceError, Effort, Error, InputError, Method, Pace, Preconditioner, Reuse, Status,
};

#[derive(Debug)]
pub(crate) enum Action {
    /// Put a new back end in the slot.
    Plan(Slot, Route),
    Attempt(Attempt),
    Finish(Result<Status, Error>),
}

/// Iterate with the back end in the slot, from the best iterate so far.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Attempt {
    pub slot: Slot,
    pub reuse: Reuse,
    pub effort: Effort,
}

#[derive(Debug)]
pub(crate) enum Event {
    Planned {
        has_pressure_stage: bool,
    },
    Attempted(Attempt, Attempted),
    /// Either action has failed.
    Failed(Error),
}

pub(crate) struct Course<'a> {
    knowledge: &'a mut Knowledge,
    /// The hardware changes if a device fails, and the reuse if the kept preconditioner does.
    facts: Facts<'a>,
    ladder: Vec<Route>,
    rung: usize,
    /// It has skipped the rungs that earlier steps failed on.
    began_on_a_rescue: bool,
    /// The record for a plan that has been ordered, if it succeeds an aged one.
    successor: Option<Ageing>,
    attempts: u32,
    iterations: f64,
    /// The latest attempt's matrix did not coarsen, so CPR's smoother ran alone.
    lacked_pressure_stage: bool,
    has_given_up_the_gpu: bool,
    fallbacks: Vec<String>,
    adjustments: Vec<String>,
}

/// How a step ended, and every change of course on the way.
pub(crate) struct Ending {
    pub status: Status,
    pub route: Route,
    pub fallbacks: Vec<String>,
    pub adjustments: Vec<String>,
}

impl<'a> Course<'a> {
    pub fn begin(knowledge: &'a mut Knowledge, facts: Facts<'a>) -> (Self, Action) {
        let mut adjustments = Vec::new();
        // A caller who keeps the preconditioner wants no new plan.
        let may_plan = facts.reuse == Reuse::Nothing || knowledge.plans.iter().all(Option::is_none);
        if may_plan && knowledge.observe(facts.sample) {
            knowledge.rescue = None;
            let sequel = if knowledge.use_a_spare_plan() { "starting afresh" } else { "keeping the plan all the same" };
            adjustments.push(format!("the values are unlike the last step's; {sequel}"));
        }
        if !matches!(facts.hardware, Hardware::Gpu(_)) {
            knowledge.room = Room::Ample;
        }
        let ladder = ladder(&facts, knowledge.pressure(&facts), knowledge.room);
        match knowledge.room {
            Room::Ample => {}
            Room::Tight => adjustments.push("this GPU has room only for the leanest plan".into()),
            Room::NoneForCpr => adjustments.push("CPR does not fit this GPU".into()),
        }
        let rescue = knowledge.rescue.as_mut().and_then(|rescue| (!rescue.backoff.tick()).then_some(rescue.route));
        let rung = ladder.iter().position(|&route| Some(route) == rescue).unwrap_or(0);
        if rung > 0 {
            adjustments.push(format!("earlier steps needed a fallback; starting with {}", describe(ladder[rung])));
        }
        let mut course = Self {
            knowledge,
            facts,
            ladder,
            rung,
            began_on_a_rescue: rung > 0,
            successor: None,
            attempts: 0,
            iterations: 0.0,
            lacked_pressure_stage: false,
            has_given_up_the_gpu: false,
            fallbacks: Vec::new(),
            adjustments,
        };
        let action = course.take_route();
        (course, action)
    }

    /// The GPU did not open. The step goes on on the CPU, unless the caller has asked for a GPU.
    pub fn begin_without_the_gpu(knowledge: &'a mut Knowledge, facts: Facts<'a>, cause: DeviceError) -> (Self, Action) {
        let (mut course, action) = Self::begin(knowledge, facts);
        if facts.options.names_a_gpu() {
            return (course, Action::Finish(Err(cause.into())));
        }
        course.fallbacks.push(format!("{cause}; going on on the CPU"));
        course.has_given_up_the_gpu = true;
        (course, action)
    }

    pub fn after(&mut self, event: Event) -> Action {
        match event {
            Event::Planned { has_pressure_stage } => {
                let (route, facts) = (self.route(), &self.facts);
                let cost = if route.backend == BackendKind::Gpu { GPU_PLANNING_COST } else { CPU_PLANNING_COST };
                let ageing = self.successor.take().unwrap_or_else(|| Ageing::new(cost, facts));
                *self.plan() = Some(PlanRecord { route, has_pressure_stage, ageing });
                self.take_route()
            }
            Event::Attempted(attempt, attempted) => self.after_attempt(attempt, attempted),
            Event::Failed(error) => self.after_failure(error),
        }
    }

    pub fn has_given_up_the_gpu(&self) -> bool {
        self.has_given_up_the_gpu
    }

    /// The slots whose back ends are no longer wanted.
    pub fn empty_slots(&self) -> impl Iterator<Item = Slot> {
        [Slot::First, Slot::Rescue, Slot::Fpga]
            .into_iter()
            .filter(|&slot| self.knowledge.plans[slot as usize].is_none())
    }

    pub fn end(self, status: Status) -> Ending {
        let mut route = self.route();
        if self.cpr_is_optional() && self.lacked_pressure_stage {
            route.recipe.preconditioner = Preconditioner::Dilu;
        }
        Ending { status, route, fallbacks: self.fallbacks, adjustments: self.adjustments }
    }

    /// Orders a plan for the route if it has none that will do, and otherwise an attempt.
    fn take_route(&mut self) -> Action {
        let (route, slot, facts) = (self.route(), self.slot(), self.facts);
        let Some(plan) = self.knowledge.plans[slot as usize].as_mut().filter(|plan| plan.route == route) else {
            if let (Slot::First, Some(_)) = (slot, self.plan().take()) {
                self.adjustments.push(format!("the first choice is now {}; planning anew", describe(route)));
            }
            return self.order_plan();
        };
        if plan.depends_on_values()
            && facts.reuse == Reuse::Nothing
            && let Some((reason, successor)) = plan.ageing.successor(&facts, route.recipe.multigrid_pressure())
        {
            self.adjustments.push(format!("{reason}; planning anew"));
            self.knowledge.ages_quickly |= plan.ageing.is_spent() && plan.ageing.is_young();
            (self.successor, *self.plan()) = (Some(successor), None);
            return self.order_plan();
        }
        self.lacked_pressure_stage = !plan.has_pressure_stage;
        Action::Attempt(Attempt { slot, reuse: facts.reuse, effort: self.effort() })
    }

    /// On a GPU, coupled tiles would take two dispatches for each colour.
    fn order_plan(&self) -> Action {
        let mut route = self.route();
        route.recipe.couples_tiles = self.knowledge.ages_quickly && route.backend == BackendKind::Cpu;
        Action::Plan(self.slot(), route)
    }

    fn effort(&self) -> Effort {
        let (options, left) = (self.facts.options, self.iterations_left());
        let pace = Pace { grace: GRACE, budget: PACE * left, excused_rate: 0.0 };
        if let Some(rate) = self.learnt_rate() {
            let grace = (LEARNT_GRACE_SHARE * left).clamp(LEAST_GRACE, GRACE);
            let pace = Pace { grace, excused_rate: EXCUSED_SLOWDOWN * rate, ..pace };
            return Effort { patience: PATIENCE, pace: Some(pace) };
        }
        if self.rung + 1 == self.ladder.len() && self.facts.reuse != Reuse::Preconditioner {
            return Effort::UNLIMITED;
        }
        // ILU may be slow and still the best there is.
        let is_quick_or_useless =
            self.cpr_is_optional() || (options.method == Method::Auto && self.route().recipe.method == Method::Gmres);
        Effort { patience: PATIENCE, pace: is_quick_or_useless.then_some(pace) }
    }

    /// If the route rests on earlier steps, and a fresh start is possible: the iterations for each
    /// digit that they have promised.
    fn learnt_rate(&self) -> Option<f64> {
        if self.began_on_a_rescue {
            return self.knowledge.rescue.map(|rescue| rescue.rate);
        }
        let plan = self.knowledge.plans[self.slot() as usize].as_ref()?;
        let is_old = plan.depends_on_values() && plan.ageing.is_from_other_values(&self.facts);
        let rate = plan.ageing.fresh_rate / plan.route.recipe.method.applications_per_iteration();
        (is_old && self.knowledge.has_a_spare_plan()).then_some(rate)
    }

    fn after_attempt(&mut self, attempt: Attempt, attempted: Attempted) -> Action {
        let Attempted { status, iterations, .. } = attempted;
        (self.attempts, self.iterations) = (self.attempts + 1, self.iterations + iterations);
        self.learn(attempt, attempted);
        match status {
            Status::Converged | Status::Cancelled | Status::IterationLimit => Action::Finish(Ok(status)),
            Status::Stalled | Status::Breakdown => self.fall_back(attempted),
        }
    }

    fn learn(&mut self, attempt: Attempt, Attempted { status, iterations, digits_gained, .. }: Attempted) {
        let (facts, is_only_attempt) = (self.facts, self.attempts == 1);
        let applications = iterations * self.route().recipe.method.applications_per_iteration();
        if status == Status::Converged && !self.began_on_a_rescue {
            let rescuer = (self.rung > 0).then(|| self.route());
            self.knowledge.rescued_by(rescuer, iterations / digits_gained.max(1.0));
        } else if status == Status::IterationLimit {
            self.knowledge.rescue = None;
        }
        let Some(PlanRecord { ageing, .. }) = self.plan().as_mut().filter(|_| attempt.reuse == Reuse::Nothing) else {
            return;
        };
        match status {
            Status::Cancelled => {}
            Status::Converged if is_only_attempt && applications > 0.0 => ageing.record(applications, digits_gained),
            Status::Converged => {}
            // With a plan from these very values the plan's age is not to blame.
            _ if ageing.is_from_other_values(&facts) => ageing.record_other(applications),
            _ => {}
        }
    }

    /// The attempt has stalled or broken down.
    fn fall_back(&mut self, Attempted { status, was_too_slow, .. }: Attempted) -> Action {
        let ending = format!("{status} after {} iterations", self.iterations);
        if self.facts.hardware == Hardware::Fpga && self.facts.options.backend == BackendKind::Auto {
            return self.leave_device(format!("{status} on the FPGA"));
        } else if self.facts.reuse == Reuse::Preconditioner {
            self.fallbacks.push(format!("{status} with the kept preconditioner; building it anew"));
            self.facts.reuse = Reuse::Nothing;
        } else if self.began_on_a_rescue {
            (self.knowledge.rescue, self.began_on_a_rescue, self.rung) = (None, false, 0);
            self.fallbacks.push(format!("{ending}; going back to {}", describe(self.route())));
        } else if self.learnt_rate().is_some() {
            self.knowledge.ages_quickly |= self.plan().as_ref().is_some_and(|plan| plan.ageing.is_young());
            self.knowledge.use_a_spare_plan();
            self.fallbacks.push(format!("{ending} on a plan from earlier values; planning anew"));
        } else {
            return self.descend(&ending, was_too_slow, status);
        }
        self.take_route()
    }

    /// Goes on with the next rung that may help. Without one, the step ends with `status`.
    fn descend(&mut self, reason: &str, was_too_slow: bool, status: Status) -> Action {
        // More precision does not make a slow CPR quick.
        let is_futile = |Route { recipe, .. }: &Route| {
            let is_the_same =
                recipe.preconditioner == Preconditioner::Cpr && recipe.method == self.route().recipe.method;
            was_too_slow && self.cpr_is_optional() && is_the_same
        };
        let Some(rung) = (self.rung + 1..self.ladder.len()).find(|&rung| !is_futile(&self.ladder[rung])) else {
            self.knowledge.rescue = None;
            return Action::Finish(Ok(status));
        };
        self.rung = rung;
        self.fallbacks.push(format!("{reason}; going on with {}", describe(self.route())));
        self.take_route()
    }

    fn after_failure(&mut self, error: Error) -> Action {
        let on_gpu = self.route().backend == BackendKind::Gpu;
        self.successor = None;
        if matches!(error, Error::Device(_)) && on_gpu {
            // Its back ends are gone.
            self.knowledge
                .plans
                .iter_mut()
                .for_each(|plan| drop(plan.take_if(|plan| plan.route.backend == BackendKind::Gpu)));
        }
        match error {
            // The pressure system is not split over buffers, as the matrix and its factors are.
            Error::Device(cause)
                if matches!(cause.root(), DeviceError::Unsupported(_)) && on_gpu && self.cpr_is_optional() =>
            {
                self.fallbacks.push(format!("{cause}; going on without CPR"));
                self.knowledge.room = Room::NoneForCpr;
                self.change_ladder()
            }
            Error::Device(cause)
                if *cause.root() == DeviceError::OutOfMemory && on_gpu && self.knowledge.room == Room::Ample =>
            {
                self.fallbacks.push(format!("{cause}; going on with the leanest plan"));
                self.knowledge.room = Room::Tight;
                self.change_ladder()
            }
            Error::Device(cause)
                if self.facts.options.backend == BackendKind::Auto && self.route().backend != BackendKind::Cpu =>
            {
                self.leave_device(cause.to_string())
            }
            // This rung is past a limit of its own, and the next may not be. Planning refuses nothing else.
            Error::Input(cause @ (InputError::TooLarge { .. } | InputError::OnRank { .. })) if self.rung > 0 => {
                self.descend(&cause.to_string(), false, Status::Stalled)
            }
            error => {
                // A leaner plan has not helped, so its size was not the cause.
                self.knowledge.room = Room::Ample;
                Action::Finish(Err(error))
            }
        }
    }

    fn leave_device(&mut self, cause: String) -> Action {
        self.fallbacks.push(format!("{cause}; going on on the CPU"));
        self.has_given_up_the_gpu = self.facts.hardware != Hardware::Fpga;
        (self.facts.hardware, self.knowledge.room) = (Hardware::Cpu, Room::Ample);
        self.change_ladder()
    }

    fn change_ladder(&mut self) -> Action {
        let Self { knowledge, facts, .. } = self;
        self.ladder = ladder(facts, knowledge.pressure(facts), knowledge.room);
        self.rung = self.rung.min(self.ladder.len() - 1);
        self.take_route()
    }

    fn route(&self) -> Route {
        self.ladder[self.rung]
    }

    fn slot(&self) -> Slot {
        match (self.facts.hardware, self.rung) {
            (Hardware::Fpga, _) => Slot::Fpga,
            (_, 0) => Slot::First,
            _ => Slot::Rescue,
        }
    }

    fn plan(&mut self) -> &mut Option<PlanRecord> {
        let slot = self.slot();
        &mut self.knowledge.plans[slot as usize]
    }

    fn cpr_is_optional(&self) -> bool {
        self.facts.options.preconditioner == Preconditioner::Auto
            && self.route().recipe.preconditioner == Preconditioner::Cpr
    }

    fn iterations_left(&self) -> f64 {
        f64::from(self.facts.options.max_iterations) - self.iterations
    }
}

fn describe(Route { backend, recipe }: Route) -> String {
    let place = backend.to_string().to_uppercase();
    format!("{}, {}, {} on the {place}", recipe.method, recipe.preconditioner, recipe.precision)
}
