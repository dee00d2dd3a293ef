//! Shares the pieces of one factorisation with threads that have nothing else to do.
//!
//! The pieces never depend on how many threads there are. The caller takes pieces too, and waits
//! only for those that have begun, so it needs no help to finish.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::memory::Reservation;
use crate::types::lock;

/// More would find no pieces.
const MOST_HELPERS: usize = 31;
/// A helper that finds no piece for this long gives its thread back.
const PATIENCE: Duration = Duration::from_micros(500);
/// How often a thread that waits looks again before it lets others run.
const SPINS: usize = 64;

/// Where helpers come from.
pub(crate) trait Threads: Send + Sync {
    /// The most that may run beside the caller.
    fn spare(&self) -> usize;

    /// Takes `bytes` out of the memory limit, if it has them, until the result is dropped.
    fn reserve(&self, bytes: usize) -> Option<Reservation>;

    /// Has `helper` run some time.
    fn start(&self, helper: Box<dyn FnOnce() + Send>);
}

pub(super) struct Crew<'a> {
    threads: Option<&'a dyn Threads>,
    /// One for each helper that may run. The crew keeps them, since a helper may start after its end.
    seats: Vec<Reservation>,
    board: Arc<Board>,
}

#[derive(Default)]
struct Board {
    latest: Mutex<Option<Arc<Round>>>,
    rounds: AtomicUsize,
    /// Started or not.
    helpers: AtomicUsize,
}

struct Round {
    /// Valid until all pieces have ended.
    work: *const (dyn Fn(usize) + Sync),
    pieces: usize,
    begun: AtomicUsize,
    ended: AtomicUsize,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

// SAFETY: `work` is `Sync`, and is called only while it is valid.
unsafe impl Send for Round {}
// SAFETY: as above.
unsafe impl Sync for Round {}

/// Whether `is_due` came true, after a short wait at most.
fn pause(is_due: impl Fn() -> bool) -> bool {
    let has_come = (0..SPINS).inspect(|_| std::hint::spin_loop()).any(|_| is_due());
    if !has_come {
        std::thread::yield_now();
    }
    has_come
}

impl<'a> Crew<'a> {
    /// Each helper allocates at most `helper_bytes`.
    pub(super) fn new(threads: Option<&'a dyn Threads>, helper_bytes: usize) -> Self {
        let seats = |threads: &dyn Threads| {
            (0..threads.spare().min(MOST_HELPERS))
                .map_while(|_| threads.reserve(helper_bytes))
                .collect()
        };
        Self { threads, seats: threads.map(seats).unwrap_or_default(), board: Arc::default() }
    }

    /// Calls `work` with each of `pieces`. They begin in order.
    pub(super) fn for_each<P: Send>(
        &self,
        pieces: impl Iterator<Item = P>,
        work: impl Fn(P) + Sync,
    ) {
        let Some(threads) = self.threads.filter(|_| !self.seats.is_empty()) else {
            return pieces.for_each(work);
        };
        let pieces = Vec::from_iter(pieces.map(|piece| Mutex::new(Some(piece))));
        let run = |number: usize| lock(&pieces[number]).take().into_iter().for_each(&work);
        self.share(threads, pieces.len(), &run);
    }

    fn share(&self, threads: &dyn Threads, pieces: usize, work: &(dyn Fn(usize) + Sync)) {
        let board = &self.board;
        while board.helpers.load(Relaxed) < self.seats.len().min(pieces.saturating_sub(1)) {
            let own = Arc::clone(board);
            board.helpers.fetch_add(1, Relaxed);
            threads.start(Box::new(move || own.help()));
        }
        // SAFETY: only the lifetime changes, and this neither returns nor unwinds until all pieces end.
        let work = unsafe {
            std::mem::transmute::<&(dyn Fn(usize) + Sync), *const (dyn Fn(usize) + Sync)>(work)
        };
        let (begun, ended, panic) = Default::default();
        let round = Arc::new(Round { work, pieces, begun, ended, panic });
        *lock(&board.latest) = Some(Arc::clone(&round));
        board.rounds.fetch_add(1, Release);
        round.join();
        while !pause(|| round.ended.load(Acquire) == pieces) {}
        if let Some(payload) = lock(&round.panic).take() {
            resume_unwind(payload);
        }
    }
}

impl Board {
    fn help(self: Arc<Self>) {
        let (mut seen, mut idle_since) = (0, Instant::now());
        while idle_since.elapsed() < PATIENCE {
            if pause(|| self.rounds.load(Acquire) != seen) {
                seen = self.rounds.load(Acquire);
                let round = lock(&self.latest).clone();
                round.iter().for_each(|round| round.join());
                idle_since = Instant::now();
            }
        }
        self.helpers.fetch_sub(1, Relaxed);
    }
}

impl Round {
    /// Runs pieces until all have begun.
    fn join(&self) {
        while let number = self.begun.fetch_add(1, Relaxed)
            && number < self.pieces
        {
            // SAFETY: this piece has not ended.
            let work = unsafe { &*self.work };
            if let Err(payload) = catch_unwind(AssertUnwindSafe(|| work(number))) {
                *lock(&self.panic) = Some(payload);
            }
            self.ended.fetch_add(1, Release);
        }
    }
}
