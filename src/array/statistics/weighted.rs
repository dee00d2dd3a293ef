//! Weighted means: one pass over the values, for their products with the weights.

use crate::array::dynamic::Built;
use crate::array::labels::Labels;
use crate::array::table::methods;
use crate::array::{Axes, DynArray, ReduceAxes, align};
use crate::types::{DType, Dims, Element, Origin, Result, Term};

#[derive(Clone, Copy, PartialEq)]
enum Nan {
    Propagates,
    IsSkipped,
}

methods! { |x, at| for LazyArray -> Scalar: {
    /// The mean in which each element counts by its weight. It is NaN if the weights add up to 0.
    /// They broadcast as an operand does, by name if they have names.
    fn average<Element>[weights]() -> T::Float { x.weighted_mean(&weights, (..).into(), Nan::Propagates, at) }
    /// [`average`](Self::average), skipping the elements that are NaN and their weights.
    fn nanaverage<Element>[weights]() -> T::Float { x.weighted_mean(&weights, (..).into(), Nan::IsSkipped, at) }
}}

methods! { |x, at| for LazyArray -> LazyArray: {
    /// [`average`](Self::average) along `axes`. Weights that have no names, and the lengths of just
    /// those axes, lie along them.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let x = LazyArray::<f64>::arange(0.0, 4.0, 1.0).reshape([2, 2]);
    /// let weights = LazyArray::from_ndarray(ndarray::array![1.0, 3.0]);
    /// assert_eq!(x.average_axis(&weights, 0).compute()?.as_slice(), Some(&[1.5, 2.5][..]));
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    fn average_axis<Element>[weights](axes: impl Into<ReduceAxes>) -> T::Float {
        x.weighted_mean(&weights, axes.into(), Nan::Propagates, at)
    }
    /// [`nanaverage`](Self::nanaverage) along `axes`.
    fn nanaverage_axis<Element>[weights](axes: impl Into<ReduceAxes>) -> T::Float {
        x.weighted_mean(&weights, axes.into(), Nan::IsSkipped, at)
    }
}}

impl DynArray {
    /// `weights` as a weighted mean along `axes` lays them over this array.
    #[cfg(feature = "cli")]
    #[track_caller]
    pub(crate) fn laid_weights(&self, weights: &Self, axes: Axes) -> Self {
        let at = Origin::here("weighted");
        Self::lazily([self, weights], move |[x, weights]| {
            x.then(|x| aligned(weights.built()?, x, &axes, at))
        })
    }

    fn weighted_mean(&self, weights: &Self, over: ReduceAxes, nan: Nan, at: Origin) -> Self {
        Self::lazily([self, weights], move |[x, weights]| {
            x.then(|x| weighted_mean(x, weights.built()?, &over, nan, at))
        })
    }
}

/// The weights, ready to meet `x` by position.
fn aligned(weights: &Built, x: &Built, axes: &Axes, at: Origin) -> Result<Built> {
    let along = axes.list(x.rank(), x.dimensions(), at)?;
    let lens = along.iter().map(|&axis| &x.node.shape[axis]);
    if weights.dimensions().is_empty()
        && weights.node.shape != x.node.shape
        && weights.rank() > 0
        && lens.eq(&weights.node.shape)
    {
        let len = |axis| if along.contains(&axis) { x.node.shape[axis] } else { 1 };
        let map = along.iter().map(|&axis| Term::new(0, 1, axis)).collect();
        return weights.view(map, &(0..x.rank()).map(len).collect::<Dims>(), at);
    }
    Ok(align::by_name(&[x, weights], at)?.swap_remove(1))
}

fn weighted_mean(
    x: &Built,
    weights: &Built,
    over: &ReduceAxes,
    nan: Nan,
    at: Origin,
) -> Result<Built> {
    let weights = DynArray::new(aligned(weights, x, &over.axes, at));
    let has_nan = x.node.dtype.part().is_float();
    let values =
        DynArray::new(Ok(x.clone())).converted(if has_nan { x.node.dtype } else { DType::F64 }, at);
    let skips = has_nan && nan == Nan::IsSkipped;
    let products =
        if skips { values.is_nan().if_else(0, &values) } else { values.clone() } * &weights;
    let (all, weights) = (products.built()?, weights.converted(products.dtype()?, at));
    let along = over.axes.list(all.rank(), all.dimensions(), at)?;
    let over = ReduceAxes { axes: along[..].into(), keep: over.keep };
    let total = match skips {
        true => values.is_nan().if_else(0, &weights).drop_labels().sum_axis(over.clone()),
        // Weights are added before they are broadcast.
        false => {
            let mut shape = Dims::from_elem(1, all.rank() - weights.ndim()?);
            shape.extend_from_slice(weights.shape()?);
            let repeats = along.iter().filter(|&&axis| shape[axis] == 1);
            let repeats: usize = repeats.map(|&axis| all.node.shape[axis]).product();
            weights.drop_labels().broadcast(&shape[..]).sum_axis(over.clone()) * repeats as f64
        }
    };
    let mean = (products.sum_axis(over) / total.equal(0).if_else(f64::NAN, &total)).into_built()?;
    // A mean is in the units of its values.
    let own = x.labels_or_blank().without_packing();
    let labels = Labels { name: own.name, attributes: own.attributes, ..mean.labels_or_blank() };
    Ok(mean.labelled(labels))
}
