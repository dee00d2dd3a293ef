//! Views, which copy nothing, and `rechunk`. A view carries the declared grid and the labels along with its node.

use ndarray::{Dimension, IntoDimension, SliceInfoElem};
use smallvec::SmallVec;

use super::dynamic::Built;
use super::table::methods;
use super::{Axes, AxisId, Index, index};
use crate::graph::Node;
use crate::types::{
    AxisSet, Dims, Element, ErrorKind, Grid, IndexMap, Origin, Result, Term, Tuple,
};

methods! { |x, at| for LazyArray -> LazyArray: {
    /// Reverses the order of the axes.
    #[doc(alias = "transpose")]
    fn t<Element>() -> T { x.later(move |x| x.permuted(&(0..x.rank()).rev().collect::<Dims>(), at)) }
    /// Reorders the axes: axis `i` of the result is axis `order[i]` of this array.
    fn permuted_axes<Element>(order: impl Into<Axes>) -> T {
        let order = order.into();
        x.later(move |x| x.permuted(&order.list(x.rank(), x.dimensions(), at)?, at))
    }
    /// Exchanges two axes.
    fn swap_axes<Element>(a: impl Into<AxisId>, b: impl Into<AxisId>) -> T {
        let (a, b) = (a.into(), b.into());
        x.later(move |x| {
            let mut order: Dims = (0..x.rank()).collect();
            order.swap(x.axis(&a, at)?, x.axis(&b, at)?);
            x.permuted(&order, at)
        })
    }
    /// Slices with ndarray's [`s!`](ndarray::s), and its meaning: one item an axis, a bound out of
    /// range is an error, and a negative step reverses the range after it is taken.
    fn slice<Element>(items: impl AsRef<[SliceInfoElem]>) -> T {
        let items = SmallVec::<[_; 4]>::from_slice(items.as_ref());
        x.later(move |x| index::as_ndarray(x, &items, at))
    }
    /// Slices as Python does: bounds are clamped, a negative step walks down from the start, and
    /// axes left out are taken whole.
    fn index<Element>(items: impl AsRef<[Index]>) -> T {
        let items = SmallVec::<[_; 4]>::from_slice(items.as_ref());
        x.later(move |x| index::as_python(x, &items, at))
    }
    /// Reverses the elements along `axes`.
    fn flip<Element>(axes: impl Into<Axes>) -> T {
        let axes = axes.into();
        x.later(move |x| x.flipped(&axes, at))
    }
    /// Repeats the array along new leading axes and along those of length 1, to reach `shape`.
    #[doc(alias = "broadcast_to")]
    fn broadcast<Element>(shape: impl IntoDimension) -> T {
        let shape = dims(shape);
        x.later(move |x| x.broadcast(&shape, at))
    }
    /// Adds axes of length 1, at these positions of the result. A name adds a first axis.
    #[doc(alias = "expand_dims")]
    fn insert_axis<Element>(axes: impl Into<Axes>) -> T {
        let axes = axes.into();
        x.later(move |x| match axes.only_named() {
            Some(named) => x.with_new_axis(named, at),
            None => x.with_unit_axes(axes.set(x.rank() + axes.count(x.rank()), &[], at)?, at),
        })
    }
    /// Removes `axes`, which must have length 1.
    fn remove_axis<Element>(axes: impl Into<Axes>) -> T {
        let axes = axes.into();
        x.later(move |x| x.without_unit_axes(x.axes(&axes, at)?, at))
    }
    /// Removes every axis of length 1.
    fn squeeze<Element>() -> T {
        x.later(move |x| {
            let units = (0..x.rank()).filter(|&axis| x.node.shape[axis] == 1);
            x.without_unit_axes(units.collect(), at)
        })
    }
    /// Declares the chunks that [`save`](Self::save) writes. It copies nothing and changes no
    /// value. A length past the end of its axis means the whole axis.
    fn rechunk<Element>(chunk: impl IntoDimension) -> T {
        let chunk = dims(chunk);
        x.later(move |x| x.rechunked(&chunk, at))
    }
}}

pub(super) fn dims(shape: impl IntoDimension) -> Dims {
    shape.into_dimension().as_array_view().iter().copied().collect()
}

impl Built {
    pub(super) fn view(&self, map: IndexMap, shape: &[usize], at: Origin) -> Result<Self> {
        let grid = self.grid.view(&map, shape);
        let labels = self.labels.as_ref().map(|labels| labels.view(&map, shape, at));
        Ok(Self::new(Node::view(&self.node, map, shape, at)?, grid).labelled(labels))
    }

    /// `order` has no axis twice.
    pub(super) fn permuted(&self, order: &[usize], at: Origin) -> Result<Self> {
        if order.len() != self.rank() {
            let (order, shape) = (Tuple(order), Tuple(&self.node.shape));
            let cause = format!("order {order} does not name every axis of shape {shape}");
            return Err(at.error(ErrorKind::Shape, cause));
        }
        let mut map: IndexMap = order.iter().map(|_| Term::fixed(0)).collect();
        for (axis, &under) in order.iter().enumerate() {
            map.0[under] = Term::new(0, 1, axis);
        }
        self.view(map, &order.iter().map(|&under| self.node.shape[under]).collect::<Dims>(), at)
    }

    fn flipped(&self, axes: &Axes, at: Origin) -> Result<Self> {
        let axes = self.axes(axes, at)?;
        let term = |(axis, &len): (usize, &usize)| match axes.contains(axis) {
            true => Term::new(len.saturating_sub(1), -1, axis),
            false => Term::new(0, 1, axis),
        };
        self.view(self.node.shape.iter().enumerate().map(term).collect(), &self.node.shape, at)
    }

    pub(super) fn broadcast(&self, shape: &[usize], at: Origin) -> Result<Self> {
        let term = |(under, &len): (usize, &usize)| {
            let axis = under + shape.len().checked_sub(self.rank())?;
            (len == shape[axis] || len == 1)
                .then(|| Term::new(0, (len == shape[axis]).into(), axis))
        };
        let Some(map) = self.node.shape.iter().enumerate().map(term).collect() else {
            let (from, to) = (Tuple(&self.node.shape), Tuple(shape));
            let cause = format!("shape {from} does not broadcast to {to}");
            return Err(at.error(ErrorKind::Shape, cause));
        };
        self.view(map, shape, at)
    }

    /// `added` are positions in the result.
    pub(super) fn with_unit_axes(&self, added: AxisSet, at: Origin) -> Result<Self> {
        let mut shape = self.node.shape.clone();
        added.iter().for_each(|axis| shape.insert(axis, 1));
        let old = (0..shape.len()).filter(|&axis| !added.contains(axis));
        self.view(old.map(|axis| Term::new(0, 1, axis)).collect(), &shape, at)
    }

    fn without_unit_axes(&self, axes: AxisSet, at: Origin) -> Result<Self> {
        if let Some(axis) = axes.iter().find(|&axis| self.node.shape[axis] != 1) {
            let shape = Tuple(&self.node.shape);
            let cause = format!("axis {axis} of shape {shape} does not have length 1");
            return Err(at.error(ErrorKind::Shape, cause));
        }
        let (map, shape) = self.dropping(axes);
        self.view(map, &shape, at)
    }

    /// The map and shape of the view that has only position 0 along `axes`.
    pub(super) fn dropping(&self, axes: AxisSet) -> (IndexMap, Dims) {
        let mut shape = Dims::new();
        let term = |(axis, &len): (usize, &usize)| {
            if axes.contains(axis) {
                return Term::fixed(0);
            }
            shape.push(len);
            Term::new(0, 1, shape.len() - 1)
        };
        (self.node.shape.iter().enumerate().map(term).collect(), shape)
    }

    fn rechunked(&self, chunk: &[usize], at: Origin) -> Result<Self> {
        let shape = &self.node.shape;
        if chunk.len() != shape.len() || chunk.contains(&0) {
            let (chunk, shape) = (Tuple(chunk), Tuple(shape));
            let cause = format!("chunk {chunk} needs a positive length for each axis of {shape}");
            return Err(at.error(ErrorKind::Shape, cause));
        }
        Ok(Self { grid: Grid::regular(shape, chunk), weak: None, ..self.clone() })
    }
}
