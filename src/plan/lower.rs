//! Turns drafted passes into stages, with the exchanges before them and the merges after them.

use std::sync::Arc;

use foldhash::HashMap;
use smallvec::{SmallVec, smallvec};

use super::demand::{Hull, LOOKBACK};
use super::draft::{ArrayDraft, Definition, Drafts, DrainDraft, Input, Output, PassDraft};
use super::join::Join;
use super::lattice::Lattice;
use super::locals::Locals;
use super::sweeps::{Compiled, compile};
use super::tiling::{Tiler, Tiling};
use super::window::{Via, Window};
use super::wishes::{Wishes, task_elements, twins};
use super::{Means, Plan, Step, Work, patch};
use crate::kernel::reduction::ReduceKind;
use crate::memory::{Layout, Span};
use crate::optimize::{Dag, NodeId};
use crate::stage::{
    Drain, DrainTo, Feed, Fold, FoldTo, Load, LoadFrom, Merge, Part, Pass, Staged, StagedTo,
    Supply, Sweep,
};
use crate::store::{Intermediate, Pieces, Shelf, Spill};
use crate::types::{AxisSet, Cuts, Dims, IndexMap, Origin, Ruler, row_major_strides, volume};

/// What the staging buffers of one sweep may take together.
const STAGING_BYTES: usize = 1 << 20;

pub(super) fn lower(dag: &Dag, drafts: Drafts, means: Means, spill: &Arc<Spill>) -> Plan {
    let stored = vec![None; drafts.arrays.len()];
    let plan = Plan { steps: Vec::new(), fixed_bytes: 0 };
    let joins = drafts.joins.into_iter().map(|(id, draft)| (id, Join::new(draft))).collect();
    let mut lowering = Lowering { dag, arrays: drafts.arrays, stored, joins, means, spill, plan };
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
    joins: HashMap<NodeId, Join>,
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

/// Where the loads through one window come from in the end.
enum Opening {
    Window(usize),
    Whole(Arc<crate::store::Whole>),
}

impl Lowering<'_> {
    fn pass(&mut self, draft: &PassDraft, may_exchange: bool) {
        for (input, ..) in draft.sweeps.iter().flat_map(|sweep| sweep.loads()) {
            if let Input::Joined(id) = input
                && let Some(join) = self.joins.get_mut(id)
            {
                join.seal();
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
            build.pass.sweeps.push(Sweep {
                footprint,
                shape,
                loads,
                program,
                outputs,
                drains,
                block,
            });
        }
        self.finish(build, draft, read_bytes(&windows, &tiling, run));
    }

    fn finish(&mut self, build: Build, draft: &PassDraft, read_bytes: usize) {
        let Build { mut pass, mut layout, mut after, shelved_bytes, merges } = build;
        pass.sweep_scratch =
            layout.push(pass.sweeps.iter().map(Sweep::scratch_bytes).max().unwrap_or(0));
        pass.needs.workspace = layout.bytes;
        after.sort_unstable();
        after.dedup();
        if let Output::Part { join, index, start, .. } = &draft.drains()[0].to
            && let Some(join) = self.joins.get_mut(join)
        {
            return join.add(*index, Part { pass, start: start.clone() }, after);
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

    /// The windows of a pass, and the window of each load, in the order in which sweeps run.
    fn windows(&self, pass: &PassDraft) -> (Vec<Window>, SmallVec<[Option<usize>; 8]>) {
        let (mut windows, mut window_of_load) = (Vec::<Window>::new(), SmallVec::new());
        for sweep in pass.sweeps.iter().rev() {
            for (input, map, dtype) in sweep.loads() {
                window_of_load.push(self.supply(input).map(|supply| {
                    let (footprint, lattice) =
                        (sweep.footprint.through(map), Lattice::image(map, &sweep.region));
                    let hull = Hull { apart: footprint.volume(&pass.shape), footprint };
                    let mut recent = windows
                        .iter_mut()
                        .enumerate()
                        .rev()
                        .take(LOOKBACK)
                        .filter(|(_, window)| window.input == *input);
                    if let Some((number, window)) = recent.find_map(|(n, window)| {
                        window.hull.absorb(&hull, &pass.shape).then_some((n, window))
                    }) {
                        window.lattice = window.lattice.hull(&lattice);
                        window.loads += 1;
                        return number;
                    }
                    windows.push(Window {
                        input: input.clone(),
                        dtype,
                        hull,
                        lattice,
                        loads: 1,
                        route: Via::Direct(supply),
                    });
                    windows.len() - 1
                }));
            }
        }
        (windows, window_of_load)
    }

    fn supply(&self, input: &Input) -> Option<Supply> {
        match input {
            Input::Source(source) => Some(Supply::source(&source.0)),
            Input::Joined(id) => self.joins.get(id)?.sealed().map(Supply::Joined),
            Input::Array(array) => match &self.stored[*array].as_ref()?.0 {
                Intermediate::Pieces(pieces) => Some(Supply::Pieces(Arc::clone(pieces))),
                Intermediate::Whole(_) => None,
            },
            _ => None,
        }
    }

    /// A stored array, once the pass is made to wait for it.
    fn await_array(&self, array: usize, after: &mut Vec<usize>) -> &Intermediate {
        let (stored, step) =
            self.stored[array].as_ref().expect("arrays are stored before they are loaded");
        after.push(*step);
        stored
    }

    fn in_memory(&self, input: &Input, after: &mut Vec<usize>) -> LoadFrom {
        match input {
            Input::Resident(array) => LoadFrom::Resident(Arc::clone(&array.0)),
            Input::Generated(generator, id) => {
                LoadFrom::Generated(*generator, row_major_strides(self.dag.nodes[*id].shape))
            }
            Input::Array(array)
                if let Intermediate::Whole(whole) = self.await_array(*array, after) =>
            {
                LoadFrom::Whole(Arc::clone(whole))
            }
            _ => unreachable!("other inputs are local or have a window"),
        }
    }

    /// Lowers the exchanges, and gives windows on the same input one cache.
    fn feeds(&mut self, windows: &[Window], origin: Origin, build: &mut Build) -> Vec<Opening> {
        let mut feed_of: HashMap<Input, usize> = HashMap::default();
        let openings = windows.iter().map(|window| {
            let input = match window.route {
                Via::Direct(_) => window.input.clone(),
                Via::Exchange { whole } => {
                    Input::Array(self.exchange(window, whole, &build.pass.tiles, origin))
                }
            };
            if let Input::Array(array) = input
                && let Intermediate::Whole(whole) = self.await_array(array, &mut build.after)
            {
                return Opening::Whole(Arc::clone(whole));
            }
            if let Input::Joined(id) = input {
                build.after.extend(&self.joins[&id].after);
            }
            let feeds = &mut build.pass.feeds;
            let number = *feed_of.entry(input.clone()).or_insert(feeds.len());
            feeds.extend(self.supply(&input).filter(|_| number == feeds.len()).map(|supply| {
                Feed {
                    supply,
                    size: window.dtype.size(),
                    cache: Span::default(),
                    slots: 0,
                    slot_bytes: 0,
                }
            }));
            let (slots, slot_bytes) = window.slots(&build.pass.tiles);
            let most = window
                .whole_chunks()
                .filter(|_| matches!(input, Input::Source(_)))
                .map_or(usize::MAX, Cuts::count);
            feeds[number].slots = feeds[number].slots.saturating_add(slots).min(most);
            feeds[number].slot_bytes = feeds[number].slot_bytes.max(Layout::padded(slot_bytes));
            build.pass.windows.push((number, window.footprint().clone()));
            Opening::Window(build.pass.windows.len() - 1)
        });
        let openings = openings.collect();
        for feed in &mut build.pass.feeds {
            feed.cache = build.layout.push(feed.slots.saturating_mul(feed.slot_bytes));
            build.pass.needs.heap =
                build.pass.needs.heap.saturating_add(feed.slots.saturating_mul(Feed::slot_cost(0)));
        }
        openings
    }

    /// Lowers a pass that copies what `window` needs to a new array, cut along `tiles`.
    fn exchange(&mut self, window: &Window, whole: bool, tiles: &Cuts, origin: Origin) -> usize {
        let (shape, array) = (window.lattice.shape(), self.arrays.len());
        let readers = window.footprint().0.iter().map(|reach| match reach.follows() {
            Some(axis) if tiles.count_along(axis) > 1 => {
                tiles.rulers[axis].under(reach.low as usize, reach.step)
            }
            _ => Ruler::uncut(),
        });
        self.arrays.push(match whole {
            true => ArrayDraft::whole(&shape, window.dtype.size()),
            false => ArrayDraft::pieces(Some(Cuts::new(&shape, readers))),
        });
        self.stored.push(None);
        let mut copy = PassDraft::new(&shape, origin);
        let (sweep, dtype) = (&mut copy.sweeps[0], window.dtype);
        let value = sweep.new_value();
        sweep
            .definitions
            .push((value, Definition::Load(window.input.clone(), window.lattice.spread(), dtype)));
        sweep.drains =
            smallvec![DrainDraft { value, dtype, reduce: None, to: Output::Array(array) }];
        self.pass(&copy, false);
        array
    }

    /// Lowers a drain of the main sweep.
    fn output(&mut self, drain: &DrainDraft, tiling: &Tiling, build: &mut Build) -> DrainTo {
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
        let partials = Arc::new(Shelf::new(self.spill, tasks.count()));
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

fn through_window(window: &Window, opening: &Opening, map: &IndexMap) -> (LoadFrom, IndexMap) {
    let from = match opening {
        Opening::Window(number) => LoadFrom::Window(*number),
        Opening::Whole(whole) => LoadFrom::Whole(Arc::clone(whole)),
    };
    (from, if window.supply().is_some() { map.clone() } else { window.lattice.gather(map) })
}

/// The fold of a drain that reduces, in a sweep of `shape`.
fn fold(drain: &DrainDraft, shape: &[usize], states: Span, to: FoldTo) -> Option<Fold> {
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

fn shelved(array: &Intermediate) -> usize {
    match array {
        Intermediate::Whole(_) => 0,
        Intermediate::Pieces(pieces) => pieces.bytes(),
    }
}

fn read_bytes(windows: &[Window], tiling: &Tiling, run: usize) -> usize {
    let shape = &tiling.tiles.shape;
    let each = windows.iter().map(|window| {
        let shares_reads = tiling.mirror.is_some_and(|mirror| {
            let image = mirror.image(window.footprint(), shape);
            let is_image =
                |other: &Window| other.input == window.input && *other.footprint() == image;
            image != *window.footprint() && windows.iter().any(is_image)
        });
        let waste = if window.whole_chunks().is_some() { tiling.waste(window, run) } else { 1.0 };
        window.stored_bytes(shape) as f64 * waste / if shares_reads { 2.0 } else { 1.0 }
    });
    each.sum::<f64>() as usize
}
