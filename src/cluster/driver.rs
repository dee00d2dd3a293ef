//! A connected cluster: it leads jobs, and submits functions.

use std::collections::BTreeSet;
use std::fmt;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use serde_json::json;

use super::bridge::{Bridge, notify};
use super::child::OUTCOME;
use super::stage::{Request, Stage};
use super::{ClusterBuilder, Jobs};
use crate::compute::{Compute, Runtime};
use crate::delayed::{Eventual, waiting};
use crate::journal::{self, decode};
use crate::schedule::team::{Dispatcher, Work, lead};
use crate::types::stored::{Stored, packed};
use crate::types::{CallResult, Error, ErrorKind, Result, lock};

/// A Dask cluster whose workers run this binary.
///
/// Dropping it stops their work, removes what it staged and, if it is local, ends it.
pub struct Cluster {
    bridge: Arc<Bridge>,
    stage: Stage,
    runtime: Runtime,
    dashboard: Option<String>,
    parts: AtomicU64,
    /// Held by the job that is running, which plans for the whole of each worker's memory.
    turn: Mutex<()>,
}

/// The stage of one job or call, which is removed with it.
struct Part {
    number: u64,
    stage: Stage,
    bridge: Arc<Bridge>,
}

impl Cluster {
    /// Starts from the default settings.
    pub fn builder() -> ClusterBuilder {
        ClusterBuilder::default()
    }

    /// [`ClusterBuilder::connect`] with the default settings.
    pub fn connect(scheduler: &str) -> Result<Self> {
        Self::builder().connect(scheduler)
    }

    /// [`ClusterBuilder::local`] with the default settings.
    pub fn local(workers: usize) -> Result<Self> {
        Self::builder().local(workers)
    }

    pub(super) fn new(
        bridge: Arc<Bridge>,
        stage: Stage,
        runtime: Runtime,
        dashboard: Option<String>,
    ) -> Self {
        Self { bridge, stage, runtime, dashboard, parts: 0.into(), turn: Mutex::default() }
    }

    /// The driver's runtime. It cancels jobs, and its statistics count the workers' reads.
    pub fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    /// The URL of Dask's dashboard, if the scheduler has one.
    pub fn dashboard(&self) -> Option<&str> {
        self.dashboard.as_deref()
    }

    /// Computes what a [registered](Jobs::job) job builds from `arguments`, with the same result as
    /// on one machine under the same memory limit. Jobs on one `Cluster` run one at a time.
    pub fn run<A, C, F>(&self, job: F, arguments: A) -> Result<C::Output>
    where
        A: Stored,
        C: Compute,
        F: Fn(A) -> Result<C> + 'static,
    {
        // The driver too gets what survives serialisation.
        let received = decode(&packed(&arguments)?)?;
        self.lead(&job, &arguments, || job(received)?.compute())?
    }

    /// Runs `program`, which must compute what the workers do when they run `job`.
    pub(crate) fn lead<F: 'static, R>(
        &self,
        _job: &F,
        arguments: &impl Stored,
        program: impl FnOnce() -> R,
    ) -> Result<R> {
        if Runtime::chosen().is_some() || journal::role().is_some() {
            return Err(Error::new(
                ErrorKind::Cluster,
                "a job cannot start inside a job or a closure",
            ));
        }
        let _turn = lock(&self.turn);
        let part = Rc::new(self.part::<F>(true, arguments)?.0);
        let outcome = lead(part.stage.depot(), part.clone(), || self.runtime.as_current(program));
        part.stop();
        Ok(outcome)
    }

    /// Starts a [registered](Jobs::function) function on one worker. It runs again if that is lost.
    /// Cancelling the future drops a call that has not started. One that outlives the cluster fails.
    #[track_caller]
    pub fn submit<A, T, F>(&self, _function: F, arguments: A) -> Eventual<T>
    where
        A: Stored,
        T: Stored + Clone + Send + Sync,
        F: Fn(A) -> CallResult<T> + 'static,
    {
        let submitted = self.part::<F>(false, &arguments).map(|(part, name)| {
            let message = json!({ "kind": "call", "part": part.number });
            (
                self.bridge
                    .request("submit", json!({ "name": name, "message": message, "count": 1 })),
                part,
            )
        });
        let name = std::any::type_name::<F>().rsplit("::").next().unwrap_or_default();
        let own = Arc::new(OnceLock::<Eventual<T>>::new());
        let watched = Arc::clone(&own);
        // A future that ends first was cancelled. That frees its thread, and Dask drops the task.
        let check = move || match watched.get().is_some_and(Eventual::is_done) {
            true => Err(Error::new(ErrorKind::Cancelled, "the call was cancelled")),
            false => Ok(()),
        };
        let future = self.runtime.submit(waiting(name), (), move |()| {
            let (ticket, part) = submitted?;
            ticket.next::<usize>(&check)?;
            Ok(decode(&part.stage.load::<Result<Vec<u8>>>(OUTCOME)??)?)
        });
        own.get_or_init(|| future).clone()
    }

    /// With the name of the function.
    fn part<F: 'static>(
        &self,
        is_job: bool,
        arguments: &impl Stored,
    ) -> Result<(Part, &'static str)> {
        let ((position, name), number) =
            (Jobs::served()?.find::<F>(is_job)?, self.parts.fetch_add(1, Relaxed));
        let request = Request { position, name: name.into(), arguments: packed(arguments)? };
        let stage = self.stage.create_part(number, &request)?;
        Ok((Part { number, stage, bridge: Arc::clone(&self.bridge) }, name))
    }

    pub(super) fn bridge(&self) -> &Arc<Bridge> {
        &self.bridge
    }

    pub(super) fn stage(&self) -> &Stage {
        &self.stage
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.bridge.close();
        // The bridge has removed a folder already.
        drop(self.stage.remove());
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Cluster({:?})", self.runtime)
    }
}

impl Part {
    /// Waits until no worker that can be reached is running the job's tasks.
    fn stop(&self) {
        drop(
            self.bridge.ask::<()>(
                "tell_all",
                json!({ "message": { "kind": "stop", "part": self.number } }),
            ),
        );
    }
}

impl Drop for Part {
    fn drop(&mut self) {
        // What is left goes with the cluster's stage.
        drop(self.stage.remove());
    }
}

impl Dispatcher for Part {
    fn threads(&self) -> Result<usize> {
        self.bridge.ask("count_threads", json!({}))
    }

    fn notify(&self, text: &str) {
        notify(text);
    }

    fn run(&self, work: &Work, done: &mut dyn FnMut(usize) -> Result<usize>) -> Result<()> {
        let message = json!({ "kind": "batch", "part": self.number, "step": work.step, "batches": work.batches });
        let arguments =
            json!({ "name": work.outline.to_string(), "message": message, "count": work.batches });
        let ticket = self.bridge.request("submit", arguments);
        let (mut left, mut wanted) = (BTreeSet::from_iter(0..work.batches), work.batches);
        let mut outcome = Ok(());
        while outcome.is_ok() && left.first().is_some_and(|&batch| batch < wanted) {
            outcome = ticket.next(&|| work.context.check()).and_then(|batch| {
                left.remove(&batch);
                done(batch).map(|count| wanted = count)
            });
        }
        drop(ticket);
        // An output is about to be removed, or the step to be run again.
        if !left.is_empty() {
            self.stop();
        }
        outcome
    }
}
