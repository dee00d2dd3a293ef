//! Looks at a computation without running it.
//!
//! Some operations compute while they are built, to learn a length or choose a method. Under
//! [`dry_run`], the first such round that is not small is described instead, and ends the attempt.

use std::cell::RefCell;

use crate::types::{Error, ErrorKind, Result};

thread_local! {
    /// Present in a dry run, and not empty once a round was stopped.
    static STOPPED: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// What `describe` gives, or else the description of the round at which it had to stop.
pub(super) fn dry_run(describe: impl FnOnce() -> Result<String>) -> Result<String> {
    let outer = STOPPED.replace(Some(String::new()));
    let outcome = describe();
    match STOPPED.replace(outer).filter(|round| !round.is_empty()) {
        Some(round) => Ok(round + "then: more rounds, which depend on the values\n"),
        None => outcome,
    }
}

/// In a dry run, records the round that `describe` gives, and fails.
pub(super) fn stop_dry_run(describe: impl FnOnce() -> String) -> Result<()> {
    STOPPED.with_borrow_mut(|stopped| match stopped {
        Some(round) => {
            if round.is_empty() {
                *round = describe();
            }
            Err(Error::new(ErrorKind::Cancelled, "only the plan was asked for"))
        }
        None => Ok(()),
    })
}
