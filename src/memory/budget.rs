//! One count of the bytes that a runtime has promised, shared by all its computations.

use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

use crate::types::{lock, unpoisoned};

/// How often a waiting computation looks for a cancellation.
const PATIENCE: Duration = Duration::from_millis(50);

pub(crate) struct Budget {
    limit: usize,
    counts: Mutex<Counts>,
    released: Condvar,
}

#[derive(Default)]
struct Counts {
    reserved: usize,
    /// The part of `reserved` that outlives its computation, so waiting for it is pointless.
    pinned: usize,
    /// The part that running computations hold while they ask for more, so waiting for it could deadlock.
    held: usize,
    peak: usize,
    waiters: usize,
}

/// Bytes that return to the budget when this is dropped.
pub(crate) struct Reservation {
    budget: Arc<Budget>,
    bytes: usize,
    term: Term,
}

/// How long a reservation lasts.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Term {
    Stage,
    #[cfg_attr(not(feature = "tables"), expect(dead_code, reason = "only tables run in rounds"))]
    Held,
    Pinned,
}

/// Half of the smaller of physical memory and the cgroup's limit.
pub(crate) fn default_limit() -> usize {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let physical = system.total_memory();
    let allowed = own_cgroup_limit().map_or(physical, |limit| limit.min(physical));
    usize::try_from(allowed / 2).unwrap_or(usize::MAX / 2)
}

/// The tightest limit on the cgroups of this process and their ancestors. Batch systems such as
/// Slurm put it on a nested group, where the root's files do not show it.
fn own_cgroup_limit() -> Option<u64> {
    let memberships = std::fs::read_to_string("/proc/self/cgroup").ok()?;
    let groups = memberships.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        match controllers {
            "" => Some(("/sys/fs/cgroup", group, "memory.max")),
            "memory" => Some(("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes")),
            _ => None,
        }
    });
    let files = groups.flat_map(|(mount, group, file)| {
        let ancestors = std::path::Path::new(group).ancestors();
        ancestors.map(move |group| std::path::Path::new(mount).join(group).join(file))
    });
    files.filter_map(|file| std::fs::read_to_string(file).ok()?.trim().parse().ok()).min()
}

impl Budget {
    pub(crate) fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, counts: Mutex::default(), released: Condvar::new() })
    }

    pub(crate) fn limit(&self) -> usize {
        self.limit
    }

    #[cfg(feature = "pictures")]
    pub(crate) fn reserved(&self) -> usize {
        self.counts().reserved
    }

    /// What a computation can count on once the others have ended.
    pub(crate) fn unpinned(&self) -> usize {
        self.limit.saturating_sub(self.counts().pinned)
    }

    /// The most that was reserved at once since the last call.
    pub(crate) fn take_peak(&self) -> usize {
        let counts = &mut *self.counts();
        std::mem::replace(&mut counts.peak, counts.reserved)
    }

    pub(crate) fn try_reserve(self: &Arc<Self>, bytes: usize) -> Option<Reservation> {
        self.reserve_unless(bytes, || true)
    }

    /// Waits for other computations to release `bytes`, until `give_up` says otherwise.
    pub(crate) fn reserve_unless(
        self: &Arc<Self>,
        bytes: usize,
        give_up: impl Fn() -> bool,
    ) -> Option<Reservation> {
        self.wait_for(bytes, |_| give_up())
    }

    /// As [`reserve_unless`](Self::reserve_unless), for a computation that may hold memory itself.
    #[cfg(feature = "tables")]
    pub(crate) fn reserve_unless_held(
        self: &Arc<Self>,
        bytes: usize,
        give_up: impl Fn() -> bool,
    ) -> Option<Reservation> {
        self.wait_for(bytes, |counts| {
            give_up() || bytes > self.limit.saturating_sub(counts.pinned + counts.held)
        })
    }

    fn wait_for(
        self: &Arc<Self>,
        bytes: usize,
        give_up: impl Fn(&Counts) -> bool,
    ) -> Option<Reservation> {
        let mut counts = self.counts();
        while bytes > self.limit.saturating_sub(counts.reserved) {
            if give_up(&counts) || bytes > self.limit.saturating_sub(counts.pinned) {
                return None;
            }
            counts.waiters += 1;
            counts = unpoisoned(self.released.wait_timeout(counts, PATIENCE)).0;
            counts.waiters -= 1;
        }
        Some(self.grant(&mut counts, bytes))
    }

    /// What no computation holds from stage to stage.
    #[cfg(feature = "tables")]
    pub(crate) fn unheld(&self) -> usize {
        let counts = self.counts();
        self.limit.saturating_sub(counts.pinned + counts.held)
    }

    /// Counts `bytes` even past the limit.
    pub(crate) fn overdraw(self: &Arc<Self>, bytes: usize) -> Reservation {
        self.grant(&mut self.counts(), bytes)
    }

    fn grant(self: &Arc<Self>, counts: &mut Counts, bytes: usize) -> Reservation {
        counts.reserved += bytes;
        counts.peak = counts.peak.max(counts.reserved);
        Reservation { budget: Arc::clone(self), bytes, term: Term::Stage }
    }

    fn counts(&self) -> MutexGuard<'_, Counts> {
        lock(&self.counts)
    }
}

impl Reservation {
    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Keeps it for longer than a stage.
    #[cfg(feature = "tables")]
    pub(crate) fn hold(mut self) -> Self {
        self.term = Term::Held;
        self.budget.counts().held += self.bytes;
        self
    }

    /// Keeps `bytes` of this beyond the end of the computation, and returns the rest.
    pub(crate) fn pin(mut self, bytes: usize) -> Self {
        let bytes = bytes.min(self.bytes);
        self.bytes -= bytes;
        self.budget.counts().pinned += bytes;
        Self { budget: Arc::clone(&self.budget), bytes, term: Term::Pinned }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let mut counts = self.budget.counts();
        counts.reserved -= self.bytes;
        match self.term {
            Term::Stage => {}
            Term::Held => counts.held -= self.bytes,
            Term::Pinned => counts.pinned -= self.bytes,
        }
        if counts.waiters > 0 {
            self.budget.released.notify_all();
        }
    }
}
