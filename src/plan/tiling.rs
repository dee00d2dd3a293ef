//! Chooses the tiles of a pass, and which inputs to exchange first.
//!
//! A tile starts as one chunk of the output or of the main input, and doubles while that saves reads
//! and fits. An input whose chunks still clash with it is copied through the store.

use super::Means;
use super::draft::{ArrayDraft, DrainDraft, Output, PassDraft};
use super::survey::{first_run, layout};
use super::window::{GOOD_READ, SHORTEST_READ, Window};
use super::wishes::Wishes;
use crate::schedule::Needs;
use crate::stage::{Mirror, Supply};
use crate::types::{Cuts, Dims, Ruler, volume};

/// Reading an input this many times over costs about as much as exchanging it through a file.
const MOST_WASTE: f64 = 2.5;
/// Each chunk once, but for rounding.
const NO_WASTE: f64 = 1.0 + 1e-9;
/// Waste below this is not worth a larger tile.
pub(super) const LITTLE_WASTE: f64 = 1.2;
/// How many tiles a task is expected to run along its run axis.
const RUN_TILES: usize = 8;
/// Elements in a piece of an exchange that is read back at full speed.
const PIECE_ELEMENTS: usize = 1 << 15;
/// What a tile may take merely to be more efficient: about the size of L3.
const COMFORTABLE_BYTES: usize = 32 << 20;
/// A pass with fewer tiles than this leaves threads idle.
pub(super) const FEW_TILES: usize = 4;

pub(super) struct Tiler<'a> {
    pub(super) pass: &'a PassDraft,
    pub(super) arrays: &'a [ArrayDraft],
    pub(super) windows: &'a mut [Window],
    pub(super) means: &'a mut Means,
    /// An exchange's own pass takes its input as it comes.
    pub(super) may_exchange: bool,
}

pub(super) struct Tiling {
    pub(super) tiles: Cuts,
    /// The cuts with which the tiles keep in step.
    leads: Cuts,
    /// Axes along which tiles do not grow.
    is_fixed: Vec<bool>,
    pub(super) run_axis: Option<usize>,
    pub(super) mirror: Option<Mirror>,
}

impl Tiling {
    pub(super) fn single(shape: &[usize]) -> Self {
        let tiles = Cuts::uncut(shape);
        Self { leads: tiles.clone(), tiles, is_fixed: Vec::new(), run_axis: None, mirror: None }
    }

    /// The tiles made `len` long along `axis`, if that is longer.
    fn grown(&self, axis: usize, len: usize) -> Option<Cuts> {
        let mut tiles = self.tiles.clone();
        tiles.rulers[axis] = match len >= tiles.shape[axis] {
            true => Ruler::uncut(),
            false => self.leads.rulers[axis].resized(len),
        };
        if let Some(Mirror::Swap(a, b)) = self.mirror.filter(|mirror| mirror.moved().contains(axis))
        {
            tiles.rulers[a + b - axis] = tiles.rulers[axis];
        }
        let is_longer = tiles.span(axis) > self.tiles.span(axis)
            || tiles.count_along(axis) < self.tiles.count_along(axis);
        (is_longer && !self.is_fixed[axis]).then_some(tiles)
    }

    /// How many tiles a task can be expected to run: more than usual if one chunk lasts longer.
    fn longest_run(&self, window: &Window) -> usize {
        let in_chunk = |axis| {
            let (under, _) = window.footprint().follower(axis)?;
            Some(window.whole_chunks()?.span(under) / self.tiles.span(axis))
        };
        self.run_axis.and_then(in_chunk).unwrap_or(0).max(RUN_TILES)
    }

    /// How many times over `window` is read, with runs of `run` tiles.
    pub(super) fn waste(&self, window: &Window, run: usize) -> f64 {
        let along = |axis| {
            window.waste_along(axis, &self.tiles, if self.run_axis == Some(axis) { run } else { 1 })
        };
        (0..self.tiles.shape.len()).map(along).product()
    }
}

impl Tiler<'_> {
    pub(super) fn tile(&mut self, wishes: impl Fn(&[Window]) -> Wishes) -> (Tiling, Wishes) {
        loop {
            let wishes = wishes(self.windows);
            let mut tiling = self.start(&wishes);
            for (axis, &len) in self.pass.least_tile.iter().enumerate() {
                tiling.tiles = tiling.grown(axis, len).unwrap_or(tiling.tiles);
            }
            if self.exchange_oversized(&tiling.tiles) {
                continue;
            }
            self.grant(&mut tiling, &wishes);
            let least = self.written_run(SHORTEST_READ / 4);
            let writes_are_short =
                (0..least.len()).any(|axis| tiling.tiles.span(axis) < least[axis]);
            // Only an input that holds the tiles back is at fault.
            let holds_back = |window: &Window| {
                window.whole_chunks().is_some()
                    || (0..least.len()).any(|axis| window.is_sparse(axis, &tiling.tiles.shape))
            };
            if writes_are_short && self.exchange(|window, _| holds_back(window)) {
                continue;
            }
            let size = volume(&self.pass.shape);
            // A small operand that many tiles share is simply kept.
            if self.exchange(|window, means| {
                tiling.waste(window, 1) > 1.5
                    && window.lattice.volume() <= size / 8
                    && means.can_keep(window.bytes())
            }) {
                continue;
            }
            self.save_reads(&mut tiling);
            let is_wasted = |window: &Window| match window.supply().is_some_and(Supply::is_slow) {
                true => tiling.waste(window, 1) > NO_WASTE,
                false => tiling.waste(window, tiling.longest_run(window)) > MOST_WASTE,
            };
            if !self.exchange(|window, _| is_wasted(window)) {
                tiling.mirror = tiling.mirror.filter(|&mirror| self.suits(mirror, &tiling.tiles));
                return (tiling, wishes);
            }
        }
    }

    /// The smallest tiles: one chunk of the output, or else of the largest input that has chunks.
    fn start(&self, wishes: &Wishes) -> Tiling {
        let shape = &self.pass.shape;
        let mut windows: Vec<&Window> = self.windows.iter().collect();
        windows.sort_by_key(|window| {
            std::cmp::Reverse((window.whole_chunks().is_some(), window.bytes()))
        });
        let main = windows.first().filter(|window| window.whole_chunks().is_some());
        let (leads, tiles) = match self.pass.written_chunks() {
            Some(chunks) => (chunks.clone(), chunks),
            None => {
                let lead = |axis| {
                    windows.iter().find_map(|window| window.ruler(axis)).unwrap_or(Ruler::every(1))
                };
                let least =
                    |axis| match main.filter(|main| main.footprint().follower(axis).is_some()) {
                        Some(main) => main.ruler(axis).unwrap_or(Ruler::uncut()),
                        None => lead(axis).resized(1),
                    };
                (
                    Cuts::new(shape, (0..shape.len()).map(lead)),
                    Cuts::new(shape, (0..shape.len()).map(least)),
                )
            }
        };
        // A pass that is not scheduled is asked for one tile at a time.
        let is_fixed: Vec<bool> = (0..shape.len())
            .map(|axis| {
                let is_needed = self.pass.least_tile.get(axis).is_some_and(|&len| len > 1);
                self.pass.depth > 0
                    || !is_needed && windows.iter().any(|window| window.is_sparse(axis, shape))
            })
            .collect();
        let mirror = wishes.mirror.filter(|&mirror| match mirror {
            Mirror::Swap(a, b) => {
                [&leads, &tiles].iter().all(|cuts| cuts.rulers[a] == cuts.rulers[b])
                    && !is_fixed[a]
                    && !is_fixed[b]
            }
            Mirror::Flip(_) => self.pass.depth == 0,
        });
        Tiling { tiles, leads, is_fixed, run_axis: None, mirror }
    }

    /// Exchanges the inputs that keep even the smallest tiles from fitting.
    fn exchange_oversized(&mut self, tiles: &Cuts) -> bool {
        let bytes = self.bytes(tiles);
        let least_tile = match self.pass.has_kernels() && self.pass.written_chunks().is_none() {
            true => self.pass.least_tile.clone(),
            false => tiles.spans(),
        };
        let is_oversized = |window: &Window, _: &Means| {
            let exchanged = window.lattice.gather_footprint(window.footprint()).volume(&least_tile);
            let one_chunk = window.whole_chunks().map_or(0, |_| window.slots(tiles).1);
            let least = exchanged.saturating_mul(window.dtype.size()).saturating_add(one_chunk);
            window.cache_bytes(tiles) / 2 > least
        };
        // Large chunks that do not fit together, or beside the results, are decoded one input at a time.
        let largest = self.windows.iter().map(|window| window.slots(tiles).1).max().unwrap_or(0);
        let is_crowded =
            bytes > self.means.room / 8 * 7 && bytes - self.io_bytes() > largest.saturating_mul(2);
        // Chunks that lie across a kernel's lanes may fit, and yet leave the other threads idle.
        let is_serial = self.pass.has_kernels()
            && self.pass.depth == 0
            && tiles.count() < FEW_TILES
            && bytes > COMFORTABLE_BYTES;
        (bytes > self.means.task_bytes() || is_serial) && self.exchange(is_oversized)
            || is_crowded && self.exchange(|window, _| window.whole_chunks().is_some())
    }

    /// Gives whether any window was chosen.
    fn exchange(&mut self, chosen: impl Fn(&Window, &Means) -> bool) -> bool {
        let mut any = false;
        for window in
            self.windows.iter_mut().filter(|window| self.may_exchange && window.supply().is_some())
        {
            if chosen(window, self.means) {
                window.exchange(self.means.keep(window.bytes()));
                any = true;
            }
        }
        any
    }

    fn grant(&self, tiling: &mut Tiling, wishes: &Wishes) {
        let (roomy, axes) = (self.means.task_bytes(), &wishes.finest_first);
        let comfortable = (roomy / 2).min(COMFORTABLE_BYTES);
        self.grow_evenly(tiling, &wishes.reuse, roomy);
        self.grow_evenly(tiling, &self.written_run(SHORTEST_READ), roomy);
        self.grow_evenly(tiling, &self.written_run(4 * GOOD_READ), comfortable);
        // A longer tile does not make the rows of a chunk any longer.
        let in_chunk =
            |axis: usize| match self.windows.iter().any(|window| window.whole_chunks().is_some()) {
                true => tiling.tiles.span(axis).max(self.unchunked(axis)),
                false => usize::MAX,
            };
        let stream: Dims =
            (0..wishes.stream.len()).map(|axis| wishes.stream[axis].min(in_chunk(axis))).collect();
        self.grow_evenly(tiling, &stream, comfortable);
        for within_chunks in [true, false] {
            for &axis in axes {
                let is_free = tiling.leads.span(axis) == 1 && self.unchunked(axis) > 1;
                let longest =
                    if within_chunks && !is_free { tiling.leads.span(axis) } else { usize::MAX };
                while volume(&tiling.tiles.spans()) * 3 / 2 <= wishes.elements
                    && tiling.tiles.span(axis) < longest
                    && self.double(
                        tiling,
                        axis,
                        comfortable.min(
                            wishes.elements.saturating_mul(self.pass.weight()).saturating_mul(64),
                        ),
                    )
                {}
            }
        }
        if let [DrainDraft { to: Output::Array(array), .. }] = self.pass.drains()
            && let Some(readers) = &self.arrays[*array].readers
        {
            let piece = |tiles: &Cuts| {
                (0..tiles.shape.len())
                    .map(|a| tiles.span(a).min(readers.span(a)))
                    .product::<usize>()
            };
            for &axis in axes {
                while piece(&tiling.tiles) < PIECE_ELEMENTS
                    && tiling.tiles.span(axis) < readers.span(axis)
                    && self.double(tiling, axis, roomy)
                {}
            }
        }
    }

    /// The smallest tile that is written in runs of `bytes` to each file that has no chunks.
    fn written_run(&self, bytes: usize) -> Dims {
        let shape = &self.pass.shape;
        let unchunked = self.pass.drains().iter().filter(|drain| {
            matches!(drain.to, Output::File(_)) && drain.to.chunks(shape).is_none()
        });
        let elements = unchunked.map(|drain| bytes / drain.dtype.size()).max().unwrap_or(1);
        first_run(shape, &layout(shape, false), elements)
    }

    /// How long a tile can be along `axis` without meeting a chunk's edge: any length, or else 1.
    fn unchunked(&self, axis: usize) -> usize {
        if self.windows.iter().any(|window| window.ruler(axis).is_some()) { 1 } else { usize::MAX }
    }

    /// Doubles the axis that is furthest from its wish, until all have theirs or none fits.
    fn grow_evenly(&self, tiling: &mut Tiling, wish: &[usize], limit: usize) {
        let mut open: Dims = (0..wish.len()).collect();
        loop {
            let tiles = &tiling.tiles;
            // A tile as long as a whole axis is still too short if a chunk's edge cuts it.
            let is_short =
                |axis: usize| tiles.span(axis) < wish[axis] || wish[axis] == tiles.shape[axis];
            open.retain(|&mut axis| tiles.count_along(axis) > 1 && is_short(axis));
            let Some(next) =
                (0..open.len()).max_by_key(|&n| wish[open[n]] / tiling.tiles.span(open[n]))
            else {
                return;
            };
            if !self.double(tiling, open[next], limit) {
                open.remove(next);
            }
        }
    }

    /// Picks the run axis, then doubles whichever other axis has the most waste.
    fn save_reads(&self, tiling: &mut Tiling) {
        let waste = |tiling: &Tiling, axis: usize| {
            let run =
                |window| if tiling.run_axis == Some(axis) { tiling.longest_run(window) } else { 1 };
            self.windows
                .iter()
                .map(|window| window.waste_along(axis, &tiling.tiles, run(window)))
                .fold(1.0, f64::max)
        };
        let worst = |tiling: &Tiling, axes: &[usize]| {
            let wasteful = (0..axes.len()).filter(|&n| waste(tiling, axes[n]) > LITTLE_WASTE);
            wasteful.max_by(|&a, &b| waste(tiling, axes[a]).total_cmp(&waste(tiling, axes[b])))
        };
        let mut open: Dims = (0..self.pass.shape.len()).collect();
        tiling.run_axis = worst(tiling, &open).filter(|_| self.pass.depth == 0);
        while let Some(next) = worst(tiling, &open) {
            // Halving the tiles again would leave threads idle to save little.
            let is_scarce = tiling.tiles.count() <= 8 && waste(tiling, open[next]) < 1.6;
            if is_scarce || !self.double(tiling, open[next], self.means.task_bytes()) {
                open.remove(next);
            }
        }
    }

    /// Doubles the tiles along `axis` if they then take at most `limit`, or hardly more than now.
    fn double(&self, tiling: &mut Tiling, axis: usize, limit: usize) -> bool {
        let grown = tiling.grown(axis, 2 * tiling.tiles.span(axis));
        let fits = |tiles: &Cuts| {
            let (bytes, before) = (self.bytes(tiles), self.bytes(&tiling.tiles));
            bytes - self.io_bytes() <= limit
                || bytes <= before.saturating_add(before / 16).min(self.means.room / 2).max(before)
        };
        grown.filter(fits).map(|tiles| tiling.tiles = tiles).is_some()
    }

    /// The memory of a task that runs one such tile, apart from its sweeps' own.
    pub(super) fn bytes(&self, tiles: &Cuts) -> usize {
        let spans = tiles.spans();
        let drained = self.pass.drains().iter().map(|drain| match drain.to {
            Output::Array(array)
                if drain.reduce.is_none() && self.arrays[array].whole.is_some() =>
            {
                0
            }
            Output::Part { .. } => 0,
            _ => drain.result_bytes(&spans).saturating_add(drain.state_bytes(&spans)),
        });
        let cached = self.windows.iter().map(|window| window.cache_bytes(tiles));
        cached.chain(drained).fold(self.io_bytes(), usize::saturating_add)
    }

    /// What the costliest read or write needs, with its scratch as the workspace.
    pub(super) fn io_needs(&self) -> Needs {
        let reads = self.windows.iter().filter_map(Window::supply).map(Supply::needs);
        reads
            .chain(self.pass.drains().iter().map(|drain| drain.to.needs()))
            .fold(Needs::default(), Needs::or)
    }

    fn io_bytes(&self) -> usize {
        let states = self.windows.iter().filter_map(Window::supply).map(Supply::state_bytes);
        states.fold(self.io_needs().total(), usize::saturating_add)
    }

    /// Whether tiles can run with their mirror images at no greater cost.
    fn suits(&self, mirror: Mirror, tiles: &Cuts) -> bool {
        let shape = &self.pass.shape;
        let mut covered = tiles.spans();
        mirror.moved().iter().for_each(|axis| covered[axis] = shape[axis]);
        let is_flip = matches!(mirror, Mirror::Flip(_));
        let drains = self.pass.drains().iter().all(|drain| match drain.to {
            // A task then holds states for the whole of the moved axes.
            _ if drain.reduce.is_some() => {
                let (paired, alone) =
                    (drain.state_bytes(&covered), drain.state_bytes(&tiles.spans()));
                paired == alone
                    || paired <= (self.means.task_bytes() / 8).min(COMFORTABLE_BYTES / 8)
            }
            Output::Array(array) => !is_flip || self.arrays[array].whole.is_some(),
            _ => !is_flip || drain.to.chunks(shape).is_none(),
        });
        let has_image = |window: &Window| {
            let image = mirror.image(window.footprint(), shape);
            self.windows
                .iter()
                .any(|other| other.input == window.input && *other.footprint() == image)
        };
        let decoded =
            self.windows.iter().filter(|window| is_flip && window.whole_chunks().is_some());
        tiles.count() > 1 && drains && decoded.into_iter().all(has_image)
    }
}
