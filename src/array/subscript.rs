//! Python's subscripts that hold arrays, by NumPy's rules.
//!
//! Slices and integers make a view. The axes that arrays index are then brought together and merged
//! into one, along which the arrays give one position for each element of their joint shape.

use std::ops::{Range, RangeFrom, RangeFull, RangeTo};

use super::dynamic::Built;
use super::mask::check_mask;
use super::take::Order;
use super::typed::sealed::Face;
use super::{DynArray, Index, LazyArray, index};
use crate::types::{DType, Dims, Element, ErrorKind, Origin, Result, Tuple, volume};

/// One item of a subscript, for [`DynArray::subscript`] and [`DynArray::assign`]. Whatever converts
/// into an [`Index`], and arrays, convert into it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Key {
    /// A position, a slice, a new axis or an ellipsis.
    Index(Index),
    /// Integers, which index one axis, or a mask of `bool`, which stands for as many as it has.
    Array(DynArray),
}

macro_rules! keys {
    ($variant:ident: $([$($generics:tt)*] $type:ty),*) => {$(
        impl<$($generics)*> From<$type> for Key {
            #[track_caller]
            fn from(item: $type) -> Self {
                Self::$variant(item.into())
            }
        }
    )*};
}

keys!(Index: [] Index, [] isize, [] Range<isize>, [] RangeFrom<isize>, [] RangeTo<isize>, [] RangeFull);
keys!(Array: [] DynArray, [] &DynArray, [T] LazyArray<T>, [T] &LazyArray<T>, [T: Element] Vec<T>);
keys!(Array: [T: Element, const N: usize] [T; N]);

impl DynArray {
    /// Python's `x[keys]`, where arrays of indices and masks may stand among the slices. Several
    /// arrays broadcast together and pick points, as in NumPy.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let x = LazyArray::<i32>::arange(0, 6, 1).reshape([2, 3]);
    /// let points = x.subscript([vec![0, 1], vec![2, 0]]);
    /// assert_eq!(points.compute()?.as_slice(), Some(&[2, 3][..]));
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    #[track_caller]
    pub fn subscript(&self, keys: impl IntoIterator<Item: Into<Key>>) -> Self {
        let at = Origin::here("subscript");
        with_keys(vec![self.clone()], keys.into_iter().map(Into::into).collect(), move |x, keys| {
            x[0].built()?.subscript(keys, at)
        })
    }
}

impl Built {
    /// No array among `keys` is pending.
    pub(super) fn subscript(&self, keys: &[Key], at: Origin) -> Result<DynArray> {
        let Some(subscript) = Subscript::of(self, keys, at)? else {
            return Ok(DynArray::new(index::as_python(self, &plain(keys), at)));
        };
        let (positions, order) = subscript.positions(at)?;
        let (merged, place) = (subscript.merged(at)?, subscript.place);
        let theirs = match &subscript.arrays[..] {
            [(only, _)] if order == Order::Unknown => only.built()?.labels.clone(),
            _ => None,
        };
        let picked = DynArray::lazily([&positions], move |[positions]| {
            DynArray::new(merged.taken(positions, theirs.as_deref(), place, order, at))
        });
        Ok(match &subscript.arrays[..] {
            [(mask, _)] if order == Order::Rising => picked.kept_from(&subscript.view, mask, place),
            _ => picked,
        })
    }
}

impl<T: Element> LazyArray<T> {
    /// Python's `x[keys]`. See [`DynArray::subscript`].
    #[track_caller]
    pub fn subscript(&self, keys: impl IntoIterator<Item: Into<Key>>) -> Self {
        Self::wrap(self.0.subscript(keys))
    }
}

/// Builds on `arrays` and `keys` once the shapes of all are known.
pub(super) fn with_keys(
    arrays: Vec<DynArray>,
    keys: Vec<Key>,
    build: impl Fn(&[DynArray], &[Key]) -> Result<DynArray> + Send + Sync + 'static,
) -> DynArray {
    let in_keys = keys.iter().filter_map(|key| match key {
        Key::Array(array) => Some(array.clone()),
        Key::Index(_) => None,
    });
    let inputs = Vec::from_iter(arrays.into_iter().chain(in_keys));
    DynArray::lazily_all(inputs, move |inputs| {
        build(inputs, &keys).unwrap_or_else(|error| DynArray::new(Err(error)))
    })
}

/// The keys that are not arrays.
pub(super) fn plain(keys: &[Key]) -> Vec<Index> {
    keys.iter()
        .filter_map(|key| if let Key::Index(item) = key { Some(*item) } else { None })
        .collect()
}

/// A subscript that holds an array.
pub(super) struct Subscript {
    /// The keys, with whole slices for the arrays.
    pub(super) items: Vec<Index>,
    /// The view that `items` give, with its axes in `order`.
    pub(super) view: Built,
    pub(super) order: Dims,
    /// The axes of `view` that arrays index start here, and number `span`.
    pub(super) place: usize,
    pub(super) span: usize,
    /// Each array, and the first axis of the whole that it indexes.
    pub(super) arrays: Vec<(DynArray, usize)>,
}

/// How many axes of a view an array stands for. A mask of no axes stands for a new one.
fn span_of(array: &DynArray) -> Result<usize> {
    Ok(if array.dtype()? == DType::Bool { array.ndim()?.max(1) } else { 1 })
}

impl Subscript {
    pub(super) fn of(x: &Built, keys: &[Key], at: Origin) -> Result<Option<Self>> {
        let used = |key: &Key| match key {
            Key::Array(mask) if mask.dtype()? == DType::Bool => mask.ndim(),
            Key::Array(_) | Key::Index(Index::At(_) | Index::Slice { .. }) => Ok(1),
            Key::Index(_) => Ok(0),
        };
        let skipped = x.rank().saturating_sub(keys.iter().map(used).sum::<Result<usize>>()?);
        let (mut items, mut arrays, mut indexed) = (Vec::new(), Vec::new(), Dims::new());
        let (mut own_axis, mut view_axis) = (0, 0);
        for key in keys {
            let (used, mut shown) = (used(key)?, 1);
            match key {
                Key::Index(item) => items.push(*item),
                Key::Array(array) => {
                    shown = span_of(array)?;
                    items.extend(vec![if used == 0 { Index::NewAxis } else { (..).into() }; shown]);
                    indexed.extend(view_axis..view_axis + shown);
                    arrays.push((array.clone(), own_axis));
                }
            }
            (own_axis, view_axis) = match key {
                Key::Index(Index::Ellipsis) => (own_axis + skipped, view_axis + skipped),
                Key::Index(Index::At(_)) => (own_axis + 1, view_axis),
                _ => (own_axis + used, view_axis + shown),
            };
        }
        let Some(&first) = indexed.first() else { return Ok(None) };
        let view = index::as_python(x, &items, at)?;

        // Beside an array an integer counts as one. If anything parts them, their axes come first.
        let picks = |key: &Key| matches!(key, Key::Array(_) | Key::Index(Index::At(_)));
        let runs = keys.chunk_by(|a, b| picks(a) == picks(b)).filter(|run| picks(&run[0]));
        let place = if runs.count() == 1 { first } else { 0 };
        let mut order: Dims = (0..view.rank()).filter(|axis| !indexed.contains(axis)).collect();
        order.insert_from_slice(place, &indexed);
        let view = view.permuted(&order, at)?;
        Ok(Some(Self { items, view, order, place, span: indexed.len(), arrays }))
    }

    /// The lengths of the axes that arrays index.
    pub(super) fn lens(&self) -> &[usize] {
        &self.view.node.shape[self.place..][..self.span]
    }

    /// The shape of the view, with `middle` in place of those axes.
    pub(super) fn shape_around(&self, middle: &[usize]) -> Dims {
        let shape = &self.view.node.shape;
        [&shape[..self.place], middle, &shape[self.place + self.span..]].concat().into()
    }

    pub(super) fn merged(&self, at: Origin) -> Result<Built> {
        self.view.reshaped(&self.shape_around(&[volume(self.lens())]), at)
    }

    /// The positions along the merged axis. They are pending if there is a mask.
    pub(super) fn positions(&self, at: Origin) -> Result<(DynArray, Order)> {
        let (mut lens, mut flat, mut order) = (self.lens(), None::<DynArray>, Order::Unknown);
        for (array, axis) in &self.arrays {
            let own = lens.split_off(..span_of(array)?).unwrap_or_default();
            let positions = if array.dtype()? == DType::Bool {
                check_mask(array.shape()?, &own[..array.ndim()?], at)?;
                order = if self.arrays.len() == 1 { Order::Rising } else { Order::Unknown };
                array.true_positions(at)
            } else {
                array.built()?.positions(*axis, own[0], at)?
            };
            let len = volume(own);
            flat = Some(match flat {
                None => positions,
                Some(outer) => DynArray::lazily([&outer, &positions], move |[outer, inner]| {
                    outer.then(|built| {
                        let (ours, theirs) = (Tuple(&built.node.shape), Tuple(inner.shape()?));
                        let cause =
                            format!("indices of shapes {ours} and {theirs} do not broadcast");
                        (outer * len + inner)
                            .into_built()
                            .map_err(|_| at.error(ErrorKind::Shape, cause))
                    })
                }),
            });
        }
        Ok((flat.unwrap_or_else(|| 0.into()), order))
    }
}
