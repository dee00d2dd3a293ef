//! Sums of numbers. Integers are added in a type so wide that only the total can overflow.

use super::{Bag, BagResult, Chain};
use crate::types::{Error, ErrorKind, Origin};

/// What [`Bag::sum`] adds: a float, or an integer of up to 64 bits. For others there is [`Bag::fold`].
pub trait Summand: sealed::Widen {}

impl<T: sealed::Widen> Summand for T {}

mod sealed {
    pub trait Widen: Clone + Send + Sync + 'static {
        type Wide: Copy + Default + std::ops::AddAssign + std::fmt::Display + Send + Sync;
        fn widen(self) -> Self::Wide;
        fn narrow(total: Self::Wide) -> Option<Self>;
    }

    macro_rules! widen {
        ($wide:ty, $narrow:expr, $($type:ty)*) => {$(
            impl Widen for $type {
                type Wide = $wide;

                #[inline(always)]
                fn widen(self) -> $wide {
                    self as $wide
                }

                fn narrow(total: $wide) -> Option<Self> {
                    $narrow(total)
                }
            }
        )*};
    }

    widen!(i128, |total| Self::try_from(total).ok(), i8 i16 i32 i64 isize u8 u16 u32 u64 usize);
    widen!(f64, |total| Some(total as Self), f32 f64);
}

impl<T: Summand, C: Chain<Item = T>> Bag<T, C> {
    /// The sum of the items. Floats are added as `f64`, and an integer that overflows is an error.
    #[track_caller]
    pub fn sum(&self) -> BagResult<T> {
        self.reduce(
            (Origin::here("sum"), T::Wide::default()),
            |total, item| *total += item.widen(),
            |total, more| *total += more,
            |total| {
                let cause = || format!("the sum {total} overflows {}", std::any::type_name::<T>());
                T::narrow(total).ok_or_else(|| Error::new(ErrorKind::Value, cause()))
            },
        )
    }
}
