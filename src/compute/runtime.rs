//! The threads, memory limit and spill folder that computations share.

use std::cell::RefCell;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, Weak};

use rayon::ThreadPool;

use crate::io::spill;
use crate::memory::{Budget, default_limit};
use crate::schedule::calls::{Crew, Group};
use crate::schedule::{Audience, Cancellation, Context, Counters, Observer, Place, Stats, Workers};
use crate::types::{ByteSize, Error, ErrorKind, Result, lock, parse_size, with_local};

/// More than any machine has, and few enough that their stacks stay within the memory promise.
const MAX_THREADS: usize = 1024;

/// Where computations run. Clones share the threads and the memory limit, as do computations that
/// run at the same time.
///
/// ```
/// use ndtile::prelude::*;
///
/// let runtime = Runtime::builder().threads(4).memory("256MiB").build()?;
/// let total = LazyArray::<f64>::ones([1000, 1000]).sum().compute_on(&runtime)?;
/// assert_eq!(total, 1e6);
/// # Ok::<(), ndtile::Error>(())
/// ```
#[derive(Clone)]
pub struct Runtime(Arc<Shared>);

struct Shared {
    threads: usize,
    /// Absent when the calling thread is the only one.
    pool: Option<Arc<ThreadPool>>,
    budget: Arc<Budget>,
    spill_dir: Option<Arc<Path>>,
    counters: Arc<Counters>,
    cancellation: Arc<Cancellation>,
    audience: Option<Arc<Audience>>,
    /// The futures keep their group alive, and it the runtime.
    futures: Mutex<Weak<Group>>,
}

/// The settings of a [`Runtime`].
#[derive(Default)]
#[must_use]
pub struct RuntimeBuilder {
    threads: Option<usize>,
    pool: Option<Arc<ThreadPool>>,
    memory: Option<Result<usize>>,
    spill_dir: Option<PathBuf>,
    pub(crate) observers: Vec<Arc<dyn Observer>>,
}

thread_local! {
    /// Whether this thread is running a task.
    static IS_NESTED: RefCell<bool> = const { RefCell::new(false) };
    /// The runtime for which this thread is working.
    static CHOSEN: RefCell<Option<Runtime>> = const { RefCell::new(None) };
}

impl RuntimeBuilder {
    /// How many threads work on a computation, its caller included. The default is one a core.
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = Some(threads);
        self
    }

    /// Works on the caller's rayon pool rather than on one of its own.
    pub fn pool(mut self, pool: Arc<ThreadPool>) -> Self {
        self.pool = Some(pool);
        self
    }

    /// The memory limit, such as `"512MiB"` or `"2GB"`. The default is half of the smaller of
    /// physical memory and the cgroup's limit.
    pub fn memory(mut self, limit: &str) -> Self {
        self.memory = Some(parse_size(limit));
        self
    }

    /// The memory limit in bytes.
    pub fn memory_bytes(mut self, limit: usize) -> Self {
        self.memory = Some(Ok(limit));
        self
    }

    #[cfg(feature = "cluster")]
    pub(crate) fn memory_by_default(mut self, limit: usize) -> Self {
        self.memory.get_or_insert(Ok(limit));
        self
    }

    /// The folder for intermediate results that do not fit in memory. The default is the system's
    /// temporary folder or, if that is itself in memory, `/var/tmp`.
    pub fn spill_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.spill_dir = Some(folder.into());
        self
    }

    /// Checks the settings and starts the threads.
    pub fn build(self) -> Result<Runtime> {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        let lent = self.pool.as_ref().map(|pool| pool.current_num_threads());
        let threads = self.threads.or(lent).unwrap_or_else(cores);
        if !(1..=MAX_THREADS).contains(&threads) {
            let cause = format!("threads must be from 1 to {MAX_THREADS}, not {threads}");
            return Err(Error::new(ErrorKind::Value, cause));
        }
        let limit = self.memory.unwrap_or_else(|| Ok(default_limit()))?;
        if let Some(folder) = self.spill_dir.as_ref().filter(|folder| !folder.is_dir()) {
            let cause = format!("the spill folder {} is not a directory", folder.display());
            return Err(Error::new(ErrorKind::Io, cause));
        }
        let pool = match self.pool {
            None if threads > 1 => Some(Arc::new(start_pool(threads - 1)?)),
            lent => lent,
        };
        let (budget, observers) = (Budget::new(limit), self.observers);
        let audience = (!observers.is_empty())
            .then(|| Arc::new(Audience { observers, budget: Arc::clone(&budget), threads }));
        Ok(Runtime(Arc::new(Shared {
            threads,
            pool,
            budget,
            spill_dir: self.spill_dir.map(Arc::from),
            counters: Arc::default(),
            cancellation: Arc::default(),
            audience,
            futures: Mutex::default(),
        })))
    }
}

fn start_pool(threads: usize) -> Result<ThreadPool> {
    let builder = rayon::ThreadPoolBuilder::new().num_threads(threads);
    (builder.thread_name(|n| format!("ndtile-{n}")).build())
        .map_err(|error| Error::new(ErrorKind::Io, format!("cannot start threads: {error}")))
}

impl Runtime {
    /// Starts from the default settings.
    pub fn builder() -> RuntimeBuilder {
        RuntimeBuilder::default()
    }

    /// The runtime that `compute` uses: inside a closure the one that runs it, otherwise the
    /// process's default.
    pub fn current() -> Result<Self> {
        static DEFAULT: LazyLock<Result<Runtime>> = LazyLock::new(|| Runtime::builder().build());
        Self::chosen().map_or_else(|| DEFAULT.clone(), Ok)
    }

    /// The runtime that was made current on this thread, if any.
    pub(crate) fn chosen() -> Option<Self> {
        CHOSEN.with_borrow(Clone::clone)
    }

    /// How many threads work on a computation.
    pub fn threads(&self) -> usize {
        self.0.threads
    }

    /// The memory limit in bytes.
    pub fn memory_limit(&self) -> usize {
        self.0.budget.limit()
    }

    /// Stops the computations and futures that are under way now. Each returns [`ErrorKind::Cancelled`] and
    /// leaves no output; later ones are unaffected.
    pub fn cancel(&self) {
        self.0.cancellation.cancel();
    }

    /// What the runtime has done since it was built or this was last called.
    pub fn take_stats(&self) -> Stats {
        self.0.counters.take(self.0.budget.take_peak())
    }

    pub(crate) fn spill_dir(&self) -> Option<Arc<Path>> {
        self.0.spill_dir.clone()
    }

    /// Takes `bytes` out of the limit until the result is dropped, for what `holder` keeps beside its
    /// computations.
    #[cfg(feature = "linalg")]
    pub(crate) fn set_aside(
        &self,
        bytes: usize,
        holder: &str,
    ) -> Result<crate::memory::Reservation> {
        let room = self.0.budget.unpinned();
        if bytes > room {
            let (bytes, room) = (ByteSize(bytes), ByteSize(room));
            let cause = format!(
                "{holder} needs {bytes} in memory, but the limit leaves {room}; raise the limit"
            );
            return Err(Error::new(ErrorKind::Memory, cause));
        }
        Ok(super::evaluate::reserve(self, bytes, &self.new_context())?.pin(bytes))
    }

    /// The same threads with a limit of their own, for `bytes` that are [set aside](Self::set_aside).
    /// Plans there do not depend on what runs beside them.
    #[cfg(feature = "linalg")]
    pub(crate) fn share(&self, bytes: usize) -> Self {
        Self(Arc::new(Shared {
            threads: self.0.threads,
            pool: self.0.pool.clone(),
            budget: Budget::new(bytes),
            spill_dir: self.spill_dir(),
            counters: Arc::clone(&self.0.counters),
            cancellation: Arc::clone(&self.0.cancellation),
            audience: self.0.audience.clone(),
            futures: Mutex::default(),
        }))
    }

    pub(super) fn new_context(&self) -> Context {
        Context::new(&self.0.counters, &self.0.cancellation, self.0.audience.clone())
    }

    pub(super) fn futures(&self) -> Arc<Group> {
        let mut futures = lock(&self.0.futures);
        let group = futures.upgrade().unwrap_or_else(|| Group::new(Arc::new(self.clone()), None));
        *futures = Arc::downgrade(&group);
        group
    }

    /// Whether this thread is inside a task, on an array or a table, of any runtime.
    pub(super) fn is_in_task() -> bool {
        IS_NESTED.with_borrow(|is_nested| *is_nested)
    }

    /// Whether a computation that holds memory is waiting for this thread.
    pub(super) fn is_nested() -> bool {
        Self::is_in_task() || Group::is_awaited_by_holder()
    }

    /// Runs `body` as if this thread were inside a task, or outside any.
    pub(super) fn nested_if<R>(is_nested: bool, body: impl FnOnce() -> R) -> R {
        with_local(&IS_NESTED, is_nested, body)
    }

    /// Runs a function that was submitted to a worker. It must not wait for the memory of a job,
    /// which may be waiting for its thread.
    #[cfg(feature = "cluster")]
    pub(crate) fn serve<R>(&self, is_beside_job: bool, function: impl FnOnce() -> R) -> R {
        let function = || Self::nested_if(is_beside_job, function);
        self.as_current(|| self.0.budget.apart(self.memory_limit(), function))
    }

    /// Whether there was a thread for `lane`.
    fn place(&self, lane: impl FnOnce() + Send + 'static, place: Place) -> bool {
        match &self.0.pool {
            Some(pool) if place == Place::Pool => pool.spawn(lane),
            _ => {
                return std::thread::Builder::new()
                    .name("ndtile-waiting".into())
                    .spawn(lane)
                    .is_ok();
            }
        }
        true
    }

    /// Runs `build` with this as the runtime of whatever it has to compute on the way.
    pub(crate) fn as_current<R>(&self, build: impl FnOnce() -> R) -> R {
        with_local(&CHOSEN, Some(self.clone()), build)
    }

    /// Runs `tasks` with this as the current runtime.
    pub(super) fn enclose<R>(&self, tasks: impl FnOnce() -> R) -> R {
        self.enclose_in(self.0.budget.unpinned(), tasks)
    }

    /// The same, on a thread other than the one that planned them for `room`.
    fn enclose_in<R>(&self, room: usize, tasks: impl FnOnce() -> R) -> R {
        let tasks = || self.0.budget.apart(room, tasks);
        Self::nested_if(true, || {
            with_local(&spill::FOLDER, self.spill_dir(), || self.as_current(tasks))
        })
    }
}

impl Workers for Runtime {
    fn threads(&self) -> usize {
        self.0.threads
    }

    fn budget(&self) -> &Arc<Budget> {
        &self.0.budget
    }

    fn spawn(&self, lane: Box<dyn FnOnce() + Send>, place: Place) {
        let (runtime, room) = (self.clone(), self.0.budget.unpinned());
        // A lane that cannot start only leaves its tasks to the others.
        self.place(move || runtime.enclose_in(room, lane), place);
    }
}

impl Crew for Runtime {
    fn threads(&self) -> usize {
        self.0.threads
    }

    fn memory(&self) -> &Budget {
        &self.0.budget
    }

    fn cancellations(&self) -> u64 {
        self.0.cancellation.count()
    }

    fn start(&self, lane: Box<dyn FnOnce() + Send>, place: Place) -> bool {
        let runtime = self.clone();
        self.place(move || runtime.as_current(lane), place)
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Runtime({} threads, {})", self.threads(), ByteSize(self.memory_limit()))
    }
}
