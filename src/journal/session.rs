//! One process's part in a job, which belongs to the thread that runs the job's function.
//!
//! Before each step the driver writes its **manifest**: the facts since the last step, and a
//! fingerprint of what it is about to run. A worker takes the facts from it, and checks the rest.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::files::Files;
use super::{Depot, Entries, Replica, decode, encode};
use crate::types::{Error, ErrorKind, Result, with_local};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// It decides, begins and publishes outputs, and gets the results.
    Driver,
    Worker,
}

pub(crate) struct Session {
    pub(crate) role: Role,
    pub(crate) depot: Arc<dyn Depot>,
    progress: RefCell<Progress>,
    /// Only the driver's are noted.
    pub(super) files: RefCell<Files>,
}

#[derive(Default)]
struct Progress {
    /// The number of the next step.
    step: u64,
    channels: u64,
    /// The first channel that has absorbed a record in the current [`unless_done`].
    oldest_changed: Option<u64>,
    replicas: HashMap<u64, Weak<dyn Replica>>,
    /// Of the next step. The driver fills it, and a worker empties it once it is loaded.
    manifest: Option<Manifest>,
    fingerprint: DefaultHasher,
    /// Why this process can no longer follow the others, whatever the program makes of the error.
    lost: Option<Error>,
}

#[derive(Default, Serialize, Deserialize)]
struct Manifest {
    facts: VecDeque<Vec<u8>>,
    fingerprint: u64,
}

/// Where the driver was when an [`unless_done`] had ended.
#[derive(Serialize, Deserialize)]
struct Landing {
    outcome: Result<()>,
    step: u64,
    channels: u64,
    /// How many of that step's facts lay behind it.
    facts: usize,
}

thread_local! {
    static CURRENT: RefCell<Option<Rc<Session>>> = const { RefCell::new(None) };
}

/// Whether this process has had each [`Role`].
static ROLES: [AtomicBool; 2] = [const { AtomicBool::new(false) }; 2];

/// Whether this process serves a driver in another. Unlike [`role`], it holds on every thread.
pub(crate) fn is_worker_process() -> bool {
    ROLES[Role::Worker as usize].load(Relaxed) && !ROLES[Role::Driver as usize].load(Relaxed)
}

fn within<R>(session: Option<Rc<Session>>, body: impl FnOnce() -> R) -> R {
    with_local(&CURRENT, session, body)
}

/// Runs what only this process does, such as a task. Whatever that computes stays in the process.
pub(crate) fn apart<R>(body: impl FnOnce() -> R) -> R {
    within(None, body)
}

/// `None` outside a job, and [`apart`] from it.
pub(crate) fn role() -> Option<Role> {
    CURRENT.with_borrow(|session| session.as_ref().map(|it| it.role))
}

/// What `find` gives in the driver, errors included. No worker calls it.
pub(crate) fn fact<T: Serialize + DeserializeOwned>(find: impl FnOnce() -> Result<T>) -> Result<T> {
    let Some(session) = Session::current() else { return find() };
    if session.role == Role::Worker {
        let bytes = session.with_manifest(|it| it.facts.pop_front())?;
        let found = bytes.and_then(|bytes| decode(&bytes).ok());
        return found.unwrap_or_else(|| Err(session.lose(diverged("its inputs"))));
    }
    let found = apart(find);
    let bytes = encode(&found).map_err(|error| session.lose(error))?;
    session.with_manifest(|it| it.facts.push_back(bytes))?;
    found
}

/// Runs a `write` that depends on what `path` holds before it. A worker that comes to it once it
/// has ended skips it, with all its steps.
pub(crate) fn unless_done(path: &Path, write: impl FnOnce() -> Result<()>) -> Result<()> {
    let Some(session) = Session::current() else { return write() };
    let own = session.open_channel();
    let name = format!("{own}.landing");
    if session.role == Role::Worker
        && let Some(outcome) = session.land(&name).map_err(|error| session.lose(error))?
    {
        return outcome;
    }
    let outer = session.progress.borrow_mut().oldest_changed.take();
    let outcome = write();
    let (step, channels, oldest) = {
        let progress = &mut *session.progress.borrow_mut();
        let oldest = progress.oldest_changed;
        progress.oldest_changed = outer.into_iter().chain(oldest).min();
        progress.fingerprint = DefaultHasher::new();
        (progress.step, progress.channels, oldest)
    };
    if session.role == Role::Worker {
        return outcome;
    }
    // What outlives the write has learnt from its steps, so they can be neither skipped nor repeated.
    if oldest.is_some_and(|channel| channel < own) {
        session.files.borrow_mut().changed.get_or_insert_with(|| path.into());
        return outcome;
    }
    let facts = session.with_manifest(|it| it.facts.len())?;
    let landing = Landing { outcome, step, channels, facts };
    let put = encode(&landing).and_then(|bytes| session.depot.put(&name, &bytes));
    put.map_err(|error| session.lose(error)).and(landing.outcome)
}

/// Adds to the fingerprint of the next step what must be the same in every process.
pub(crate) fn witness(describe: impl FnOnce(&mut DefaultHasher)) {
    if let Some(session) = Session::current() {
        describe(&mut session.progress.borrow_mut().fingerprint);
    }
}

fn diverged(what: &str) -> Error {
    let cause = format_args!(
        "a worker and the driver disagree on {what}: a job must build the same work from its arguments \
         and files in every process, and those files must not change meanwhile"
    );
    Error::new(ErrorKind::Cluster, cause)
}

impl Session {
    #[cfg(feature = "cluster")]
    pub(crate) fn new(role: Role, depot: Arc<dyn Depot>) -> Rc<Self> {
        ROLES[role as usize].store(true, Relaxed);
        Rc::new(Self { role, depot, progress: RefCell::default(), files: RefCell::default() })
    }

    pub(crate) fn current() -> Option<Rc<Self>> {
        CURRENT.with_borrow(Clone::clone)
    }

    #[cfg(feature = "cluster")]
    pub(crate) fn as_current<R>(self: &Rc<Self>, program: impl FnOnce() -> R) -> R {
        within(Some(Rc::clone(self)), program)
    }

    /// Agrees with the other processes on the next step.
    pub(crate) fn begin_step(&self, name: &str, description: impl Hash) -> Result<()> {
        let (step, own) = {
            let progress = &mut *self.progress.borrow_mut();
            let mut hasher = std::mem::take(&mut progress.fingerprint);
            (name, description, progress.channels).hash(&mut hasher);
            (progress.step, hasher.finish())
        };
        let Manifest { facts, fingerprint } = self.with_manifest(std::mem::take)?;
        let agreed = match self.role {
            Role::Driver => encode(&Manifest { facts, fingerprint: own })
                .and_then(|bytes| self.depot.put(&manifest_name(step), &bytes)),
            Role::Worker if facts.is_empty() && fingerprint == own => Ok(()),
            Role::Worker => Err(diverged(&format!("the plan of {name}"))),
        };
        agreed.map_err(|error| self.lose(error))?;
        let progress = &mut *self.progress.borrow_mut();
        (progress.step, progress.manifest) = (step + 1, None);
        progress.replicas.retain(|_, replica| replica.strong_count() > 0);
        Ok(())
    }

    /// The number of the step that began last.
    #[cfg(feature = "cluster")]
    pub(crate) fn step(&self) -> u64 {
        self.progress.borrow().step - 1
    }

    /// Gives each record of the tasks up to `last` to the object that it was made for.
    pub(crate) fn absorb(&self, entries: Entries, last: usize) -> Result<()> {
        entries.into_records(&self.depot).take_while(|(_, it)| it.task <= last).try_for_each(
            |(channel, record)| {
                let replica = self.progress.borrow().replicas.get(&channel).and_then(Weak::upgrade);
                let Some(replica) = replica else { return Ok(()) };
                let oldest = self.progress.borrow().oldest_changed;
                self.progress.borrow_mut().oldest_changed =
                    oldest.into_iter().chain([channel]).min();
                apart(|| replica.absorb(record))
            },
        )
    }

    /// The file whose change keeps workers from following the job any further, if there is one.
    #[cfg(feature = "cluster")]
    pub(crate) fn changed_input(&self) -> Option<std::path::PathBuf> {
        self.files.borrow().changed.clone()
    }

    /// Moves on to a [`Landing`] if the driver has left one, and gives its outcome.
    fn land(&self, name: &str) -> Result<Option<Result<()>>> {
        let Some(bytes) = self.depot.get(name)? else { return Ok(None) };
        let Landing { outcome, step, channels, facts } = decode(&bytes)?;
        {
            let progress = &mut *self.progress.borrow_mut();
            (progress.step, progress.channels, progress.manifest) = (step, channels, None);
            progress.fingerprint = DefaultHasher::new();
        }
        self.with_manifest(|it| it.facts = it.facts.drain(..).skip(facts).collect())?;
        Ok(Some(outcome))
    }

    /// Makes every later step and fact fail too.
    pub(crate) fn lose(&self, error: Error) -> Error {
        self.progress.borrow_mut().lost.get_or_insert(error).clone()
    }

    #[cfg(feature = "cluster")]
    pub(crate) fn lost(&self) -> Option<Error> {
        self.progress.borrow().lost.clone()
    }

    pub(super) fn open_channel(&self) -> u64 {
        let channels = &mut self.progress.borrow_mut().channels;
        *channels += 1;
        *channels
    }

    pub(super) fn listen(&self, channel: u64, replica: Weak<dyn Replica>) {
        self.progress.borrow_mut().replicas.insert(channel, replica);
    }

    fn with_manifest<R>(&self, change: impl FnOnce(&mut Manifest) -> R) -> Result<R> {
        let progress = &mut *self.progress.borrow_mut();
        if let Some(error) = &progress.lost {
            return Err(error.clone());
        }
        let manifest = match &mut progress.manifest {
            Some(manifest) => manifest,
            absent if self.role == Role::Driver => absent.insert(Manifest::default()),
            absent => {
                let loaded = (self.depot.get(&manifest_name(progress.step))).and_then(|bytes| {
                    decode(&bytes.ok_or_else(|| diverged("how many stages there are"))?)
                });
                absent.insert(loaded.map_err(|error| progress.lost.insert(error).clone())?)
            }
        };
        Ok(change(manifest))
    }
}

fn manifest_name(step: u64) -> String {
    format!("{step}.manifest")
}
