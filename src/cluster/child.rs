//! The process that a Dask worker keeps: it takes messages as lines of JSON, and answers each.
//!
//! Its first line gives its digest. It holds nothing that a new one could not rebuild from the stage.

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
    /// Jobs and functions share its memory.
    runtime: Runtime,
    /// The part of the latest job. The driver runs one at a time, so the earlier ones are over.
    job: u64,
    /// Present until that job is stopped.
    orders: Option<Sender<Order>>,
    /// It ends after those of all jobs so far.
    thread: Option<JoinHandle<()>>,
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
        Ok(Self { stage, runtime, job: 0, orders: None, thread: None })
    }

    fn order(&mut self, part: u64, order: Order) -> Result<()> {
        if part < self.job {
            (order.answer)(Ok(()));
            return Ok(());
        }
        if part > self.job || self.orders.is_none() {
            let (stage, runtime) = (self.stage.part(part)?, self.runtime.clone());
            let (sender, orders) = channel();
            self.end_job(move || {
                follow(stage.depot(), orders, || runtime.as_current(|| run(&stage)).map(drop))
            })?;
            (self.job, self.orders) = (part, Some(sender));
        }
        let sent = self.orders.as_ref().and_then(|orders| orders.send(order).ok());
        sent.ok_or_else(|| Error::new(ErrorKind::Cluster, "the thread of a job has ended"))
    }

    fn stop(&mut self, part: u64, answer: Answer) -> Result<()> {
        if part < self.job {
            answer(Ok(()));
            return Ok(());
        }
        self.end_job(move || answer(Ok(())))
    }

    /// Runs `then` once the job has ended. Until then its pins would change the plans of the next.
    fn end_job(&mut self, then: impl FnOnce() + Send + 'static) -> Result<()> {
        self.orders = None;
        let earlier = self.thread.take();
        self.thread = Some(spawn(move || {
            drop(earlier.map(JoinHandle::join));
            then();
        })?);
        Ok(())
    }

    fn call(&self, part: u64, answer: Answer) -> Result<()> {
        let (stage, runtime) = (self.stage.part(part)?, self.runtime.clone());
        let is_beside_job = self.orders.is_some();
        let commit = move || {
            if stage.get::<Result<Vec<u8>>>(OUTCOME)?.is_some() {
                return Ok(());
            }
            let outcome =
                catch_unwind(AssertUnwindSafe(|| runtime.serve(is_beside_job, || run(&stage))));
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

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::super::stage::Request;
    use super::*;
    use crate::array::LazyArray;
    use crate::compute::Compute;
    use crate::schedule::Workers;
    use crate::types::CallResult;

    static MEETING: Barrier = Barrier::new(2);

    /// Has the whole limit from one meeting to the next.
    fn hoard((): ()) -> Result<()> {
        let runtime = Runtime::current()?;
        let _all = runtime.budget().overdraw(runtime.memory_limit());
        MEETING.wait();
        MEETING.wait();
        Ok(())
    }

    fn fill((): ()) -> CallResult<usize> {
        Ok(LazyArray::<u8>::ones([1 << 20]).compute()?.len())
    }

    #[test]
    fn a_job_and_functions_share_one_limit() -> Result<()> {
        Jobs::new().job(hoard).function(fill).serve();
        let folder = tempfile::tempdir().unwrap();
        let stage = Stage::create(folder.path())?;
        stage.put_settings(8 << 20)?;
        // A process that had only been a worker would complete no interrupted write in other tests.
        crate::journal::Session::new(crate::journal::Role::Driver, stage.depot());
        let names = [std::any::type_name_of_val(&hoard), std::any::type_name_of_val(&fill)];
        let create = |part, position: usize| {
            let name = names[position].into();
            stage.create_part(part, &Request { position, name, arguments: Vec::new() })
        };
        let (answers, answered) = channel();
        let answer = || -> Answer {
            let answers = answers.clone();
            Box::new(move |outcome| drop(answers.send(outcome)))
        };
        let call = |child: &Child, part| {
            let stage = create(part, 1)?;
            child.call(part, answer())?;
            answered.recv().unwrap()?;
            stage.load::<Result<Vec<u8>>>(OUTCOME)?
        };

        let mut child = Child::start(&stage.location, 2)?;
        create(0, 0)?;
        child.order(0, Order { step: 0, batch: 0, batches: 1, answer: Box::new(drop) })?;
        MEETING.wait();
        assert_eq!(call(&child, 1).unwrap_err().kind(), ErrorKind::Memory);
        MEETING.wait();
        child.stop(0, answer())?;
        answered.recv().unwrap()?;
        assert_eq!(crate::journal::decode::<usize>(&call(&child, 2)?)?, 1 << 20);
        Ok(())
    }
}
