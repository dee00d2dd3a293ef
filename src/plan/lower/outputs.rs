//! Lowers the drains of a pass: the arrays that it stores, its files and its folds.

use std::sync::Arc;

use super::{Build, Lowering};
use crate::kernel::reduction::ReduceKind;
use crate::memory::Span;
use crate::plan::draft::{DrainDraft, Output};
use crate::plan::patch;
use crate::plan::tiling::Tiling;
use crate::stage::{DrainTo, Fold, FoldTo, Merge, Staged, StagedTo};
use crate::store::{Intermediate, Pieces, Shelf};
use crate::types::{AxisSet, Cuts, Dims, Ruler};

impl Lowering<'_> {
    /// Lowers a drain of the main sweep.
    pub(super) fn output(
        &mut self,
        drain: &DrainDraft,
        tiling: &Tiling,
        build: &mut Build,
    ) -> DrainTo {
        let (tiles, size) = (&tiling.tiles, drain.dtype.size());
        let (parts, to) = match drain.to {
            Output::Array(array) if drain.reduce.is_some() => {
                return DrainTo::Fold(self.folded(drain, array, tiling, build));
            }
            Output::Array(array) => {
                let stored = self.intermediate(array, tiles.clone(), size);
                build.shelved_bytes += shelved(&stored);
                self.stored[array] = Some((stored.clone(), self.plan.steps.len()));
                match stored {
                    Intermediate::Whole(whole) => return DrainTo::Whole(whole),
                    Intermediate::Pieces(pieces) => {
                        (pieces.readers.clone(), StagedTo::Pieces(pieces))
                    }
                }
            }
            Output::File(ref outlet) => {
                let chunks = drain.to.chunks(&tiles.shape);
                (
                    chunks.unwrap_or_else(|| Cuts::uncut(&tiles.shape)),
                    StagedTo::File(Arc::clone(outlet)),
                )
            }
            Output::Part { .. } => return DrainTo::Part,
            Output::Local => unreachable!("the main sweep fills no local array"),
        };
        let buffer = build.layout.push(drain.result_bytes(&tiles.spans()));
        build.pass.staged.push(Staged { buffer, size, parts, to });
        DrainTo::Staged(build.pass.staged.len() - 1)
    }

    fn folded(
        &mut self,
        drain: &DrainDraft,
        array: usize,
        tiling: &Tiling,
        build: &mut Build,
    ) -> Fold {
        let tasks = &build.pass.tasks;
        let (shape, covered) = (&tasks.shape, patch::covered(tasks, tiling));
        let shared: AxisSet = drain.axes().iter().chain(patch::moved(tiling).iter()).collect();
        let groups = Cuts::new(
            shape,
            (0..shape.len())
                .map(|a| if shared.contains(a) { Ruler::uncut() } else { tasks.rulers[a] }),
        );
        let kept = || (0..shape.len()).filter(|&axis| !drain.axes().contains(axis));
        let results = Cuts::new(
            &kept().map(|axis| shape[axis]).collect::<Dims>(),
            kept().map(|axis| groups.rulers[axis]),
        );
        let stored = self.intermediate(array, results, drain.output_dtype().size());
        let states = build.layout.push(drain.state_bytes(&covered));
        let with = |to| fold(drain, shape, states, to).expect("the drain reduces");
        if groups.count() == tasks.count() {
            build.shelved_bytes += shelved(&stored);
            self.stored[array] = Some((stored.clone(), self.plan.steps.len()));
            return with(FoldTo::Array {
                array: stored,
                staging: build.layout.push(drain.result_bytes(&covered)),
            });
        }
        let partials = Shelf::new(self.spill, tasks.count());
        self.plan.fixed_bytes = self.plan.fixed_bytes.saturating_add(partials.index_bytes());
        build.shelved_bytes =
            build.shelved_bytes.saturating_add(states.len.saturating_mul(tasks.count()));
        let fold = with(FoldTo::Partials(Arc::clone(&partials)));
        let merge = Merge::new(&fold, partials, tasks, (shared, groups), stored.clone());
        build.merges.push((merge, array, stored, fold.origin));
        fold
    }

    fn intermediate(&mut self, array: usize, tiles: Cuts, size: usize) -> Intermediate {
        let draft = &mut self.arrays[array];
        if let Some(whole) = &draft.whole {
            return Intermediate::Whole(Arc::clone(whole));
        }
        let readers = draft.readers.clone().unwrap_or_else(|| Cuts::uncut(&tiles.shape));
        let pieces = Pieces::new(self.spill, tiles, readers, size);
        draft.fixed_bytes = pieces.shelf.index_bytes();
        Intermediate::Pieces(Arc::new(pieces))
    }
}

/// The fold of a drain that reduces, in a sweep of `shape`.
pub(super) fn fold(drain: &DrainDraft, shape: &[usize], states: Span, to: FoldTo) -> Option<Fold> {
    let (reduction, axes, origin) = drain.reduce?;
    Some(Fold {
        reducer: drain.reducer()?,
        axes,
        count: axes.iter().map(|axis| shape[axis]).product(),
        needs_positions: matches!(reduction.kind, ReduceKind::ArgMin | ReduceKind::ArgMax),
        output_size: drain.output_dtype().size(),
        origin,
        states,
        to,
    })
}

pub(super) fn shelved(array: &Intermediate) -> usize {
    match array {
        Intermediate::Whole(_) => 0,
        Intermediate::Pieces(pieces) => pieces.bytes(),
    }
}
