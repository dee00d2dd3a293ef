//! A progress bar on standard error.
//!
//! Computations that overlap, nested or concurrent, share one bar: each adds its tasks to the
//! total, and the bar goes when the last one ends.

use std::fmt::Write;
use std::io::{IsTerminal, stderr};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressState, ProgressStyle};

use crate::compute::RuntimeBuilder;
use crate::schedule::{Event, Observer};
use crate::types::lock;

/// A bar on shorter work would only flicker.
const DELAY: Duration = Duration::from_millis(500);
const TEMPLATE: &str = "{wide_bar} {percent:>3}% in {elapsed}, {left} left";

impl RuntimeBuilder {
    /// Shows a bar on standard error, if that is a terminal, once a computation has run for half a
    /// second.
    pub fn progress_bar(mut self) -> Self {
        if stderr().is_terminal() {
            self.observers.push(Arc::new(Progress::after(DELAY)));
        }
        self
    }
}

struct Progress {
    delay: Duration,
    /// Absent while nothing runs.
    work: Mutex<Option<Work>>,
}

struct Work {
    began: Instant,
    computations: usize,
    tasks: u64,
    finished: u64,
    bar: Option<ProgressBar>,
}

impl Progress {
    fn after(delay: Duration) -> Self {
        Self { delay, work: Mutex::new(None) }
    }
}

impl Work {
    fn begin() -> Self {
        Self { began: Instant::now(), computations: 0, tasks: 0, finished: 0, bar: None }
    }

    fn draw(&mut self) {
        let bar = self.bar.get_or_insert_with(|| {
            let style = ProgressStyle::with_template(TEMPLATE)
                .unwrap_or_else(|_| ProgressStyle::default_bar())
                .with_key("left", time_left);
            ProgressBar::new(self.tasks).with_style(style).with_elapsed(self.began.elapsed())
        });
        if bar.length() != Some(self.tasks) {
            bar.set_length(self.tasks);
        }
        bar.set_position(self.finished);
    }
}

/// At the mean pace so far. indicatif's own estimate knows nothing of the time before the bar.
fn time_left(state: &ProgressState, text: &mut dyn Write) {
    let left = state.len().unwrap_or(0).saturating_sub(state.pos());
    let seconds = state.elapsed().as_secs_f64() * left as f64 / state.pos() as f64;
    if let Ok(time) = Duration::try_from_secs_f64(seconds) {
        // The text is a string in memory.
        let _ = write!(text, "{:#}", HumanDuration(time));
    }
}

impl Observer for Progress {
    fn observe(&self, event: Event) {
        let mut slot = lock(&self.work);
        match (event, slot.as_mut()) {
            (Event::Began { stages, .. }, _) => {
                let work = slot.get_or_insert_with(Work::begin);
                work.computations += 1;
                work.tasks =
                    stages.iter().map(|it| it.tasks as u64).fold(work.tasks, u64::saturating_add);
            }
            (Event::TaskEnded { tasks, .. }, Some(work)) => {
                work.finished += tasks as u64;
                if work.began.elapsed() >= self.delay {
                    work.draw();
                }
            }
            (Event::Ended { .. }, Some(work)) if work.computations > 1 => work.computations -= 1,
            (Event::Ended { .. }, Some(_)) => {
                if let Some(bar) = slot.take().and_then(|work| work.bar) {
                    bar.finish_and_clear();
                }
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::io::Traffic;
    use crate::memory::Budget;
    use crate::schedule::Outline;
    use crate::types::Origin;

    const TASK_ENDED: Event =
        Event::TaskEnded { tasks: 1, traffic: Traffic { read: 0, written: 0, spilled: 0 } };

    fn begin(progress: &Progress, tasks: usize) {
        let stages = &[Outline { tasks, ..Outline::new(Origin::here("sum"), "") }];
        progress.observe(Event::Began { run: 0, stages, budget: &Budget::new(0), threads: 1 });
    }

    fn shown(progress: &Progress) -> Option<(u64, u64)> {
        let work = progress.work.lock().unwrap();
        let bar = work.as_ref()?.bar.as_ref()?;
        Some((bar.position(), bar.length()?))
    }

    #[test]
    fn overlapping_computations_share_a_bar() {
        let progress = Progress::after(Duration::ZERO);
        begin(&progress, 3);
        progress.observe(TASK_ENDED);
        assert_eq!(shown(&progress), Some((1, 3)));
        begin(&progress, 1);
        progress.observe(TASK_ENDED);
        progress.observe(Event::Ended { run: 0 });
        assert_eq!(shown(&progress), Some((2, 4)));
        progress.observe(Event::Ended { run: 0 });
        assert_eq!(shown(&progress), None);
    }

    #[test]
    fn short_work_shows_nothing() {
        let progress = Progress::after(Duration::MAX);
        begin(&progress, 3);
        progress.observe(TASK_ENDED);
        assert_eq!(shown(&progress), None);
    }
}
