//! Groups of an array's elements: their reductions, and the way back from those.
//!
//! The *keys* are the labels that the groups have, in order. An element's *id* is the position of
//! its key, or [`NO_GROUP`]. Both are pending until something needs them, and are then found once.

pub(super) mod fold;
mod keys;
mod periods;

use std::marker::PhantomData;

use super::dynamic::Built;
use super::labels::Labels;
use super::primitive::Room;
use super::statistic::{Statistic, statistics};
use super::typed::sealed::Face;
use super::{Axes, DynArray, LazyArray};
use crate::compute::Compute;
use crate::kernel::groups::{NO_GROUP, spliced};
use crate::types::{
    AxisSet, Dims, Element, ErrorKind, IndexMap, Origin, Result, Term, Tuple, volume,
};

/// What to group by: an array of labels, the name of a coordinate, or a field of a time such as
/// `"time.month"`. Arrays and strings convert into it.
#[derive(Clone, Debug)]
#[must_use]
pub struct By {
    source: Source,
    axes: Option<Axes>,
    count: Option<usize>,
}

#[derive(Clone, Debug)]
enum Source {
    Labels(DynArray),
    Coordinate(String),
}

impl By {
    /// The same as `by.into()`, to go on with.
    pub fn new(by: impl Into<Self>) -> Self {
        by.into()
    }

    /// The axis of the array for each axis of the labels. By default they are those that the labels
    /// name, or else the last.
    pub fn along(self, axes: impl Into<Axes>) -> Self {
        Self { axes: Some(axes.into()), ..self }
    }

    /// Makes the groups `0..count`, so that the shape is known without reading the labels. Any other
    /// label is in no group.
    pub fn count(self, count: usize) -> Self {
        Self { count: Some(count), ..self }
    }
}

macro_rules! sources {
    ($([$($generics:tt)*] $type:ty: $kind:ident;)*) => {$(
        impl<$($generics)*> From<$type> for By {
            fn from(source: $type) -> Self {
                Self { source: Source::$kind(source.into()), axes: None, count: None }
            }
        }
    )*};
}

sources! {
    [] &str: Coordinate;
    [] String: Coordinate;
    [] DynArray: Labels;
    [] &DynArray: Labels;
    [T] LazyArray<T>: Labels;
    [T] &LazyArray<T>: Labels;
}

/// An array in groups, from [`groupby`](DynArray::groupby) or [`resample`](DynArray::resample).
///
/// A reduction gives an array with one axis of groups in the place of the first grouped axis.
#[derive(Clone, Debug)]
#[must_use]
pub struct GroupedArray<A = DynArray> {
    x: DynArray,
    /// Of `uint32`, with the dimensions and coordinates of the labels.
    ids: DynArray,
    /// One axis, which has a name and one coordinate.
    keys: DynArray,
    axes: Option<Axes>,
    /// Whether the floats of an empty group are NaN, whatever the reduction.
    marks_gaps: bool,
    face: PhantomData<A>,
}

macro_rules! constructors {
    ($([$($generics:tt)*] $type:ty;)*) => {$(
        impl<$($generics)*> $type {
            /// Groups the elements along some axes by their labels. The groups are the distinct
            /// labels in order, and NaN is in none.
            ///
            /// ```
            /// use ndtile::prelude::*;
            ///
            /// let x = LazyArray::<f64>::arange(0.0, 6.0, 1.0);
            /// let groups = x.groupby(LazyArray::<i32>::arange(0, 6, 1) % 2);
            /// assert_eq!(groups.mean().compute()?.as_slice(), Some(&[2.0, 3.0][..]));
            /// let anomaly = &x - groups.spread(&groups.mean());
            /// assert_eq!(anomaly.max().compute()?, 2.0);
            /// # Ok::<(), ndtile::Error>(())
            /// ```
            #[track_caller]
            pub fn groupby(&self, by: impl Into<By>) -> GroupedArray<Self> {
                GroupedArray::by(self.into(), by.into(), Origin::here("groupby"))
            }

            /// Groups by the periods of a coordinate of time. `rule` is pandas': `6h`, `D`, `W`,
            /// `MS`, `QS-DEC`, `YE`. Periods without a time are there too.
            #[track_caller]
            pub fn resample(&self, time: &str, rule: &str) -> GroupedArray<Self> {
                let (x, at) = (DynArray::from(self), Origin::here("resample"));
                let (ids, keys) = periods::resampled(&x, time, rule, at);
                GroupedArray { x, ids, keys, axes: None, marks_gaps: true, face: PhantomData }
            }
        }
    )*};
}

constructors! {
    [] DynArray;
    [T: Element] LazyArray<T>;
}

statistics!(GroupedArray: T::Sum, T, i64);
statistics!(GroupedArray: rest);

impl GroupedArray {
    /// For each element, the value that `per_group` has for its group, or NaN if it is in none.
    ///
    /// Groups are matched by their coordinate if `per_group` has it, and otherwise by position.
    #[track_caller]
    pub fn spread(&self, per_group: impl Into<DynArray>) -> DynArray {
        self.spread_at(&per_group.into(), Origin::here("spread"))
    }

    #[cfg(feature = "cli")]
    pub(crate) fn array(&self) -> &DynArray {
        &self.x
    }

    /// Whether these are the axes that are grouped.
    #[cfg(feature = "cli")]
    pub(crate) fn is_along(&self, axes: &Axes, at: Origin) -> Result<bool> {
        let x = self.x.built()?;
        Ok(x.axes(axes, at)? == Placed::new(x, self.ids.built()?, self.axes.as_ref(), at)?.set())
    }
}

impl<T: Element> GroupedArray<LazyArray<T>> {
    /// For each element, the value that `per_group` has for its group, or NaN if it is in none.
    ///
    /// Groups are matched by their coordinate if `per_group` has it, and otherwise by position.
    #[track_caller]
    pub fn spread<U: Element>(&self, per_group: &LazyArray<U>) -> LazyArray<U> {
        LazyArray::wrap(self.spread_at(&per_group.0, Origin::here("spread")))
    }
}

impl<A> GroupedArray<A> {
    fn by(x: DynArray, By { source, axes, count }: By, at: Origin) -> Self {
        let labels = match source {
            Source::Labels(labels) => keys::Labelling::of(&x, &labels),
            Source::Coordinate(name) => keys::Labelling::named(&x, name, at),
        };
        let (ids, keys) = match count {
            Some(count) => labels.counted(count, at),
            None => labels.found(at),
        };
        Self { x, ids, keys, axes, marks_gaps: false, face: PhantomData }
    }

    /// The keys of the groups, in order.
    pub fn keys(&self) -> DynArray {
        self.keys.clone()
    }

    pub(crate) fn statistic(&self, statistic: Statistic, at: Origin) -> DynArray {
        let (axes, marks_gaps) = (self.axes.clone(), self.marks_gaps);
        DynArray::lazily([&self.x, &self.ids, &self.keys], move |[x, ids, keys]| {
            x.then(|x| {
                let (placed, keys) =
                    (Placed::new(x, ids.built()?, axes.as_ref(), at)?, keys.built()?);
                let (values, groups) =
                    (x.bare().permuted_axes(&placed.order[..]), keys.node.shape[0]);
                let result = statistic.by(
                    &values,
                    at,
                    |values, reduction| {
                        fold::reduced(
                            values,
                            &placed.ids,
                            placed.span.clone(),
                            groups,
                            reduction,
                            marks_gaps,
                            at,
                        )
                    },
                    |values, rank| {
                        values.ranked_by_group(&placed.ids, placed.span.clone(), groups, rank, at)
                    },
                );
                let node = result.node()?;
                let term = |axis| match placed.order.iter().position(|&it| it == axis) {
                    Some(place) if place < placed.span.start => Term::new(0, 1, place),
                    Some(place) if place >= placed.span.end => {
                        Term::new(0, 1, place + 1 - placed.span.len())
                    }
                    _ => Term::fixed(0),
                };
                let map: IndexMap = (0..x.rank()).map(term).collect();
                let labels = x.labels_or_blank().without_coordinates(placed.set());
                let labels = statistic.relabel(labels).view(&map, &node.shape, at);
                let labels = labels.with_axes_of(keys.labels_or_blank(), placed.span.start, at)?;
                let grid = x.grid.view(&map, &node.shape);
                Ok(Built::new(node, grid).labelled(labels))
            })
        })
    }

    fn spread_at(&self, per_group: &DynArray, at: Origin) -> DynArray {
        let axes = self.axes.clone();
        DynArray::lazily(
            [per_group, &self.x, &self.ids, &self.keys],
            move |[values, x, ids, keys]| {
                values.then(|values| {
                    let x = x.built()?;
                    spread(
                        values,
                        x,
                        &Placed::new(x, ids.built()?, axes.as_ref(), at)?,
                        keys.built()?,
                        at,
                    )
                })
            },
        )
    }
}

/// Where the labels lie in an array.
struct Placed {
    /// The array's axes, with the grouped ones brought together at the first of them.
    order: Dims,
    /// The grouped ones, in that order.
    span: std::ops::Range<usize>,
    /// Unlabelled, with their axes in the order of the array's.
    ids: DynArray,
}

impl Placed {
    fn new(x: &Built, ids: &Built, axes: Option<&Axes>, at: Origin) -> Result<Self> {
        let (names, rank) = (ids.dimensions(), x.rank());
        let is_named = !x.dimensions().is_empty() && names.iter().any(|name| !name.is_empty());
        let axes: Dims = match axes {
            Some(axes) => axes.list(rank, x.dimensions(), at)?,
            None if is_named && !names.contains(&String::new()) => {
                Axes::from(names).list(rank, x.dimensions(), at)?
            }
            None => (rank.saturating_sub(ids.rank())..rank).collect(),
        };
        let lens: Dims = axes.iter().map(|&axis| x.node.shape[axis]).collect();
        if lens != ids.node.shape {
            let (labels, axes, shape) =
                (Tuple(&ids.node.shape), Tuple(&axes), Tuple(&x.node.shape));
            let cause = format!("labels of shape {labels} do not lie along axes {axes} of {shape}");
            return Err(at.error(ErrorKind::Shape, cause));
        }
        let mut own: Dims = (0..axes.len()).collect();
        own.sort_by_key(|&own| axes[own]);
        let ids = DynArray::new(Ok(ids.clone())).permuted_axes(&own[..]);
        if is_named {
            // Their coordinates must agree, as those of any two operands.
            DynArray::new(Ok(x.clone())).equal(&ids).into_built()?;
        }
        let first = axes.iter().copied().min().unwrap_or(rank);
        let mut order: Dims = (0..rank).collect();
        order[first..].sort_by_key(|axis| !axes.contains(axis));
        Ok(Self { order, span: first..first + axes.len(), ids: ids.drop_labels() })
    }

    fn set(&self) -> AxisSet {
        self.order[self.span.clone()].iter().copied().collect()
    }
}

impl Labels {
    /// With the dimensions and coordinates of `other` on the unnamed axes from `first` on.
    fn with_axes_of(mut self, other: Self, first: usize, at: Origin) -> Result<Self> {
        for (name, axis) in other.dimensions.into_iter().zip(first..) {
            if !name.is_empty() && self.dimensions.contains(&name) {
                let cause = format!("the result would have two axes named {name:?}; rename one");
                return Err(at.error(ErrorKind::Shape, cause));
            }
            self.dimensions[axis] = name;
        }
        for mut coordinate in other.coordinates {
            coordinate.axes.iter_mut().for_each(|axis| *axis += first);
            self.coordinates.retain(|old| old.name != coordinate.name);
            self.coordinates.push(coordinate);
        }
        Ok(self)
    }
}

fn spread(values: &Built, x: &Built, placed: &Placed, keys: &Built, at: Origin) -> Result<Built> {
    let (key, name) = (&keys.coordinates()[0], &keys.dimensions()[0]);
    let own = values.coordinates().iter().find(|it| it.name == key.name && it.axes.len() == 1);
    let is_like_result = values.rank() + placed.span.len() == x.rank() + 1;
    let axis = match own
        .map(|it| it.axes[0])
        .or(values.dimensions().iter().position(|it| it == name))
    {
        Some(axis) => axis,
        None if values.dimensions().is_empty() && is_like_result => placed.span.start,
        None if values.dimensions().is_empty() && values.rank() == 1 => 0,
        None => {
            return Err(at.error(ErrorKind::Shape, format!("the values have no axis of {name:?}")));
        }
    };
    let (len, groups) = (values.node.shape[axis], keys.node.shape[0]);
    let ids = match own {
        Some(own) => keys::renumbered(&placed.ids, key, own, at),
        None if len == groups => placed.ids.clone(),
        None => {
            let cause = format!("there are {groups} groups, and values for {len}");
            return Err(at.error(ErrorKind::Shape, cause));
        }
    };
    let shape = spliced(&values.node.shape, &(axis..axis + 1), ids.shape()?);
    let taken = DynArray::deferred(&[&values.bare(), &ids], values.node.dtype, &shape, at, {
        move |inputs, room| taken(&inputs[0], &inputs[1], axis, room, at)
    });

    let map = IndexMap::around(values.rank(), axis, placed.span.len());
    let others: AxisSet = (0..x.rank()).filter(|&it| !placed.set().contains(it)).collect();
    let (along, lens) = x.dropping(others);
    let theirs = x.labels_or_blank().without_coordinates(others).view(&along, &lens, at);
    let labels = values.labels_or_blank().without_coordinates([axis].into_iter().collect());
    let labels = labels.view(&map, &shape, at).with_axes_of(theirs, axis, at)?;
    let grid = values.grid.view(&map, &shape);
    let result = DynArray::new(Ok(Built::new(taken.node()?, grid).labelled(labels)));
    // Its axes then come in the order of the array's, so that the two broadcast.
    let (names, mut order) = (result.dimensions(), Dims::from_iter(0..shape.len()));
    let place =
        |own: usize| x.dimensions().iter().position(|it| *it == names[own] && !it.is_empty());
    if !names.is_empty() && order.iter().all(|&own| place(own).is_some()) {
        order.sort_by_key(|&own| place(own));
    } else if is_like_result && axis == placed.span.start {
        order.sort_by_key(|&own| placed.order[own]);
    }
    result.permuted_axes(&order[..]).into_built()
}

/// `take`, with NaN for an element that is in no group.
fn taken(
    values: &DynArray,
    ids: &DynArray,
    axis: usize,
    room: Room,
    at: Origin,
) -> Result<DynArray> {
    let (dtype, mut shape) = (values.dtype()?, values.shape()?.to_vec());
    // `take` holds a small source, but would compute a large one again for each use of a row.
    let is_large = volume(&shape) * dtype.size() > room.table_bytes();
    let values = if is_large && volume(ids.shape()?) > shape[axis] {
        values.kept()?
    } else {
        values.clone()
    };

    let is_outside = ids.equal(NO_GROUP);
    if !is_outside.cast::<bool>().any().compute()? {
        return Ok(values.take(ids, axis));
    }
    if !dtype.part().is_float() {
        let cause =
            format!("an element is in no group, and {dtype} has no NaN: cast to a float first");
        return Err(at.error(ErrorKind::Value, cause));
    }
    let len = std::mem::replace(&mut shape[axis], 1);
    let padded = DynArray::concatenate([values, DynArray::full(shape, f64::NAN, dtype)], axis);
    Ok(padded.take(is_outside.if_else(len, ids), axis))
}
