//! What all estimators have in common: their `fit` methods, their setters, and models that are checked
//! as they are deserialised.

use serde::{Deserialize, Deserializer, de};

use crate::compute::Runtime;
use crate::memory::Reservation;
use crate::types::{Error, ErrorKind, Result};

/// Gives an estimator `fit` and `fit_on`, from its `fitted(inputs.., Origin)`.
macro_rules! fit {
    ($(#[$doc:meta])* $estimator:ident($($input:ident),+) -> $model:ty) => {
        impl $estimator {
            $(#[$doc])*
            #[track_caller]
            pub fn fit(&self, $($input: impl Into<DynArray>),+) -> Result<$model> {
                self.fit_on($($input,)+ &$crate::compute::Runtime::current()?)
            }

            /// [`fit`](Self::fit) on `runtime`.
            #[track_caller]
            pub fn fit_on(
                &self,
                $($input: impl Into<DynArray>,)+
                runtime: &$crate::compute::Runtime,
            ) -> Result<$model> {
                let at = Origin::here(concat!(stringify!($estimator), "::fit"));
                runtime.as_current(|| self.fitted($(&$input.into(),)+ at)).map_err(|it| it.at(at))
            }
        }
    };
}
pub(super) use fit;

/// Lets estimators join a search, by their own `fit` and their model's `score`.
macro_rules! supervised {
    ($($estimator:ident),+ -> $model:ident, is_classifier: $is_classifier:literal) => {
        $(impl $crate::ml::Estimator for $estimator {
            type Model = $model;

            const IS_CLASSIFIER: bool = $is_classifier;

            fn fit(&self, x: &DynArray, y: &DynArray) -> $crate::types::CallResult<$model> {
                Ok($estimator::fit(self, x, y)?)
            }
        })+

        impl $crate::ml::Score for $model {
            fn score(&self, x: &DynArray, y: &DynArray) -> $crate::types::CallResult<f64> {
                Ok($crate::compute::Compute::compute(&$model::score(self, x, y))?)
            }
        }
    };
}
pub(super) use supervised;

/// A method for each field that gives the settings with that field replaced.
macro_rules! setters {
    ($($(#[$doc:meta])* $name:ident: $type:ty,)*) => {$(
        $(#[$doc])*
        pub fn $name(mut self, $name: $type) -> Self {
            self.$name = $name;
            self
        }
    )*};
}
pub(super) use setters;

/// The fields of a model.
pub(super) trait Fields {
    /// Whether the shapes agree and the values are ones that a fit can give.
    fn are_consistent(&self) -> bool;
}

pub(super) fn consistent<'de, D: Deserializer<'de>, F: Fields + Deserialize<'de>>(
    from: D,
) -> Result<F, D::Error> {
    let fields = Some(F::deserialize(from)?).filter(F::are_consistent);
    fields
        .ok_or_else(|| de::Error::custom("the model's shapes disagree, or a value is out of range"))
}

/// Counts so many `copies` of a matrix of `f64` against the limit, while a fit holds them between reads.
pub(super) fn holding(copies: usize, [rows, columns]: [usize; 2]) -> Result<Reservation> {
    let bytes = rows.saturating_mul(columns).saturating_mul(copies * size_of::<f64>());
    Runtime::current()?.set_aside(bytes, &format!("fitting a {rows} by {columns} matrix"))
}

pub(super) fn all_finite<'a>(values: impl IntoIterator<Item = &'a f64>) -> bool {
    values.into_iter().all(|value| value.is_finite())
}

pub(super) fn invalid(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Value, cause)
}

/// Refuses a setting that is negative or not finite.
pub(super) fn check_not_negative(name: &str, value: f64) -> Result<()> {
    match value.is_finite() && value >= 0.0 {
        true => Ok(()),
        false => Err(invalid(format!("{name} must be finite and not negative, but is {value}"))),
    }
}

pub(super) fn unconverged(iterations: usize, remedy: &str) -> Error {
    invalid(format!(
        "the fit did not converge in {iterations} iterations; {remedy}, \
         or take the model as it is with `allow_unconverged(true)`"
    ))
}
