//! The process that a Dask worker keeps: it takes messages as lines of JSON, and answers each.
//!
//! Its first line gives its digest. It holds nothing that a new one could not rebuild from the stage.

use std::collections::HashMap;
use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use serde::Deserialize;
use serde_json::json;

use super::Jobs;
use super::stage::{Stage, own_digest};
use crate::compute::Runtime;
use crate::schedule::team::{Order, follow};
use crate::types::{Error, ErrorKind, Result, lock};

/// As much as a main thread has, on which the driver runs the same function.
const STACK_BYTES: usize = 8 << 20;

/// The document in which a call leaves its value or its error.
pub(super) const OUTCOME: &str = "outcome";

#[derive(Deserialize)]
struct Message {
    id: u64,
    #[serde(flatten)]
    kind: Kind,
}

/// `part` numbers a job or a call.
#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Kind {
    /// Comes first.
    Start {
        threads: usize,
    },
    Batch {
        part: u64,
        step: u64,
        batch: usize,
        batches: usize,
    },
    /// Answered once none of the job's tasks is running. A later batch starts it again.
    Stop {
        part: u64,
    },
    Call {
        part: u64,
    },
}

type Answer = Box<dyn FnOnce(Result<()>) + Send>;

struct Child {
    stage: Stage,
    /// For functions. Each job has one of its own with the same settings.
    runtime: Runtime,
    jobs: HashMap<u64, (Sender<Order>, JoinHandle<()>)>,
}

/// Serves until its input closes, and gives the exit status.
pub(super) fn serve(location: &Path) -> i32 {
    let Err(error) = converse(location) else { return 0 };
    // The Dask worker passes this on.
    let _ = writeln!(io::stderr(), "{error}");
    1
}

fn converse(location: &Path) -> Result<()> {
    let broken = |error| Error::io("the pipe to the Dask worker", error);
    let output = Arc::new(Mutex::new(private_stdout().map_err(broken)?));
    // The worker has gone if this fails, and then the input ends too.
    let say = move |line: serde_json::Value| {
        drop(lock(&output).write_all(format!("{line}\n").as_bytes()))
    };
    say(json!({ "digest": own_digest()? }));
    let mut child = None;
    for line in io::stdin().lines() {
        let Message { id, kind } =
            serde_json::from_str(&line.map_err(broken)?).map_err(|error| broken(error.into()))?;
        let say = say.clone();
        let answer: Answer = Box::new(move |outcome| {
            say(json!({ "id": id, "error": outcome.err().map(|it| it.to_string()) }))
        });
        match (kind, &mut child) {
            (Kind::Start { threads }, _) => {
                answer(Child::start(location, threads).map(|it| child = Some(it)))
            }
            (_, None) => answer(Err(Error::new(ErrorKind::Cluster, "the worker has not started"))),
            (Kind::Batch { part, step, batch, batches }, Some(child)) => {
                child.order(part, Order { step, batch, batches, answer })?
            }
            (Kind::Stop { part }, Some(child)) => child.stop(part, answer)?,
            (Kind::Call { part }, Some(child)) => child.call(part, answer)?,
        }
    }
    Ok(())
}

impl Child {
    fn start(location: &Path, threads: usize) -> Result<Self> {
        let (stage, settings) = Stage::join(location)?;
        let folder = Path::new(&settings.working_folder);
        // With an object store the machines may share no folder, and the job names its files by URL.
        if !crate::io::remote::is_url(location) || folder.is_dir() {
            std::env::set_current_dir(folder).map_err(|error| {
                Error::io(format_args!("the driver's working folder {}", folder.display()), error)
            })?;
        }
        let runtime = Runtime::builder().threads(threads).memory_bytes(settings.memory).build()?;
        Ok(Self { stage, runtime, jobs: HashMap::new() })
    }

    fn order(&mut self, part: u64, order: Order) -> Result<()> {
        if !self.jobs.contains_key(&part) {
            let (stage, (sender, orders)) = (self.stage.part(part)?, channel());
            let runtime = Runtime::builder()
                .threads(self.runtime.threads())
                .memory_bytes(self.runtime.memory_limit())
                .build()?;
            let job = move || {
                follow(stage.depot(), orders, || runtime.as_current(|| run(&stage)).map(drop))
            };
            self.jobs.insert(part, (sender, spawn(job)?));
        }
        let refused = self.jobs[&part].0.send(order);
        refused.map_err(|_| Error::new(ErrorKind::Cluster, "the thread of a job has ended"))
    }

    fn stop(&mut self, part: u64, answer: Answer) -> Result<()> {
        let thread = self.jobs.remove(&part).map(|(_orders, thread)| thread);
        let wait = move || {
            drop(thread.map(JoinHandle::join));
            answer(Ok(()));
        };
        spawn(wait).map(drop)
    }

    fn call(&self, part: u64, answer: Answer) -> Result<()> {
        let (stage, runtime) = (self.stage.part(part)?, self.runtime.clone());
        let commit = move || {
            if stage.get::<Result<Vec<u8>>>(OUTCOME)?.is_some() {
                return Ok(());
            }
            let outcome = catch_unwind(AssertUnwindSafe(|| runtime.as_current(|| run(&stage))));
            stage.put(
                OUTCOME,
                &outcome.unwrap_or_else(|payload| Err(Error::panicked("the call", &*payload))),
            )
        };
        spawn(move || answer(commit())).map(drop)
    }
}

fn run(stage: &Stage) -> Result<Vec<u8>> {
    let request = stage.request()?;
    (Jobs::served()?.get(request.position, &request.name)?.run)(&request.arguments)
}

fn spawn(work: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
    let thread =
        thread::Builder::new().name("ndtile-job".into()).stack_size(STACK_BYTES).spawn(work);
    thread.map_err(|error| Error::io("starting a thread", error))
}

/// Takes standard output for the answers. What the user's code prints goes to the worker's log.
#[cfg(unix)]
fn private_stdout() -> io::Result<impl Write> {
    use std::os::fd::AsFd;
    let own = io::stdout().as_fd().try_clone_to_owned()?;
    // SAFETY: descriptor 1 stays open, and so all who write to it.
    match unsafe { libc::dup2(libc::STDERR_FILENO, libc::STDOUT_FILENO) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(std::fs::File::from(own)),
    }
}

#[cfg(not(unix))]
fn private_stdout() -> io::Result<impl Write> {
    Ok(io::stdout())
}
