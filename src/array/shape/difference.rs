//! Differences between neighbours, and the derivatives that they estimate.

use std::time::Duration;

use crate::array::dynamic::Built;
use crate::array::labels::Labels;
use crate::array::table::methods;
use crate::array::time::TimeUnits;
use crate::array::{AxisId, DynArray};
use crate::compute::Compute;
use crate::kernel::gradient::Gradient;
use crate::types::{AxisSet, DType, Element, ErrorKind, IndexMap, Origin, Result, Term, Tuple};

/// Each order is an operation in the graph. Well before this one, floats overflow.
const MOST_ORDERS: usize = 1 << 10;

methods! { |x, at| for LazyArray -> LazyArray: {
    /// Each element less the one before it along `axis`, `order` times over. For `bool` it is whether
    /// they differ. Coordinates are those of the later element.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let x = LazyArray::<i32>::arange(0, 4, 1);
    /// assert_eq!((&x * &x).diff(1, 0).compute()?.as_slice(), Some(&[1, 3, 5][..]));
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    fn diff<Element>(order: usize, axis: impl Into<AxisId>) -> T {
        let axis = axis.into();
        x.later(move |x| x.differenced(order, x.axis(&axis, at)?, at))
    }
    /// The derivative along `axis`, by central differences of second order, and at the ends by
    /// one-sided ones of `edge_order` 1 or 2. `spacing` is the distance between neighbours, or a
    /// vector of their positions.
    fn gradient<Element>(axis: impl Into<AxisId>, spacing: impl Into<DynArray>, edge_order: usize) -> T::Float {
        let axis = axis.into();
        DynArray::lazily([x, &spacing.into()], move |[x, spacing]| {
            x.then(|x| x.gradient(x.axis(&axis, at)?, spacing, edge_order, at))
        })
    }
    /// [`gradient`](Self::gradient) with respect to a coordinate. For a coordinate of times, and
    /// no other, `per` is the unit of the result's denominator.
    fn differentiate<Element>(coordinate: &str, edge_order: usize, per: Option<Duration>) -> T::Float {
        let name = coordinate.to_owned();
        x.later(move |x| {
            let coordinate = x.coordinate(&name, at)?;
            let refuse = |cause| at.error(ErrorKind::Value, format!("the coordinate {name:?} {cause}"));
            let (&[axis], None) = (&coordinate.axes[..], &coordinate.table) else {
                return Err(refuse("is not numbers along one axis"));
            };
            let slopes = x.gradient(axis, &coordinate.unpacked(at), edge_order, at)?;
            match (TimeUnits::of(&coordinate.attributes), per) {
                (None, None) => Ok(slopes),
                (Some(units), Some(per)) => {
                    let unit = units.map_err(|cause| at.error(ErrorKind::Value, cause))?.unit;
                    (DynArray::new(Ok(slopes)) * (per.as_nanos() as f64 / unit as f64)).into_built()
                }
                (Some(_), None) => Err(refuse("is of times, so it needs a unit of time")),
                (None, Some(_)) => Err(refuse("is not of times, so it takes no unit of time")),
            }
        })
    }
}}

impl Built {
    /// The `len` indices from `start` on along `axis`.
    fn part(&self, axis: usize, start: usize, len: usize, at: Origin) -> Result<Self> {
        let term = |own| Term::new(if own == axis && len > 0 { start } else { 0 }, 1, own);
        let mut shape = self.node.shape.clone();
        shape[axis] = len;
        self.view((0..self.rank()).map(term).collect::<IndexMap>(), &shape, at)
    }

    /// `values`, which arithmetic made of this array, with its chunks and labels.
    pub(in crate::array) fn derived(&self, values: &DynArray) -> Result<Self> {
        let array = self.around(values, AxisSet::default())?;
        Ok(array.labelled(self.own_labels().map(Labels::after_arithmetic)))
    }

    fn differenced(&self, order: usize, axis: usize, at: Origin) -> Result<Self> {
        let len = self.node.shape[axis].saturating_sub(order);
        let later = self.part(axis, order, len, at)?;
        if order == 0 || len == 0 {
            return Ok(later);
        }
        if order > MOST_ORDERS {
            return Err(at.error(
                ErrorKind::Value,
                format!("order {order} is past the limit of {MOST_ORDERS}"),
            ));
        }
        let mut values = self.bare();
        for len in (len..len + order).rev() {
            let [low, high] = [0, 1].map(|start| values.then(|it| it.part(axis, start, len, at)));
            values = if self.node.dtype == DType::Bool { high.not_equal(low) } else { high - low };
        }
        later.derived(&values)
    }

    fn gradient(
        &self,
        axis: usize,
        spacing: &DynArray,
        edge_order: usize,
        at: Origin,
    ) -> Result<Self> {
        let (shape, len) = (self.node.shape.clone(), self.node.shape[axis]);
        if !(1..=2).contains(&edge_order) {
            return Err(
                at.error(ErrorKind::Value, format!("the edge order is 1 or 2, not {edge_order}"))
            );
        }
        if len <= edge_order {
            let cause = format!(
                "axis {axis} of shape {} is too short for edge order {edge_order}",
                Tuple(&shape)
            );
            return Err(at.error(ErrorKind::Shape, cause));
        }
        if !matches!(spacing.shape()?, []) && spacing.shape()? != [len] {
            let cause = format!(
                "a spacing of shape {} does not suit an axis of {len}",
                Tuple(spacing.shape()?)
            );
            return Err(at.error(ErrorKind::Shape, cause));
        }
        spacing.dtype()?.real_only(at)?;
        let dtype =
            if self.node.dtype.real_only(at)? == DType::F32 { DType::F32 } else { DType::F64 };
        let inputs = [&self.bare().converted(dtype, at), &spacing.converted(DType::F64, at)];
        self.derived(&DynArray::deferred(&inputs, dtype, &self.node.shape, at, move |inputs, _| {
            let step = even_step(&inputs[1])?;
            let apply = Gradient { axis, len, edge_order, step }.into_apply(shape.len());
            let inputs = Vec::from_iter(&inputs[..apply.inputs.len()]);
            Ok(DynArray::from_apply(apply, &inputs, dtype, &shape, at))
        }))
    }
}

/// The one distance between neighbours, if there is one. A central difference then leaves out the
/// element itself, which matters where that is NaN.
fn even_step(spacing: &DynArray) -> Result<Option<f64>> {
    let gaps =
        if spacing.ndim()? == 0 { spacing.clone() } else { spacing.diff(1, 0) }.cast::<f64>();
    let (least, most) = (gaps.min(), gaps.max()).compute()?;
    Ok((least == most || spacing.ndim()? == 0).then_some(least))
}
