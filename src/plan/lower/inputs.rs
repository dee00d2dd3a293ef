//! Lowers what a pass loads: its windows, their caches, and the exchanges that come before it.

use std::sync::Arc;

use foldhash::HashMap;
use smallvec::{SmallVec, smallvec};

use super::{Build, Lowering};
use crate::memory::{Layout, Span};
use crate::plan::demand::{Hull, LOOKBACK};
use crate::plan::draft::{ArrayDraft, Definition, DrainDraft, Input, Output, PassDraft};
use crate::plan::lattice::Lattice;
use crate::plan::survey::grain;
use crate::plan::tiling::Tiling;
use crate::plan::window::{Via, Window};
use crate::stage::{Feed, LoadFrom, Supply};
use crate::store::{Intermediate, Whole};
use crate::types::{Cuts, IndexMap, Origin, Ruler, row_major_strides};

/// Where the loads through one window come from in the end.
pub(super) enum Opening {
    Window(usize),
    Whole(Arc<Whole>),
}

impl Lowering<'_> {
    /// The windows of a pass, and the window of each load, in the order in which sweeps run.
    pub(super) fn windows(&self, pass: &PassDraft) -> (Vec<Window>, SmallVec<[Option<usize>; 8]>) {
        let (mut windows, mut window_of_load) = (Vec::<Window>::new(), SmallVec::new());
        for sweep in pass.sweeps.iter().rev() {
            for (input, map, dtype) in sweep.loads() {
                window_of_load.push(self.supply(input).map(|supply| {
                    let (footprint, lattice) =
                        (sweep.footprint.through(map), Lattice::image(map, &sweep.region));
                    let hull = Hull { apart: footprint.volume(&pass.shape), footprint };
                    let grain = grain(&supply.chunks().spans(), supply.access());
                    let mut recent = windows
                        .iter_mut()
                        .enumerate()
                        .rev()
                        .take(LOOKBACK)
                        .filter(|(_, window)| window.input == *input);
                    if let Some((number, window)) = recent.find_map(|(n, window)| {
                        window.hull.absorb(&hull, &pass.shape, &grain).then_some((n, window))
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
            Input::Computed(id) => self.computed.get(id)?.sealed().map(Supply::Computed),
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

    pub(super) fn in_memory(&self, input: &Input, after: &mut Vec<usize>) -> LoadFrom {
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
    pub(super) fn feeds(
        &mut self,
        windows: &[Window],
        origin: Origin,
        build: &mut Build,
    ) -> Vec<Opening> {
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
            if let Input::Computed(id) = input {
                build.after.extend(&self.computed[&id].after);
            }
            let feeds = &mut build.pass.feeds;
            let number = *feed_of.entry(input.clone()).or_insert(feeds.len());
            feeds.extend(self.supply(&input).filter(|_| number == feeds.len()).map(|supply| {
                Feed {
                    state: build.layout.push(supply.state_bytes()),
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
}

pub(super) fn through_window(
    window: &Window,
    opening: &Opening,
    map: &IndexMap,
) -> (LoadFrom, IndexMap) {
    let from = match opening {
        Opening::Window(number) => LoadFrom::Window(*number),
        Opening::Whole(whole) => LoadFrom::Whole(Arc::clone(whole)),
    };
    (from, if window.supply().is_some() { map.clone() } else { window.lattice.gather(map) })
}

/// Decoded bytes that a pass is expected to take from stored inputs.
pub(super) fn read_bytes(windows: &[Window], tiling: &Tiling, run: usize) -> usize {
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
