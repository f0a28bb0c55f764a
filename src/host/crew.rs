//! The pool's threads, kept awake for one step.
//!
//! A step's jobs come in bursts of a few microseconds. Waking a thread takes longer than that, and
//! so does stealing by halves. Here each thread starts on the same share of every burst, which also
//! keeps that share in its cache, and then helps the others. Nobody waits for a thread that is absent.

use std::any::Any;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockWriteGuard};
use std::time::{Duration, Instant};

use rayon::ThreadPool;

/// After so long without a job a thread goes back to the pool.
const LONGEST_GAP: Duration = Duration::from_millis(2);
/// Looks between two offers of the core to others.
const SPINS: usize = 256;

thread_local! {
    /// The crew that this thread leads, unless it is in the middle of a burst.
    static LED: Cell<Option<Arc<Crew>>> = const { Cell::new(None) };
    static IS_LEADING: Cell<bool> = const { Cell::new(false) };
}

/// On a cache line of its own.
#[repr(align(128))]
struct Counter(AtomicUsize);

struct Crew {
    /// Without one, that which rayon takes by itself.
    pool: Option<Arc<ThreadPool>>,
    /// The share of the leader. From outside the pool, it stands in for the first thread.
    leader: usize,
    /// Counts the bursts.
    announced: Counter,
    /// A thread holds it for reading while it works.
    burst: RwLock<Option<&'static Burst<'static>>>,
    is_present: Vec<AtomicBool>,
    needs_calling: AtomicBool,
    is_dismissed: AtomicBool,
}

struct Burst<'a> {
    jobs: usize,
    work: &'a (dyn Fn(usize) + Sync),
    /// The next job of each share.
    next: Vec<Counter>,
    /// All are kept until the burst is over, because dropping one may panic again.
    panics: Mutex<Vec<Box<dyn Any + Send>>>,
}

/// Runs `step` on this thread, with a crew from `pool`.
pub(super) fn lead<R>(pool: Option<&Arc<ThreadPool>>, step: impl FnOnce() -> R) -> R {
    let threads = pool.map_or_else(rayon::current_num_threads, |pool| pool.current_num_threads());
    let leader = pool.map_or_else(rayon::current_thread_index, |pool| pool.current_thread_index()).unwrap_or(0);
    let crew = Arc::new(Crew {
        pool: pool.cloned(),
        leader,
        announced: Counter(0.into()),
        burst: RwLock::default(),
        is_present: (0..threads).map(|thread| (thread == leader).into()).collect(),
        needs_calling: true.into(),
        is_dismissed: false.into(),
    });
    crew.call();
    let outer = (LED.replace(Some(Arc::clone(&crew))), IS_LEADING.replace(true));
    let result = catch_unwind(AssertUnwindSafe(step));
    crew.is_dismissed.store(true, Relaxed);
    LED.set(outer.0);
    IS_LEADING.set(outer.1);
    result.unwrap_or_else(|panic| resume_unwind(panic))
}

/// Runs the jobs, if this thread leads a crew that is free.
pub(super) fn try_run(jobs: usize, work: &(dyn Fn(usize) + Sync)) -> bool {
    let Some(crew) = LED.take() else { return false };
    let shares = crew.is_present.len();
    let next = (0..shares).map(|share| Counter((share * jobs / shares).into())).collect();
    let burst = Burst { jobs, work, next, panics: Mutex::default() };
    crew.call();
    // SAFETY: other threads reach the burst only through the lock, and it is taken out again below,
    // under that lock, before it goes out of scope. Nothing in between unwinds: `take_jobs` catches.
    *crew.exclusive() = Some(unsafe { std::mem::transmute::<&Burst, &'static Burst<'static>>(&burst) });
    crew.announced.0.fetch_add(1, Relaxed);
    burst.take_jobs(crew.leader);
    *crew.exclusive() = None;
    LED.set(Some(crew));
    if let Some(panic) = burst.panics.into_inner().unwrap_or_else(PoisonError::into_inner).into_iter().next() {
        resume_unwind(panic);
    }
    true
}

impl Burst<'_> {
    fn take_jobs(&self, own: usize) {
        let shares = self.next.len();
        let take_all = || {
            for share in (own..own + shares).map(|share| share % shares) {
                let (next, end) = (&self.next[share].0, (share + 1) * self.jobs / shares);
                while let Ok(job) = next.fetch_update(Relaxed, Relaxed, |job| (job < end).then_some(job + 1)) {
                    (self.work)(job);
                }
            }
        };
        if let Err(panic) = catch_unwind(AssertUnwindSafe(take_all)) {
            self.panics.lock().unwrap_or_else(PoisonError::into_inner).push(panic);
        }
    }
}

impl Crew {
    fn call(self: &Arc<Self>) {
        if self.needs_calling.swap(false, Relaxed) {
            let crew = Arc::clone(self);
            let serve = move |thread: rayon::BroadcastContext| crew.serve(thread.index());
            match &self.pool {
                Some(pool) => pool.spawn_broadcast(serve),
                None => rayon::spawn_broadcast(serve),
            }
        }
    }

    /// Waits for those at work without sleeping, which would take longer than their jobs.
    fn exclusive(&self) -> RwLockWriteGuard<'_, Option<&'static Burst<'static>>> {
        loop {
            if let Some(guard) = spin(|| self.burst.try_write().ok()) {
                return guard;
            }
            std::thread::yield_now();
        }
    }

    /// Between bursts it takes the pool's other jobs, anyone's.
    fn serve(&self, thread: usize) {
        if IS_LEADING.get() || self.is_present[thread].swap(true, Relaxed) {
            return;
        }
        let (mut seen, mut last_job) = (0, Instant::now());
        while !self.is_dismissed.load(Relaxed) && last_job.elapsed() < LONGEST_GAP {
            let new_burst = || {
                let announced = self.announced.0.load(Relaxed);
                (announced != seen).then(|| Some((announced, self.burst.try_read().ok()?)))?
            };
            if let Some((announced, burst)) = spin(new_burst) {
                burst.iter().for_each(|burst| burst.take_jobs(thread));
                seen = announced;
            } else if rayon::yield_now() != Some(rayon::Yield::Executed) {
                std::thread::yield_now();
                continue;
            }
            last_job = Instant::now();
        }
        self.is_present[thread].store(false, Relaxed);
        self.needs_calling.store(true, Relaxed);
    }
}

fn spin<T>(mut look: impl FnMut() -> Option<T>) -> Option<T> {
    (0..SPINS).find_map(|_| {
        std::hint::spin_loop();
        look()
    })
}
