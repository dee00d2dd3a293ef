//! What a pass would like of its tiles, before memory has its say.

use super::demand::haloed_tile;
use super::draft::{ArrayDraft, Definition, DrainDraft, Input, Output, PassDraft};
use super::survey::{COSTLY, condensation, first_run, layout};
use super::window::{GOOD_READ, Via, Window};
use crate::graph::Op;
use crate::io::Access;
use crate::optimize::Dag;
use crate::stage::{Footprint, Mirror};
use crate::types::{Dims, Strides, volume};

/// Elements in a tile where nothing else decides: enough to amortise setting one up.
const TILE_ELEMENTS: usize = 1 << 16;
/// The same for tiles that are shelved, each of which costs an entry in an index.
const SHELVED_TILE_ELEMENTS: usize = 1 << 18;
/// The same for what a kernel takes from an exchange, whose pieces are as thin as the tiles.
const EXCHANGED_TILE_ELEMENTS: usize = 1 << 22;
/// The least work that is worth a task of its own, in additions.
const TASK_ADDITIONS: usize = 1 << 17;
/// The side of a tile when operands lie different ways.
const TRANSPOSED_SIDE: usize = 512;
/// Elements that a slab keeps together in every operand: a cache line of `f64`. More measure slower.
const LINE_ELEMENTS: usize = 8;
/// Rows in a tile that is folded down its columns.
const FOLDED_ROWS: usize = 16;
/// How many loads are compared in search of a mirror.
const MIRROR_SEARCH: usize = 8;

pub(super) struct Wishes {
    /// The least tile in which neither halos nor lanes are computed many times over.
    pub(super) reuse: Dims,
    /// The least tile in which every operand streams.
    pub(super) stream: Dims,
    /// The least slab that uses whole cache lines of operands that lie different ways.
    pub(super) lines: Dims,
    pub(super) elements: usize,
    /// The axes, from the one along which the main operand is contiguous.
    pub(super) finest_first: Dims,
    pub(super) mirror: Option<Mirror>,
}

/// The fewest elements that are worth a task of their own.
pub(super) fn task_elements(dag: &Dag, pass: &PassDraft) -> usize {
    let cost = |definition: &Definition| match definition {
        Definition::Apply(id, _) if matches!(&*dag.nodes[*id].op, Op::Map(op) if op.is_costly()) => {
            COSTLY as usize
        }
        Definition::Load(Input::Generated(..) | Input::Source(_) | Input::Computed(_), ..) => {
            COSTLY as usize
        }
        Definition::Apply(..) | Definition::Load(..) => 1,
        Definition::Constant(_) | Definition::Same(_) => 0,
    };
    let definitions = pass.sweeps.iter().flat_map(|sweep| &sweep.definitions);
    let additions: usize = definitions.map(|(_, definition)| cost(definition)).sum();
    let kernels = pass.sweeps.iter().filter(|sweep| sweep.kernel.is_some()).count();
    let additions = additions + kernels * COSTLY as usize;
    (TASK_ADDITIONS / additions.max(1)).max(1 << 10) / pass.weight()
}

impl Wishes {
    pub(super) fn new(
        dag: &Dag,
        pass: &PassDraft,
        arrays: &[ArrayDraft],
        windows: &[Window],
    ) -> Self {
        let shape = &pass.shape;
        let orders: Vec<Dims> = operands(pass, arrays)
            .filter_map(|(footprint, strides)| axis_order(&footprint, &strides, shape))
            .collect();
        let finest_first =
            orders.first().cloned().unwrap_or_else(|| (0..shape.len()).rev().collect());
        let (mut reuse, mut stream) =
            (Dims::from_elem(1, shape.len()), Dims::from_elem(1, shape.len()));
        let raise = |wish: &mut Dims, to: Dims| {
            wish.iter_mut().zip(to).for_each(|(wish, to)| *wish = to.max(*wish))
        };

        for sweep in &pass.sweeps[1..] {
            let mut wish = haloed_tile(&sweep.footprint, shape);
            (0..shape.len())
                .filter(|&a| sweep.footprint.follower(a).is_none())
                .for_each(|a| wish[a] = shape[a]);
            raise(&mut reuse, wish);
        }
        let is_transposed = orders.iter().any(|order| order.first() != finest_first.first());
        // Runs that are long both ways would make tiles far larger than the cache.
        let read_bytes = if is_transposed { GOOD_READ } else { 4 * GOOD_READ };
        for window in windows.iter().filter(|window| window.whole_chunks().is_none()) {
            raise(&mut stream, haloed_tile(window.footprint(), shape));
            raise(&mut stream, window.contiguous(shape, read_bytes));
        }
        let mut lines = Dims::from_elem(1, shape.len());
        for order in orders.iter().filter(|_| is_transposed) {
            raise(&mut lines, run_along(order, shape, LINE_ELEMENTS));
            raise(&mut stream, run_along(order, shape, TRANSPOSED_SIDE));
        }
        let is_exchanged = |window: &Window| matches!(window.route, Via::Exchange { whole: false });
        // With no buffer to keep in cache, narrow elements get as many bytes as those of `f64` do.
        let is_unbuffered = windows.is_empty() && pass.sweeps.len() == 1;
        let packing = if is_unbuffered { (size_of::<f64>() / pass.widest()).max(1) } else { 1 };
        let usual = match pass.has_kernels() && windows.iter().any(is_exchanged) {
            true => EXCHANGED_TILE_ELEMENTS,
            false => TILE_ELEMENTS * packing,
        } / pass.weight();
        let mut elements = (volume(shape) / 16).min(usual).max(task_elements(dag, pass).min(usual));
        for drain in pass.drains() {
            match &drain.to {
                _ if drain.reduce.is_some() => {
                    let folds_columns =
                        finest_first.first().is_some_and(|&finest| !drain.axes().contains(finest));
                    let reduced: Dims = finest_first
                        .iter()
                        .copied()
                        .filter(|&a| drain.axes().contains(a))
                        .collect();
                    raise(
                        &mut stream,
                        run_along(
                            &reduced,
                            shape,
                            if folds_columns { FOLDED_ROWS * packing } else { 1 },
                        ),
                    );
                }
                Output::File(_) if drain.to.chunks(shape).is_none() => {
                    elements = elements.max(SHELVED_TILE_ELEMENTS);
                }
                Output::Array(array) if arrays[*array].whole.is_none() => {
                    elements = SHELVED_TILE_ELEMENTS
                }
                _ => {}
            }
        }
        for (_, definition) in pass.sweeps.iter().flat_map(|sweep| &sweep.definitions) {
            if let Definition::Load(Input::Computed(id), ..) = definition {
                elements /= condensation(dag, *id);
            }
        }
        // The requests or calls of one tile go out one after another.
        let reads = windows.iter().filter_map(Window::supply).map(|supply| supply.needs());
        if reads.chain(pass.drains().iter().map(|drain| drain.to.needs())).any(|needs| needs.waits)
            || windows.iter().filter_map(Window::supply).any(|supply| supply.is_slow())
        {
            elements = 1;
        }
        let mirror = find_mirror(pass).filter(|_| !pass.has_kernels());
        Self {
            reuse,
            stream,
            lines,
            elements: if mirror.is_some_and(|mirror| twins(pass, arrays, mirror).is_none()) {
                elements / 2
            } else {
                elements
            },
            finest_first,
            mirror,
        }
    }
}

/// The footprint and the layout of each array that the pass loads from or writes in place.
fn operands<'a>(
    pass: &'a PassDraft,
    arrays: &'a [ArrayDraft],
) -> impl Iterator<Item = (Footprint, Strides)> {
    let loads = pass
        .sweeps
        .iter()
        .flat_map(|sweep| sweep.loads().map(move |(input, map, _)| (sweep, input, map)));
    let loaded = loads.map(|(sweep, input, map)| {
        let footprint = sweep.footprint.through(map);
        let dense = |column_major| layout(&Dims::from_elem(0, map.0.len()), column_major);
        let strides = match input {
            Input::Resident(array) => array.strides.clone(),
            Input::Source(source) => {
                dense(source.info().access == Access::Ranges { column_major: true })
            }
            Input::Generated(..) | Input::Array(_) | Input::Computed(_) | Input::Local(_) => {
                dense(false)
            }
        };
        (footprint, strides)
    });
    let written = pass.drains().iter().filter_map(|drain| match drain.to {
        Output::Array(array) if drain.reduce.is_none() => {
            Some((Footprint::identity(&pass.shape), arrays[array].whole.as_ref()?.strides.clone()))
        }
        _ => None,
    });
    loaded.chain(written)
}

/// The pass's long axes from the operand's finest, unless the operand is broadcast.
fn axis_order(footprint: &Footprint, strides: &[isize], shape: &[usize]) -> Option<Dims> {
    let distance =
        |axis: usize| footprint.follower(axis).map(|(under, _)| strides[under].unsigned_abs());
    let mut axes: Dims = (0..shape.len()).rev().filter(|&axis| shape[axis] > 1).collect();
    axes.sort_by_key(|&axis| distance(axis));
    axes.iter().all(|&axis| distance(axis) > Some(0)).then_some(axes)
}

/// The smallest box with `elements` along `axes`, filled in that order.
fn run_along(axes: &[usize], shape: &[usize], elements: usize) -> Dims {
    let mut strides = Strides::from_elem(0, shape.len());
    axes.iter().zip(1..).for_each(|(&axis, rank)| strides[axis] = rank);
    first_run(shape, &strides, elements)
}

fn find_mirror(pass: &PassDraft) -> Option<Mirror> {
    let loads = pass.sweeps.iter().flat_map(|sweep| {
        sweep.loads().map(move |(input, map, _)| (input, sweep.footprint.through(map)))
    });
    let read = loads.filter(|(input, _)| !matches!(input, Input::Local(_)));
    let loads: Vec<_> = read.take(MIRROR_SEARCH).collect();
    let mut pairs =
        (0..loads.len()).flat_map(|n| loads[..n].iter().zip(std::iter::repeat(&loads[n])));
    pairs
        .find_map(|(a, b)| (a.0 == b.0).then(|| Mirror::between(&a.1, &b.1, &pass.shape)).flatten())
}

/// For each load, the one that reads what its mirror image needs, if all have one and the results
/// can go anywhere.
pub(super) fn twins(pass: &PassDraft, arrays: &[ArrayDraft], mirror: Mirror) -> Option<Dims> {
    let [sweep] = &pass.sweeps[..] else { return None };
    let in_place = |drain: &DrainDraft| {
        drain.reduce.is_some()
            || matches!(drain.to, Output::Array(array) if arrays[array].whole.is_some())
    };
    let loads: Vec<_> =
        sweep.loads().map(|(input, map, _)| (input, sweep.footprint.through(map))).collect();
    let partner = |(input, footprint): &(&Input, Footprint)| {
        let image = (*input, mirror.image(footprint, &pass.shape));
        loads.iter().position(|other| *other == image)
    };
    let partners: Dims = loads.iter().take(MIRROR_SEARCH).map(partner).collect::<Option<_>>()?;
    let are_pairs = partners.len() == loads.len()
        && (0..loads.len()).all(|load| partners[partners[load]] == load);
    (are_pairs && pass.drains().iter().all(in_place)).then_some(partners)
}
