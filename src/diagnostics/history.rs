//! What a recorder remembers. Every list in it has a cap, past which detail is lost but totals are not.
//!
//! Times are nanoseconds since the first event.

mod lane;
mod timeline;

use std::sync::{Arc, OnceLock};
use std::thread::{self, ThreadId};
use std::time::Instant;

use foldhash::HashMap;

pub(super) use lane::Lane;
pub(super) use timeline::Timeline;

use crate::io::Traffic;
use crate::memory::Budget;
use crate::picture::Diagram;
use crate::picture::text::{abridged, source_line, visible};
use crate::schedule::{Outline, WAITING_LANES};

/// Past this many stages, new ones are told apart by name and line only; past the next, not at all.
const MOST_SUBJECTS: usize = 100;
const MOST_STAGES: usize = 200;
const MOST_PLANS: usize = 6;
/// Shared among the lanes.
const MOST_SPANS: usize = 8192;
const LONGEST_SUBJECT: usize = 120;
const LONGEST_FAILURE: usize = 2000;

#[derive(Default)]
pub(super) struct History {
    seen: Snapshot,
    began: Option<Instant>,
    budget: Option<Arc<Budget>>,
    stage_numbers: HashMap<StageKey, usize>,
    lane_numbers: HashMap<ThreadId, usize>,
    /// The number of each stage of each computation that is running.
    runs: HashMap<u64, Vec<usize>>,
}

/// The part of the history that is shown.
#[derive(Clone, Default)]
pub(super) struct Snapshot {
    /// The time of the last event or, while something runs, of the snapshot.
    pub(super) now: u64,
    pub(super) is_running: bool,
    pub(super) threads: usize,
    pub(super) limit: usize,
    pub(super) failure: Option<String>,
    pub(super) stages: Vec<Stage>,
    pub(super) lanes: Vec<Lane>,
    pub(super) timeline: Timeline,
    /// The latest, and those before it that ran longest.
    pub(super) plans: Vec<Plan>,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct StageKey {
    pub(super) name: String,
    pub(super) line: Option<String>,
    pub(super) subject: String,
}

/// The totals of all the stages that have one key.
#[derive(Clone, Default)]
pub(super) struct Stage {
    pub(super) key: StageKey,
    pub(super) tasks: usize,
    pub(super) done: usize,
    /// The time of all threads together.
    pub(super) busy: u64,
    pub(super) traffic: Traffic,
}

#[derive(Clone)]
pub(super) struct Plan {
    pub(super) began: u64,
    pub(super) lasted: u64,
    /// A folded diagram, and its picture once a page has asked for that.
    pub(super) drawing: Arc<(Diagram, OnceLock<String>)>,
}

thread_local! {
    static THREAD: ThreadId = thread::current().id();
}

impl History {
    pub(super) fn plan(&mut self, diagram: Diagram) {
        if self.seen.plans.len() == MOST_PLANS {
            let plans = &mut self.seen.plans;
            plans.remove((0..MOST_PLANS).min_by_key(|&at| plans[at].lasted).unwrap_or(0));
        }
        let (began, drawing) = (self.tick(), Arc::new((diagram, OnceLock::new())));
        self.seen.plans.push(Plan { began, lasted: 0, drawing });
    }

    pub(super) fn begin(
        &mut self,
        run: u64,
        stages: &[Outline],
        budget: &Arc<Budget>,
        threads: usize,
    ) {
        self.budget = Some(Arc::clone(budget));
        (self.seen.threads, self.seen.limit) = (threads, budget.limit());
        let numbers = stages.iter().map(|stage| self.add_stage(stage)).collect();
        self.runs.insert(run, numbers);
        self.advance();
    }

    pub(super) fn begin_task(&mut self, run: u64, stage: usize) {
        let Some(&stage) = self.runs.get(&run).and_then(|it| it.get(stage)) else { return };
        let (now, lane) = (self.advance(), self.lane());
        self.close_span(lane, now, 0);
        self.seen.lanes[lane].enter(stage, now);
    }

    pub(super) fn end_task(&mut self, tasks: usize, traffic: Traffic) {
        let (now, lane) = (self.advance(), self.lane());
        self.close_span(lane, now, tasks);
        let Some((stage, began)) = self.seen.lanes[lane].leave() else { return };
        let stage = &mut self.seen.stages[stage];
        stage.done += tasks;
        stage.traffic.read += traffic.read;
        stage.traffic.written += traffic.written;
        stage.traffic.spilled += traffic.spilled;
        self.seen.timeline.spread(began..now, traffic);
    }

    pub(super) fn end(&mut self, run: u64) {
        self.runs.remove(&run);
        self.advance();
    }

    pub(super) fn set_failure(&mut self, message: Option<&str>) {
        self.seen.failure = message.map(|it| abridged(it, LONGEST_FAILURE));
    }

    pub(super) fn snapshot(&mut self) -> Snapshot {
        self.seen.is_running = !self.runs.is_empty();
        if self.seen.is_running {
            self.advance();
        }
        self.seen.clone()
    }

    /// Reads the clock and the budget.
    fn tick(&mut self) -> u64 {
        let now = self.began.get_or_insert_with(Instant::now).elapsed().as_nanos() as u64;
        let reserved = self.budget.as_ref().map_or(0, |budget| match self.runs.is_empty() {
            // The computation that has just ended is about to give the rest back.
            true => budget.limit() - budget.obtainable(),
            false => budget.reserved(),
        });
        self.seen.timeline.sample(now, reserved);
        self.seen.now = now;
        now
    }

    /// The same, on behalf of the latest plan.
    fn advance(&mut self) -> u64 {
        let now = self.tick();
        if let Some(plan) = self.seen.plans.last_mut() {
            plan.lasted = now - plan.began;
        }
        now
    }

    fn add_stage(&mut self, outline: &Outline) -> usize {
        let (name, line) = (visible(&outline.to_string()), source_line(outline.origin.place));
        let mut key = StageKey { name, line, subject: abridged(&outline.subject, LONGEST_SUBJECT) };
        let stages = &mut self.seen.stages;
        if stages.len() >= MOST_SUBJECTS && !self.stage_numbers.contains_key(&key) {
            key.subject.clear();
        }
        if stages.len() >= MOST_STAGES && !self.stage_numbers.contains_key(&key) {
            key = StageKey { name: "other stages".into(), ..StageKey::default() };
        }
        let number = *self.stage_numbers.entry(key).or_insert_with_key(|key| {
            stages.push(Stage { key: key.clone(), ..Stage::default() });
            stages.len() - 1
        });
        stages[number].tasks = stages[number].tasks.saturating_add(outline.tasks);
        number
    }

    /// The lane of this thread. Threads come and go, so at some point a new one takes over an idle lane.
    fn lane(&mut self) -> usize {
        let id = THREAD.with(|id| *id);
        if let Some(&number) = self.lane_numbers.get(&id) {
            return number;
        }
        let lanes = &mut self.seen.lanes;
        let is_full = lanes.len() >= self.seen.threads + WAITING_LANES;
        let idle = (0..lanes.len()).filter(|&at| is_full && lanes[at].running().is_none());
        let number = idle.min_by_key(|&at| lanes[at].since).unwrap_or(lanes.len());
        lanes.resize_with(lanes.len().max(number + 1), Lane::default);
        lanes[number].name = abridged(thread::current().name().unwrap_or("thread"), 16);
        self.lane_numbers.retain(|_, other| *other != number);
        self.lane_numbers.insert(id, number);
        number
    }

    /// Puts the time since the lane's last event down to the innermost task on it.
    fn close_span(&mut self, lane: usize, now: u64, tasks: usize) {
        let most = (MOST_SPANS / self.seen.lanes.len()).clamp(64, 2048);
        if let Some((stage, busy)) = self.seen.lanes[lane].close_span(now, tasks, most) {
            self.seen.stages[stage].busy += busy;
        }
    }
}
