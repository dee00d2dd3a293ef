//! Arrays that follow from a rule, and so take no memory: constants, ranges and random numbers.

use ndarray::IntoDimension;

use super::dynamic::Built;
use super::typed::sealed::Face;
use super::view::dims;
use super::{DynArray, FloatElement, IntegerElement, LazyArray, NumericElement};
use crate::graph::Node;
use crate::kernel::generator::Generator;
use crate::kernel::promotion::{fit, integer_range};
use crate::types::{DType, Element, ErrorKind, Number, Origin, Result, Value};

/// A row gives a constructor of both `DynArray`, which takes the dtype last, and `LazyArray<T>`.
/// Arguments in brackets are elements: any plain number for the first, a `T` for the second.
macro_rules! constructors {
    (|$dtype:ident, $at:ident| $(
        $(#[$meta:meta])*
        fn $name:ident<$bound:ident>($($arg:ident: $type:ty),*)$([$($number:ident),+])? $logic:block
    )*) => {
        impl DynArray {$(
            $(#[$meta])*
            #[track_caller]
            pub fn $name($($arg: $type,)* $($($number: impl Into<Number>,)+)? $dtype: DType) -> Self {
                $($(let $number: Number = $number.into();)+)?
                let $at = Origin::here(stringify!($name));
                Self::new($logic)
            }
        )*}

        impl<T: Element> LazyArray<T> {$(
            $(#[$meta])*
            #[track_caller]
            pub fn $name($($arg: $type,)* $($($number: T,)+)?) -> Self
            where
                T: $bound,
            {
                Self::wrap(DynArray::$name($($arg,)* $($($number,)+)? T::DTYPE))
            }
        )*}
    };
}

constructors! { |dtype, at|
    /// An array of zeros.
    fn zeros<Element>(shape: impl IntoDimension) { filled(&dims(shape), 0.into(), dtype, at) }
    /// An array of ones.
    fn ones<Element>(shape: impl IntoDimension) { filled(&dims(shape), 1.into(), dtype, at) }
    /// An array whose every element is `value`.
    #[doc(alias = "from_elem")]
    fn full<Element>(shape: impl IntoDimension)[value] { filled(&dims(shape), value, dtype, at) }
    /// The identity matrix of `n` rows.
    fn eye<Element>(n: usize) {
        let [row, column] = [[n, 1], [1, n]].map(|it| DynArray::new(generated(Generator::Position, &it, at)));
        row.equal(column).converted(dtype, at).into_built()
    }
    /// `start`, `start + step` and so on, up to but not including `stop`.
    #[doc(alias = "range")]
    fn arange<NumericElement>()[start, stop, step] { arange(start, stop, step, dtype, at) }
    /// `n` evenly spaced values from `start` to `stop`, both included. Integers are rounded down.
    fn linspace<NumericElement>(start: f64, stop: f64, n: usize) {
        let values = linspace(start, stop, n, at);
        if dtype.is_integer() { values.floor() } else { values }.converted(dtype, at).into_built()
    }
    /// Random floats, uniform in `[0, 1)`. Each depends only on `seed` and its row-major position.
    fn random<FloatElement>(shape: impl IntoDimension, seed: u64) {
        random_floats(Generator::Uniform { seed, dtype }, &dims(shape), at)
    }
    /// Random floats, normal with mean 0 and variance 1. Each depends only on `seed` and its
    /// row-major position.
    fn normal<FloatElement>(shape: impl IntoDimension, seed: u64) {
        random_floats(Generator::Normal { seed, dtype }, &dims(shape), at)
    }
    /// Random integers, uniform in `low..high`. Each depends only on `seed` and its row-major
    /// position.
    fn integers<IntegerElement>(shape: impl IntoDimension, low: i128, high: i128, seed: u64) {
        integer_rule(low, high, seed, dtype, at).and_then(|rule| generated(rule, &dims(shape), at))
    }
}

fn filled(shape: &[usize], value: Number, dtype: DType, at: Origin) -> Result<Built> {
    Node::fill(fit(value, dtype, at)?, shape, at).map(Built::unchunked)
}

pub(super) fn generated(rule: Generator, shape: &[usize], at: Origin) -> Result<Built> {
    Node::generate(rule, shape, at).map(Built::unchunked)
}

fn random_floats(rule: Generator, shape: &[usize], at: Origin) -> Result<Built> {
    if !rule.dtype().is_float() {
        let cause = format!("needs float32 or float64, not {}; see `integers`", rule.dtype());
        return Err(at.error(ErrorKind::DType, cause));
    }
    generated(rule, shape, at)
}

fn integer_rule(low: i128, high: i128, seed: u64, dtype: DType, at: Origin) -> Result<Generator> {
    if !dtype.is_integer() {
        return Err(at.error(ErrorKind::DType, format!("needs an integer dtype, not {dtype}")));
    }
    let range = integer_range(dtype);
    if low >= high || !range.contains(&low) || !range.contains(&(high - 1)) {
        let cause = format!("{low}..{high} is empty or out of range for {dtype}");
        return Err(at.error(ErrorKind::Value, cause));
    }
    let (low, last) = (Value::new(low.into(), dtype), (high - 1 - low) as u64);
    Ok(Generator::Integers { seed, low, last })
}

/// `None` where the arguments give no finite count.
fn arange_len(start: Number, stop: Number, step: Number) -> Option<usize> {
    if let (Number::Int(start), Number::Int(stop), Number::Int(step)) = (start, stop, step) {
        let span = if (stop > start) == (step > 0) { stop.abs_diff(start) } else { 0 };
        return (step != 0).then(|| span.div_ceil(step.unsigned_abs()))?.try_into().ok();
    }
    let span = stop.to_f64() - start.to_f64();
    let steps = span / step.to_f64();
    // A quotient that underflows still leaves room for the first element.
    let underflow = steps == 0.0 && span != 0.0 && steps.is_sign_positive();
    steps.is_finite().then(|| (steps.ceil() as usize).max(underflow.into()))
}

/// As NumPy does it: the first two elements are converted to `dtype`, and their difference there
/// is the step of the rest.
#[track_caller]
fn arange(start: Number, stop: Number, step: Number, dtype: DType, at: Origin) -> Result<Built> {
    if dtype == DType::Bool {
        return Err(at.error(ErrorKind::DType, "not defined for bool"));
    }
    if [start, stop, step].iter().any(|number| matches!(number, Number::Complex(_))) {
        return Err(DType::C128.refusal(at));
    }
    if dtype.is_complex() {
        let real = DynArray::new(arange(start, stop, step, dtype.part(), at));
        return real.converted(dtype, at).into_built();
    }
    let Some(len) = arange_len(start, stop, step) else {
        let cause = format!("from {start} to {stop} in steps of {step} has no finite length");
        return Err(at.error(ErrorKind::Value, cause));
    };
    if len <= 1 {
        return filled(&[len], if len == 0 { 0.into() } else { start }, dtype, at);
    }
    let second = match (start, step) {
        (Number::Int(start), Number::Int(step)) => Number::Int(start + step),
        _ => Number::Float(start.to_f64() + step.to_f64()),
    };
    let leading = [fit(start, dtype, at)?, fit(second, dtype, at)?];
    let [first, second] = leading.map(Value::number);
    let rounded = |number: Number| Value::new(number, dtype);
    let delta = rounded(match dtype.is_float() {
        true => (second.to_f64() - first.to_f64()).into(),
        false => (second.to_i128() - first.to_i128()).into(),
    });
    let position = DynArray::new(generated(Generator::Position, &[len], at));
    let mut values = position.converted(dtype, at) * delta.number() + first;
    for (index, exact) in leading.into_iter().enumerate() {
        let by_rule = index as f64 * delta.number().to_f64() + first.to_f64();
        if dtype.is_float() && rounded(by_rule.into()) != exact {
            values = position.equal(index).if_else(exact.number(), values);
        }
    }
    values.into_built()
}

#[track_caller]
fn linspace(start: f64, stop: f64, n: usize, at: Origin) -> DynArray {
    let position = DynArray::new(generated(Generator::Position, &[n], at));
    let span = stop - start;
    if n <= 1 {
        return position * span + start;
    }
    let intervals = (n - 1) as f64;
    let step = span / intervals;
    // A subnormal span can have a step of zero.
    let offset = if step == 0.0 { &position / intervals * span } else { &position * step };
    position.equal(n - 1).if_else(stop, offset + start)
}
