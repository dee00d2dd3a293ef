//! Lets a task that waits for the network give its core to another, and notice a cancellation.

use std::cell::RefCell;
use std::sync::Arc;

use crate::types::with_local;

/// Whoever shares out the cores among tasks.
pub(crate) trait Host: Send + Sync {
    fn release_core(&self);
    fn claim_core(&self);
    fn is_cancelled(&self) -> bool;
}

thread_local! {
    static HOST: RefCell<Option<Arc<dyn Host>>> = const { RefCell::new(None) };
}

/// Runs `task` with its waits reported to `host`.
pub(crate) fn hosted<R>(host: Arc<dyn Host>, task: impl FnOnce() -> R) -> R {
    with_local(&HOST, Some(host), task)
}

/// Runs `wait` without a core. It should give up soon after its argument turns true.
pub(crate) fn waiting<R>(wait: impl FnOnce(&dyn Fn() -> bool) -> R) -> R {
    let Some(host) = HOST.with_borrow(Clone::clone) else { return wait(&|| false) };
    host.release_core();
    let outcome = wait(&|| host.is_cancelled());
    host.claim_core();
    outcome
}
