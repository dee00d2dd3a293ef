//! Morphology, composed of the filters and the labelling.

use super::{FilterElement, PerAxis};
use crate::array::table::methods;
use crate::array::{DynArray, Index};
use crate::types::{Boundary, DType, Element};

methods! { |x, at| for LazyArray -> LazyArray: {
    /// Whether every element under `structure`, centred on each one, is non-zero. The structure has as
    /// many axes as this array, and beyond the array's ends all is zero.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let (x, line) = (LazyArray::from_ndarray(ndarray::array![1, 0, 1, 1, 1]), DynArray::ones([3], DType::Bool));
    /// let opened = x.binary_erosion(&line).binary_dilation(&line);
    /// assert_eq!(opened.compute()?.as_slice(), Some(&[false, false, true, true, true][..]));
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    fn binary_erosion<FilterElement>(structure: impl Into<DynArray>) -> bool {
        x.logical_not().correlate(structure.into().astype(DType::Bool), Boundary::constant(1)).equal(0)
    }
    /// The union of copies of `structure`, one centred on each non-zero element.
    fn binary_dilation<FilterElement>(structure: impl Into<DynArray>) -> bool {
        x.astype(DType::Bool).convolve(structure.into().astype(DType::Bool), Boundary::constant(0)).greater(0)
    }
    /// The non-zero elements, and the zeros from which no path of zeros that share faces leads out of
    /// the array.
    fn binary_fill_holes<Element>() -> bool {
        x.later(|x| {
            let rank = x.rank();
            let framed = x.bare().logical_not().pad(vec![(1, 1); rank], Boundary::constant(true));
            // The frame is the first object and, where it is the two ends of a line, the last too.
            let (labels, count) = framed.label(1);
            let is_enclosed = match rank {
                1 => labels.not_equal(1) & labels.not_equal(DynArray::from(count)),
                _ => labels.not_equal(1),
            };
            let inside = Index::Slice { start: Some(1), stop: Some(-1), step: 1 };
            x.derived(&is_enclosed.index(vec![inside; rank]))
        })
    }
    /// What stands out from the background: this array less its opening by a box of `size`. It is never
    /// negative, so unsigned integers do not wrap.
    fn white_tophat<FilterElement>(size: impl Into<PerAxis<usize>>, boundary: Boundary) -> T {
        let size = size.into();
        x.later(move |x| {
            let sizes = size.list("size", x.rank(), at)?;
            // The second window is the mirror image of the first, which an even one is not of itself.
            let even = Vec::from_iter((0..x.rank()).filter(|&axis| sizes[axis] % 2 == 0));
            let eroded = x.bare().minimum_filter(sizes.clone(), boundary).flip(&even[..]);
            let opened = eroded.maximum_filter(sizes, boundary).flip(&even[..]);
            x.derived(&if x.node.dtype == DType::Bool { x.bare() ^ opened } else { x.bare() - opened })
        })
    }
}}
