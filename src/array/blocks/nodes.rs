//! Builds the nodes that call a user's function on chunks or on lanes.

use std::sync::Arc;

use crate::array::dynamic::Built;
use crate::array::labels::Labels;
use crate::array::{Axes, DynArray, ReduceAxes, promote};
use crate::kernel::block::{Apply, Block, Gather, Need, Reading};
use crate::kernel::promotion::fit;
use crate::kernel::user::{Function, OnChunks, OnLanes, Overlap, Place, Receiver};
use crate::types::{
    AxisSet, Boundary, Chunks, DType, Dims, ErrorKind, Grid, Origin, Result, Tuple, check_shape,
    volume,
};

#[derive(Clone, Default)]
pub(super) struct Settings {
    pub(super) overlap: Option<(Dims, Option<Boundary>)>,
    pub(super) giving: Option<Vec<Option<usize>>>,
    pub(super) scratch_bytes: usize,
}

#[derive(Clone)]
pub(super) struct Call {
    function: Arc<Function>,
    dtype: DType,
    at: Origin,
}

impl Call {
    pub(super) fn new(
        dtype: DType,
        at: Origin,
        function: impl Fn(&[Block], &Place, &mut Receiver) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self { function: Arc::new(function), dtype, at }
    }

    /// What one call allocates, if it returns an array of `shape`.
    fn heap_bytes(&self, shape: &[usize], settings: &Settings) -> usize {
        volume(shape).saturating_mul(self.dtype.size()).saturating_add(settings.scratch_bytes)
    }
}

/// Builds on `arrays` once their shapes are known. `build` gets them broadcast, each with the grid
/// and the labels of all.
fn together(
    arrays: Vec<DynArray>,
    at: Origin,
    build: impl Fn(&[Built]) -> Result<Built> + Send + Sync + 'static,
) -> DynArray {
    DynArray::lazily_all(arrays, move |arrays| {
        let arrays = arrays.iter().map(DynArray::built).collect::<Result<Vec<_>>>();
        DynArray::new(arrays.and_then(|arrays| match arrays.is_empty() {
            true => Err(at.error(ErrorKind::Value, "there are no inputs")),
            false => build(&promote::broadcast_together(&arrays, at)?),
        }))
    })
}

pub(super) fn on_chunks(arrays: Vec<DynArray>, settings: Settings, call: Call) -> DynArray {
    together(arrays, call.at, move |arrays| chunk_by_chunk(arrays, &settings, &call))
}

pub(super) fn on_lanes(
    arrays: Vec<DynArray>,
    settings: Settings,
    axes: Axes,
    shape: Dims,
    call: Call,
) -> DynArray {
    together(arrays, call.at, move |arrays| {
        if settings.overlap.is_some() || settings.giving.is_some() {
            return Err(call
                .at
                .error(ErrorKind::Value, "whole axes take no `overlap` or `giving`"));
        }
        let axes = axes.list(arrays[0].rank(), arrays[0].dimensions(), call.at)?;
        lane_by_lane(arrays, &axes, &shape, call.heap_bytes(&shape, &settings), &call)
    })
}

pub(super) fn reduction(
    arrays: Vec<DynArray>,
    settings: Settings,
    over: ReduceAxes,
    state_len: usize,
    [partial, combine]: [Call; 2],
) -> DynArray {
    let at = partial.at;
    together(arrays, at, move |arrays| {
        let (rank, axes) = (arrays[0].rank(), arrays[0].axes(&over.axes, at)?);
        if settings.giving.is_some() || state_len == 0 {
            return Err(
                at.error(ErrorKind::Value, "a reduction needs states, and takes no `giving`")
            );
        }
        let giving =
            (0..rank).map(|axis| axes.contains(axis).then_some(1)).chain([Some(state_len)]);
        let settings = Settings { giving: Some(giving.collect()), ..settings.clone() };
        let function = Arc::clone(&partial.function);
        let with_unit_axes = Call::new(partial.dtype, at, move |blocks, place, receive| {
            function(blocks, place, &mut |shape, bytes| {
                let mut shape = Dims::from_slice(shape);
                axes.iter().for_each(|axis| shape.insert(axis.min(shape.len()), 1));
                receive(&shape, bytes)
            })
        });
        let states = chunk_by_chunk(arrays, &settings, &with_unit_axes)?;
        let lane: Dims = axes.iter().chain([rank]).collect();
        let result = lane_by_lane(&[states], &lane, &[], settings.scratch_bytes, &combine)?;
        if over.keep { result.with_unit_axes(axes, at) } else { Ok(result) }
    })
}

fn chunk_by_chunk(arrays: &[Built], settings: &Settings, call: &Call) -> Result<Built> {
    let (first, at) = (&arrays[0], call.at);
    let (shape, rank) = (&first.node.shape, first.rank());
    let (depth, boundary) = settings.overlap.clone().unwrap_or((Dims::from_elem(0, rank), None));
    let giving = settings.giving.clone().unwrap_or_else(|| vec![None; rank]);
    let is_declared = |axis: usize| giving[axis].map_or(axis < rank, |len| len > 0);
    if depth.len() != rank || giving.len() < rank || !(0..giving.len()).all(is_declared) {
        let cause = format!(
            "`overlap` needs a depth, and `giving` a positive length or `None`, for each axis of {}",
            Tuple(shape)
        );
        return Err(at.error(ErrorKind::Shape, cause));
    }
    let chunks = first.grid.chunks(shape, first.node.dtype.size());
    let results = resized(&chunks, &giving);
    check_shape(&results.cuts.shape).map_err(|error| error.at(at))?;
    let inputs = arrays.iter().map(|array| match (array.node.dtype, boundary) {
        (dtype, Some(Boundary::Constant(number))) => Ok((dtype, Some(fit(number, dtype, at)?))),
        (dtype, _) => Ok((dtype, None)),
    });
    let kernel = OnChunks {
        function: Arc::clone(&call.function),
        inputs: inputs.collect::<Result<_>>()?,
        overlap: Overlap { depth: depth.clone(), boundary },
        results: results.clone(),
        chunks,
    };
    let largest = kernel.largest();
    check_shape(&largest).map_err(|error| error.at(at))?;
    let returned = if settings.giving.is_some() { results.cuts.spans() } else { largest.clone() };
    let grid = match settings.giving {
        Some(_) => Grid::regular(&results.cuts.shape, &at_least_one(results.cuts.spans())),
        None => first.grid.clone().or(&Grid::regular(shape, &at_least_one(results.cuts.spans()))),
    };
    let gather = Gather {
        scratch_bytes: kernel.scratch_bytes(),
        heap_bytes: call.heap_bytes(&returned, settings),
        kernel: Box::new(kernel),
        chunks: results,
        overlapping: (0..rank).filter(|&axis| depth[axis] > 0).collect(),
        inputs: vec![Reading { tile: largest, is_scattered: false }; arrays.len()],
    };
    let inputs = Vec::from_iter(arrays.iter().map(Built::bare));
    let result = DynArray::from_gather(gather, &Vec::from_iter(&inputs), call.dtype, at).node()?;
    let changed = (0..rank).filter(|&axis| giving[axis].is_some()).collect();
    Ok(Built::new(result, grid).labelled(labels(first, changed, giving.len() - rank)))
}

fn at_least_one(lens: Dims) -> Dims {
    lens.into_iter().map(|len| len.max(1)).collect()
}

/// As many chunks, with the lengths that are given.
fn resized(chunks: &Chunks, giving: &[Option<usize>]) -> Chunks {
    let rank = chunks.cuts.shape.len();
    let (shape, chunk): (Dims, Dims) = (0..giving.len())
        .map(|axis| match giving[axis] {
            Some(len) if axis < rank => (len.saturating_mul(chunks.count_along(axis)), len),
            Some(len) => (len, len),
            None => (chunks.cuts.shape[axis], 1),
        })
        .unzip();
    let kept = (0..rank).filter(|&axis| giving[axis].is_none());
    kept.fold(Chunks::regular(&shape, &chunk), |resized, axis| resized.cut_like(chunks, axis))
}

/// Those of a result that has other elements along `changed`, and `added` more axes at the end.
fn labels(input: &Built, changed: AxisSet, added: usize) -> Option<Labels> {
    let mut labels = input.own_labels()?.without_coordinates(changed).after_arithmetic();
    labels.dimensions.resize(input.rank() + added, String::new());
    Some(labels)
}

fn lane_by_lane(
    arrays: &[Built],
    axes: &[usize],
    returned: &[usize],
    heap_bytes: usize,
    call: &Call,
) -> Result<Built> {
    let (first, at) = (&arrays[0], call.at);
    let own = &first.node.shape;
    if let Some(axis) = axes.iter().find(|&&axis| own[axis] == 0) {
        let cause = format!("axis {axis} of shape {} is empty", Tuple(own));
        return Err(at.error(ErrorKind::Shape, cause));
    }
    let outer: Dims = (0..first.rank()).filter(|axis| !axes.contains(axis)).collect();
    let order = [&outer[..], axes].concat();
    let turned = arrays.iter().map(|it| it.permuted(&order, at)).collect::<Result<Vec<_>>>()?;
    let shape: Dims = outer.iter().map(|&axis| own[axis]).chain(returned.iter().copied()).collect();
    check_shape(&shape).map_err(|error| error.at(at))?;
    let needs = (0..outer.len()).map(Need::same).chain(axes.iter().map(|_| Need::Whole));
    let function = Arc::clone(&call.function);
    let apply = Apply {
        inputs: vec![needs.collect(); arrays.len()],
        whole: (outer.len()..shape.len()).collect(),
        kernel: Box::new(OnLanes {
            function,
            array_shape: own.clone(),
            outer: outer.clone(),
            heap_bytes,
        }),
    };
    let inputs = Vec::from_iter(turned.iter().map(Built::bare));
    let result = DynArray::from_apply(apply, &Vec::from_iter(&inputs), call.dtype, &shape, at);

    let is_in_place = returned.len() == axes.len();
    let is_same = |axis: usize| is_in_place && shape[axis] == turned[0].node.shape[axis];
    let changed = (outer.len()..order.len()).filter(|&axis| !is_same(axis)).collect();
    let mut labels = labels(&turned[0], changed, 0);
    if let Some(labels) = labels.as_mut().filter(|_| !is_in_place) {
        labels.dimensions.truncate(outer.len());
        labels.dimensions.resize(shape.len(), String::new());
    }
    let result = Built::unchunked(result.node()?).labelled(labels);
    let mut back = Dims::from_elem(0, order.len());
    order.iter().enumerate().for_each(|(position, &axis)| back[axis] = position);
    if is_in_place { result.permuted(&back, at) } else { Ok(result) }
}
