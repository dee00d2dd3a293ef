//! Read-only connections that can be interrupted, and a set of them that all see one state.

use std::ffi::{c_int, c_void};
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, OpenFlags, ffi};

use crate::io::rows::Control;
use crate::io::wait::waiting;
use crate::types::{Error, ErrorKind, Result, lock, unpoisoned};

/// How many of SQLite's instructions run between two looks for a cancellation: under a millisecond's.
const STEPS_A_CHECK: c_int = 20_000;
/// How often a task that waits for a connection looks for a cancellation.
const PATIENCE: Duration = Duration::from_millis(10);
/// How long a writer may keep a connection out.
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

/// `path` must be absolute, so that it is never taken for a URI.
fn open(path: &Path) -> rusqlite::Result<Connection> {
    let open_for = |access| {
        let connection =
            Connection::open_with_flags(path, access | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        data_version(&connection).map(|_| connection)
    };
    match open_for(OpenFlags::SQLITE_OPEN_READ_ONLY) {
        // A killed writer left its journal, which only a connection that may write rolls back.
        Err(rusqlite::Error::SqliteFailure(error, _))
            if error.extended_code.get() == ffi::SQLITE_READONLY_ROLLBACK =>
        {
            open_for(OpenFlags::SQLITE_OPEN_READ_WRITE)
                .and_then(|_| open_for(OpenFlags::SQLITE_OPEN_READ_ONLY))
        }
        opened => opened,
    }
}

/// A connection inside a transaction, which has fixed its state by reading.
pub(super) fn connect(path: &Path, cache_bytes: usize) -> rusqlite::Result<Connection> {
    let connection = open(path)?;
    connection.pragma_update(None, "cache_size", -((cache_bytes >> 10) as i64))?;
    connection.execute_batch("BEGIN")?;
    connection.query_row("SELECT count(*) FROM sqlite_schema", [], |_| Ok(()))?;
    Ok(connection)
}

/// Runs `work`, whose statements fail once `should_stop` is true.
pub(super) fn watched<T>(
    connection: &Connection,
    should_stop: &dyn Fn() -> bool,
    work: impl FnOnce() -> T,
) -> T {
    struct Watch(*mut ffi::sqlite3);
    impl Drop for Watch {
        fn drop(&mut self) {
            // SAFETY: the connection is borrowed for longer than the watch lives.
            unsafe { ffi::sqlite3_progress_handler(self.0, 0, None, std::ptr::null_mut()) }
        }
    }
    extern "C" fn ask(should_stop: *mut c_void) -> c_int {
        // SAFETY: this is the pointer given below, and the watch ends before its target does.
        let should_stop = unsafe { *should_stop.cast::<&dyn Fn() -> bool>() };
        should_stop().into()
    }
    // SAFETY: the connection is open, and only this thread uses it until the handler is removed.
    let _watch = unsafe {
        let argument = (&raw const should_stop).cast_mut().cast();
        ffi::sqlite3_progress_handler(connection.handle(), STEPS_A_CHECK, Some(ask), argument);
        Watch(connection.handle())
    };
    work()
}

pub(super) fn explain(subject: impl Display, error: rusqlite::Error) -> Error {
    let kind = match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => ErrorKind::Format,
        Some(ErrorCode::OperationInterrupted) => ErrorKind::Cancelled,
        Some(ErrorCode::Unknown) | None => ErrorKind::Value,
        Some(_) => ErrorKind::Io,
    };
    match error {
        // The statement that it would quote may be ours.
        rusqlite::Error::SqlInputError { msg, .. } => {
            Error::new(kind, format_args!("{subject}: {msg}"))
        }
        error => Error::new(kind, format_args!("{subject}: {error}")),
    }
}

/// Connections, each inside a transaction on the same state of the database.
///
/// A writer in WAL mode is not kept out. Once it commits, no new connection can see that state, and
/// tasks take turns with those that there are.
pub(super) struct Snapshot {
    path: PathBuf,
    cache_bytes: usize,
    /// A connection outside any transaction, whose `data_version` tells of every commit by others.
    witness: Mutex<Connection>,
    version: i64,
    idle: Mutex<Vec<Connection>>,
    returned: Condvar,
}

/// A connection that goes back when it is dropped.
pub(super) struct Loan<'a>(&'a Snapshot, Option<Connection>);

impl Snapshot {
    pub(super) fn new(path: &Path, cache_bytes: usize) -> rusqlite::Result<Self> {
        let witness = open(path)?;
        let version = data_version(&witness)?;
        // If a commit comes between, the version is stale for good, and `first` stays the only one.
        let first = connect(path, cache_bytes)?;
        witness.busy_timeout(Duration::ZERO)?;
        let (witness, idle) = (witness.into(), vec![first].into());
        Ok(Self {
            path: path.into(),
            cache_bytes,
            witness,
            version,
            idle,
            returned: Condvar::new(),
        })
    }

    /// Tasks must ask in their order, so that none waits for a later one.
    pub(super) fn lend(&self, control: &dyn Control) -> Result<Loan<'_>> {
        let idle = lock(&self.idle).pop();
        let connection = match idle.or_else(|| self.another()) {
            Some(connection) => connection,
            None => waiting(|_| {
                let mut idle = lock(&self.idle);
                loop {
                    if let Some(connection) = idle.pop() {
                        return Result::<_>::Ok(connection);
                    }
                    control.check()?;
                    idle = unpoisoned(self.returned.wait_timeout(idle, PATIENCE)).0;
                }
            })?,
        };
        Ok(Loan(self, Some(connection)))
    }

    fn another(&self) -> Option<Connection> {
        let witness = lock(&self.witness);
        let is_unchanged =
            || !has_moved(&witness) && data_version(&witness).is_ok_and(|now| now == self.version);
        let connection = is_unchanged().then(|| connect(&self.path, self.cache_bytes))?.ok()?;
        is_unchanged().then_some(connection)
    }
}

impl std::ops::Deref for Loan<'_> {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        self.1.as_ref().expect("it is taken only on a drop")
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        lock(&self.0.idle).extend(self.1.take());
        self.0.returned.notify_one();
    }
}

fn data_version(connection: &Connection) -> rusqlite::Result<i64> {
    connection.query_row("PRAGMA data_version", [], |row| row.get(0))
}

/// Whether another file has taken the path of the one that `connection` reads.
fn has_moved(connection: &Connection) -> bool {
    let mut moved: c_int = 0;
    // SAFETY: the connection is open, and this request writes one `int`.
    unsafe {
        let (request, answer) = (ffi::SQLITE_FCNTL_HAS_MOVED, (&raw mut moved).cast());
        ffi::sqlite3_file_control(connection.handle(), c"main".as_ptr(), request, answer);
    }
    moved != 0
}
