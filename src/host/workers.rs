//! The host's threads.
//!
//! Work is cut into jobs by the size of the data alone, and results come back in job order, so no
//! result depends on the number of threads.

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rayon::prelude::*;

use super::cores::Cores;
use super::crew;
use super::memory::zeros;
use super::process::Process;
use crate::model::InputError;

/// Scalars in one thread's share of a vector.
pub(crate) const VECTOR_JOB: usize = 6_144;

#[derive(Clone)]
pub(crate) enum Workers {
    /// The calling thread alone.
    Serial,
    /// Rayon's global pool.
    Shared,
    Own(Arc<rayon::ThreadPool>),
}

impl Workers {
    pub fn new(threads: Option<usize>) -> Result<Self, InputError> {
        static FIRST_USER: OnceLock<Process> = OnceLock::new();
        match threads {
            // The shared pool may have been started before a fork.
            None if FIRST_USER.get_or_init(Process::current).is_an_ancestor() => Ok(Self::Serial),
            None => Ok(Self::Shared),
            Some(count) => Self::own(count, None),
        }
    }

    /// `cores` are where the threads may run, if not where this one may.
    pub fn own(count: usize, cores: Option<Cores>) -> Result<Self, InputError> {
        if count <= 1 {
            return Ok(Self::Serial);
        }
        let builder = rayon::ThreadPoolBuilder::new().num_threads(count);
        let pool = builder.start_handler(move |_| cores.iter().for_each(Cores::move_here)).build();
        pool.map(|pool| Self::Own(Arc::new(pool)))
            .map_err(|cause| InputError::Option(format!("cannot start {count} threads: {cause}")))
    }

    pub fn count(&self) -> usize {
        match self {
            Self::Serial => 1,
            Self::Shared => rayon::current_num_threads(),
            Self::Own(pool) => pool.current_num_threads(),
        }
    }

    /// Runs `work` on one of the threads. A `map` inside it then costs no hand-over.
    fn enter<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        match self {
            Self::Serial => work(),
            Self::Shared => rayon::scope(|_| work()),
            Self::Own(pool) => pool.install(work),
        }
    }

    /// Runs a whole step on this thread, and keeps the others awake for it.
    #[cfg(not(target_family = "wasm"))]
    pub fn drive<R>(&self, work: impl FnOnce() -> R) -> R {
        match self {
            Self::Serial => work(),
            Self::Shared => crew::lead(None, work),
            Self::Own(pool) => crew::lead(Some(pool), work),
        }
    }

    /// Runs `here` on this thread, so that it need not be `Send`, and `elsewhere` beside it.
    pub fn join<A, B: Send>(&self, here: impl FnOnce() -> A, elsewhere: impl FnOnce() -> B + Send) -> (A, B) {
        fn both<'a, A, B: Send>(
            here: impl FnOnce() -> A,
            elsewhere: impl FnOnce() -> B + Send + 'a,
            other: &'a mut Option<B>,
        ) -> impl FnOnce(&rayon::Scope<'a>) -> A {
            |scope| {
                scope.spawn(|_| *other = Some(elsewhere()));
                here()
            }
        }
        let mut other = None;
        let own = match self {
            Self::Serial => return (here(), elsewhere()),
            Self::Shared => rayon::in_place_scope(both(here, elsewhere, &mut other)),
            Self::Own(pool) => pool.in_place_scope(both(here, elsewhere, &mut other)),
        };
        (own, other.expect("a scope waits for its work"))
    }

    pub fn map<J: Send, R: Send>(&self, jobs: impl IntoIterator<Item = J>, work: impl Fn(J) -> R + Sync) -> Vec<R> {
        let slots: Vec<_> = jobs.into_iter().map(|job| Mutex::new((Some(job), None))).collect();
        self.run(slots.len(), &|index| {
            let mut slot = slots[index].lock().unwrap_or_else(PoisonError::into_inner);
            slot.1 = slot.0.take().map(&work);
        });
        slots.into_iter().filter_map(|slot| slot.into_inner().ok()?.1).collect()
    }

    pub fn copy<T: Copy + Send + Sync>(&self, from: &[T], to: &mut [T]) {
        self.map(from.chunks(VECTOR_JOB).zip(to.chunks_mut(VECTOR_JOB)), |(from, to)| to.copy_from_slice(from));
    }

    /// `parts`, one after another. Touching new memory is most of the cost, so the threads share it.
    pub fn concat<T: bytemuck::Zeroable + Copy + Send + Sync>(&self, parts: &[&[T]]) -> Vec<T> {
        let length = |parts: &[&[T]]| parts.iter().map(|part| part.len()).sum::<usize>();
        let mut all = zeros(length(parts));
        let mut rest = &mut all[..];
        let jobs =
            parts.chunks(parts.len().div_ceil(64).max(1)).map(|parts| (parts, take_front(&mut rest, length(parts))));
        self.map(jobs, |(parts, mut out)| {
            parts.iter().for_each(|part| take_front(&mut out, part.len()).copy_from_slice(part))
        });
        all
    }

    /// Not generic, so that rayon is compiled once and not for each kernel and block size.
    fn run(&self, jobs: usize, work: &(dyn Fn(usize) + Sync)) {
        if jobs <= 1 || matches!(self, Self::Serial) {
            (0..jobs).for_each(work);
        } else if !crew::try_run(jobs, work) {
            self.enter(|| (0..jobs).into_par_iter().for_each(work));
        }
    }
}

/// `range` in pieces of `size`, the last one shorter.
pub(crate) fn pieces(range: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    range.clone().step_by(size).map(move |start| start..range.end.min(start + size))
}

/// Takes the first `length` items off `rest`, to hand uneven parts of one slice to several jobs.
pub(crate) fn take_front<'a, T>(rest: &mut &'a mut [T], length: usize) -> &'a mut [T] {
    let (front, back) = std::mem::take(rest).split_at_mut(length);
    *rest = back;
    front
}

#[cfg(test)]
mod tests {
    use super::Workers;

    #[test]
    fn each_job_runs_once_and_a_panic_reaches_the_leader() {
        let workers = Workers::new(Some(5)).unwrap();
        let rounds = || {
            for jobs in (0..2000).map(|round| round % 40) {
                let nested = workers.map(0..jobs, |job| workers.map(0..job % 3, |_| job).len() + job);
                assert!(nested.into_iter().eq((0..jobs).map(|job| job % 3 + job)));
            }
        };
        let failing = || workers.drive(|| workers.map(0..64, |job| assert!(job != 40, "job {job}")));
        let panic = std::panic::catch_unwind(std::panic::AssertUnwindSafe(failing)).unwrap_err();
        assert_eq!(panic.downcast_ref::<String>().unwrap(), "job 40");
        std::thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(|| workers.drive(rounds))));
    }
}
