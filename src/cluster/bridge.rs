//! The driver's Python process, which holds a Dask client. They talk in lines of JSON.
//!
//! Each request has a number, and the events about it go to whoever holds its [`Ticket`].

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::types::{Error, ErrorKind, Result, lock};

const SCRIPT: &str = include_str!("bridge.py");

/// How often one who waits looks for a cancellation.
const PATIENCE: Duration = Duration::from_millis(20);

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Event {
    Value(Value),
    Error(String),
    /// For the user to see.
    Notice(String),
}

/// Who waits for which request. `None` once Python has ended.
type Listeners = Mutex<Option<HashMap<u64, Sender<Event>>>>;

pub(super) struct Bridge {
    python: Mutex<Child>,
    /// `None` once it is closed.
    input: Mutex<Option<ChildStdin>>,
    listeners: Arc<Listeners>,
    requests: AtomicU64,
}

/// Dropping it gives up what is left of its request.
pub(super) struct Ticket {
    bridge: Arc<Bridge>,
    id: u64,
    events: Receiver<Event>,
}

impl Bridge {
    pub(super) fn start(python: &OsStr) -> Result<Arc<Self>> {
        let mut command = Command::new(python);
        // The working folder's files are not modules.
        command
            .args(["-c", SCRIPT])
            .env("PYTHONSAFEPATH", "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        // Ctrl-C is for the driver, which then closes the bridge in good order.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let mut child = command.spawn().map_err(|error| {
            let cause = format_args!("cannot start {}: {error}; a cluster needs Python with the package `distributed`, and NDTILE_PYTHON says where that is", python.display());
            Error::new(ErrorKind::Cluster, cause)
        })?;
        let (input, output) = (child.stdin.take(), child.stdout.take().map(BufReader::new));
        let listeners = Arc::new(Mutex::new(Some(HashMap::new())));
        let bridge = Self {
            python: child.into(),
            input: input.into(),
            listeners: Arc::clone(&listeners),
            requests: 0.into(),
        };
        let listen = move || {
            deliver(output.into_iter().flat_map(BufRead::lines).map_while(Result::ok), &listeners)
        };
        let thread = std::thread::Builder::new().name("ndtile-bridge".into()).spawn(listen);
        thread.map(|_| Arc::new(bridge)).map_err(|error| Error::io("starting a thread", error))
    }

    /// `method` is one of those of the script's `Bridge`.
    pub(super) fn request(self: &Arc<Self>, method: &str, arguments: Value) -> Ticket {
        let (id, (sender, events)) = (self.requests.fetch_add(1, Relaxed), channel());
        if let Some(listeners) = &mut *lock(&self.listeners) {
            listeners.insert(id, sender);
        }
        self.send(id, method, arguments);
        Ticket { bridge: Arc::clone(self), id, events }
    }

    pub(super) fn ask<T: serde::de::DeserializeOwned>(
        self: &Arc<Self>,
        method: &str,
        arguments: Value,
    ) -> Result<T> {
        self.request(method, arguments).next(&|| Ok(()))
    }

    fn send(&self, id: u64, method: &str, arguments: Value) {
        let line = format!("{}\n", json!([id, method, arguments]));
        // If Python has ended, the listeners learn it from its output.
        drop(lock(&self.input).as_mut().map(|input| input.write_all(line.as_bytes())));
    }

    /// Waits for Python to stop the workers' children, and a local cluster.
    pub(super) fn close(&self) {
        drop(lock(&self.input).take());
        drop(lock(&self.python).wait());
    }
}

impl Drop for Bridge {
    fn drop(&mut self) {
        self.close();
    }
}

pub(super) fn notify(text: &str) {
    drop(writeln!(std::io::stderr(), "ndtile: {text}"));
}

fn deliver(lines: impl Iterator<Item = String>, listeners: &Listeners) {
    // A wrapper or a `sitecustomize` may print before the script has taken over its output.
    for (id, event) in lines.filter_map(|line| serde_json::from_str::<(u64, Event)>(&line).ok()) {
        match event {
            Event::Notice(text) => notify(&text),
            event => {
                drop(lock(listeners).as_ref().and_then(|it| it.get(&id)).map(|it| it.send(event)))
            }
        }
    }
    *lock(listeners) = None;
}

impl Ticket {
    /// Waits for its next value, for as long as `check` allows.
    pub(super) fn next<T: serde::de::DeserializeOwned>(
        &self,
        check: &dyn Fn() -> Result<()>,
    ) -> Result<T> {
        let cause = loop {
            check()?;
            match self.events.recv_timeout(PATIENCE) {
                Ok(Event::Value(value)) => {
                    return serde_json::from_value(value)
                        .map_err(|error| Error::new(ErrorKind::Cluster, error));
                }
                Ok(Event::Error(cause)) => break cause,
                Err(RecvTimeoutError::Disconnected) => {
                    break "the Python process that talks to Dask has ended".into();
                }
                Ok(Event::Notice(_)) | Err(RecvTimeoutError::Timeout) => {}
            }
        };
        Err(Error::new(ErrorKind::Cluster, cause))
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        lock(&self.bridge.listeners).as_mut().map(|it| it.remove(&self.id));
        self.bridge.send(self.id, "forget", json!({}));
    }
}
