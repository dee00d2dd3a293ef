//! A user's function as an elementwise operation.
//!
//! The loop over a strip is instantiated with the function, once for each instruction set, so that
//! the compiler can inline and vectorise it. These are the only loops that a user's build compiles.

use std::mem::MaybeUninit;
use std::sync::Arc;

use bytemuck::checked::cast_slice;
use ndarray::IntoDimension;

use super::create::generated;
use super::typed::sealed::Face;
use super::view::dims;
use super::{DynArray, LazyArray, promote};
use crate::kernel::generator::Generator;
use crate::kernel::map_op::{Closure, MapOp};
use crate::kernel::simd::Isa;
use crate::types::{Dims, Element, Origin, Result};

impl<T: Element> LazyArray<T> {
    /// Applies `function` to each element. It fuses with the operations around it, and may run on
    /// any thread, in any order and more than once an element. A panic in it becomes an error.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let bits = LazyArray::<u8>::arange(0, 4, 1).mapv(u8::count_ones);
    /// assert_eq!(bits.sum().compute()?, 4);
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    #[track_caller]
    pub fn mapv<U: Element>(
        &self,
        function: impl Fn(T) -> U + Send + Sync + 'static,
    ) -> LazyArray<U> {
        apply(&[&self.0], Origin::here("mapv"), move |inputs, out| {
            let elements = cast_slice::<u8, T>(inputs[0]);
            Isa::best().run(
                #[inline(always)]
                || {
                    for (slot, &element) in out.iter_mut().zip(elements) {
                        slot.write(function(element));
                    }
                },
            );
        })
    }

    /// [`mapv`](Self::mapv) over the elements of two arrays, which broadcast together.
    #[track_caller]
    pub fn zip_with<U: Element, V: Element>(
        &self,
        other: &LazyArray<U>,
        function: impl Fn(T, U) -> V + Send + Sync + 'static,
    ) -> LazyArray<V> {
        apply(&[&self.0, &other.0], Origin::here("zip_with"), move |inputs, out| {
            let (left, right) = (cast_slice::<u8, T>(inputs[0]), cast_slice::<u8, U>(inputs[1]));
            Isa::best().run(
                #[inline(always)]
                || {
                    for ((slot, &a), &b) in out.iter_mut().zip(left).zip(right) {
                        slot.write(function(a, b));
                    }
                },
            );
        })
    }

    /// An array whose element at each index is `function(index)`, called as in
    /// [`mapv`](Self::mapv).
    #[doc(alias = "from_shape_fn")]
    #[track_caller]
    pub fn from_fn(
        shape: impl IntoDimension,
        function: impl Fn(&[usize]) -> T + Send + Sync + 'static,
    ) -> Self {
        let (shape, at) = (dims(shape), Origin::here("from_fn"));
        let positions = DynArray::new(generated(Generator::Position, &shape, at));
        apply(&[&positions], at, move |inputs, out| {
            let mut index = Dims::from_elem(0, shape.len());
            let (index, shape, mut current) = (&mut index[..], &shape[..], 0);
            for (slot, &position) in out.iter_mut().zip(cast_slice::<u8, i64>(inputs[0])) {
                // Most positions follow the one before along the last axis, and need no division.
                match (index.last_mut(), shape.last()) {
                    (Some(i), Some(&len)) if position == current + 1 && *i + 1 < len => *i += 1,
                    _ => unravel(position as usize, shape, index),
                }
                current = position;
                slot.write(function(index));
            }
        })
    }
}

fn unravel(mut position: usize, shape: &[usize], index: &mut [usize]) {
    for (coordinate, &len) in index.iter_mut().zip(shape).rev() {
        (position, *coordinate) = (position / len, position % len);
    }
}

/// `fill` gets one strip an operand, and writes only whole `U`s to its second argument.
fn apply<U: Element>(
    operands: &[&DynArray],
    at: Origin,
    fill: impl Fn(&[&[u8]], &mut [MaybeUninit<U>]) + Send + Sync + 'static,
) -> LazyArray<U> {
    let function = Arc::new(move |inputs: &[&[u8]], out: &mut [u8]| {
        // SAFETY: any bytes are a `MaybeUninit`, and `fill` leaves them initialised, since a `U` has
        // no padding. Leftovers in `out` need not be valid `bool`s, so it cannot be a `[U]`.
        let (unaligned, slots, _) = unsafe { out.align_to_mut() };
        assert!(unaligned.is_empty(), "strips are aligned");
        fill(inputs, slots);
        Ok(())
    });
    LazyArray::wrap(map_closure(Closure { output: U::DTYPE, function }, operands, at))
}

pub(super) fn map_closure(closure: Closure, operands: &[&DynArray], at: Origin) -> DynArray {
    let typed = operands.iter().map(|array| Ok((array.built()?, array.dtype()?)));
    let typed: Result<Vec<_>> = typed.collect();
    DynArray::new(typed.and_then(|typed| promote::map(MapOp::Closure(closure), &typed, at)))
}
