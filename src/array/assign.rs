//! Assignment to a subscript, which gives a new array with the labels and chunks of the old.

mod patch;
mod put;

use super::dynamic::Built;
use super::mask::check_mask;
use super::subscript::{Subscript, plain, with_keys};
use super::typed::sealed::Face;
use super::{DynArray, Index, Key, LazyArray, Operand, index};
use crate::types::{DType, Element, ErrorKind, Number, Origin, Result, Tuple, volume};

impl DynArray {
    /// The array that Python's `x[keys] = value` leaves. `value` is converted to this dtype and
    /// broadcast to the shape of [`subscript`](Self::subscript). Of equal indices the last wins.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let x = LazyArray::<i32>::arange(0, 5, 1).assign([1..3], 9);
    /// let y = x.assign([x.greater(3)], -1);
    /// assert_eq!(y.compute()?.as_slice(), Some(&[0, -1, -1, 3, -1][..]));
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    #[doc(alias = "put", alias = "setitem")]
    #[track_caller]
    pub fn assign(&self, keys: impl IntoIterator<Item: Into<Key>>, value: impl Into<Self>) -> Self {
        let (keys, at) = (keys.into_iter().map(Into::into).collect(), Origin::here("assign"));
        with_keys(vec![self.clone(), value.into()], keys, move |inputs, keys| {
            let x = inputs[0].built()?;
            let value = in_dtype(inputs[1].built()?, x.node.dtype, at)?;
            let Some(subscript) = Subscript::of(x, keys, at)? else {
                return Ok(Self::new(x.with_slice(&plain(keys), &value, at)));
            };
            let (x, changed) = (x.clone(), changed_view(&subscript, value, at)?);
            let Subscript { items, order, view, .. } = subscript;
            let mut back = Vec::from_iter(0..order.len());
            back.sort_by_key(|&axis| order[axis]);
            Ok(changed.later(move |changed| {
                let changed = changed.reshaped(&view.node.shape, at)?.permuted(&back, at)?;
                x.with_slice(&items, &changed, at)
            }))
        })
    }
}

impl<T: Element> LazyArray<T> {
    /// The array that Python's `x[keys] = value` leaves. See [`DynArray::assign`].
    #[track_caller]
    pub fn assign(&self, keys: impl IntoIterator<Item: Into<Key>>, value: impl Operand<T>) -> Self {
        Self::wrap(self.0.assign(keys, value))
    }
}

/// A plain number must have a value in `dtype` once its fraction is dropped. Arrays wrap.
fn in_dtype(value: &Built, dtype: DType, at: Origin) -> Result<Built> {
    let value = match value.weak {
        Some(number @ Number::Complex(_)) if !dtype.is_complex() && dtype != DType::Bool => {
            return Err(at.error(ErrorKind::DType, format!("{number} does not fit in {dtype}")));
        }
        Some(Number::Float(x)) if dtype.is_integer() && !x.is_finite() => {
            return Err(at.error(ErrorKind::Value, format!("{x} does not fit in {dtype}")));
        }
        Some(Number::Float(x)) if dtype.is_integer() => DynArray::from(x as i128),
        _ => value.bare(),
    };
    value.converted(dtype, at).into_built()
}

impl Built {
    /// Broadcast as a value is, which may have extra leading axes of length 1.
    fn spread(&self, shape: &[usize], at: Origin) -> Result<Self> {
        let extra = self.rank().saturating_sub(shape.len());
        let (map, own) = self.dropping((0..extra).collect());
        let are_units = self.node.shape[..extra].iter().all(|&len| len == 1);
        let spread = are_units.then(|| self.view(map, &own, at)?.broadcast(shape, at));
        spread.and_then(Result::ok).ok_or_else(|| {
            let (from, to) = (Tuple(&self.node.shape), Tuple(shape));
            at.error(
                ErrorKind::Shape,
                format!("a value of shape {from} does not broadcast to {to}"),
            )
        })
    }

    fn with_slice(&self, items: &[Index], value: &Self, at: Origin) -> Result<Self> {
        let (map, shape) = index::python_map(self, items, at)?;
        let value = value.spread(&shape, at)?;
        let node = match volume(&shape) {
            0 => self.node.clone(),
            _ => patch::patched(self, &map, &value, at)?.node()?,
        };
        Ok(Self { node, weak: None, ..self.clone() })
    }
}

/// The elements of the subscript's view after the assignment, in row-major order.
fn changed_view(subscript: &Subscript, value: Built, at: Origin) -> Result<DynArray> {
    let (place, view) = (subscript.place, subscript.view.bare());
    let one_row = value.spread(&subscript.shape_around(&[1]), at).ok();
    if let ([(mask, _)], Some(row)) = (&subscript.arrays[..], &one_row)
        && mask.dtype()? == DType::Bool
    {
        check_mask(mask.shape()?, &subscript.lens()[..mask.ndim()?], at)?;
        let row = row.reshaped(&subscript.shape_around(&vec![1; subscript.span]), at)?;
        let mut shape = vec![1; subscript.view.rank() - place];
        shape[..subscript.span].copy_from_slice(subscript.lens());
        let mask = mask.built()?.reshaped(&shape, at)?.bare();
        return Ok(mask.choose(&row.bare(), &view, at));
    }
    let (positions, merged) = (subscript.positions(at)?.0, subscript.merged(at)?);
    Ok(positions.later(move |positions| {
        let (outer, inner) = merged.node.shape.split_at(place);
        let around = |middle: &[usize]| [outer, middle, &inner[1..]].concat();
        let (new, count) = (&positions.node.shape, volume(&positions.node.shape));
        let rows = value.spread(&around(new), at)?;
        let rows = match value.spread(&around(&vec![1; new.len()]), at) {
            Ok(row) => row.reshaped(&around(&[1]), at)?,
            Err(_) => rows.reshaped(&around(&[count]), at)?,
        };
        match count {
            0 => Ok(merged.clone()),
            _ => put::put(&merged.bare(), &positions.bare().ravel(), &rows.bare(), place, at),
        }
    }))
}
