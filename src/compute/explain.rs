//! Looks at a computation without running it.
//!
//! Some operations compute while they are built, to learn a length or choose a method. Under
//! [`dry_run`], the first such round that is not small is described instead, and ends the attempt.

use std::cell::RefCell;

use crate::picture::{Card, Diagram, Role, Visualization};
use crate::types::{Error, ErrorKind, Result, with_local};

/// A round in words, and as it was written and planned.
pub(super) struct Round {
    pub(super) text: String,
    pub(super) written: Diagram,
    pub(super) planned: Diagram,
}

thread_local! {
    /// Present in a dry run, and holds a round once that was stopped.
    static STOPPED: RefCell<Option<Option<Round>>> = const { RefCell::new(None) };
}

/// What `look` gives, and the round at which it had to stop, if any.
fn dry_run<T>(look: impl FnOnce() -> T) -> (T, Option<Round>) {
    with_local(&STOPPED, Some(None), || (look(), STOPPED.take().flatten()))
}

/// What `describe` gives in a dry run, or else the description of the round at which it had to stop.
pub(super) fn in_words(describe: impl FnOnce() -> Result<String>) -> Result<String> {
    match dry_run(describe) {
        (_, Some(round)) => Ok(round.text + "then: more rounds, which depend on the values\n"),
        (outcome, None) => outcome,
    }
}

/// The same for pictures. `draw` fills the one as written, and then the one as planned.
pub(super) fn in_pictures(
    draw: impl FnOnce(&mut Diagram, &mut Diagram) -> Result<()>,
) -> Result<Visualization> {
    let (mut written, mut planned) = Default::default();
    let (outcome, stopped) = dry_run(|| draw(&mut written, &mut planned));
    let Some(mut round) = stopped else {
        return outcome.map(|()| Visualization::new(&written, &planned));
    };
    let rest = Card::new(Role::Summary, "more rounds").detail("which depend on the values");
    round.written.conclude(rest.clone());
    round.planned.conclude(rest);
    Ok(Visualization::new(
        if written.is_empty() { &round.written } else { &written },
        &round.planned,
    ))
}

pub(super) fn is_dry_run() -> bool {
    STOPPED.with_borrow(Option::is_some)
}

/// In a dry run, records the round that `describe` gives, and fails.
pub(super) fn stop_dry_run(describe: impl FnOnce() -> Round) -> Result<()> {
    STOPPED.with_borrow_mut(|stopped| match stopped {
        Some(round) => {
            round.get_or_insert_with(describe);
            Err(Error::new(ErrorKind::Cancelled, "only the plan was asked for"))
        }
        None => Ok(()),
    })
}
