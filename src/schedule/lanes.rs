//! Lanes: threads that take tasks in order, each with memory reserved for one task at a time.
//!
//! The calling thread is a lane whose memory was reserved before the run, so a run always makes
//! progress, even on a busy pool or inside another task. Further lanes start on the pool only while
//! the budget has room for them, and leave rather than wait. A stage that waits for the network gets
//! more lanes, on threads of their own: that is how its reads are fetched ahead of the computing.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};

use super::cores::Cores;
use super::{Context, Needs, Scheduled, Stage, Watch};
use crate::memory::{Budget, Buffer, Reservation};
use crate::types::{Error, Result, lock, unpoisoned};

/// Lanes in a stage that waits: enough to fill a fast link whose requests take 50 ms.
pub(crate) const WAITING_LANES: usize = 64;

/// The threads and memory that a run may use besides its caller's.
pub(crate) trait Workers: Send + Sync {
    /// The most lanes, the caller's included.
    fn threads(&self) -> usize;
    fn budget(&self) -> &Arc<Budget>;
    fn spawn(&self, lane: Box<dyn FnOnce() + Send>, place: Place);
}

/// Where a lane runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    Pool,
    OwnThread,
}

/// [`run`](super::run) within this process.
pub(super) fn run(
    stages: Vec<Scheduled>,
    context: &Arc<Context>,
    workers: Option<Arc<dyn Workers>>,
    watch: Watch,
) -> Result<()> {
    let Some(workers) = workers else {
        let mut workspace = None;
        return stages.into_iter().enumerate().try_for_each(
            |(position, Scheduled { stage, .. })| {
                (0..stage.tasks()).try_for_each(|task| {
                    watch.tasks(position, 1, || run_task(&*stage, task, &mut workspace, context))
                })
            },
        );
    };
    let board = Mutex::new(Board::new(stages, watch));
    let run = Arc::new(Run {
        board,
        changed: Condvar::new(),
        context: Arc::clone(context),
        cores: Cores::new(workers.threads(), context),
        workers,
    });
    run.lead()
}

fn run_task(
    stage: &dyn Stage,
    task: usize,
    workspace: &mut Option<Buffer>,
    context: &Context,
) -> Result<()> {
    context.check()?;
    let bytes = stage.needs().workspace;
    workspace.take_if(|buffer| buffer.len() != bytes);
    let buffer = match workspace {
        Some(buffer) => buffer,
        None => workspace.insert(Buffer::new(bytes)?),
    };
    catch_unwind(AssertUnwindSafe(|| stage.run(task, buffer.bytes_mut(), context)))
        .unwrap_or_else(|payload| Err(Error::panicked("a task", &*payload)))
}

struct Run {
    board: Mutex<Board>,
    changed: Condvar,
    context: Arc<Context>,
    cores: Arc<Cores>,
    workers: Arc<dyn Workers>,
}

struct Board {
    entries: Vec<Entry>,
    /// Stages that have tasks to hand out. The earliest goes first, which frees memory soonest.
    ready: BTreeSet<usize>,
    /// Lanes in each [`Place`], started or not.
    helpers: [usize; 2],
    /// The memory of those that have not started, which the leader takes back at the end.
    offers: Vec<Reservation>,
    /// Helpers that hold memory or a task.
    busy: usize,
    error: Option<Error>,
    /// The leader ends it, since a lane that never started may keep the run alive for long.
    watch: Option<Arc<Watch>>,
}

struct Entry {
    stage: Option<Arc<dyn Stage>>,
    tasks: usize,
    needs: Needs,
    handed_out: usize,
    finished: usize,
    blockers: usize,
    dependants: Vec<usize>,
}

impl Board {
    fn new(stages: Vec<Scheduled>, watch: Watch) -> Self {
        let mut entries: Vec<Entry> = Vec::with_capacity(stages.len());
        for (position, Scheduled { stage, after }) in stages.into_iter().enumerate() {
            after.iter().for_each(|&earlier| entries[earlier].dependants.push(position));
            entries.push(Entry {
                tasks: stage.tasks(),
                needs: stage.needs(),
                stage: Some(stage.into()),
                handed_out: 0,
                finished: 0,
                blockers: after.len(),
                dependants: Vec::new(),
            });
        }
        let ready = (0..entries.len()).filter(|&n| entries[n].blockers == 0).collect();
        let watch = watch.is_on().then(|| Arc::new(watch));
        Self { entries, ready, helpers: [0; 2], offers: Vec::new(), busy: 0, error: None, watch }
    }

    fn next(&self) -> Option<&Entry> {
        self.ready.first().filter(|_| self.error.is_none()).map(|&position| &self.entries[position])
    }

    fn hand_out(&mut self) -> Option<(usize, Arc<dyn Stage>, usize)> {
        let stage = self.next()?.stage.clone()?;
        let position = *self.ready.first()?;
        let entry = &mut self.entries[position];
        entry.handed_out += 1;
        if entry.handed_out == entry.tasks {
            self.ready.pop_first();
        }
        Some((position, stage, entry.handed_out - 1))
    }

    /// Whether that ended the stage.
    fn finish(&mut self, position: usize) -> bool {
        let entry = &mut self.entries[position];
        entry.finished += 1;
        if entry.finished < entry.tasks {
            return false;
        }
        entry.stage = None;
        for dependant in std::mem::take(&mut entry.dependants) {
            self.entries[dependant].blockers -= 1;
            if self.entries[dependant].blockers == 0 {
                self.ready.insert(dependant);
            }
        }
        true
    }
}

type Locked<'a> = MutexGuard<'a, Board>;

impl Run {
    fn lead(self: &Arc<Self>) -> Result<()> {
        let mut workspace = None;
        let mut board = self.board();
        while board.next().is_some() || board.busy > 0 {
            board = match board.next() {
                Some(_) => self.work(board, &mut workspace),
                None => unpoisoned(self.changed.wait(board)),
            };
        }
        board.ready.clear();
        board.entries.clear();
        board.offers.clear();
        board.watch = None;
        board.error.take().map_or(Ok(()), Err)
    }

    fn help(self: &Arc<Self>, place: Place) {
        let mut workspace = None;
        let mut board = self.board();
        let mut reserved = board.offers.pop();
        board.busy += 1;
        while let (Some(held), Some(next)) = (&reserved, board.next())
            && (place == Place::Pool || next.needs.waits)
        {
            if held.bytes() == next.needs.with_slack() {
                board = self.work(board, &mut workspace);
            } else {
                workspace = None;
                drop(reserved);
                reserved = self.workers.budget().try_reserve(next.needs.with_slack());
            }
        }
        drop((workspace, reserved));
        board.busy -= 1;
        board.helpers[place as usize] -= 1;
        self.changed.notify_one();
    }

    /// Runs the next task, with the board unlocked meanwhile.
    fn work<'a>(
        self: &'a Arc<Self>,
        mut board: Locked<'a>,
        workspace: &mut Option<Buffer>,
    ) -> Locked<'a> {
        let Some((position, stage, task)) = board.hand_out() else { return board };
        self.recruit(&mut board);
        let watch = board.watch.clone();
        drop(board);
        let mut run = || run_task(&*stage, task, workspace, &self.context);
        let run = || match watch {
            Some(watch) => watch.tasks(position, 1, run),
            None => run(),
        };
        let outcome = if stage.needs().waits { self.cores.lend(run) } else { run() };
        // A request that a cancellation cut short fails in its own words.
        let outcome = outcome.or_else(|error| self.context.check().and(Err(error)));
        drop(stage);
        let mut board = self.board();
        if let Err(error) = outcome {
            board.error.get_or_insert(error);
            self.context.fail();
        } else if board.finish(position) {
            self.changed.notify_one();
        }
        board
    }

    /// Starts as many lanes as there are threads, memory and waiting tasks for.
    fn recruit(self: &Arc<Self>, board: &mut Board) {
        while let Some(next) = board.next()
            && let Some(place) = self.vacancy(board, next.needs)
            && next.tasks - next.handed_out > board.offers.len()
            && let Some(reservation) = self.workers.budget().try_reserve(next.needs.with_slack())
        {
            board.helpers[place as usize] += 1;
            board.offers.push(reservation);
            let run = Arc::clone(self);
            self.workers.spawn(Box::new(move || run.help(place)), place);
        }
    }

    fn vacancy(&self, board: &Board, needs: Needs) -> Option<Place> {
        let ([on_pool, on_own], threads) = (board.helpers, self.workers.threads());
        let has_room = [on_pool + 1 < threads, needs.waits && threads + on_own < WAITING_LANES];
        [Place::Pool, Place::OwnThread].into_iter().find(|&place| has_room[place as usize])
    }

    fn board(&self) -> Locked<'_> {
        lock(&self.board)
    }
}
