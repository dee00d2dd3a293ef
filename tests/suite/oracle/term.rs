//! A lazy array beside its eager twin, and the operations that advance both.
//!
//! The twin holds every dtype as `f64`, rounded or wrapped after each step, and must match exactly
//! until a float reduction or `sin` gives it a tolerance. An operation gives `None` where the twin
//! could not judge it: a jump such as `<` on inexact values, or a result past [`LARGEST`].

use ndarray::{ArcArray, ArrayD, IxDyn, Zip};
use ndtile::prelude::*;

pub type Eager = ArcArray<f64, IxDyn>;

/// A million integers up to this sum exactly in `f64`.
const LARGEST: f64 = (1u64 << 32) as f64;
/// The relative error allowed between two ways to sum in `f64`.
const SUM_ERROR: f64 = 1e-12;

#[derive(Clone)]
pub struct Term {
    pub lazy: DynArray,
    pub eager: Eager,
    pub dtype: DType,
    /// The largest magnitude, NaN aside.
    size: f64,
    /// The absolute difference allowed in any element.
    tolerance: f64,
}

fn narrow(value: f64, dtype: DType) -> f64 {
    match dtype {
        DType::Bool => f64::from(value != 0.0),
        DType::F32 => f64::from(value as f32),
        DType::F64 => value,
        _ => wrap(value as i64, dtype),
    }
}

fn wrap(value: i64, dtype: DType) -> f64 {
    match dtype {
        DType::U8 => (value as u8).into(),
        DType::I16 => (value as i16).into(),
        DType::I32 => (value as i32).into(),
        DType::U64 => value as u64 as f64,
        _ => value as f64,
    }
}

fn rounding_error(dtype: DType) -> f64 {
    4.0 * if dtype == DType::F32 { f32::EPSILON.into() } else { f64::EPSILON }
}

/// NumPy's broadcast of two shapes.
pub fn joint_shape(a: &[usize], b: &[usize]) -> Option<Vec<usize>> {
    let len = |shape: &[usize], back| shape.len().checked_sub(back).map_or(1, |axis| shape[axis]);
    let joint = |back| match (len(a, back), len(b, back)) {
        (1, len) | (len, 1) => Some(len),
        (m, n) => (m == n).then_some(m),
    };
    (1..=a.len().max(b.len())).rev().map(joint).collect()
}

fn zip(a: &Eager, b: &Eager, f: impl Fn(f64, f64) -> f64) -> Option<ArrayD<f64>> {
    let shape = joint_shape(a.shape(), b.shape())?;
    let both = Zip::from(a.broadcast(&shape[..])?).and(b.broadcast(&shape[..])?);
    Some(both.map_collect(|&x, &y| f(x, y)))
}

pub fn maximum(x: f64, y: f64) -> f64 {
    if x.is_nan() || x > y { x } else { y }
}

impl Term {
    pub fn new(lazy: DynArray, eager: ArrayD<f64>, dtype: DType, tolerance: f64) -> Option<Self> {
        let size = eager.fold(0.0, |size, value| value.abs().max(size));
        let slack = if tolerance > 0.0 { size * rounding_error(dtype) } else { 0.0 };
        let (eager, tolerance) = (eager.into_shared(), tolerance + slack);
        (size <= LARGEST).then_some(Self { lazy, eager, dtype, size, tolerance })
    }

    pub fn shape(&self) -> &[usize] {
        self.eager.shape()
    }

    fn exact(&self) -> Option<()> {
        (self.tolerance == 0.0).then_some(())
    }

    /// The same elements, seen or stored in another way.
    pub fn seen_as(&self, lazy: DynArray, eager: impl FnOnce(Eager) -> Eager) -> Self {
        Self { lazy, eager: eager(self.eager.clone()), ..*self }
    }

    /// An array whose elements are each one of these.
    pub fn moved(&self, lazy: DynArray, eager: ArrayD<f64>) -> Option<Self> {
        let dtype = lazy.dtype().unwrap();
        Self::new(lazy, eager, dtype, self.tolerance)
    }

    pub fn cast(&self, dtype: DType) -> Option<Self> {
        if !dtype.is_float() {
            self.exact()?;
            // C leaves the rest undefined.
            let defined = |&x: &f64| narrow(x, dtype) == x.trunc() || dtype == DType::Bool;
            (!self.dtype.is_float() || self.eager.iter().all(defined)).then_some(())?;
        }
        let eager = self.eager.mapv(|x| narrow(x, dtype));
        Self::new(self.lazy.astype(dtype), eager, dtype, self.tolerance)
    }

    pub const UNARY: &[&str] = &["-x", "abs", "x * 3", "5 - x", "x / 4", "sin", "floor", "mapv"];

    pub fn unary(&self, op: &str) -> Option<Self> {
        (self.dtype != DType::Bool).then_some(())?;
        let (x, same, error) = (&self.lazy, self.dtype, self.tolerance);
        let quotient = if same.is_float() { same } else { DType::F64 };
        let float = same.promote(DType::F32);
        let (lazy, f, dtype, tolerance): (_, fn(f64) -> f64, _, _) = match op {
            "-x" => (-x, |x| -x, same, error),
            "abs" => (x.abs(), f64::abs, same, error),
            "x * 3" => (x * 3, |x| x * 3.0, same, 3.0 * error),
            "5 - x" => (5 - x, |x| 5.0 - x, same, error),
            "x / 4" => (x / 4, |x| x / 4.0, quotient, error),
            "sin" => (x.sin(), f64::sin, float, error + rounding_error(float)),
            "floor" => (self.exact().map(|()| x.floor())?, f64::floor, same, 0.0),
            _ => (x.cast::<f64>().mapv(|x| x - 0.5).into(), |x| x - 0.5, DType::F64, error),
        };
        Self::new(lazy, self.eager.mapv(|x| narrow(f(x), dtype)), dtype, tolerance)
    }

    pub const BINARY: &[&str] = &["+", "+", "-", "*", "maximum", "<", "if_else"];

    pub fn binary(&self, op: &str, other: &Self) -> Option<Self> {
        let (a, b, dtype) = (&self.lazy, &other.lazy, self.dtype.promote(other.dtype));
        let error = self.tolerance + other.tolerance;
        let arithmetic = |float: fn(f64, f64) -> f64, integer: fn(i64, i64) -> i64| {
            zip(&self.eager, &other.eager, |x, y| match dtype.is_integer() {
                true => wrap(integer(x as i64, y as i64), dtype),
                false => narrow(float(x, y), dtype),
            })
        };
        match op {
            "+" => Self::new(a + b, arithmetic(|x, y| x + y, i64::wrapping_add)?, dtype, error),
            "-" if dtype == DType::Bool => None,
            "-" => Self::new(a - b, arithmetic(|x, y| x - y, i64::wrapping_sub)?, dtype, error),
            "*" => {
                let error = error * (self.size + other.size + error);
                Self::new(a * b, arithmetic(|x, y| x * y, i64::wrapping_mul)?, dtype, error)
            }
            "maximum" => Self::new(a.maximum(b), arithmetic(maximum, i64::max)?, dtype, error),
            "<" => {
                self.exact().and(other.exact())?;
                let eager = zip(&self.eager, &other.eager, |x, y| f64::from(x < y))?;
                Self::new(a.less(b), eager, DType::Bool, 0.0)
            }
            _ => {
                self.exact()?;
                let eager = zip(&self.eager, &other.eager, |x, y| if x > 2.0 { x } else { y })?;
                Self::new(a.greater(2).if_else(a, b), eager, dtype, error)
            }
        }
    }

    pub fn join(terms: &[&Self], axis: usize, stacks: bool) -> Option<Self> {
        let lazy = terms.iter().map(|term| &term.lazy);
        let views = Vec::from_iter(terms.iter().map(|term| term.eager.view()));
        let (lazy, eager) = match stacks {
            true => (DynArray::stack(lazy, axis), ndarray::stack(Axis(axis), &views)),
            false => (DynArray::concatenate(lazy, axis), ndarray::concatenate(Axis(axis), &views)),
        };
        let dtype = terms.iter().map(|term| term.dtype).reduce(DType::promote)?;
        let tolerance = terms.iter().map(|term| term.tolerance).fold(0.0, f64::max);
        Self::new(lazy, eager.unwrap(), dtype, tolerance)
    }

    pub const REDUCTIONS: &[&str] =
        &["sum", "nansum", "mean", "nanmean", "std", "nanstd", "max", "nanmin", "argmax", "any"];

    /// `axes` ascend.
    pub fn reduce(&self, op: &str, axes: &[usize], keep: bool) -> Option<Self> {
        let over = if keep { keepdims(axes) } else { axes.into() };
        let count: usize = axes.iter().map(|&axis| self.shape()[axis]).product();
        let (x, same, error) = (&self.lazy, self.dtype, self.tolerance);
        let float = if same.is_float() { same } else { DType::F64 };
        let mean_error = error + SUM_ERROR * self.size;
        let (total, total_error) = match same {
            _ if same.is_float() => (same, mean_error * count as f64),
            _ if same.is_unsigned() => (DType::U64, 0.0),
            _ => (DType::I64, 0.0),
        };
        let (lazy, dtype, tolerance) = match op {
            "sum" => (x.sum_axis(over), total, total_error),
            "nansum" => (x.nansum_axis(over), total, total_error),
            "mean" => (x.mean_axis(over), float, mean_error),
            "nanmean" => (x.nanmean_axis(over), float, mean_error),
            "std" => (x.std_axis(over, 0.0), float, 100.0 * mean_error),
            "nanstd" => (x.nanstd_axis(over, 0.0), float, 100.0 * mean_error),
            "any" => (self.exact().map(|()| x.any_axis(over))?, DType::Bool, 0.0),
            _ if count == 0 => return None,
            "max" => (x.max_axis(over), same, error),
            "nanmin" => (x.nanmin_axis(over), same, error),
            _ => (self.exact().map(|()| x.argmax_axis(over))?, DType::I64, 0.0),
        };

        let kept = Vec::from_iter((0..self.eager.ndim()).filter(|axis| !axes.contains(axis)));
        let lanes = self.eager.view().permuted_axes([&kept, axes].concat());
        let lanes = lanes.as_standard_layout();
        let (lanes, mut start) = (lanes.as_slice()?, 0);
        let len =
            |axis| if kept.contains(&axis) { Some(self.shape()[axis]) } else { keep.then_some(1) };
        let shape = Vec::from_iter((0..self.eager.ndim()).filter_map(len));
        let eager = ArrayD::from_shape_simple_fn(shape, || {
            start += count;
            narrow(reduce_lane(op, &lanes[start - count..start]), dtype)
        });
        Self::new(lazy, eager, dtype, tolerance)
    }

    /// Compares a computed result with the twin, and gives it as `f64`.
    pub fn check(&self, result: &DynData) -> Result<ArrayD<f64>, String> {
        let (found, expected) = ((result.dtype(), result.shape()), (self.dtype, self.shape()));
        if found != expected {
            return Err(format!("got {found:?}, not {expected:?}"));
        }
        let values = match result {
            DynData::Bool(array) => array.mapv(f64::from),
            DynData::U8(array) => array.mapv(f64::from),
            DynData::I16(array) => array.mapv(f64::from),
            DynData::I32(array) => array.mapv(f64::from),
            DynData::I64(array) => array.mapv(|x| x as f64),
            DynData::U64(array) => array.mapv(|x| x as f64),
            DynData::F32(array) => array.mapv(f64::from),
            DynData::F64(array) => array.clone(),
            _ => unreachable!("no program has this dtype"),
        };
        let agree = |x: &f64, y: &f64| (x - y).abs() <= self.tolerance || x.is_nan() && y.is_nan();
        if Zip::from(&values).and(&self.eager).all(agree) {
            return Ok(values);
        }
        let mut pairs = values.indexed_iter().zip(&self.eager);
        let ((index, x), y) = pairs.find(|((_, x), y)| !agree(x, y)).unwrap();
        Err(format!("{found:?} has {x} at {index:?}, not {y} within {:e}", self.tolerance))
    }
}

fn reduce_lane(op: &str, lane: &[f64]) -> f64 {
    let skip_nan = op.starts_with("nan");
    let values = || lane.iter().copied().filter(|x| !(skip_nan && x.is_nan()));
    let mean = |f: &dyn Fn(f64) -> f64| kahan_sum(values().map(f)) / values().count() as f64;
    match op.trim_start_matches("nan") {
        "sum" => kahan_sum(values()),
        "mean" => mean(&|x| x),
        "std" => {
            let centre = mean(&|x| x);
            mean(&|x| (x - centre).powi(2)).sqrt()
        }
        "any" => values().any(|x| x != 0.0).into(),
        "max" => values().fold(f64::MIN, maximum),
        "min" => values().fold(f64::NAN, f64::min),
        _ => {
            let greatest = values().fold(f64::MIN, maximum);
            values().position(|x| x == greatest || x.is_nan()).unwrap() as f64
        }
    }
}

fn kahan_sum(values: impl Iterator<Item = f64>) -> f64 {
    let add = |(sum, lost): (f64, f64), x: f64| {
        let next = sum + (x - lost);
        (next, next - sum - (x - lost))
    };
    values.fold((0.0, 0.0), add).0
}
