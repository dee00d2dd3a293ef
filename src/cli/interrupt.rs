//! Ctrl-C and termination: cancel the work, and let a write remove its staging before the exit.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use super::failure::{Failure, Result, fail};
use crate::compute::Runtime;

/// `Runtime::cancel` stops only what is running, so it is repeated this often.
const REPEAT: Duration = Duration::from_millis(20);
/// The time given to an orderly stop. What ignores it, such as a blocked pipe, is then cut short.
const GRACE: Duration = Duration::from_millis(400);

static REQUESTED: AtomicBool = AtomicBool::new(false);
/// Held while there may be staged files, which an abrupt exit would leave behind.
static WRITING: Mutex<()> = Mutex::new(());

pub(super) fn watch(runtime: Runtime) -> Result<()> {
    let stop = move || {
        REQUESTED.store(true, SeqCst);
        let began = Instant::now();
        loop {
            runtime.cancel();
            std::thread::sleep(REPEAT);
            if began.elapsed() >= GRACE
                && let Ok(_nothing_staged) = WRITING.try_lock()
            {
                std::process::exit(Failure::Interrupted.status().into());
            }
        }
    };
    respecting_nohup(|| ctrlc::set_handler(stop))
        .or_else(|error| fail(format_args!("cannot handle signals: {error}")))
}

/// ctrlc takes over SIGHUP too, even where the parent asked for it to be ignored.
#[cfg(unix)]
fn respecting_nohup<R>(install: impl FnOnce() -> R) -> R {
    // SAFETY: ignoring a signal installs no code.
    let ignore = || unsafe { libc::signal(libc::SIGHUP, libc::SIG_IGN) };
    let was_ignored = ignore() == libc::SIG_IGN;
    let outcome = install();
    if was_ignored {
        ignore();
    }
    outcome
}

#[cfg(not(unix))]
fn respecting_nohup<R>(install: impl FnOnce() -> R) -> R {
    install()
}

pub(super) fn check() -> Result<()> {
    if REQUESTED.load(SeqCst) { Err(Failure::Interrupted) } else { Ok(()) }
}

/// Runs `write`, which a signal cancels but never cuts short.
pub(super) fn while_writing<T>(write: impl FnOnce() -> Result<T>) -> Result<T> {
    to_the_end(|| check().and_then(|()| write()))
}

/// Runs `write` even after a signal.
pub(super) fn to_the_end<T>(write: impl FnOnce() -> T) -> T {
    let _staged = WRITING.lock();
    write()
}
