//! The host's side of a step. A pass is one run of the kernel, on the correction to the iterate.

use std::sync::Arc;

use web_time::Instant;

use super::card::Request;
use super::colours::Colours;
use super::factors::Factors;
use super::layout::Vector;
use super::limits::refuse;
use super::opencl::Buffer;
use super::packer::Packer;
use super::wells::{self, Folded};
use super::{BLOCK, Fpga};
use crate::backend::host_iterate;
use crate::backend::state::Stop;
use crate::backend::{Account, Backend, DeviceResult, Goal, Observer, Pass, PressureUse, Stamp, Step, Task};
use crate::matrix::block::{cells, cells_mut};
use crate::matrix::rounding::unit_scale;
use crate::plan::independent_sets;
use crate::verdict::{Residual, Squares};
use crate::{Ordering, Phase};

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

pub(super) struct Host {
    plan: Plan,
    fpga: Fpga,
    wanted: Ordering,
    /// A power of two that brings the matrix near 1, so that what is negligible does not depend on units.
    matrix_scale: f64,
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
        let (x, account) = Default::default();
        Ok(Self { plan, fpga, wanted, matrix_scale: 1.0, is_sent: false, x, correction, account })
    }

    fn timed<R>(&mut self, phase: Phase, work: impl FnOnce(&mut Self) -> R) -> R {
        let start = Instant::now();
        let result = work(self);
        self.account.times.add(phase, start.elapsed());
        result
    }

    fn run(&mut self, step: &Step, residual: &[f64], goal: Goal, observer: &mut Observer) -> DeviceResult<Pass> {
        if !self.is_sent {
            self.timed(Phase::Pack, |host| host.plan.pack(step, host.matrix_scale))?;
        }
        // The kernel squares the residual, and takes a norm under 1e-30 for zero.
        let scale = unit_scale(goal.norm);
        self.timed(Phase::Reorder, |host| host.plan.set_vectors(residual, scale));
        let request = request(goal, !self.is_sent);
        let outcome =
            self.fpga.card().solve(&mut self.plan.buffers, request, &mut self.correction, &mut self.account)?;
        self.is_sent = true;
        self.timed(Phase::Reorder, |host| {
            let correction = cells::<f64, BLOCK>(&host.correction);
            for (x, &at) in cells_mut::<f64, BLOCK>(&mut host.x).iter_mut().zip(&host.plan.colours.position) {
                host_iterate::add_scaled(x, host.matrix_scale / scale, &correction[at as usize]);
            }
        });
        let halves = outcome.halves;
        let goes_on = (halves.saturating_sub(3) + 1..=halves).all(|half| observer(half, outcome.norm(half) / scale));
        let stop = match outcome.norm(halves) <= request.precision * outcome.norm(0) {
            _ if !goes_on => Stop::Cancelled,
            true => Stop::Reached,
            false => Stop::Limit,
        };
        Ok(Pass { halves, stop, squares: None })
    }
}

fn request(goal: Goal, sends_matrices: bool) -> Request {
    // The kernel has no minimum of iterations, so those still owed get a run without a target.
    let (target, halves) = if goal.norm <= goal.target {
        (0.0, (goal.min_halves | 1).min(goal.max_halves))
    } else {
        (goal.target, goal.max_halves)
    };
    // It stops relative to its first residual, which after a guess is not the right-hand side.
    // Below the rounding unit its own residual says nothing about the true one.
    let precision = (target / goal.norm).max(f64::EPSILON);
    Request { iterations: halves.saturating_sub(1) / 2, precision, sends_matrices }
}

impl Backend for Host {
    fn load<'a>(&'a mut self, step: &'a Step<'a>) -> Task<'a, ()> {
        Box::pin(async move {
            self.fpga.card().check_enabled()?;
            self.is_sent = false;
            if wells::cells(step.wells) != self.plan.wells {
                self.plan = Plan::new(&self.fpga, self.wanted, step)?;
            }
            self.plan.folded.iter_mut().for_each(|folded| folded.load(step, &self.plan.wells));
            self.matrix_scale = unit_scale(step.matrix.typical_magnitude());
            Ok(())
        })
    }

    fn factorise<'a>(&'a mut self, step: &'a Step<'a>, _: PressureUse) -> Task<'a, Stamp> {
        Box::pin(async move {
            self.is_sent = false;
            self.plan.factorise(step);
            Ok(Arc::new(Instant::now().into()))
        })
    }

    fn begin<'a>(&'a mut self, step: &'a Step<'a>, guess: Option<&'a [f64]>) -> Task<'a, Option<Squares>> {
        host_iterate::begin(&mut self.x, step, guess);
        Box::pin(async { Ok(None) })
    }

    fn pass<'a>(
        &'a mut self,
        step: &'a Step<'a>,
        residual: Residual<'a>,
        goal: Goal,
        observer: &'a mut Observer<'a>,
    ) -> Task<'a, Pass> {
        Box::pin(async move { self.run(step, host_iterate::on_host(residual, step), goal, observer) })
    }

    fn with_iterate(&self, read: &mut dyn FnMut(&[f64])) -> DeviceResult<()> {
        read(&self.x);
        Ok(())
    }

    fn take_account(&mut self) -> Account {
        Account { ordering: self.plan.ordering, ..std::mem::take(&mut self.account) }
    }

    fn device_bytes(&self) -> u64 {
        self.plan.packer.layout.lengths().iter().sum::<usize>() as u64
    }
}
