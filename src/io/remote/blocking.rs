//! Runs a request to its end on the calling thread.
//!
//! One small runtime drives every socket and timer. The request itself is polled by its caller, so
//! it can borrow the caller's buffer, and the caller may be inside a runtime of its own.

use std::io;
use std::pin::pin;
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};

use crate::io::wait::waiting;

/// How often a wait looks for a cancellation.
pub(in crate::io) const CANCEL_POLL: Duration = Duration::from_millis(50);
/// These threads only move bytes and decrypt them.
const NETWORK_THREADS: usize = 2;
/// Threads for looking up host names, which blocks.
const LOOKUP_THREADS: usize = 4;

static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
    Builder::new_multi_thread()
        .worker_threads(NETWORK_THREADS)
        .max_blocking_threads(LOOKUP_THREADS)
        .thread_name("ndtile-network")
        .enable_all()
        .build()
});

struct Unparker(Thread);

impl Wake for Unparker {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// The error of a wait that was given up.
pub(in crate::io) fn cancelled() -> io::Error {
    io::Error::new(io::ErrorKind::Interrupted, "cancelled")
}

/// Waits for `request` without a core, and drops it if the computation is cancelled.
pub(super) fn finish<T>(request: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    let runtime = RUNTIME.as_ref().map_err(|error| io::Error::other(error.to_string()))?;
    let waker = Waker::from(Arc::new(Unparker(thread::current())));
    waiting(|is_cancelled| {
        let _entered = runtime.enter();
        // A caller's own task would otherwise run out of its budget, and never get more.
        let mut request = pin!(tokio::task::coop::unconstrained(request));
        while !is_cancelled() {
            match request.as_mut().poll(&mut Context::from_waker(&waker)) {
                Poll::Ready(outcome) => return outcome,
                Poll::Pending => thread::park_timeout(CANCEL_POLL),
            }
        }
        Err(cancelled())
    })
}
