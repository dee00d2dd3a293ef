//! What filters take: a number for each axis, a Gaussian, and the types that they give.

use crate::kernel::filter::gaussian;
use crate::types::{Element, ErrorKind, Origin, Result};

/// The most elements in a window, so that tables with an entry for each stay small.
const MAX_WINDOW: usize = 1 << 20;
/// The highest derivative of a Gaussian, far past what its samples can resolve.
const MAX_ORDER: usize = 32;

/// The element types that can be filtered.
pub trait FilterElement: Element {
    /// The type of a weighted sum of neighbours: `f32` if that holds every value, otherwise `f64`.
    type Filtered: Element;
}

macro_rules! filter_elements {
    ($($filtered:ty: $($type:ty)*;)*) => {$($(
        impl FilterElement for $type {
            type Filtered = $filtered;
        }
    )*)*};
}

filter_elements! {
    f32: bool i8 i16 u8 u16 f32;
    f64: i32 i64 u32 u64 f64;
}

/// One number for all axes, or an array, slice or vector with one for each.
#[derive(Clone, Debug)]
pub struct PerAxis<T> {
    values: Vec<T>,
    is_shared: bool,
}

macro_rules! shared_numbers {
    ($($type:ty)*) => {$(
        impl From<$type> for PerAxis<$type> {
            fn from(value: $type) -> Self {
                Self { values: vec![value], is_shared: true }
            }
        }
    )*};
}

shared_numbers!(usize f64);

impl<T> From<Vec<T>> for PerAxis<T> {
    fn from(values: Vec<T>) -> Self {
        Self { values, is_shared: false }
    }
}

impl<T: Clone> From<&[T]> for PerAxis<T> {
    fn from(values: &[T]) -> Self {
        values.to_vec().into()
    }
}

impl<T, const N: usize> From<[T; N]> for PerAxis<T> {
    fn from(values: [T; N]) -> Self {
        Vec::from(values).into()
    }
}

impl<T: Copy> PerAxis<T> {
    pub(super) fn list(&self, name: &str, rank: usize, at: Origin) -> Result<Vec<T>> {
        match self.values.len() {
            _ if self.is_shared => Ok(vec![self.values[0]; rank]),
            len if len == rank => Ok(self.values.clone()),
            len => {
                Err(at.error(ErrorKind::Shape, format!("{name} has {len} numbers for {rank} axes")))
            }
        }
    }
}

/// Refuses a window of no elements, or of too many.
pub(super) fn check_window(elements: usize, at: Origin) -> Result<()> {
    match elements {
        0 => Err(at.error(ErrorKind::Value, "the window is empty")),
        1..=MAX_WINDOW => Ok(()),
        _ => Err(at.error(ErrorKind::Value, "the window is past the limit of 2^20 elements")),
    }
}

/// The weights of [`gaussian_filter`](crate::DynArray::gaussian_filter). A sigma converts to one.
#[derive(Clone, Debug)]
#[must_use]
pub struct Gaussian {
    sigma: PerAxis<f64>,
    order: PerAxis<usize>,
    truncate: f64,
}

impl Gaussian {
    /// A Gaussian with this standard deviation, in elements. An axis with 0 is left as it is.
    pub fn new(sigma: impl Into<PerAxis<f64>>) -> Self {
        Self { sigma: sigma.into(), order: 0.into(), truncate: 4.0 }
    }

    /// Takes the derivative of this order along each axis.
    pub fn order(self, order: impl Into<PerAxis<usize>>) -> Self {
        Self { order: order.into(), ..self }
    }

    /// Ends the weights at this many standard deviations, rather than 4.
    pub fn truncate(self, truncate: f64) -> Self {
        Self { truncate, ..self }
    }

    /// The weights for each of `rank` axes, unless it is left as it is.
    pub(super) fn weights(&self, rank: usize, at: Origin) -> Result<Vec<Option<Vec<f64>>>> {
        let along = |(sigma, order): (f64, usize)| {
            for (name, value) in [("sigma", sigma), ("truncate", self.truncate)] {
                if !(0.0..f64::INFINITY).contains(&value) {
                    let cause = format!("{name} must be finite and not negative, but is {value}");
                    return Err(at.error(ErrorKind::Value, cause));
                }
            }
            if order > MAX_ORDER {
                let cause = format!("order {order} is past the limit of {MAX_ORDER}");
                return Err(at.error(ErrorKind::Value, cause));
            }
            let radius = (self.truncate * sigma + 0.5) as usize;
            check_window(radius.saturating_mul(2).saturating_add(1), at)?;
            // The threshold is SciPy's.
            Ok((sigma > 1e-15).then(|| gaussian(sigma, order, radius)))
        };
        let (sigmas, orders) =
            (self.sigma.list("sigma", rank, at)?, self.order.list("order", rank, at)?);
        sigmas.into_iter().zip(orders).map(along).collect()
    }
}

impl<S: Into<PerAxis<f64>>> From<S> for Gaussian {
    fn from(sigma: S) -> Self {
        Self::new(sigma)
    }
}
