//! One rank's part in a group. It copies its numbers into shared memory, and sleeps while the driver solves.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::driving::{Arrays, GroupDriver, Notice, Parcel, Places};
use super::merging::{Grouping, Moves, Rows};
use super::seating::{Node, Seating};
use crate::comm::{Ranks, Waiting};
use crate::host::{Bell, Cores, Key, SharedNumbers, Workers, headroom};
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
    /// This rank's place among those.
    member: usize,
    driver_rank: usize,
    /// In the new numbering.
    first_cell: usize,
    moves: Vec<Moves>,
    /// A rank with no rows has none.
    memory: Option<SharedNumbers>,
    places: Places,
    /// The memory holds the last step's matrices.
    has_values: bool,
    driver: Option<GroupDriver>,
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
            member: members.partition_point(|&rank| rank < own),
            driver_rank,
            first_cell: grouping.firsts[own],
            moves,
            memory: None,
            places: Places(Default::default()),
            has_values: false,
            driver: None,
        };
        let blocks = ranks
            .concat(vec![application.rows.iter().map(|rows| rows.columns.len() + rows.offsets.len()).sum::<usize>()]);
        if own == driver_rank {
            let _headroom = headroom(48 * members.iter().map(|&rank| blocks[rank]).sum::<usize>());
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
        let (ranks, size, matrices) = (&self.ranks, self.pattern.block_size, own.rows.len());
        let applications = ranks.receive_from_each(&members, own);
        let lengths = |Application { rows, .. }: &Application| {
            let (values, vector) = (
                |at: usize| rows.get(at).map_or(0, |rows| rows.columns.len() * size * size),
                (rows[0].offsets.len() - 1) * size,
            );
            [values(0), values(1), vector, vector, vector, vector]
        };
        let (places, whole) = Places::of(&Vec::from_iter(applications.iter().map(lengths)));
        let (memory, key) = SharedNumbers::create(whole.end(), members.len()).map_err(not_shared)?;
        for (&rank, places) in members.iter().zip(places) {
            if rank == ranks.own() { self.places = places } else { ranks.send(rank, &(&key, places)) }
        }
        let here = applications.iter().filter(|member| member.rows[0].offsets.len() > 1);
        let threads = here.clone().map(|member| member.threads).sum::<f64>().round() as usize;
        let workers = Workers::own(threads, Some(Cores::union(here.map(|member| &member.cores))))?;
        let rows = (0..matrices).map(|at| Rows::stacked(applications.iter().map(|member| &member.rows[at]))).collect();
        ranks.wait_for_errors();
        SharedNumbers::withdraw(key);
        (self.memory, self.driver) = (Some(memory), Some(GroupDriver { kept, workers, members, rows, places: whole }));
        Ok(())
    }

    fn join(&mut self, application: &Application) -> Result<()> {
        self.ranks.send(self.driver_rank, application);
        let (key, places): (Key, Places) = self.ranks.receive(self.driver_rank, Waiting::Asleep);
        if self.pattern.rows() > 0 {
            (self.memory, self.places) = (Some(SharedNumbers::open(&key).map_err(not_shared)?), places);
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
            if reuse < Reuse::Everything || !self.has_values {
                self.moves[at].copy(&Values::new(structure, &matrix, workers, &analysis.spare[at]), out, workers);
            }
        }
        self.has_values = true;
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
            (Some(driver), Some(memory)) => driver.step(&self.ranks, request, parcel, memory.parts())?,
            _ => self.follow(request, &parcel),
        };
        Ok(report.map(|report| (report, &*self.arrays().x)))
    }

    fn follow(&mut self, Request { system, .. }: Request, parcel: &Parcel) -> Option<Report> {
        let (bells, memory) = self.memory.as_mut().map_or((&[][..], &mut [][..]), SharedNumbers::parts);
        let (ranks, bell, iterate) = (&self.ranks, bells.get(self.member), &*self.places.arrays(memory).iterate);
        let mut answer = None;
        loop {
            let ring = bell.map(Bell::next_ring);
            answer.map_or_else(
                || ranks.send(self.driver_rank, parcel),
                |goes_on: bool| ranks.send(self.driver_rank, &goes_on),
            );
            ranks.flush();
            let waiting = ring.as_ref().map_or(Waiting::Asleep, |ring| Waiting::For(ring));
            let notice: Notice = Cores::stay_during(|| ranks.receive(self.driver_rank, waiting));
            answer = Some(notice.pass_on(&system, iterate));
            if let Some(end) = notice.end {
                return end;
            }
        }
    }

    pub fn precondition(&mut self, r: &[f64], z: &mut [f64]) -> Result<()> {
        check_preconditioning(self.pattern.unknowns(), r, z)?;
        self.arrays().rhs.copy_from_slice(r);
        self.ranks.wait_for_errors();
        if let (Some(driver), Some(memory)) = (&mut self.driver, &mut self.memory) {
            let Arrays { rhs, x, .. } = driver.places.arrays(memory.numbers());
            driver.kept.precondition(rhs, x)?;
            driver
                .members
                .iter()
                .filter(|&&rank| rank != self.driver_rank)
                .for_each(|&rank| self.ranks.send(rank, &()));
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
