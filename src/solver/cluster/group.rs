//! One rank's part in a group. It copies its numbers into shared memory, and sleeps while the driver solves.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::driving::{Arrays, Driver, Notice, Parcel, Places};
use super::merging::{Grouping, Moves, Rows};
use super::seating::{Node, Seating};
use crate::comm::{Ranks, Waiting};
use crate::host::{Cores, SharedNumbers, Workers};
use crate::matrix::wells::OwnedWell;
use crate::matrix::{Pattern, Values};
use crate::model::{DeviceError, Error, Options, Report, Result, Reuse};
use crate::solver::analysis::Analysis;
use crate::solver::checks::check_preconditioning;
use crate::solver::step::{Kept, Request};

pub(super) struct Group {
    /// That of the analysis which it was formed for.
    pub pattern: Arc<Pattern>,
    ranks: Ranks,
    pub size: usize,
    driver_rank: usize,
    /// In the new numbering.
    first_cell: usize,
    moves: Vec<Moves>,
    /// A rank with no rows has none.
    memory: Option<SharedNumbers>,
    places: Places,
    driver: Option<Driver>,
}

/// What a member tells the driver when the group forms.
#[derive(Serialize, Deserialize)]
struct Application {
    rows: Vec<Rows>,
    threads: f64,
    cores: Cores,
}

impl Group {
    /// A rank that drove the `old` group keeps its GPU open.
    pub fn new(
        analysis: &Analysis,
        seating: &Seating,
        node: &Node,
        options: &Options,
        old: Option<Self>,
    ) -> Result<Self> {
        let (partition, ranks) = (&analysis.partition, analysis.partition.ranks());
        let grouping = Grouping::new(&seating.seats, &ranks.concat(vec![partition.cells.owned]));
        let (own, driver_rank) = (ranks.own(), grouping.drivers[ranks.own()]);
        let structures = [&analysis.matrix].into_iter().chain(&analysis.preconditioner_matrix);
        let (moves, rows) = structures.map(|structure| Moves::new(structure, partition, &grouping)).unzip();
        let threads = options.threads.map_or(node.share, |threads| threads as f64);
        let application = Application { rows, threads, cores: node.cores.clone() };
        let (members, devices) = (
            grouping.ranks_where(|_, driver| driver == driver_rank),
            old.and_then(|old| old.driver).map(|old| old.kept.devices),
        );
        let mut group = Self {
            pattern: Arc::clone(&analysis.matrix.pattern),
            ranks: ranks.clone(),
            size: members.len(),
            driver_rank,
            first_cell: grouping.firsts[own],
            moves,
            memory: None,
            places: Places(Default::default()),
            driver: None,
        };
        if own == driver_rank {
            let mut devices = devices.unwrap_or_default();
            devices.assigned_gpu.clone_from(&seating.seats[own].choice);
            let ranks = ranks.subset(&grouping.ranks_where(|rank, driver| rank == driver));
            group.lead(Kept { ranks, devices, analysis: None }, members, application)?;
        } else {
            group.join(&application)?;
        }
        Ok(group)
    }

    fn lead(&mut self, kept: Kept, members: Vec<usize>, own: Application) -> Result<()> {
        let (ranks, size, matrices, mut own) = (&self.ranks, self.pattern.block_size, own.rows.len(), Some(own));
        let receive =
            |&rank: &usize| own.take_if(|_| rank == ranks.own()).unwrap_or_else(|| ranks.receive(rank, Waiting::Awake));
        let applications = Vec::from_iter(members.iter().map(receive));
        let lengths = |Application { rows, .. }: &Application| {
            let (values, vector) = (
                |at: usize| rows.get(at).map_or(0, |rows| rows.columns.len() * size * size),
                (rows[0].offsets.len() - 1) * size,
            );
            [values(0), values(1), vector, vector, vector, vector]
        };
        let (places, whole) = Places::of(&Vec::from_iter(applications.iter().map(lengths)));
        let (memory, path) = SharedNumbers::create(whole.0[5].end).map_err(not_shared)?;
        for (&rank, places) in members.iter().zip(places) {
            if rank == ranks.own() { self.places = places } else { ranks.send(rank, &(&path, places)) }
        }
        let here = applications.iter().filter(|member| member.rows[0].offsets.len() > 1);
        let threads = here.clone().map(|member| member.threads).sum::<f64>().round() as usize;
        let workers = Workers::own(threads, Some(Cores::union(here.map(|member| &member.cores))))?;
        let rows = (0..matrices).map(|at| Rows::stacked(applications.iter().map(|member| &member.rows[at]))).collect();
        ranks.wait_for_errors();
        SharedNumbers::withdraw(&path);
        (self.memory, self.driver) = (Some(memory), Some(Driver { kept, workers, members, rows, places: whole }));
        Ok(())
    }

    fn join(&mut self, application: &Application) -> Result<()> {
        self.ranks.send(self.driver_rank, application);
        let (path, places): (PathBuf, Places) = self.ranks.receive(self.driver_rank, Waiting::Asleep);
        if self.pattern.rows() > 0 {
            (self.memory, self.places) = (Some(SharedNumbers::open(&path).map_err(not_shared)?), places);
        }
        self.ranks.wait_for_errors();
        Ok(())
    }

    fn arrays(&mut self) -> Arrays<'_> {
        self.places.arrays(self.memory.as_mut().map_or(&mut [], SharedNumbers::numbers))
    }

    /// Copies the step's numbers for the driver.
    pub fn pack(
        &mut self,
        analysis: &Analysis,
        Request { system, rhs, workers, reuse, .. }: Request,
        guess: &[f64],
    ) -> Result<Parcel> {
        let mut wells = OwnedWell::of_own_cells(system.wells, &analysis.matrix.naming, self.pattern.block_size)?;
        wells.iter_mut().flat_map(|well| &mut well.cells).for_each(|cell| *cell += self.first_cell as i64);
        let arrays = self.places.arrays(self.memory.as_mut().map_or(&mut [], SharedNumbers::numbers));
        let structures = [&analysis.matrix].into_iter().chain(&analysis.preconditioner_matrix);
        let matrices = structures.zip([system.matrix].into_iter().chain(system.preconditioner_matrix));
        for (at, ((structure, matrix), out)) in matrices.zip(arrays.values).enumerate() {
            if reuse < Reuse::Everything {
                self.moves[at].copy(&Values::new(structure, &matrix, workers, &analysis.spare[at]), out, workers);
            }
        }
        arrays.rhs.copy_from_slice(rhs);
        system.weights.iter().for_each(|weights| arrays.weights.copy_from_slice(weights));
        if system.from_guess {
            arrays.x.copy_from_slice(&guess[..rhs.len()]);
        }
        Ok(Parcel { wells, has_monitor: system.monitor.is_some(), has_viewer: system.viewer.is_some() })
    }

    /// The report and the own rows of the solution, unless the driver has refused the input.
    pub fn solve(&mut self, request: Request, parcel: Parcel) -> Result<Option<(Report, &[f64])>> {
        let report = match (&mut self.driver, &mut self.memory) {
            (Some(driver), Some(memory)) => {
                let report = match driver.step(&self.ranks, request, (parcel, memory.numbers())) {
                    Err(Error::Input(_)) => None,
                    other => Some(Box::new(other?)),
                };
                let notice = Notice::Done(report.clone());
                driver.others(&self.ranks).for_each(|rank| self.ranks.send(rank, &notice));
                report
            }
            _ => self.follow(request, &parcel),
        };
        Ok(report.map(|report| (*report, &*self.arrays().x)))
    }

    fn follow(&mut self, Request { system, .. }: Request, parcel: &Parcel) -> Option<Box<Report>> {
        self.ranks.send(self.driver_rank, parcel);
        loop {
            let goes_on = match self.ranks.receive(self.driver_rank, Waiting::Asleep) {
                Notice::Progress(progress) => system.monitor.is_none_or(|monitor| monitor(progress).is_continue()),
                Notice::Iterate => {
                    system.viewer.iter().for_each(|viewer| viewer(self.arrays().iterate));
                    true
                }
                Notice::Done(report) => return report,
            };
            self.ranks.send(self.driver_rank, &goes_on);
        }
    }

    pub fn precondition(&mut self, r: &[f64], z: &mut [f64]) -> Result<()> {
        check_preconditioning(self.pattern.unknowns(), r, z)?;
        self.arrays().rhs.copy_from_slice(r);
        self.ranks.wait_for_errors();
        if let (Some(driver), Some(memory)) = (&mut self.driver, &mut self.memory) {
            let Arrays { rhs, x, .. } = driver.places.arrays(memory.numbers());
            driver.kept.precondition(rhs, x)?;
            driver.others(&self.ranks).for_each(|rank| self.ranks.send(rank, &()));
        } else {
            self.ranks.receive::<()>(self.driver_rank, Waiting::Asleep);
        }
        z.copy_from_slice(self.arrays().x);
        Ok(())
    }
}

fn not_shared(cause: std::io::Error) -> Error {
    match cause.kind() {
        std::io::ErrorKind::OutOfMemory => Error::OutOfMemory { rank: None },
        _ => DeviceError::Unavailable(format!("the ranks of a node cannot share memory: {cause}")).into(),
    }
}
