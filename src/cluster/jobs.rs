//! The functions that a binary can run on a cluster, by name.

use std::any::{TypeId, type_name};
use std::sync::OnceLock;

use serde::de::DeserializeOwned;

use super::child;
use crate::compute::Compute;
use crate::journal::decode;
use crate::types::stored::{Stored, packed};
use crate::types::{CallResult, Error, ErrorKind, Result};

/// The argument with which a Dask worker starts the binary. The location of the stage follows it.
pub(super) const WORKER_FLAG: &str = "--ndtile-worker";

static SERVED: OnceLock<Jobs> = OnceLock::new();

/// The jobs and functions that this binary offers to clusters.
#[derive(Default)]
#[must_use = "call `serve` at the top of `main`"]
pub struct Jobs(Vec<Registered>);

pub(super) struct Registered {
    identity: TypeId,
    /// Its path, such as `climate::anomaly`.
    pub(super) name: &'static str,
    is_job: bool,
    /// From its arguments to its value, which is empty for a job.
    pub(super) run: Box<Erased>,
}

type Erased = dyn Fn(&[u8]) -> Result<Vec<u8>> + Send + Sync;

impl Jobs {
    /// None so far.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a job for [`Cluster::run`](super::Cluster::run). Every process calls it, perhaps more
    /// than once, so it must build the same work each time and write only through ndtile.
    pub fn job<A: DeserializeOwned, C: Compute>(
        self,
        job: impl Fn(A) -> Result<C> + Send + Sync + 'static,
    ) -> Self {
        self.with(job, true, |job, arguments| {
            job(decode(arguments)?)?.compute().map(|_| Vec::new())
        })
    }

    /// Adds a function for [`Cluster::submit`](super::Cluster::submit), which one worker calls.
    pub fn function<A: DeserializeOwned, T: Stored>(
        self,
        function: impl Fn(A) -> CallResult<T> + Send + Sync + 'static,
    ) -> Self {
        self.with(function, false, |function, arguments| {
            packed(&function(decode(arguments)?).map_err(Error::of_user)?)
        })
    }

    fn with<F: Send + Sync + 'static>(
        mut self,
        function: F,
        is_job: bool,
        run: fn(&F, &[u8]) -> Result<Vec<u8>>,
    ) -> Self {
        const {
            assert!(
                size_of::<F>() == 0,
                "give a function by its name: what a closure captures cannot be sent"
            )
        };
        let run = Box::new(move |arguments: &[u8]| run(&function, arguments));
        self.0.push(Registered {
            identity: TypeId::of::<F>(),
            name: type_name::<F>(),
            is_job,
            run,
        });
        self
    }

    /// If a Dask worker started this process, works for it and exits. Otherwise it returns at once.
    /// Call it first in `main`, since all that comes before it runs on every worker too.
    pub fn serve(self) {
        SERVED.get_or_init(|| self);
        let mut arguments = std::env::args_os().skip(1);
        if arguments.next().is_some_and(|it| it == WORKER_FLAG) {
            std::process::exit(child::serve(arguments.next().unwrap_or_default().as_ref()));
        }
    }

    pub(super) fn served() -> Result<&'static Self> {
        let cause = "workers would run this program from its start; begin `main` with `Jobs::new().job(..).serve()`";
        SERVED.get().ok_or_else(|| Error::new(ErrorKind::Cluster, cause))
    }

    /// The position of `F`, and its name.
    pub(super) fn find<F: 'static>(&self, is_job: bool) -> Result<(usize, &'static str)> {
        let (name, method) = (type_name::<F>(), if is_job { "job" } else { "function" });
        let position =
            self.0.iter().position(|it| it.identity == TypeId::of::<F>() && it.is_job == is_job);
        let cause =
            format_args!("`{name}` is not registered; add it with `Jobs::{method}` before `serve`");
        position.map(|at| (at, name)).ok_or_else(|| Error::new(ErrorKind::Cluster, cause))
    }

    pub(super) fn get(&self, position: usize, name: &str) -> Result<&Registered> {
        let cause = format_args!("a worker has not registered `{name}` as the driver has");
        self.0
            .get(position)
            .filter(|it| it.name == name)
            .ok_or_else(|| Error::new(ErrorKind::Cluster, cause))
    }
}
