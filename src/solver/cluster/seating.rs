//! Which GPU each rank's rows go to, and which cores it has.

use pollster::block_on;
use serde::{Deserialize, Serialize};

use crate::comm::Ranks;
use crate::device::gpu::Adapter;
use crate::host::Cores;
use crate::model::{DeviceError, GpuFacts, Options};

/// The ranks that share this one's memory.
pub(super) struct Node {
    number: usize,
    ranks: Vec<usize>,
    pub cores: Cores,
    /// This rank's share of them.
    pub share: f64,
}

impl Node {
    pub fn new(ranks: &Ranks, number: usize) -> Self {
        let all = ranks.concat(vec![number]);
        let (here, cores) =
            (Vec::from_iter((0..all.len()).filter(|&rank| all[rank] == number)), Cores::of_this_thread());
        let others = here.iter().filter(|&&rank| rank != ranks.own());
        let others = ranks.deliver(others.map(|&rank| (rank, cores.clone())).collect());
        let share = cores.share(&Vec::from_iter(others.iter().map(|other| &other.1).chain([&cores])));
        Self { number, ranks: here, cores, share }
    }
}

/// One GPU.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Seat {
    node: usize,
    pub choice: Option<String>,
}

pub(super) struct Seating {
    /// That of each rank.
    pub seats: Vec<Seat>,
    pub gpus: usize,
    /// What holds of all of them.
    pub facts: GpuFacts,
}

impl Seating {
    /// A node's ranks go to its GPUs in consecutive runs, unless they name their own. Few processes load a driver.
    pub fn new(ranks: &Ranks, node: &Node, options: &Options) -> Result<Self, DeviceError> {
        let own = ranks.own();
        let choice = options.device.clone().or_else(|| {
            let offers = (node.ranks[0] == own).then(|| (node.number, block_on(Adapter::choices())));
            let (_, choices) = ranks.concat(Vec::from_iter(offers)).into_iter().find(|offer| offer.0 == node.number)?;
            choices[node.ranks.partition_point(|&rank| rank < own) * choices.len() / node.ranks.len()].clone()
        });
        let seats = ranks.concat(vec![Seat { node: node.number, choice }]);
        let find = || block_on(Adapter::find(seats[own].choice.as_deref())).map(|adapter| adapter.facts());
        let named = || find().map_err(|cause| DeviceError::OnRank { rank: own, cause: Box::new(cause) });
        let found = ranks.concat(Vec::from_iter((!seats[..own].contains(&seats[own])).then(named)));
        let found = found.into_iter().collect::<Result<Vec<_>, _>>()?;
        Ok(Self { seats, gpus: found.len(), facts: found.iter().fold(found[0], |all, &one| all.and(one)) })
    }
}
