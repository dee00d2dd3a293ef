//! Turns drafted passes into stages, with the exchanges before them and the merges after them.

mod inputs;
mod outputs;

use std::sync::Arc;

use foldhash::HashMap;

use super::assembly::Assembly;
use super::draft::{ArrayDraft, Drafts, Input, Output, PassDraft};
use super::locals::Locals;
use super::sweeps::{Compiled, compile};
use super::tiling::{Tiler, Tiling};
use super::wishes::{Wishes, task_elements, twins};
use super::{Means, Plan, Step, Work, patch};
use crate::memory::{Layout, Span};
use crate::optimize::{Dag, NodeId};
use crate::stage::{
    AnySweep, Drain, DrainTo, FoldTo, KernelSweep, Load, LoadFrom, LocalArray, Merge, Part, Pass,
    Sweep,
};
use crate::store::{Intermediate, Spill};
use crate::types::{Cuts, Origin, volume};
use inputs::{read_bytes, through_window};
use outputs::{fold, shelved};

/// What the staging buffers of one sweep may take together.
const STAGING_BYTES: usize = 1 << 20;

pub(super) fn lower(dag: &Dag, drafts: Drafts, means: Means, spill: &Arc<Spill>) -> Plan {
    let stored = vec![None; drafts.arrays.len()];
    let plan = Plan { steps: Vec::new(), fixed_bytes: 0 };
    let computed =
        drafts.computed.into_iter().map(|(id, draft)| (id, Assembly::new(draft))).collect();
    let mut lowering =
        Lowering { dag, arrays: drafts.arrays, stored, computed, means, spill, plan };
    drafts.passes.iter().for_each(|pass| lowering.pass(pass, true));
    let Lowering { arrays, mut plan, .. } = lowering;
    plan.fixed_bytes =
        arrays.iter().fold(plan.fixed_bytes, |sum, array| sum.saturating_add(array.fixed_bytes));
    plan
}

struct Lowering<'a> {
    dag: &'a Dag<'a>,
    arrays: Vec<ArrayDraft>,
    /// For each array that has been lowered: itself, and the step that completes it.
    stored: Vec<Option<(Intermediate, usize)>>,
    computed: HashMap<NodeId, Assembly>,
    means: Means,
    spill: &'a Arc<Spill>,
    plan: Plan,
}

/// A pass under construction.
struct Build {
    pass: Pass,
    layout: Layout,
    after: Vec<usize>,
    shelved_bytes: usize,
    /// The folds that a merge finishes, each with its array.
    merges: Vec<(Merge, usize, Intermediate, Origin)>,
}

impl Lowering<'_> {
    fn pass(&mut self, draft: &PassDraft, may_exchange: bool) {
        for (input, ..) in draft.sweeps.iter().flat_map(|sweep| sweep.loads()) {
            if let Input::Computed(id) = input
                && let Some(assembly) = self.computed.get_mut(id)
            {
                assembly.seal();
            }
        }
        let (mut windows, window_of_load) = self.windows(draft);
        let locals = Locals::new(draft);
        let (dag, arrays, shape) = (self.dag, &self.arrays[..], &draft.shape);
        let task_bytes = self.means.task_bytes();
        let mut tiler = Tiler {
            pass: draft,
            arrays,
            windows: &mut windows,
            means: &mut self.means,
            may_exchange,
        };
        let is_small = tiler.windows.is_empty()
            && !draft.has_kernels()
            && volume(shape) <= task_elements(dag, draft).min(task_bytes >> 8);
        let (tiling, tasks, run, slab) = if is_small {
            (Tiling::single(shape), Cuts::uncut(shape), 1, shape.clone())
        } else {
            let (tiling, wishes) = tiler.tile(|windows| Wishes::new(dag, draft, arrays, windows));
            let (tasks, run) = patch::tasks(&tiler, &tiling, &wishes.finest_first);
            let slab = locals.slab(tiling.tiles.spans(), &wishes, task_bytes / 2);
            (tiling, tasks, run, slab)
        };
        let io = tiler.io_needs();
        let mut layout = Layout::default();
        let pass = Pass {
            tasks,
            tiles: tiling.tiles.clone(),
            slab,
            run_axis: tiling.run_axis,
            mirror: tiling.mirror,
            twins: tiling.mirror.and_then(|mirror| twins(draft, arrays, mirror)),
            feeds: Vec::new(),
            windows: Vec::new(),
            sweeps: Vec::with_capacity(draft.sweeps.len()),
            staged: Vec::new(),
            io_scratch: layout.push(io.workspace),
            sweep_scratch: Span::default(),
            needs: io,
        };
        let mut build =
            Build { pass, layout, after: Vec::new(), shelved_bytes: 0, merges: Vec::new() };
        let openings = self.feeds(&windows, draft.origin, &mut build);
        let (local_spans, local_states) = locals.lay_out(&build.pass.slab, &mut build.layout);

        let mut window_of_load = window_of_load.into_iter();
        for (number, sweep) in draft.sweeps.iter().enumerate().rev() {
            if let Some((id, apply, inputs)) = &sweep.kernel {
                let array = |&number: &usize| LocalArray {
                    buffer: local_spans[number],
                    footprint: draft.sweeps[number].footprint.clone(),
                    dtype: draft.sweeps[number].drains[0].dtype,
                };
                build.pass.sweeps.push(AnySweep::Kernel(Box::new(KernelSweep {
                    apply: Arc::clone(apply),
                    inputs: inputs.iter().map(array).collect(),
                    output: array(&number),
                    scratch: local_states,
                    origin: dag.nodes[*id].origin,
                })));
                continue;
            }
            let loads = sweep.loads().map(|(input, map, dtype)| {
                let (from, map) = match (input, window_of_load.next().flatten()) {
                    (_, Some(window)) => through_window(&windows[window], &openings[window], map),
                    (Input::Local(local), _) => (
                        LoadFrom::Local(local_spans[*local], draft.sweeps[*local].result()),
                        map.clone(),
                    ),
                    _ => (self.in_memory(input, &mut build.after), map.clone()),
                };
                Load { from, map, size: dtype.size() }
            });
            let loads: Vec<Load> = loads.collect();
            let Compiled { program, outputs, drained } = compile(self.dag, sweep);
            let drains = sweep.drains.iter().zip(drained).map(|(drain, (value, pair))| {
                let to = match drain.to {
                    Output::Local => match fold(
                        drain,
                        &sweep.shape,
                        local_states,
                        FoldTo::Local(local_spans[number]),
                    ) {
                        Some(fold) => DrainTo::Fold(fold),
                        None => DrainTo::Local(local_spans[number]),
                    },
                    _ => self.output(drain, &tiling, &mut build),
                };
                Drain { value, pair, to }
            });
            let drains = drains.collect();
            let element_bytes: usize =
                loads.iter().map(|load| load.size).chain(outputs.iter().copied()).sum();
            let block =
                (STAGING_BYTES.min(task_bytes / 4) / element_bytes).clamp(64, Sweep::LARGEST_BLOCK);
            let block = block.min(sweep.footprint.volume(&build.pass.slab));
            let (footprint, shape) = (sweep.footprint.clone(), sweep.shape.clone());
            build.pass.sweeps.push(AnySweep::Fused(Box::new(Sweep {
                footprint,
                shape,
                loads,
                program,
                outputs,
                drains,
                block,
            })));
        }
        self.finish(build, draft, read_bytes(&windows, &tiling, run));
    }

    fn finish(&mut self, build: Build, draft: &PassDraft, read_bytes: usize) {
        let Build { mut pass, mut layout, mut after, shelved_bytes, merges } = build;
        pass.sweep_scratch = layout.push(pass.fused().map(Sweep::scratch_bytes).max().unwrap_or(0));
        pass.needs.workspace = layout.bytes;
        after.sort_unstable();
        after.dedup();
        if let Output::Part { of, index, start, .. } = &draft.drains()[0].to
            && let Some(assembly) = self.computed.get_mut(of)
        {
            let size = draft.drains()[0].dtype.size();
            return assembly.add(*index, Part { pass, start: start.clone(), size }, after);
        }
        let (position, origin) = (self.plan.steps.len(), draft.origin);
        self.plan.steps.push(Step {
            work: Work::Pass(Box::new(pass)),
            after,
            origin,
            read_bytes,
            shelved_bytes,
        });
        for (merge, array, stored, origin) in merges {
            let shelved_bytes = shelved(&stored);
            self.stored[array] = Some((stored, self.plan.steps.len()));
            let work = Work::Merge(Box::new(merge));
            self.plan.steps.push(Step {
                work,
                after: vec![position],
                origin,
                read_bytes: 0,
                shelved_bytes,
            });
        }
    }
}
