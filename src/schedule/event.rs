//! What a running computation tells its observer.

#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(feature = "progress"), expect(dead_code, reason = "only the progress bar listens"))]
pub(crate) enum Event {
    Started {
        tasks: usize,
    },
    TaskFinished,
    /// Sent for every `Started`, whatever the outcome.
    Ended,
}

/// Called from any thread.
pub(crate) trait Observer: Send + Sync {
    fn observe(&self, event: Event);
}
