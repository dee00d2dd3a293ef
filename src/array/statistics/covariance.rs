//! Covariance and correlation. The means come first, so that only deviations are multiplied.

use crate::array::dynamic::Built;
use crate::array::product::Contraction;
use crate::array::table::methods;
use crate::array::{AxisId, DynArray, keepdims};
use crate::types::{DType, Element, ErrorKind, Origin, Result, Tuple};

methods! { |x, at| for LazyArray -> LazyArray: {
    /// The covariance of each pair of variables of a matrix that has its observations along `axis`:
    /// the sum of the products of their deviations, over `count - ddof`. A vector is one variable.
    /// The result is `f64`, and has no labels.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let rows = LazyArray::from_ndarray(ndarray::array![[0, 4], [1, 2], [2, 0]]);
    /// assert_eq!(rows.cov(0, 1.0).compute()?.as_slice(), Some(&[1.0, -2.0, -2.0, 4.0][..]));
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    fn cov<Element>(axis: impl Into<AxisId>, ddof: f64) -> f64 {
        let axis = axis.into();
        x.later(move |x| x.covariance(x.axis(&axis, at)?, ddof, at).into_built())
    }
    /// Pearson's correlation of each pair of variables, which lie as for [`cov`](Self::cov).
    fn corrcoef<Element>(axis: impl Into<AxisId>) -> f64 {
        let axis = axis.into();
        x.later(move |x| {
            let covariance = x.covariance(x.axis(&axis, at)?, 1.0, at);
            let correlation = move |inputs: &[DynArray], _| {
                let covariance = inputs[0].kept()?;
                let deviations = covariance.diagonal(0, 0, 1).sqrt();
                Ok((&covariance / deviations.insert_axis(1) / &deviations).clip(-1, 1))
            };
            DynArray::deferred(&[&covariance], DType::F64, covariance.shape()?, at, correlation).into_built()
        })
    }
}}

impl Built {
    fn covariance(&self, axis: usize, ddof: f64, at: Origin) -> DynArray {
        self.bare().converted(DType::F64, at).then(|x| {
            self.node.dtype.real_only(at)?;
            let x = match x.rank() {
                1 => x.with_unit_axes([1].into_iter().collect(), at)?,
                2 => x.clone(),
                _ => {
                    let cause = format!("shape {} is no vector or matrix", Tuple(&x.node.shape));
                    return Err(at.error(ErrorKind::Shape, cause));
                }
            };
            let count = x.node.shape[axis] as f64;
            (products_of_deviations(&x.bare(), axis, at)? * (1.0 / (count - ddof).max(0.0)))
                .into_built()
        })
    }
}

fn products_of_deviations(x: &DynArray, axis: usize, at: Origin) -> Result<DynArray> {
    let (count, variables) = (x.shape()?[axis], x.shape()?[1 - axis]);
    if count == 0 {
        return Ok(DynArray::full([variables; 2], f64::NAN, DType::F64));
    }
    Ok(DynArray::deferred(&[x], DType::F64, &[variables; 2], at, move |inputs, _| {
        let x = &inputs[0];
        let deviations = x - x.mean_axis(keepdims(axis)).kept()?;
        let places = [0, 1].map(|side| [[2, side], [side, 2]][axis][..].into());
        Ok(Contraction { places, kept: 2 }.of(&deviations, &deviations, at))
    }))
}
