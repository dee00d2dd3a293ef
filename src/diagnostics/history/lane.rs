//! The tasks of one thread, as spans of time that never overlap.

#[derive(Clone, Default)]
pub(crate) struct Lane {
    pub(crate) name: String,
    pub(crate) spans: Vec<Span>,
    /// The time of its last event.
    pub(crate) since: u64,
    /// The stage and the start of each task that is open, the outermost first.
    open: Vec<(usize, u64)>,
}

/// One task or part of one, or a run of old tasks under the stage that took longest.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub(crate) start: u64,
    pub(crate) end: u64,
    pub(crate) stage: usize,
    pub(crate) tasks: usize,
    pub(crate) busy: u64,
}

impl Lane {
    /// The stage of the innermost task.
    pub(crate) fn running(&self) -> Option<usize> {
        self.open.last().map(|task| task.0)
    }

    pub(super) fn enter(&mut self, stage: usize, now: u64) {
        self.open.push((stage, now));
    }

    /// Gives the stage and the start of the task.
    pub(super) fn leave(&mut self) -> Option<(usize, u64)> {
        self.open.pop()
    }

    /// Gives the stage that ran since the last event, and for how long. At most `most` spans stay.
    pub(super) fn close_span(
        &mut self,
        end: u64,
        tasks: usize,
        most: usize,
    ) -> Option<(usize, u64)> {
        let start = std::mem::replace(&mut self.since, end);
        let (stage, busy) = (self.running()?, end - start);
        if self.spans.len() >= most {
            self.coarsen(most);
        }
        self.spans.push(Span { start, end, stage, tasks, busy });
        Some((stage, busy))
    }

    /// Keeps the latest spans, and joins the others that lie in one cell of a grid. The cells are a
    /// power of two long, so that each is made of whole earlier ones.
    fn coarsen(&mut self, most: usize) {
        let latest = self.spans.split_off(self.spans.len() - most / 4);
        let cell = (self.since / (most as u64 / 2) + 1).next_power_of_two();
        let cells = |span: &Span| span.start / cell + span.end / cell;
        let is_near =
            |a: &Span, b: &Span| a.start / cell == b.start / cell && cells(b) <= cells(a) + 1;
        let joined = self.spans.chunk_by(is_near).map(|run| Span {
            start: run[0].start,
            end: run[run.len() - 1].end,
            stage: run.iter().max_by_key(|span| span.busy).map_or(0, |span| span.stage),
            tasks: run.iter().map(|span| span.tasks).sum(),
            busy: run.iter().map(|span| span.busy).sum(),
        });
        self.spans = joined.chain(latest).collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_spans_are_joined_and_totals_stay() {
        let mut lane = Lane::default();
        for task in 0..100_000 {
            lane.close_span(10 * task, 0, 64);
            lane.enter(task as usize / 50_000, 10 * task);
            lane.close_span(10 * task + 7, 1, 64);
            lane.leave();
            assert!(lane.spans.len() <= 64);
        }
        assert_eq!(lane.spans.iter().map(|it| it.tasks).sum::<usize>(), 100_000);
        assert_eq!(lane.spans.iter().map(|it| it.busy).sum::<u64>(), 700_000);
        assert!(lane.spans.windows(2).all(|it| it[0].end <= it[1].start));
        assert!(lane.spans.iter().all(|it| it.end - it.start < 70_000));
        assert_eq!((lane.spans[0].stage, lane.spans.last().unwrap().tasks), (0, 1));
    }
}
