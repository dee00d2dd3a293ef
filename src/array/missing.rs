//! Blanking and filling elements. What is left are the same quantities, so the attributes stay.

use super::DynArray;
use super::labels::Labels;
use super::table::methods;
use super::typed::FloatElement;

methods! { |x, at| for LazyArray -> LazyArray: {
    /// These elements where `mask` is true, and NaN elsewhere, which is xarray's `where`. Unlike
    /// [`if_else`](DynArray::if_else), it keeps the name and the `units`.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let x = LazyArray::<f64>::arange(0.0, 4.0, 1.0).with_attribute("units", "K");
    /// let warm = x.keep_where(x.greater(1.0));
    /// assert_eq!((warm.nanmean().compute()?, warm.attributes()), (2.5, x.attributes()));
    /// assert_eq!(warm.fill_nan(1.0).sum().compute()?, 7.0);
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    fn keep_where<FloatElement>(mask: impl Into<DynArray>) -> T {
        mask.into().if_else(x, f64::NAN).described_as(x)
    }
    /// These elements, with `value` for each NaN. The name and the `units` stay.
    #[doc(alias = "fillna")]
    fn fill_nan<FloatElement>[value]() -> T {
        x.is_nan().if_else(value, x).described_as(x)
    }
}}

impl DynArray {
    /// With the name and the attributes of `model`.
    pub(crate) fn described_as(&self, model: &Self) -> Self {
        Self::lazily([self, model], |[x, model]| {
            x.relabelled(|_, labels| {
                let Labels { name, attributes, .. } =
                    model.built()?.labels_or_blank().without_packing();
                (labels.name, labels.attributes) = (name, attributes);
                Ok(())
            })
        })
    }
}
