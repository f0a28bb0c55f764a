//! Sends each step to the ranks' own CPUs, or to their groups' GPUs.

use std::sync::Arc;

use pollster::block_on;
use web_time::Instant;

use super::group::Group;
use super::seating::{Node, Seating};
use super::terms::agreed;
use crate::comm::Ranks;
use crate::host::Workers;
use crate::model::{BackendKind, DeviceError, Error, InputError, Options, Phase, Report, Result, Times};
use crate::policy::{GpuState, gpu_pays};
use crate::solver::analysis::Analysis;
use crate::solver::checks::check;
use crate::solver::step::{Kept, Request};

pub(crate) struct Cluster {
    ranks: Ranks,
    node: Node,
    /// Once the GPUs have been looked for: how the ranks share them, or why they cannot.
    seating: Option<Result<Seating, DeviceError>>,
    /// If the last step went to the GPUs.
    group: Option<Group>,
}

impl Cluster {
    pub fn new(ranks: &Ranks, node: usize) -> Self {
        Self { ranks: ranks.clone(), node: Node::new(ranks, node), seating: None, group: None }
    }

    /// By default this rank's share of its node's cores.
    pub fn workers(&self, options: &Options) -> Result<Workers, InputError> {
        Workers::own(options.threads.unwrap_or((self.node.share + 1e-9) as usize), None)
    }

    pub fn forget_gpus(&mut self) {
        (self.seating, self.group) = (None, None);
    }

    /// `kept` is for the step on this rank's own rows.
    pub(in crate::solver) fn step(&mut self, kept: &mut Kept, request: Request, x: &mut [f64]) -> Result<Report> {
        let ranks = self.ranks.clone();
        let outcome = ranks.agree(|| {
            let (start, mut times) = (Instant::now(), Times::default());
            let request = Request { system: agreed(&ranks, request.options, request.system)?, ..request };
            let mut fallback = None;
            let on_gpus = match ranks.agree(|| self.on_gpus(kept, request, x, &mut times)) {
                Err(Error::Device(cause)) if self.group.is_none() && !request.options.names_a_gpu() => {
                    fallback = self
                        .seating
                        .take()
                        .is_some_and(|seating| seating.is_ok())
                        .then(|| format!("{cause}; going on on the CPU"));
                    (self.seating, kept.analysis) = (Some(Err(cause)), None);
                    None
                }
                other => other?,
            };
            let mut report = on_gpus.map_or_else(|| self.on_cpus(kept, request, x), Ok)?;
            report.fallbacks.splice(..0, fallback);
            report
                .times
                .iter()
                .filter(|&(phase, _)| phase != Phase::Step)
                .for_each(|(phase, time)| times.add(phase, time));
            times.add(Phase::Step, start.elapsed().saturating_sub(times.get(Phase::Open) + times.get(Phase::Analyse)));
            Ok(Report { times, ..report })
        });
        outcome.inspect_err(|error| kept.recover_from(error))
    }

    pub(in crate::solver) fn precondition(&mut self, kept: &mut Kept, r: &[f64], z: &mut [f64]) -> Result<()> {
        match &mut self.group {
            Some(group) if kept.analysis.is_some() => self.ranks.agree(|| group.precondition(r, z)),
            _ => kept.precondition(r, z),
        }
    }

    fn on_cpus(&mut self, kept: &mut Kept, request: Request, x: &mut [f64]) -> Result<Report> {
        let report = request.workers.drive(|| block_on(kept.step(request, x)))?;
        if self.group.take().is_some() && request.options.backend == BackendKind::Gpu && report.iterations > 0.0 {
            return Err(
                DeviceError::Unsupported("the rows of one GPU's ranks are too many for one process".into()).into()
            );
        }
        Ok(Report { device: format!("{}, on each of {} ranks", report.device, self.ranks.count()), ..report })
    }

    /// `None` if GPUs do not pay. So too if a driver refuses the input: the ranks can then say whose is at fault.
    fn on_gpus(
        &mut self,
        kept: &mut Kept,
        request: Request,
        x: &mut [f64],
        times: &mut Times,
    ) -> Result<Option<Report>> {
        let (Request { options, workers, system, rhs, .. }, ranks) = (request, &self.ranks);
        let size = system.matrix.block_size();
        let own = [
            system.matrix.rows(),
            system.matrix.stored_values() / (size * size),
            options.threads.unwrap_or(self.node.share.ceil() as usize),
        ];
        let [rows, blocks, threads] = ranks.reduce(own, |a, b| [0, 1, 2].map(|at| a[at] + b[at]));
        let pays =
            |state, gpus: usize| rows > 0 && gpu_pays(state, options, blocks / gpus, size, threads.div_ceil(gpus));
        // There may be a GPU for each rank.
        if self.seating.is_none() && (pays(GpuState::NotLookedFor, 1) || pays(GpuState::NotLookedFor, ranks.count())) {
            let start = Instant::now();
            self.seating = Some(Ok(ranks.agree(|| Seating::new(ranks, &self.node, options))?));
            times.add(Phase::Open, start.elapsed());
        }
        let state = if self.group.is_some() { GpuState::Open } else { GpuState::Found };
        let seating = match &self.seating {
            Some(Ok(seating)) if pays(state(seating.facts), seating.gpus) => seating,
            _ => return Ok(None),
        };

        let start = Instant::now();
        check(&system, options, rhs, x, workers, ranks)?;
        let analysis = Analysis::of(&mut kept.analysis, &system, (workers, ranks), times)?;
        times.add(Phase::Check, start.elapsed().saturating_sub(times.get(Phase::Analyse)));
        let group = match &mut self.group {
            Some(known) if Arc::ptr_eq(&known.pattern, &analysis.matrix.pattern) => known,
            old => {
                let start = Instant::now();
                let new = ranks.agree(|| Group::new(analysis, seating, &self.node, options, old.take()))?;
                times.add(Phase::Analyse, start.elapsed());
                old.insert(new)
            }
        };
        let (start, parcel, members) = (Instant::now(), group.pack(analysis, request, x)?, group.size);
        times.add(Phase::Upload, start.elapsed());
        let Some((report, own)) = group.solve(request, parcel)? else { return Ok(None) };
        let whole = if system.neighbours.is_some() {
            analysis.solution.starting_from(Some(own), &analysis.partition)
        } else {
            own
        };
        x.copy_from_slice(&whole[..x.len()]);
        Ok(Some(Report { device: format!("{}, shared by {members} ranks", report.device), ..report }))
    }
}
