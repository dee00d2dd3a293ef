//! What is done with the objects of an array of labels, in which 0 is the background.

use crate::array::DynArray;
use crate::array::table::methods;
use crate::types::{DType, Element};
#[cfg(feature = "tables")]
use crate::{
    frame::{LazyFrame, col, len},
    types::{ErrorKind, Origin, Result, Tuple, volume},
};

methods! { |x, at| for LazyArray -> LazyArray: {
    /// These labels, with 0 for each that has fewer than `min_size` elements. The others keep their
    /// numbers. A mask is first labelled by shared faces, and stays a mask.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let labels = LazyArray::from_ndarray(ndarray::array![1, 0, 2, 2]);
    /// assert_eq!(labels.remove_small_objects(2).compute()?.as_slice(), Some(&[0, 0, 2, 2][..]));
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    fn remove_small_objects<Element>(min_size: usize) -> T {
        x.later(move |x| {
            let dtype = x.node.dtype;
            let labels = if dtype == DType::Bool { x.bare().label(1).0 } else { x.bare() };
            x.derived(&DynArray::deferred(&[&labels], dtype, &x.node.shape, at, move |inputs, _| {
                // They are read three times, and tend to be costly.
                let labels = inputs[0].kept()?;
                let stays = labels.bincount(None, 0).greater_equal(min_size).kept()?;
                Ok(stays.take(&labels, 0).if_else(&labels, 0).astype(dtype))
            }))
        })
    }
}}

#[cfg(feature = "tables")]
impl DynArray {
    /// A table with a row for each positive label, in order, from one pass. Its columns have
    /// scikit-image's names: `label`, `area` in elements, `centroid-0` and so on, `bbox-0` and so on
    /// (the starts, then the ends), and the `intensity_mean`, `intensity_min` and `intensity_max` of
    /// `image`, which has this shape and whose NaN are skipped.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let image = DynArray::from_ndarray(ndarray::array![[5, 0, 2], [0, 0, 4]]);
    /// let objects = image.label(1).0.regionprops(&image).compute()?;
    /// assert_eq!(objects.values::<f64>("intensity_mean")?, [Some(5.0), Some(3.0)]);
    /// assert_eq!(objects.values::<f64>("centroid-0")?, [Some(0.0), Some(0.5)]);
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    #[track_caller]
    pub fn regionprops(&self, image: impl Into<Self>) -> LazyFrame {
        let measured = self.measured(&image.into(), Origin::here("regionprops"));
        measured.unwrap_or_else(|error| LazyFrame::from_arrays([("label", Self::new(Err(error)))]))
    }

    fn measured(&self, image: &Self, at: Origin) -> Result<LazyFrame> {
        let (shape, dtype) = (self.shape()?, self.dtype()?);
        if !dtype.is_integer() {
            let cause = format!("labels are integers, not {dtype}; label() makes them of a mask");
            return Err(at.error(ErrorKind::DType, cause));
        }
        if shape != image.shape()? {
            let (labels, image) = (Tuple(shape), Tuple(image.shape()?));
            let cause = format!("the labels have shape {labels}, and the image {image}");
            return Err(at.error(ErrorKind::Shape, cause));
        }
        let elements = LazyFrame::from_arrays([
            ("label", self.drop_labels().ravel()),
            ("value", image.drop_labels().ravel()),
            ("place", Self::arange(0, volume(shape), 1, DType::I64)),
        ]);
        let rank = shape.len();
        let index = |axis: usize| {
            col("place").floor_div(volume(&shape[axis + 1..]) as i64) % shape[axis] as i64
        };
        let mut columns = vec![len().alias("area")];
        columns.extend((0..rank).map(|axis| index(axis).mean().alias(format!("centroid-{axis}"))));
        let ends = (0..rank).map(|axis| index(axis).max() + 1);
        let corners = (0..rank).map(|axis| index(axis).min()).chain(ends);
        columns.extend(corners.enumerate().map(|(number, it)| it.alias(format!("bbox-{number}"))));
        columns.extend([
            col("value").mean().alias("intensity_mean"),
            col("value").min().alias("intensity_min"),
            col("value").max().alias("intensity_max"),
        ]);
        Ok(elements.filter(col("label").gt(0)).group_by(["label"]).agg(columns).sort(["label"]))
    }
}
