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
    /// Once the GPUs have been looked for: how the ranks share them, if they can.
    seating: Option<Option<Seating>>,
    /// If the last step went to the GPUs.
    group: Option<Group>,
}

enum OnGpus {
    Solved(Box<Report>),
    NotWorthIt,
    /// The groups could not be formed.
    Failed(DeviceError),
    /// A driver has refused its group's input.
    Refused,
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
    pub fn step(&mut self, kept: &mut Kept, request: Request, x: &mut [f64]) -> Result<Report> {
        let ranks = self.ranks.clone();
        let outcome = ranks.agree(|| {
            let (start, mut times) = (Instant::now(), Times::default());
            let request = Request { system: agreed(&ranks, request.options, request.system)?, ..request };
            let mut report = match self.on_gpus(kept, request, x, &mut times)? {
                OnGpus::Solved(report) => *report,
                OnGpus::NotWorthIt => self.on_cpus(kept, request, x)?,
                OnGpus::Failed(cause) if request.options.names_a_gpu() => return Err(cause.into()),
                OnGpus::Failed(cause) => {
                    self.on_cpus(kept, request, x).map(|report| self.without_gpus(cause, report))?
                }
                OnGpus::Refused => {
                    // The ranks can say whose input is at fault. If none is, its size was.
                    let report = self.on_cpus(kept, request, x)?;
                    let cause = DeviceError::Unsupported("one group has too many rows".into());
                    if request.options.backend == BackendKind::Gpu {
                        return Err(cause.into());
                    }
                    self.without_gpus(cause, report)
                }
            };
            let phases = std::mem::take(&mut report.times);
            phases.iter().filter(|&(phase, _)| phase != Phase::Step).for_each(|(phase, time)| times.add(phase, time));
            times.add_step(start.elapsed());
            Ok(Report { times, ..report })
        });
        outcome.inspect_err(|error| kept.recover_from(error))
    }

    pub fn precondition(&mut self, kept: &mut Kept, r: &[f64], z: &mut [f64]) -> Result<()> {
        match &mut self.group {
            Some(group) if kept.analysis.is_some() => {
                self.ranks.agree(|| group.precondition(r, z)).inspect_err(|error| kept.recover_from(error))
            }
            _ => kept.precondition(r, z),
        }
    }

    fn on_cpus(&mut self, kept: &mut Kept, request: Request, x: &mut [f64]) -> Result<Report> {
        let report = request.workers.drive(|| block_on(kept.step(request, x)))?;
        self.group = None;
        Ok(Report { device: format!("{}, on each of {} ranks", report.device, self.ranks.count()), ..report })
    }

    fn without_gpus(&mut self, cause: DeviceError, mut report: Report) -> Report {
        report.fallbacks.insert(0, format!("{cause}; going on on the CPU"));
        self.seating = Some(None);
        report
    }

    fn on_gpus(&mut self, kept: &mut Kept, request: Request, x: &mut [f64], times: &mut Times) -> Result<OnGpus> {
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
            self.seating = match ranks.agree(|| Ok(Seating::new(ranks, &self.node, options)))? {
                Err(cause) if options.names_a_gpu() => return Ok(OnGpus::Failed(cause)),
                seating => Some(seating.ok()),
            };
            times.add(Phase::Open, start.elapsed());
        }
        let state = if self.group.is_some() { GpuState::Open } else { GpuState::Found };
        let seating = match &self.seating {
            Some(Some(seating)) if pays(state(seating.facts), seating.gpus) => seating,
            _ => return Ok(OnGpus::NotWorthIt),
        };

        let start = Instant::now();
        check(&system, options, rhs, x, workers, ranks)?;
        let analysis = Analysis::of(&mut kept.analysis, &system, (workers, ranks), times)?;
        times.add(Phase::Check, start.elapsed().saturating_sub(times.get(Phase::Analyse)));
        let group = match &mut self.group {
            Some(known) if Arc::ptr_eq(&known.pattern, &analysis.matrix.pattern) => known,
            old => {
                let start = Instant::now();
                let new = match ranks.agree(|| Group::new(analysis, seating, &self.node, options, old.take())) {
                    Err(Error::Device(cause)) => return Ok(OnGpus::Failed(cause)),
                    other => other?,
                };
                times.add(Phase::Analyse, start.elapsed());
                old.insert(new)
            }
        };
        let (start, parcel, members) = (Instant::now(), group.pack(analysis, request, x)?, group.size);
        times.add(Phase::Upload, start.elapsed());
        let Some((report, own)) = group.solve(request, parcel)? else { return Ok(OnGpus::Refused) };
        let whole = if system.neighbours.is_some() {
            analysis.solution.starting_from(Some(own), &analysis.partition)
        } else {
            own
        };
        x.copy_from_slice(&whole[..x.len()]);
        Ok(OnGpus::Solved(Box::new(Report {
            device: format!("{}, shared by {members} ranks", report.device),
            ..report
        })))
    }
}
