//! The cores that a process may use, and its share of them among the ranks of its node.

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(crate) struct Cores {
    allowed: Vec<usize>,
    /// Fewer than those, under a container's quota.
    usable: usize,
}

impl Cores {
    pub fn of_this_thread() -> Self {
        let usable = std::thread::available_parallelism().map_or(1, usize::from);
        Self { allowed: affinity().unwrap_or_else(|| (0..usable).collect()), usable }
    }

    /// Each core is divided among those of `node` that may use it. These are among them.
    pub fn share(&self, node: &[&Self]) -> f64 {
        let users = |core: &usize| node.iter().filter(|other| other.allowed.binary_search(core).is_ok()).count();
        let cores: f64 = self.allowed.iter().map(|core| 1.0 / users(core) as f64).sum();
        if self.usable < self.allowed.len() { cores.min(self.usable as f64 / node.len() as f64) } else { cores }
    }

    pub fn union<'a>(all: impl Iterator<Item = &'a Self>) -> Self {
        let allowed = std::collections::BTreeSet::from_iter(all.flat_map(|cores| cores.allowed.iter().copied()));
        Self { usable: allowed.len(), allowed: Vec::from_iter(allowed) }
    }

    /// Keeps this thread on its core during `sleep`. Ranks that wake while the cores are still busy would otherwise
    /// crowd onto a few, and take milliseconds to spread again.
    pub fn stay_during<R>(sleep: impl FnOnce() -> R) -> R {
        struct Restore(Cores);
        impl Drop for Restore {
            fn drop(&mut self) {
                self.0.move_here();
            }
        }
        let _restore = current().zip(affinity()).map(|(core, allowed)| {
            Self { allowed: vec![core], usable: 1 }.move_here();
            Restore(Self { usable: allowed.len(), allowed })
        });
        sleep()
    }

    /// Lets this thread run on them, whichever core its process was bound to. A refusal only costs time.
    pub(super) fn move_here(&self) {
        #[cfg(target_os = "linux")]
        // SAFETY: zeros are an empty set, the cores came from a set of the same type, and its size is passed.
        unsafe {
            let mut set: libc::cpu_set_t = std::mem::zeroed();
            self.allowed.iter().for_each(|&core| libc::CPU_SET(core, &mut set));
            libc::sched_setaffinity(0, size_of_val(&set), &set);
        }
    }
}

#[cfg(target_os = "linux")]
fn affinity() -> Option<Vec<usize>> {
    // SAFETY: zeros are an empty set, its size is passed, and only cores within it are looked up.
    unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        let is_known = libc::sched_getaffinity(0, size_of_val(&set), &mut set) == 0;
        is_known.then(|| (0..8 * size_of_val(&set)).filter(|&core| libc::CPU_ISSET(core, &set)).collect())
    }
}

#[cfg(not(target_os = "linux"))]
fn affinity() -> Option<Vec<usize>> {
    None
}

#[cfg(target_os = "linux")]
fn current() -> Option<usize> {
    // SAFETY: it has no conditions.
    usize::try_from(unsafe { libc::sched_getcpu() }).ok()
}

#[cfg(not(target_os = "linux"))]
fn current() -> Option<usize> {
    None
}

#[cfg(test)]
mod tests {
    use super::Cores;

    #[test]
    fn ranks_share_out_the_cores_of_their_node() {
        let on = |cores: std::ops::Range<usize>, usable| Cores { allowed: cores.collect(), usable };
        let (free, socket, bound, limited) = (on(0..16, 16), on(8..16, 8), on(0..1, 1), on(0..64, 8));
        assert_eq!(free.share(&[&free; 4]), 4.0);
        assert_eq!(socket.share(&[&bound, &socket, &socket]), 4.0);
        assert_eq!(bound.share(&[&bound, &socket]), 1.0);
        assert_eq!(limited.share(&[&limited; 4]), 2.0);
    }
}
