//! The settings of a cluster, and connecting to one.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::bridge::Bridge;
use super::jobs::WORKER_FLAG;
use super::stage::{Stage, own_digest, own_program};
use super::{Cluster, Jobs};
use crate::compute::{Runtime, RuntimeBuilder};
use crate::io::{default_spill_folder, remote};
use crate::kernel::simd::Isa;
use crate::memory::default_limit;
use crate::types::{Error, ErrorKind, Result};

/// Long enough for a batch system to start a worker that it has already granted.
const WORKER_WAIT: Duration = Duration::from_secs(300);

/// The settings of a [`Cluster`].
#[derive(Default)]
#[must_use]
pub struct ClusterBuilder {
    runtime: RuntimeBuilder,
    spill_dir: Option<PathBuf>,
    worker_wait: Option<Duration>,
    worker_program: Option<PathBuf>,
    python: Option<OsString>,
    tls: Option<[PathBuf; 3]>,
}

impl ClusterBuilder {
    /// The driver's threads, progress bar and recorder. A memory limit here is that of every process.
    /// By default it is half of what Dask allows its smallest worker, or the driver's default if less.
    pub fn runtime(mut self, runtime: RuntimeBuilder) -> Self {
        self.runtime = runtime;
        self
    }

    /// Where the binary and all intermediate results go: a folder that every machine sees at the same
    /// path, or the URL of an object store. The default is the working folder or, for a local
    /// cluster, that of a [`Runtime`].
    pub fn spill_dir(mut self, location: impl Into<PathBuf>) -> Self {
        self.spill_dir = Some(location.into());
        self
    }

    /// How long work may wait while the cluster has no worker, before it fails. The default is 5 minutes.
    pub fn worker_wait(mut self, time: Duration) -> Self {
        self.worker_wait = Some(time);
        self
    }

    /// Has the workers run a copy of this binary that they have at `path`, rather than a staged one.
    pub fn worker_program(mut self, path: impl Into<PathBuf>) -> Self {
        self.worker_program = Some(path.into());
        self
    }

    /// A Python that has the package `distributed`. The default is `$NDTILE_PYTHON`, or else `python3`.
    pub fn python(mut self, program: impl Into<OsString>) -> Self {
        self.python = Some(program.into());
        self
    }

    /// The PEM files for a `tls://` address. Without this, Dask's own configuration applies.
    pub fn tls(
        mut self,
        authority: impl Into<PathBuf>,
        certificate: impl Into<PathBuf>,
        key: impl Into<PathBuf>,
    ) -> Self {
        self.tls = Some([authority.into(), certificate.into(), key.into()]);
        self
    }

    /// Connects to a scheduler, given its address, such as `tcp://10.0.0.5:8786`, or its scheduler file.
    pub fn connect(self, scheduler: &str) -> Result<Cluster> {
        let tls = self
            .tls
            .as_ref()
            .map(|files| {
                files.iter().map(|it| text(it).map(String::from)).collect::<Result<Vec<_>>>()
            })
            .transpose()?;
        self.build(
            "connect",
            json!({ "scheduler": scheduler, "tls": tls }),
            ".".into(),
            default_limit(),
        )
    }

    /// Starts a scheduler and `workers` processes on 127.0.0.1, which share this machine's cores.
    /// They talk over TLS, with keys that Python's package `cryptography` makes for the occasion.
    pub fn local(self, workers: usize) -> Result<Cluster> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let Some(threads) = cores.checked_div(workers) else {
            return Err(Error::new(ErrorKind::Value, "a local cluster needs at least one worker"));
        };
        let arguments = json!({ "workers": workers, "threads": threads.max(1) });
        self.build(
            "start_local",
            arguments,
            default_spill_folder(),
            default_limit() / (workers + 1),
        )
    }

    fn build(
        mut self,
        method: &str,
        arguments: Value,
        folder: PathBuf,
        most_memory: usize,
    ) -> Result<Cluster> {
        Jobs::served()?;
        self.spill_dir.as_deref().map_or(Ok(()), refuse_credentials)?;
        let python = self.python.take().or_else(|| std::env::var_os("NDTILE_PYTHON"));
        let bridge = Bridge::start(&python.unwrap_or_else(|| "python3".into()))?;
        let (connecting, digest) = (bridge.request(method, arguments), own_digest()?);
        let (dashboard, worker_memory): (Option<String>, Option<usize>) =
            connecting.next(&|| Ok(()))?;
        let memory = worker_memory.map_or(most_memory, |it| most_memory.min(it / 2));
        let runtime = std::mem::take(&mut self.runtime).memory_by_default(memory).build()?;
        let stage = Stage::create(self.spill_dir.as_ref().unwrap_or(&folder))?;
        // From here on, dropping the cluster removes the stage.
        let cluster = Cluster::new(bridge, stage, runtime, dashboard);
        self.enlist(cluster.bridge(), cluster.stage(), cluster.runtime(), digest).map(|()| cluster)
    }

    /// Tells the workers, now and to come, how to start their children.
    fn enlist(
        &self,
        bridge: &Arc<Bridge>,
        stage: &Stage,
        runtime: &Runtime,
        digest: String,
    ) -> Result<()> {
        let location = text(&stage.location)?;
        // The bridge outlives a driver that is killed.
        bridge.ask::<()>(
            "remove_at_end",
            json!({ "folder": (!remote::is_url(&stage.location)).then_some(location) }),
        )?;
        stage.put_settings(runtime.memory_limit())?;
        let shared =
            self.worker_program.clone().map_or_else(|| stage.put_program(), |it| Ok(Some(it)))?;
        let (is_shared, program) = (shared.is_some(), shared.map_or_else(own_program, Ok)?);
        let arguments = json!({
            "command": [text(&program)?, WORKER_FLAG, location],
            "is_shared": is_shared,
            "digest": digest,
            "environment": { "NDTILE_SIMD": Isa::best().name() },
            "worker_wait": self.worker_wait.unwrap_or(WORKER_WAIT).as_secs_f64(),
        });
        bridge.ask("enlist", arguments)
    }
}

/// The location reaches Dask's scheduler and the workers' command lines, and names are added to its end.
fn refuse_credentials(location: &Path) -> Result<()> {
    let shown = remote::shown(location);
    let cause = format_args!(
        "{shown}: a spill URL may have no user, password or query; give credentials in the environment \
         of the driver and of each worker"
    );
    match shown.eq_ignore_ascii_case(text(location)?) {
        true => Ok(()),
        false => Err(Error::new(ErrorKind::Value, cause)),
    }
}

fn text(path: &Path) -> Result<&str> {
    let cause = format_args!("{} is not UTF-8, which Dask needs", path.display());
    path.to_str().ok_or_else(|| Error::new(ErrorKind::Value, cause))
}
