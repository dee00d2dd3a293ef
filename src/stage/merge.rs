//! The stage that joins the partial states of a pass's tasks, in task order, and finishes them.

use std::sync::Arc;

use super::destination::store;
use super::workspace::Workspace;
use super::{Fold, FoldTo};
use crate::kernel::reducer::States;
use crate::memory::{Layout, Span};
use crate::schedule::{Context, Needs, Stage};
use crate::store::{Intermediate, Shelf};
use crate::types::{AxisSet, Cuts, Region, Result, volume};

/// States that one task merges when the results can be shared out: about the size of L2.
const SLICE_STATES: usize = 1 << 15;

pub(crate) struct Merge {
    fold: Fold,
    partials: Arc<Shelf>,
    /// The tasks of the pass.
    tasks: Cuts,
    /// The axes along which tasks of the pass share results.
    shared: AxisSet,
    /// The boxes of the pass's shape whose tasks share results.
    groups: Cuts,
    /// How many tasks share out one group's results.
    slices: usize,
    array: Intermediate,
    incoming: Span,
    staging: Span,
    layout: Layout,
}

impl Merge {
    /// `groups` is `tasks` with no cuts along `shared`.
    pub(crate) fn new(
        fold: &Fold,
        partials: Arc<Shelf>,
        tasks: &Cuts,
        (shared, groups): (AxisSet, Cuts),
        array: Intermediate,
    ) -> Self {
        let results = fold.kept(&Region::whole(&groups.spans())).len;
        let rows = results.first().copied().unwrap_or(1);
        let slices = match array {
            Intermediate::Whole(_) => (volume(&results) / SLICE_STATES).clamp(1, rows),
            Intermediate::Pieces(_) => 1,
        };
        let most = volume(&results) / rows * rows.div_ceil(slices);
        let mut layout = Layout::default();
        let [states, incoming] =
            [(); 2].map(|()| layout.push(Fold::state_bytes(fold.reducer, most)));
        let staging = layout.push(most * fold.output_size);
        let fold = Fold { states, to: FoldTo::Local(staging), ..fold.clone() };
        Self {
            fold,
            partials,
            tasks: tasks.clone(),
            shared,
            groups,
            slices,
            array,
            incoming,
            staging,
            layout,
        }
    }
}

impl Stage for Merge {
    fn tasks(&self) -> usize {
        self.groups.count() * self.slices
    }

    fn needs(&self) -> Needs {
        Needs { workspace: self.layout.bytes, ..Needs::default() }
    }

    fn run(&self, task: usize, workspace: &mut [u8], context: &Context) -> Result<()> {
        let (fold, workspace) = (&self.fold, Workspace::new(workspace));
        let group = self.groups.region(task / self.slices);
        let mut results = fold.kept(&group);
        let all = results.volume();
        let mut skipped = 0;
        if self.slices > 1 && all > 0 {
            let (first, rows, slice) = (results.start[0], results.len[0], task % self.slices);
            let (from, to) = (rows * slice / self.slices, rows * (slice + 1) / self.slices);
            results.set_range(0, first + from..first + to);
            skipped = all / rows * from;
        }
        let n = results.volume();
        if n == 0 {
            return Ok(());
        }
        let planes = fold.reducer.planes();
        let wanted: Region = [0..planes, skipped..skipped + n].into_iter().collect();
        // SAFETY: the layout has room for the largest slice.
        unsafe { fold.begin(workspace, n) };
        let end_of = |axis, index| match self.shared.contains(axis) {
            true => self.tasks.end(axis, index),
            false => usize::MAX,
        };
        group.split(end_of, |patch| {
            context.check()?;
            let number = self.tasks.number(&patch.start);
            // A task whose tiles all went to their mirror images shelves nothing.
            if !self.partials.has(number) {
                return Ok(());
            }
            // SAFETY: nothing else uses `incoming`.
            let incoming = unsafe {
                &mut workspace.bytes(self.incoming)[..Fold::state_bytes(fold.reducer, n)]
            };
            self.partials.read_if_spilled(number, 0, &[planes, all], &wanted, incoming)?;
            let from = match self.partials.resident(number) {
                Some(blob) => {
                    States { ptr: blob.cast::<u64>().wrapping_add(skipped), plane_stride: all }
                }
                None => States { ptr: incoming.as_mut_ptr().cast(), plane_stride: n },
            };
            // SAFETY: both hold `n` states.
            unsafe { fold.reducer.merge(fold.states(workspace, n), from, n) };
            Ok::<(), crate::types::Error>(())
        })?;
        // SAFETY: the fold began with `n`, and nothing else uses `staging`.
        store(&self.array, &results, unsafe { fold.finish(workspace, n, self.staging)? }, context)
    }
}
