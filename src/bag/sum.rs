//! Sums of numbers. Integers are added in a type so wide that only the total can overflow, and
//! floats keep what rounding loses.

use super::{Bag, BagResult, Chain};
use crate::types::{Coding, Origin};

/// What [`Bag::sum`] adds: a float, or an integer of up to 64 bits. For others there is [`Bag::fold`].
pub trait Summand: sealed::Widen {}

impl<T: sealed::Widen> Summand for T {}

mod sealed {
    use std::ops::AddAssign;

    use serde::{Deserialize, Serialize};

    use crate::types::{Error, ErrorKind, Result, Stored};

    pub trait Widen: Clone + Send + Sync + 'static {
        type Wide: Copy + Default + AddAssign + Send + Sync + Stored;
        fn widen(self) -> Self::Wide;
        fn narrow(total: Self::Wide) -> Result<Self>;
    }

    #[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
    pub struct Compensated {
        sum: f64,
        lost: f64,
    }

    impl AddAssign for Compensated {
        /// Knuth's two-sum.
        #[inline(always)]
        fn add_assign(&mut self, other: Self) {
            let sum = self.sum + other.sum;
            let added = sum - self.sum;
            self.lost += (self.sum - (sum - added)) + (other.sum - added) + other.lost;
            self.sum = sum;
        }
    }

    macro_rules! integers {
        ($($type:ty)*) => {$(
            impl Widen for $type {
                type Wide = i128;

                #[inline(always)]
                fn widen(self) -> i128 {
                    self as i128
                }

                fn narrow(total: i128) -> Result<Self> {
                    let cause = || format!("the sum {total} overflows {}", stringify!($type));
                    Self::try_from(total).map_err(|_| Error::new(ErrorKind::Value, cause()))
                }
            }
        )*};
    }

    macro_rules! floats {
        ($($type:ty)*) => {$(
            impl Widen for $type {
                type Wide = Compensated;

                #[inline(always)]
                fn widen(self) -> Compensated {
                    Compensated { sum: self.into(), lost: -0.0 }
                }

                fn narrow(Compensated { sum, lost }: Compensated) -> Result<Self> {
                    Ok(if lost.is_finite() { sum + lost } else { sum } as Self)
                }
            }
        )*};
    }

    integers!(i8 i16 i32 i64 isize u8 u16 u32 u64 usize);
    floats!(f32 f64);
}

impl<T: Summand, C: Chain<Item = T>> Bag<T, C> {
    /// The sum of the items. Floats are added as compensated `f64`. An integer overflow is an error.
    #[track_caller]
    pub fn sum(&self) -> BagResult<T> {
        self.reduce(
            (Origin::here("sum"), T::Wide::default()),
            |_| Some(Coding::STORED),
            |total, item| *total += item.widen(),
            |total, more| *total += more,
            T::narrow,
        )
    }
}
