//! The typed faces of [`DynArray`], and the traits that say which operations an element type has.
//!
//! A face wraps an error or an array of its `T`; that of a [`Scalar`] has no axes.

use std::fmt;
use std::marker::PhantomData;

use ndarray::{ArrayD, ArrayRef, Dimension};

use super::DynArray;
use crate::compute::{Compute, Requests, Results, Runtime};
use crate::types::{Complex, DType, Element, Error, ErrorKind, Origin, Result};

/// A lazy array of `T`, with any number of axes. Clones are cheap and share their work.
///
/// Operands have the same `T` and broadcast as in NumPy. `/` and `%` mean what they do in ndarray.
/// [`cast`](Self::cast) changes the type, and `DynArray::from` gives NumPy's promotion.
///
/// ```
/// use ndtile::prelude::*;
///
/// let x = LazyArray::<i32>::arange(0, 6, 1).reshape([2, 3]);
/// let squares = &x * &x;
/// assert_eq!(squares.shape()?, [2, 3]);
/// assert_eq!(squares.sum_axis(1).compute()?, ndarray::array![5, 50].into_dyn());
/// # Ok::<(), ndtile::Error>(())
/// ```
#[derive(Clone)]
#[must_use = "arrays are lazy and do nothing until computed"]
pub struct LazyArray<T>(pub(crate) DynArray, PhantomData<T>);

/// One lazy element, such as a mean. It computes to a `T`, and broadcasts against any array.
///
/// ```
/// use ndtile::prelude::*;
///
/// let x = LazyArray::<f64>::arange(1.0, 4.0, 1.0);
/// let mean: Scalar<f64> = x.mean();
/// let (middle, offsets) = (&mean, &x - &mean).compute()?;
/// assert_eq!(middle, 2.0);
/// assert_eq!(offsets, ndarray::array![-1.0, 0.0, 1.0].into_dyn());
/// # Ok::<(), ndtile::Error>(())
/// ```
#[derive(Clone)]
#[must_use = "scalars are lazy and do nothing until computed"]
pub struct Scalar<T>(pub(super) DynArray, PhantomData<T>);

/// What can stand beside a typed array: a `T`, or a [`Scalar`] or [`LazyArray`] of `T` or a
/// reference to one.
pub trait Operand<T>: Into<DynArray> + sealed::Sealed {
    /// What an operator gives with a [`Scalar`] on its left and this on its right.
    type WithScalar: sealed::Face;
}

pub(crate) mod sealed {
    use super::DynArray;

    pub trait Sealed {}

    pub trait Face {
        fn wrap(array: DynArray) -> Self;
    }
}
use sealed::Face;

impl<T: Element> sealed::Sealed for T {}

impl<T: Element> Operand<T> for T {
    type WithScalar = Scalar<T>;
}

macro_rules! element_kinds {
    ($($(#[$doc:meta])* $kind:ident $(+ $parent:ident)*: $($type:ty)*;)*) => {$(
        $(#[$doc])*
        pub trait $kind: Element $(+ $parent)* {}
        $(impl $kind for $type {})*
    )*};
}

element_kinds! {
    /// The element types that have arithmetic: all but `bool`.
    NumericElement: i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 Complex<f32> Complex<f64>;
    /// The element types that have `&`, `|`, `^` and `!`: `bool` and the integers.
    BitElement: bool i8 i16 i32 i64 u8 u16 u32 u64;
    /// The integers of 8 to 64 bits.
    IntegerElement + NumericElement + BitElement: i8 i16 i32 i64 u8 u16 u32 u64;
    /// `f32`, `f64` and the [`Complex`] of either.
    FloatElement + NumericElement: f32 f64 Complex<f32> Complex<f64>;
}

macro_rules! faces {
    ($($face:ident)*) => {$(
        impl<T> Face for $face<T> {
            fn wrap(array: DynArray) -> Self {
                Self(array, PhantomData)
            }
        }

        impl<T: Element> $face<T> {
            /// Converts each element to `U`, as [`DynArray::astype`] does. A real `U` drops
            /// an imaginary part.
            #[track_caller]
            pub fn cast<U: Element>(&self) -> $face<U> {
                $face::wrap(self.0.cast::<U>().0)
            }

            /// The type of the elements.
            pub fn dtype(&self) -> DType {
                T::DTYPE
            }

            /// Evaluates now, and gives a value that reads the result instead of computing it.
            pub fn persist(&self) -> Result<Self> {
                self.0.persist().map(Self::wrap)
            }

            /// [`persist`](Self::persist) on `runtime`.
            pub fn persist_on(&self, runtime: &Runtime) -> Result<Self> {
                self.0.persist_on(runtime).map(Self::wrap)
            }
        }

        impl<T> From<$face<T>> for DynArray {
            fn from(typed: $face<T>) -> Self {
                typed.0
            }
        }

        impl<T> From<&$face<T>> for DynArray {
            fn from(typed: &$face<T>) -> Self {
                typed.0.clone()
            }
        }

        impl<T> sealed::Sealed for $face<T> {}

        impl<T> sealed::Sealed for &$face<T> {}

        impl<T: Element> Operand<T> for $face<T> {
            type WithScalar = $face<T>;
        }

        impl<T: Element> Operand<T> for &$face<T> {
            type WithScalar = $face<T>;
        }

        impl<T> fmt::Display for $face<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.describe(stringify!($face), f)
            }
        }

        impl<T> fmt::Debug for $face<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }
    )*};
}

faces!(LazyArray Scalar);

impl DynArray {
    /// Converts each element to `T`, as [`astype`](Self::astype) does, and gives a typed array.
    /// A real `T` drops an imaginary part. `LazyArray::try_from` converts only where no value can change.
    #[track_caller]
    pub fn cast<T: Element>(&self) -> LazyArray<T> {
        LazyArray::wrap(self.converted(T::DTYPE, Origin::here("cast")))
    }
}

impl<T: Element> LazyArray<T> {
    /// The length of each axis, or the error that building met.
    pub fn shape(&self) -> Result<&[usize]> {
        self.0.shape()
    }

    /// The number of axes, or the error that building met.
    pub fn ndim(&self) -> Result<usize> {
        self.0.ndim()
    }

    /// The shape of the largest chunk. See [`DynArray::chunks`].
    pub fn chunks(&self) -> Result<Vec<usize>> {
        self.0.chunks()
    }

    /// Evaluates into `out`, which must have this shape and may have any strides. After an error it
    /// may be partly filled.
    #[track_caller]
    pub fn compute_into<D: Dimension>(&self, out: &mut ArrayRef<T, D>) -> Result<()> {
        self.0.compute_into(out)
    }

    /// [`compute_into`](Self::compute_into) on `runtime`.
    #[track_caller]
    pub fn compute_into_on<D: Dimension>(
        &self,
        out: &mut ArrayRef<T, D>,
        runtime: &Runtime,
    ) -> Result<()> {
        self.0.compute_into_on(out, runtime)
    }

    /// Refuses an array with values that `T` may not hold, and names `way_out`.
    pub(super) fn holding(array: &DynArray, way_out: &str, at: Origin) -> Result<Self> {
        let dtype = array.dtype()?;
        if !T::DTYPE.holds(dtype) {
            let name = std::any::type_name::<T>();
            let cause = format!(
                "{name} cannot hold every {dtype}; to convert anyway, write `{way_out}.cast::<{name}>()`"
            );
            return Err(at.error(ErrorKind::DType, cause));
        }
        Ok(Self::wrap(array.converted(T::DTYPE, at)))
    }
}

impl<T: Element> TryFrom<DynArray> for LazyArray<T> {
    type Error = Error;

    /// Refuses a `T` that cannot hold every value of the array's dtype.
    #[track_caller]
    fn try_from(array: DynArray) -> Result<Self> {
        Self::holding(&array, "array", Origin::here("try_from"))
    }
}

impl<T: Element> Scalar<T> {
    /// The same element as an array with no axes.
    pub fn to_array(&self) -> LazyArray<T> {
        LazyArray::wrap(self.0.clone())
    }
}

impl<T: Element> Compute for LazyArray<T> {
    type Output = ArrayD<T>;

    fn request(&self, requests: &mut Requests) -> Result<()> {
        self.0.request(requests)
    }

    fn take_output(&self, results: &mut Results) -> Result<ArrayD<T>> {
        results.take()?.into_array()
    }
}

impl<T: Element> Compute for Scalar<T> {
    type Output = T;

    fn request(&self, requests: &mut Requests) -> Result<()> {
        self.0.request(requests)
    }

    fn take_output(&self, results: &mut Results) -> Result<T> {
        let element = results.take()?.into_array()?.first().copied();
        element.ok_or_else(|| Error::new(ErrorKind::Shape, "a scalar has no element"))
    }
}
