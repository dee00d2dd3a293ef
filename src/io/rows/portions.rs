//! Shares stored units, such as files or row groups, among tasks: a large one is cut into several
//! parts, and small neighbours make up one.

use std::ops::Range;

use super::ScanRequest;

/// A later step may add a column, so even a row of none counts as this much.
pub(super) const MIN_ROW_BYTES: usize = 8;

/// How many of the first stored rows are enough for `request`.
pub(super) fn row_limit(request: &ScanRequest) -> usize {
    request.rows.filter(|_| request.conditions.is_empty()).unwrap_or(usize::MAX)
}

pub(super) struct Portions {
    /// The first task and the first unit of each cut unit or run of whole ones, and then the ends.
    starts: Vec<(usize, usize)>,
}

/// What one task reads: part `part` of `parts` of each of `units`.
pub(super) struct Portion {
    pub(super) units: Range<usize>,
    pub(super) part: usize,
    pub(super) parts: usize,
}

impl Portions {
    /// Each unit comes as its number of parts, which is at least 1, and its bytes.
    pub(super) fn new(units: impl IntoIterator<Item = (usize, usize)>, part_bytes: usize) -> Self {
        let (mut starts, mut tasks, mut count, mut room) = (Vec::new(), 0usize, 0, None);
        for (parts, bytes) in units {
            let left_of = |room: usize| room.checked_sub(bytes).filter(|_| parts == 1);
            room = room.and_then(left_of).or_else(|| {
                starts.push((tasks, count));
                tasks = tasks.saturating_add(parts);
                left_of(part_bytes)
            });
            count += 1;
        }
        if starts.is_empty() {
            starts.push((0, 0));
        }
        starts.push((tasks.max(1), count));
        Self { starts }
    }

    /// The number of tasks, which is at least 1.
    pub(super) fn count(&self) -> usize {
        self.starts[self.starts.len() - 1].0
    }

    pub(super) fn of(&self, task: usize) -> Portion {
        let at = self.starts.partition_point(|start| start.0 <= task);
        let (start, end) = (self.starts[at - 1], self.starts[at]);
        Portion { units: start.1..end.1, part: task - start.0, parts: end.0 - start.0 }
    }
}

impl Portion {
    /// Its even share of `rows`.
    pub(super) fn share(&self, rows: usize) -> Range<usize> {
        self.start(self.part, rows)..self.start(self.part + 1, rows)
    }

    /// Where the even share of `part` begins.
    pub(super) fn start(&self, part: usize, rows: usize) -> usize {
        (rows as u128 * part as u128 / self.parts as u128) as usize
    }
}
