//! Taking from each lane by indices of its own.

use crate::array::dynamic::Built;
use crate::array::primitive::Room;
use crate::array::typed::sealed::Face;
use crate::array::{AxisId, DynArray, LazyArray};
use crate::kernel::block::{Apply, Need};
use crate::kernel::indexing::table::AlongLanes;
use crate::types::{
    DType, Dims, Element, ErrorKind, Origin, Result, Tuple, row_major_strides, volume,
};

impl DynArray {
    /// From each lane along `axis`, the elements at that lane of `indices`, such as `argsort` gives.
    /// Both have the same number of axes, and broadcast along the others.
    #[track_caller]
    pub fn take_along_axis(&self, indices: impl Into<Self>, axis: impl Into<AxisId>) -> Self {
        let (axis, at) = (axis.into(), Origin::here("take_along_axis"));
        Self::lazily([self, &indices.into()], move |[x, indices]| {
            x.then(|x| x.taken_along(indices.built()?, x.axis(&axis, at)?, at))
        })
    }
}

impl<T: Element> LazyArray<T> {
    /// See [`DynArray::take_along_axis`].
    #[track_caller]
    pub fn take_along_axis(&self, indices: impl Into<DynArray>, axis: impl Into<AxisId>) -> Self {
        Self::wrap(self.0.take_along_axis(indices, axis))
    }
}

impl Built {
    fn taken_along(&self, indices: &Self, axis: usize, at: Origin) -> Result<Self> {
        let (ours, theirs) = (&self.node.shape, &indices.node.shape);
        let fits = |a: usize| a == axis || ours[a] == theirs[a] || ours[a] == 1 || theirs[a] == 1;
        if ours.len() != theirs.len() || !(0..ours.len()).all(fits) {
            let (ours, theirs) = (Tuple(ours), Tuple(theirs));
            let cause = format!("indices of shape {theirs} do not fit the lanes of shape {ours}");
            return Err(at.error(ErrorKind::Shape, cause));
        }
        let joint = |a: usize| if a == axis || ours[a] == 1 { theirs[a] } else { ours[a] };
        let shape: Dims = (0..ours.len()).map(joint).collect();
        let mut wide = shape.clone();
        wide[axis] = ours[axis];
        let x = self.broadcast(&wide, at)?;
        let positions = indices.positions(axis, ours[axis], at)?.broadcast(&shape[..]);
        let values = DynArray::deferred(&[&x.bare(), &positions], x.node.dtype, &shape, at, {
            move |inputs, room| take_along(&inputs[0], &inputs[1], axis, room, at)
        });
        let labels = x.own_labels().map(|it| it.without_coordinates([axis].into_iter().collect()));
        Ok(Self::new(values.node()?, x.grid.clone().resized(axis, shape[axis])).labelled(labels))
    }
}

fn take_along(
    x: &DynArray,
    positions: &DynArray,
    axis: usize,
    room: Room,
    at: Origin,
) -> Result<DynArray> {
    let (from, shape, dtype) = (x.shape()?, positions.shape()?, x.dtype()?);
    let lane_bytes = (from[axis] + shape[axis]).saturating_mul(dtype.size() + 16);
    if lane_bytes <= room.block_bytes() && volume(from) > from[axis] {
        let need = |own| if own == axis { Need::Whole } else { Need::same(own) };
        let apply = Apply {
            kernel: Box::new(AlongLanes(axis)),
            inputs: vec![(0..shape.len()).map(need).collect(); 2],
            whole: [axis].into_iter().collect(),
        };
        return Ok(DynArray::from_apply(apply, &[x, positions], dtype, shape, at));
    }
    let strides = row_major_strides(from);
    let mut flat = positions * strides[axis];
    for other in (0..shape.len()).filter(|&other| other != axis) {
        let units = Vec::from_iter(1..shape.len() - other);
        let own = DynArray::arange(0, shape[other], 1, DType::I64) * strides[other];
        flat = flat + own.insert_axis(units);
    }
    Ok(x.ravel().take(flat, 0))
}
