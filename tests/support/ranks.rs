//! Threads that stand for ranks, and a system spread over them.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::ThreadId;
use std::time::{Duration, Instant};

use krylith::{Communicator, Matrix, Neighbour, OwnedMatrix};

/// A hang fails the test.
const LONGEST_SILENCE: Duration = Duration::from_secs(300);

/// With its sender.
type Message = (usize, Vec<u8>);

pub struct Rank {
    pub rank: usize,
    node: usize,
    outboxes: Arc<Vec<Sender<Message>>>,
    inbox: Receiver<Message>,
    caller: Option<ThreadId>,
    last_heard: Instant,
    /// The messages and the bytes that it has sent.
    pub traffic: Arc<[AtomicUsize; 2]>,
}

impl Communicator for Rank {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.outboxes.len()
    }

    fn node(&self) -> usize {
        self.node
    }

    fn send(&mut self, to: usize, message: Vec<u8>) -> io::Result<()> {
        assert_eq!(self.caller, Some(std::thread::current().id()));
        self.traffic.iter().zip([1, message.len()]).for_each(|(count, more)| _ = count.fetch_add(more, Relaxed));
        self.outboxes[to].send((self.rank, message)).map_err(io::Error::other)
    }

    fn try_receive(&mut self) -> io::Result<Option<(usize, Vec<u8>)>> {
        assert_eq!(self.caller, Some(std::thread::current().id()));
        // A short wait leaves the cores to the other threads.
        let arrival = self.inbox.recv_timeout(Duration::from_millis(20)).ok();
        self.last_heard = if arrival.is_some() { Instant::now() } else { self.last_heard };
        if self.last_heard.elapsed() > LONGEST_SILENCE { Err(io::Error::other("it hangs")) } else { Ok(arrival) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Runs `work` on each of `count` ranks, which lie on `nodes` nodes in turn.
pub fn on_ranks<R: Send>(count: usize, nodes: usize, work: impl Fn(Rank) -> R + Sync) -> Vec<R> {
    let (outboxes, inboxes): (Vec<_>, Vec<_>) = (0..count).map(|_| channel()).unzip();
    let (outboxes, work) = (&Arc::new(outboxes), &work);
    std::thread::scope(|scope| {
        let start = |(rank, inbox)| {
            scope.spawn(move || {
                let (outboxes, caller) = (Arc::clone(outboxes), Some(std::thread::current().id()));
                work(Rank {
                    rank,
                    node: rank % nodes,
                    outboxes,
                    inbox,
                    caller,
                    last_heard: Instant::now(),
                    traffic: Arc::default(),
                })
            })
        };
        Vec::from_iter(inboxes.into_iter().enumerate().map(start))
            .into_iter()
            .map(|rank| rank.join().unwrap())
            .collect()
    })
}

/// The owner of each of `cells`, in consecutive ranges.
pub fn in_ranges(cells: usize, ranks: usize) -> Vec<usize> {
    (0..cells).map(|cell| cell * ranks / cells).collect()
}

/// One rank's rows, in both forms.
pub struct Part {
    /// Its own cells and then its ghosts, as the whole matrix numbers them.
    pub cells: Vec<usize>,
    pub owned: usize,
    /// The global number of its first cell.
    pub first: usize,
    /// Their columns rise.
    pub local: OwnedMatrix,
    pub global: OwnedMatrix,
    pub lists: BTreeMap<usize, [Vec<u32>; 2]>,
}

impl Part {
    pub fn all(matrix: &OwnedMatrix, owners: &[usize], ranks: usize) -> Vec<Self> {
        let (mut own, area) = (vec![Vec::new(); ranks], matrix.block_size.pow(2));
        owners.iter().enumerate().for_each(|(cell, &owner)| own[owner].push(cell));
        let mut global = vec![0; owners.len()];
        own.iter().flatten().zip(0..).for_each(|(&cell, number)| global[cell] = number);
        let entries = |cell: usize| matrix.row_offsets[cell] as usize..matrix.row_offsets[cell + 1] as usize;
        let mut first = 0;
        let part = |(rank, own): (usize, &Vec<usize>)| {
            let named = own.iter().flat_map(|&cell| entries(cell)).map(|entry| matrix.columns[entry] as usize);
            let ghosts = std::collections::BTreeSet::from_iter(named.filter(|&cell| owners[cell] != rank));
            let cells = Vec::from_iter(own.iter().copied().chain(ghosts));
            let local = BTreeMap::from_iter(cells.iter().copied().zip(0..));
            let rows = |number: &dyn Fn(usize) -> u32| {
                let block =
                    |entry: usize| (number(matrix.columns[entry] as usize), &matrix.values[entry * area..][..area]);
                let mut rows = Vec::from_iter(own.iter().map(|&cell| Vec::from_iter(entries(cell).map(block))));
                rows.iter_mut().for_each(|row| row.sort_by_key(|block| block.0));
                let mut own = OwnedMatrix { row_offsets: vec![0], columns: Vec::new(), values: Vec::new(), ..*matrix };
                for row in rows {
                    own.columns.extend(row.iter().map(|block| block.0));
                    own.values.extend(row.iter().flat_map(|block| block.1));
                    own.row_offsets.push(own.columns.len() as u32);
                }
                own
            };
            let (local, global, owned) = (rows(&|cell| local[&cell]), rows(&|cell| global[cell]), own.len());
            first += owned;
            Self { cells, owned, first: first - owned, local, global, lists: BTreeMap::new() }
        };
        let mut parts = Vec::from_iter(own.iter().enumerate().map(part));
        for rank in 0..ranks {
            for (ghost, cell) in parts[rank].cells.clone().into_iter().enumerate().skip(parts[rank].owned) {
                let owner = &mut parts[owners[cell]];
                owner.lists.entry(rank).or_default()[0].push(global[cell] - owner.first as u32);
                parts[rank].lists.entry(owners[cell]).or_default()[1].push(ghost as u32);
            }
        }
        parts
    }

    pub fn matrix(&self, is_local: bool) -> Matrix<'_> {
        if is_local { &self.local } else { &self.global }.view().unwrap()
    }

    pub fn neighbours(&self) -> Vec<Neighbour<'_>> {
        self.lists.iter().map(|(&rank, [send, receive])| Neighbour::new(rank, send, receive)).collect()
    }

    /// Its name for a cell of the whole matrix, if that is its own.
    pub fn own_cell(&self, cell: u32, is_local: bool) -> Option<u32> {
        let at = self.cells[..self.owned].binary_search(&(cell as usize)).ok()?;
        Some((if is_local { at } else { self.first + at }) as u32)
    }

    /// Its own rows of a whole vector, and the ghosts if asked for.
    pub fn of(&self, vector: &[f64], with_ghosts: bool) -> Vec<f64> {
        let (size, cells) = (self.local.block_size, if with_ghosts { &self.cells } else { &self.cells[..self.owned] });
        cells.iter().flat_map(|&cell| &vector[cell * size..][..size]).copied().collect()
    }

    /// The whole vector, from each part's own rows.
    pub fn joined<'a>(parts: &[Self], vectors: impl IntoIterator<Item = &'a Vec<f64>>) -> Vec<f64> {
        let size = parts[0].local.block_size;
        let mut whole = vec![f64::NAN; parts.iter().map(|part| part.owned * size).sum()];
        for (part, vector) in parts.iter().zip(vectors) {
            for (&cell, values) in part.cells[..part.owned].iter().zip(vector.chunks_exact(size)) {
                whole[cell * size..][..size].copy_from_slice(values);
            }
        }
        whole
    }
}
