//! The host's side of a step. A pass is one run of the kernel, on the correction to the iterate.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use web_time::Instant;

use super::card::{Card, Request};
use super::colours::Colours;
use super::devices;
use super::factors::Factors;
use super::layout::{BLOCK, Vector};
use super::limits::refuse;
use super::opencl::Buffer;
use super::packer::Packer;
use super::wells::{self, Folded};
use crate::algorithm::{Parts, Stop};
use crate::backend::{Account, Backend, Begun, Factorised, Goal, Loaded, Pass, Referee};
use crate::host::Task;
use crate::matrix::Step;
use crate::matrix::block::{cells, cells_mut};
use crate::matrix::norm::norm;
use crate::matrix::rounding::unit_scale;
use crate::model::{DeviceResult, Options, Ordering, Phase, Result};
use crate::plan::independent_sets;
use crate::verdict::Residual;

/// A card, or its model, with the kernel loaded. It outlives the patterns that are solved on it.
#[derive(Clone)]
pub(crate) struct Fpga {
    name: String,
    card: Arc<Mutex<Card>>,
}

impl Fpga {
    pub fn open(bitstream: &Path, options: &Options) -> Result<Self> {
        let (name, kernel) = devices::load(bitstream, options.device.as_deref())?;
        let card = Card::new(kernel, options.banks, options.abort_cycles)?;
        Ok(Self { name, card: Arc::new(Mutex::new(card)) })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn backend(&self, ordering: Ordering, step: &Step) -> Result<Box<dyn Backend>> {
        Ok(Box::new(Host::new(self.clone(), ordering, step)?))
    }

    fn card(&self) -> MutexGuard<'_, Card> {
        self.card.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What is kept while the pattern and the wells' cells stay the same.
struct Plan {
    wells: Vec<Vec<u32>>,
    folded: Option<Folded>,
    ordering: Ordering,
    colours: Colours,
    factors: Factors,
    is_factorised: bool,
    packer: Packer,
    buffers: [Buffer; 5],
}

impl Plan {
    fn new(fpga: &Fpga, wanted: Ordering, step: &Step) -> DeviceResult<Self> {
        let (limits, pattern) = (fpga.card().limits, &**step.matrix.pattern);
        limits.check_size(pattern.block_size, pattern.unknowns())?;
        if step.preconditioner_matrix.is_some() {
            return refuse("the FPGA builds its preconditioner from the system's own matrix".into());
        }
        let wells = wells::cells(step.wells);
        let folded = (!wells.is_empty()).then(|| Folded::new(pattern, &wells, &limits)).transpose()?;
        let pattern = folded.as_ref().map_or(pattern, |folded| &folded.pattern);
        let order_by = |ordering| {
            let sets = independent_sets(ordering, pattern);
            Colours::new(pattern, sets.iter(), &limits).map(|colours| (ordering, colours, sets))
        };
        let (ordering, colours, sets) = match wanted {
            // Levels take fewer iterations, but a long chain of cells has too many of them.
            Ordering::Auto => order_by(Ordering::Levels).or_else(|_| order_by(Ordering::Colors)),
            Ordering::Colors => order_by(Ordering::Colors),
            _ => order_by(Ordering::Levels),
        }?;
        let packer = Packer::new(pattern, &colours, &limits)?;
        let factors = Factors::new(pattern, sets, step.workers).or_else(|cause| refuse(cause.to_string()))?;
        let mut buffers = fpga.card().buffers(packer.layout.lengths())?;
        let [first, second, ..] = &mut buffers;
        packer.prepare(first.bytes_mut(), second.bytes_mut());
        Ok(Self { wells, folded, ordering, colours, factors, is_factorised: false, packer, buffers })
    }

    fn factorise(&mut self, step: &Step) {
        self.factors.factorise(operator(self.folded.as_ref(), step), step.workers);
        self.is_factorised = true;
    }

    fn pack(&mut self, step: &Step, scale: f64) -> DeviceResult<()> {
        // A preconditioner cannot be kept across a change of the wells' cells.
        if !self.is_factorised {
            self.factorise(step);
        }
        let source = self.factors.source(operator(self.folded.as_ref(), step), scale);
        let [first, second, ..] = &mut self.buffers;
        self.packer.pack(&source, first.bytes_mut(), second.bytes_mut(), step.workers)
    }

    /// Sets the right-hand side to `scale` · `rhs`, and every other vector to zero.
    fn set_vectors(&mut self, rhs: &[f64], scale: f64) {
        self.buffers[2..].iter_mut().for_each(|buffer| buffer.bytes_mut().fill(0));
        let (buffer, bytes) = Vector::R1.place(rhs.len());
        let out = cells_mut::<f64, BLOCK>(bytemuck::cast_slice_mut(&mut self.buffers[buffer].bytes_mut()[bytes]));
        for (out, &cell) in out.iter_mut().zip(&self.colours.cells) {
            *out = cells::<f64, BLOCK>(rhs)[cell as usize].map(|value| value * scale);
        }
    }
}

fn operator<'a>(folded: Option<&'a Folded>, step: &Step<'a>) -> &'a [f64] {
    folded.map_or_else(|| step.matrix.all(), |folded| &folded.values)
}

struct Host {
    plan: Plan,
    fpga: Fpga,
    wanted: Ordering,
    /// Whether the card holds the matrix and its factors as they are now.
    is_sent: bool,
    x: Vec<f64>,
    /// In the card's order.
    correction: Vec<f64>,
    account: Account,
}

impl Host {
    pub fn new(fpga: Fpga, wanted: Ordering, step: &Step) -> DeviceResult<Self> {
        fpga.card().check_enabled()?;
        let (plan, correction) = (Plan::new(&fpga, wanted, step)?, vec![0.0; step.rhs.len()]);
        let (x, account) = (correction.clone(), Account::default());
        Ok(Self { plan, fpga, wanted, is_sent: false, x, correction, account })
    }

    fn timed<R>(&mut self, phase: Phase, work: impl FnOnce(&mut Self) -> R) -> R {
        let start = Instant::now();
        let result = work(self);
        self.account.times.add(phase, start.elapsed());
        result
    }

    fn run(&mut self, step: &Step, loaded: Loaded, goal: Goal, referee: &mut dyn Referee) -> DeviceResult<Pass> {
        if !self.is_sent {
            self.timed(Phase::Pack, |host| host.plan.pack(step, loaded.scale))?;
        }
        let residual = if let Residual::Host(residual) = referee.residual() { residual } else { step.rhs };
        // The kernel squares the residual, and takes a norm under 1e-30 for zero. It knows no row
        // weights, so its plain norm has to fall as far as the weighted one.
        let plain_norm = referee.row_weights().map_or(goal.first_norm, |_| norm(residual, step.workers, step.ranks()));
        let scale = unit_scale(plain_norm);
        self.timed(Phase::Reorder, |host| host.plan.set_vectors(residual, scale));
        let request = request(goal, !self.is_sent);
        let outcome =
            self.fpga.card().solve(&mut self.plan.buffers, request, &mut self.correction, &mut self.account)?;
        self.is_sent = true;
        self.timed(Phase::Reorder, |host| {
            let correction = cells::<f64, BLOCK>(&host.correction);
            for (x, &at) in cells_mut::<f64, BLOCK>(&mut host.x).iter_mut().zip(&host.plan.colours.position) {
                x.iter_mut()
                    .zip(correction[at as usize])
                    .for_each(|(x, correction)| *x += loaded.scale / scale * correction);
            }
        });
        let (last, to_goal) = (outcome.half_iterations, goal.first_norm / plain_norm / scale);
        let goes_on = (last.saturating_sub(3) + 1..=last)
            .all(|half| referee.hear(f64::from(half) / 2.0, outcome.norm(half) * to_goal));
        let stop = match outcome.norm(last) <= request.precision * outcome.norm(0) {
            _ if !goes_on => Stop::Interrupted,
            true => Stop::Reached,
            false => Stop::Limit,
        };
        referee.judge(&self.x, None);
        Ok(Pass { iterations: f64::from(last) / 2.0, stop })
    }
}

fn request(goal: Goal, sends_matrices: bool) -> Request {
    // The kernel has no minimum of iterations, so those still owed get a run without a target.
    let [least, most] = [goal.least, goal.most].map(|iterations| (2.0 * iterations) as u32);
    let (target, half_iterations) =
        if goal.first_norm <= goal.target_norm { (0.0, (least | 1).min(most)) } else { (goal.target_norm, most) };
    // It stops relative to its first residual, which after a guess is not the right-hand side.
    // Below the rounding unit its own residual says nothing about the true one.
    let precision = (target / goal.first_norm).max(f64::EPSILON);
    Request { iterations: half_iterations.saturating_sub(1) / 2, precision, sends_matrices }
}

impl Backend for Host {
    fn load<'a>(&'a mut self, step: &'a Step<'a>) -> Task<'a, Loaded> {
        Box::pin(async move {
            self.fpga.card().check_enabled()?;
            self.is_sent = false;
            if wells::cells(step.wells) != self.plan.wells {
                self.plan = Plan::new(&self.fpga, self.wanted, step)?;
            }
            self.plan.folded.iter_mut().for_each(|folded| folded.load(step, &self.plan.wells));
            // With the matrix near 1, what the card takes for negligible does not depend on units.
            Ok(Loaded { scale: unit_scale(step.sample.largest) })
        })
    }

    fn factorise<'a>(&'a mut self, step: &'a Step<'a>, from: Loaded) -> Task<'a, Factorised> {
        Box::pin(async move {
            self.is_sent = false;
            self.plan.factorise(step);
            Ok(Factorised { from, parts: Parts::default(), finished: Arc::new(Instant::now().into()) })
        })
    }

    fn begin<'a>(
        &'a mut self,
        _: &'a Step<'a>,
        (loaded, factorised): (Loaded, &Factorised),
        guess: Option<&'a [f64]>,
    ) -> Task<'a, Begun> {
        match guess {
            Some(guess) => self.x.copy_from_slice(guess),
            None => self.x.fill(0.0),
        }
        let begun = Begun { loaded, parts: factorised.parts, iterate_is_zero: guess.is_none(), squares: None };
        Box::pin(async { Ok(begun) })
    }

    fn pass<'a>(
        &'a mut self,
        step: &'a Step<'a>,
        begun: &'a mut Begun,
        goal: Goal,
        referee: &'a mut dyn Referee,
    ) -> Task<'a, Pass> {
        Box::pin(async move { self.run(step, begun.loaded, goal, referee) })
    }

    fn take_account(&mut self) -> Account {
        Account { ordering: Some(self.plan.ordering), ..std::mem::take(&mut self.account) }
    }

    fn device_bytes(&self) -> u64 {
        self.plan.packer.layout.lengths().iter().sum::<usize>() as u64
    }
}
