//! The arrays that a user's function takes, and the views that it gets of them.

use bytemuck::checked::cast_slice;
use ndarray::{ArrayViewD, IxDyn};

use crate::array::{DynArray, LazyArray};
use crate::kernel::block::Block;
use crate::types::Element;

/// The inputs of [`Blocks`](super::Blocks): a [`LazyArray`], a reference to one, a tuple of up to six
/// references, or a vector of arrays.
pub trait BlockInputs {
    /// What the function gets: an [`ArrayViewD`] in place of each array.
    type Views: for<'a> Views<'a>;

    #[doc(hidden)]
    fn list(&self, arrays: &mut Vec<DynArray>);
}

/// Names the views for each lifetime.
pub trait Views<'a>: 'static {
    type Of;

    /// A vector takes all that are left.
    fn take(blocks: &mut Unviewed<'_, 'a>) -> Self::Of;
}

pub struct Unviewed<'s, 'a>(pub(super) &'s [Block<'a>]);

impl<T: Element> BlockInputs for LazyArray<T> {
    type Views = Self;

    fn list(&self, arrays: &mut Vec<DynArray>) {
        arrays.push(self.into());
    }
}

impl<T: Element> BlockInputs for &LazyArray<T> {
    type Views = LazyArray<T>;

    fn list(&self, arrays: &mut Vec<DynArray>) {
        LazyArray::list(self, arrays);
    }
}

impl<'a, T: Element> Views<'a> for LazyArray<T> {
    type Of = ArrayViewD<'a, T>;

    fn take(blocks: &mut Unviewed<'_, 'a>) -> Self::Of {
        let block = blocks.0.split_off_first().expect("there is a block for each input");
        ArrayViewD::from_shape(IxDyn(&block.region.len), cast_slice(block.bytes))
            .expect("a block holds its region")
    }
}

impl<T: Element> BlockInputs for Vec<LazyArray<T>> {
    type Views = Self;

    fn list(&self, arrays: &mut Vec<DynArray>) {
        arrays.extend(self.iter().map(DynArray::from));
    }
}

impl<'a, T: Element> Views<'a> for Vec<LazyArray<T>> {
    type Of = Vec<ArrayViewD<'a, T>>;

    fn take(blocks: &mut Unviewed<'_, 'a>) -> Self::Of {
        (0..blocks.0.len()).map(|_| <LazyArray<T> as Views>::take(blocks)).collect()
    }
}

macro_rules! tuples {
    ($(($($type:ident $field:tt),+))*) => {$(
        impl<$($type: Element),+> BlockInputs for ($(&LazyArray<$type>,)+) {
            type Views = ($(LazyArray<$type>,)+);

            fn list(&self, arrays: &mut Vec<DynArray>) {
                $(self.$field.list(arrays);)+
            }
        }

        impl<'a, $($type: Element),+> Views<'a> for ($(LazyArray<$type>,)+) {
            type Of = ($(ArrayViewD<'a, $type>,)+);

            fn take(blocks: &mut Unviewed<'_, 'a>) -> Self::Of {
                ($(<LazyArray<$type> as Views>::take(blocks),)+)
            }
        }
    )*};
}

tuples! {
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
}
