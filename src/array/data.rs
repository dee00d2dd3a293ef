//! The computed values of a [`DynArray`](super::DynArray).

use std::any::Any;
use std::fmt;

use ndarray::ArrayD;

use crate::memory::Dense;
use crate::types::{Complex, DType, Element, Error, ErrorKind, Number, Result};

macro_rules! dyn_data {
    ($($variant:ident $type:ty),*) => {
        /// An array in memory whose dtype is known at run time.
        ///
        /// ```
        /// use ndtile::prelude::*;
        ///
        /// let x = DynArray::from(LazyArray::<i32>::arange(0, 3, 1));
        /// let halves: DynData = (&x / 2).compute()?;
        /// assert_eq!(halves.dtype(), DType::F64);
        /// assert_eq!(halves.into_array::<f64>()?, ndarray::array![0.0, 0.5, 1.0].into_dyn());
        /// # Ok::<(), ndtile::Error>(())
        /// ```
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum DynData {
            $(
                #[doc = concat!("Elements of `", stringify!($type), "`.")]
                $variant(ArrayD<$type>),
            )*
        }

        impl DynData {
            pub(super) fn from_dense(dense: Dense) -> Result<Self> {
                match dense.dtype() {
                    $(DType::$variant => dense.into_array().map(Self::$variant),)*
                }
            }

            /// The type of the elements.
            pub fn dtype(&self) -> DType {
                match self {
                    $(Self::$variant(_) => DType::$variant,)*
                }
            }

            /// The length of each axis.
            pub fn shape(&self) -> &[usize] {
                match self {
                    $(Self::$variant(array) => array.shape(),)*
                }
            }

            /// The element at `index`, which is `&[]` for a scalar. `None` if there is none.
            pub fn get(&self, index: &[usize]) -> Option<Number> {
                match self {
                    $(Self::$variant(array) => array.get(index).copied().map(Number::of),)*
                }
            }

            /// The array, without a copy. It is an error if the elements are not `T`.
            pub fn into_array<T: Element>(self) -> Result<ArrayD<T>> {
                let dtype = self.dtype();
                let array: Box<dyn Any> = match self {
                    $(Self::$variant(array) => Box::new(array),)*
                };
                array.downcast().map(|array| *array).map_err(|_| {
                    Error::new(ErrorKind::DType, format!("the data is {dtype}, not {}", T::DTYPE))
                })
            }
        }

        /// Prints as ndarray does, leaving out the middle of a long axis.
        impl fmt::Display for DynData {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self {
                    $(Self::$variant(array) => fmt::Display::fmt(array, f),)*
                }
            }
        }
    };
}

dyn_data!(Bool bool, I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64, F32 f32, F64 f64,
    C64 Complex<f32>, C128 Complex<f64>);
