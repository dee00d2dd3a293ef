//! What several tasks of one scan need: it is made once, and freed after the last of them.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::io::wait::waiting;
use crate::journal::{Recording, apart};
use crate::types::{Result, lock};

/// Requests under way at once while many remote files are opened.
const REMOTE_THREADS: usize = 16;
/// Each may hold a footer or a sample of text, outside the memory limit.
const MAX_LOCAL_THREADS: usize = 4;
/// Fewer local files are opened sooner than a thread starts.
const FILES_A_THREAD: usize = 16;

/// A value that the first task to need it reads from a file.
pub(super) struct Lazy<T>(Mutex<Option<T>>);

impl<T> Default for Lazy<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<T: Clone> Lazy<T> {
    pub(super) fn get(&self, is_remote: bool, load: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut slot = match self.0.try_lock() {
            Ok(slot) => slot,
            // The task that loads it has given up its core, and needs one to go on.
            Err(_) if is_remote => waiting(|_| lock(&self.0)),
            Err(_) => lock(&self.0),
        };
        Self::fill(&mut slot, load)
    }

    /// The same, but it does not wait for another task.
    pub(super) fn get_unless_busy(&self, load: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
        self.0.try_lock().ok().map(|mut slot| Self::fill(&mut slot, load)).transpose()
    }

    fn fill(slot: &mut Option<T>, load: impl FnOnce() -> Result<T>) -> Result<T> {
        match slot {
            Some(value) => Ok(value.clone()),
            None => Ok(slot.insert(load()?).clone()),
        }
    }
}

/// Values by number, each for a known count of tasks. In a job some of those run elsewhere, so a
/// value also goes with the batch that made it.
pub(super) struct Leases<T>(Arc<Held<T>>);

type Held<T> = Mutex<BTreeMap<usize, (Arc<T>, usize)>>;

/// Ends a lease when it is dropped.
struct Expiry<T>(Arc<Held<T>>, usize);

impl<T> Drop for Expiry<T> {
    fn drop(&mut self) {
        lock(&self.0).remove(&self.1);
    }
}

impl<T> Default for Leases<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T: Send + Sync + 'static> Leases<T> {
    /// Each of `tasks` calls this once for `number`.
    pub(super) fn take(&self, number: usize, tasks: usize, make: impl FnOnce() -> T) -> Arc<T> {
        let mut leases = lock(&self.0);
        let (value, left) = leases.remove(&number).unwrap_or_else(|| {
            if tasks > 1 {
                Recording::keep(|| Expiry(Arc::clone(&self.0), number));
            }
            (Arc::new(make()), tasks)
        });
        if left > 1 {
            leases.insert(number, (value.clone(), left - 1));
        }
        value
    }
}

/// The results of `work` on `count` files, in order, or the first error. Which thread takes a file
/// varies, so all work [`apart`] from a job.
pub(super) fn for_each_file<T: Send>(
    count: usize,
    is_remote: bool,
    work: &(dyn Fn(usize) -> Result<T> + Sync),
) -> Result<Vec<T>> {
    let threads = match count / FILES_A_THREAD {
        _ if is_remote => count.min(REMOTE_THREADS),
        0 | 1 => 1,
        most => {
            thread::available_parallelism().map_or(1, NonZero::get).min(most.min(MAX_LOCAL_THREADS))
        }
    };
    let results = Vec::from_iter((0..count).map(|_| Mutex::new(None)));
    let (next, failed) = (AtomicUsize::new(0), AtomicBool::new(false));
    on_threads(threads, &|| {
        while !failed.load(Relaxed)
            && let at = next.fetch_add(1, Relaxed)
            && at < count
        {
            let result = work(at);
            failed.fetch_or(result.is_err(), Relaxed);
            *lock(&results[at]) = Some(result);
        }
    });
    results.iter().map_while(|result| lock(result).take()).collect()
}

fn on_threads(threads: usize, work: &(dyn Fn() + Sync)) {
    thread::scope(|scope| {
        for _ in 1..threads {
            // The others do the share of a thread that cannot start.
            let _ = thread::Builder::new().spawn_scoped(scope, work);
        }
        apart(work);
    });
}
