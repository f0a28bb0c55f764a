//! The host's threads.
//!
//! Work is cut into jobs by the size of the data alone, and results come back in job order, so no
//! result depends on the number of threads.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;

use crate::InputError;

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
        match threads {
            None => Ok(Self::Shared),
            Some(1) => Ok(Self::Serial),
            Some(count) => rayon::ThreadPoolBuilder::new()
                .num_threads(count)
                .build()
                .map(|pool| Self::Own(Arc::new(pool)))
                .map_err(|cause| InputError::Option(format!("cannot start {count} threads: {cause}"))),
        }
    }

    pub fn count(&self) -> usize {
        match self {
            Self::Serial => 1,
            Self::Shared => rayon::current_num_threads(),
            Self::Own(pool) => pool.current_num_threads(),
        }
    }

    /// Runs `work` on one of the threads. A `map` inside it then costs no hand-over.
    pub fn enter<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        match self {
            Self::Serial => work(),
            Self::Shared => rayon::scope(|_| work()),
            Self::Own(pool) => pool.install(work),
        }
    }

    pub fn map<J: Send, R: Send>(&self, jobs: impl IntoIterator<Item = J>, work: impl Fn(J) -> R + Sync) -> Vec<R> {
        let slots: Vec<_> = jobs.into_iter().map(|job| Mutex::new((Some(job), None))).collect();
        self.run(slots.len(), &|index| {
            let mut slot = slots[index].lock().unwrap_or_else(PoisonError::into_inner);
            slot.1 = slot.0.take().map(&work);
        });
        slots.into_iter().filter_map(|slot| slot.into_inner().ok()?.1).collect()
    }

    /// Not generic, so that rayon is compiled once and not for each kernel and block size.
    fn run(&self, jobs: usize, work: &(dyn Fn(usize) + Sync)) {
        if jobs <= 1 || matches!(self, Self::Serial) {
            (0..jobs).for_each(work);
        } else {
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
