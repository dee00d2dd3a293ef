//! Times programs of the survey through `LazyArray` and `DynArray`, from an ndarray to an ndarray.
//!
//! It takes a `.npy` file of a `float64` matrix, and prints the two times in seconds and the program.

use std::time::Instant;

use ndtile::prelude::*;
use ndtile::{Boundary, Result};

/// One of them warms up.
const RUNS: usize = 4;

fn best_time<C: Compute>(build: impl Fn() -> C) -> Result<f64> {
    (0..RUNS).try_fold(f64::INFINITY, |best, _| {
        let start = Instant::now();
        let _answer = build().compute()?;
        Ok(start.elapsed().as_secs_f64().min(best))
    })
}

macro_rules! survey {
    ($array:ident as $x:ident: $($program:literal => $expression:expr;)*) => {$(
        let typed = best_time(|| {
            let $x = &$array;
            $expression
        })?;
        let dynamic = best_time(|| {
            let $x = &DynArray::from($array.clone());
            $expression
        })?;
        println!("{typed} {dynamic} {}", $program);
    )*};
}

fn main() -> Result<()> {
    let Some(path) = std::env::args().nth(1) else { return Ok(()) };
    // The copy lies where a caller's own array would, on pages of the usual size.
    let array = LazyArray::from_ndarray(LazyArray::<f64>::open(path)?.compute()?.to_owned());
    let rows = LazyArray::<i64>::arange(0, 2999, 1) * 7 % 2999;
    let columns = LazyArray::<i64>::arange(0, 3407, 1) * 7 % 3407;
    survey! { array as x:
        "x * 2 + 1" => x * 2.0 + 1.0;
        "x / (x[::-1] + 1)" => x / (x.flip(0) + 1.0);
        "sqrt(x)" => x.sqrt();
        "exp(x)" => x.exp();
        "log(x)" => x.ln();
        "sin(x)" => x.sin();
        "tanh(x)" => x.tanh();
        "x ** 1.7" => x.pow(1.7);
        "tan(x)" => x.tan();
        "arcsin(x)" => x.asin();
        "arccos(x)" => x.acos();
        "arctan(x)" => x.atan();
        "arctan2(x, x[::-1])" => x.atan2(x.flip(0));
        "sinh(x)" => x.sinh();
        "cosh(x)" => x.cosh();
        "arcsinh(x)" => x.asinh();
        "arccosh(x + 1)" => (x + 1.0).acosh();
        "arctanh(x)" => x.atanh();
        "exp2(x)" => x.exp2();
        "expm1(x)" => x.exp_m1();
        "log2(x)" => x.log2();
        "log10(x)" => x.log10();
        "log1p(x)" => x.ln_1p();
        "logaddexp(x, 0.5)" => x.logaddexp(0.5);
        "cbrt(x)" => x.cbrt();
        "hypot(x, x[::-1])" => x.hypot(x.flip(0));
        "x % 0.3" => x.remainder(0.3);
        "x // 0.3" => x.floor_divide(0.3);
        "fmod(x, 0.3)" => x.fmod(0.3);
        "x ** 3" => x.powi(3);
        "round(x, 2)" => x.round(2);
        "floor(x * 9)" => (x * 9.0).floor();
        "sign(x - 0.5)" => (x - 0.5).sign();
        "copysign(x, x - 0.5)" => x.copysign(x - 0.5);
        "clip(x, 0.2, 0.7)" => x.clip(0.2, 0.7);
        "where(x > 0.5, x, 0)" => x.greater(0.5).if_else(x, 0.0);
        "maximum(x, x[::-1])" => x.maximum(x.flip(0));
        "(x * 200).astype(\"uint8\")" => (x * 200.0).cast::<u8>();
        "(x * 1e6).astype(\"int64\")" => (x * 1e6).cast::<i64>();
        "x.astype(\"float32\")" => x.cast::<f32>();
        "x.sum()" => x.sum();
        "x.mean(axis=0)" => x.mean_axis(0);
        "x.mean(axis=1)" => x.mean_axis(1);
        "x.max(axis=0)" => x.max_axis(0);
        "x.min(axis=1)" => x.min_axis(1);
        "x.argmax()" => x.argmax();
        "x.argmax(axis=0)" => x.argmax_axis(0);
        "x.std(axis=1)" => x.std_axis(1, 0.0);
        "(x + 0.5).prod(axis=1)" => (x + 0.5).product_axis(1);
        "(x > 0.5).sum()" => x.greater(0.5).sum();
        "(x > 2).any(axis=1)" => x.greater(2.0).any_axis(1);
        "x.var()" => x.var(0.0);
        "average(x, axis=0, weights=x[::-1])" => x.average_axis(x.flip(0), 0);
        "x[::2, ::3].sum()" => x.slice(s![..;2, ..;3]).sum();
        "((x - x.mean(axis=0)) / x.std(axis=0)).max()" => {
            ((x - x.mean_axis(0)) / x.std_axis(0, 0.0)).max()
        };
        "x.T.copy()" => x.t();
        "x[::2, ::3].copy()" => x.slice(s![..;2, ..;3]);
        "x[:, ::-1].copy()" => x.flip(1);
        "x.T.ravel()" => x.t().ravel();
        "roll(x, (5, 7), axis=(0, 1))" => x.roll(5, 0).roll(7, 1);
        "pad(x, 3, \"reflect\")" => x.pad([(3, 3), (3, 3)], Boundary::Reflect);
        "repeat(x[:1500], 3, axis=1)" => x.slice(s![..1500, ..]).repeat(3, 1);
        "tile(x[:999, :1001], (3, 3))" => x.slice(s![..999, ..1001]).tile([3, 3]);
        "triu(x)" => x.triu(0);
        "diff(x, 2, axis=0)" => x.diff(2, 0);
        "x[arange(2999) * 7 % 2999]" => x.take(&rows, 0);
        "x[:, arange(3407) * 7 % 3407]" => x.take(&columns, 1);
        "x[x > 0.3]" => x.extract(x.greater(0.3));
        "argwhere(x > 0.9)" => x.greater(0.9).argwhere();
        "sort(x, axis=1)" => x.sort(1);
        "sort(x, axis=0)" => x.sort(0);
        "argsort(x[:999], axis=1, kind=\"stable\")" => x.slice(s![..999, ..]).argsort(1);
        "median(x, axis=0)" => x.median_axis(0);
        "quantile(x, [0.1, 0.5, 0.9], axis=1)" => x.quantile_axis(1, [0.1, 0.5, 0.9]);
        "median(x)" => x.median();
        "cumsum(x, axis=0)" => x.cumsum(0);
        "cumsum(x, axis=1)" => x.cumsum(1);
        "maximum.accumulate(x, axis=1)" => x.cummax(1);
        "histogram(x, 100)[0]" => x.histogram(100).counts();
        "topk(x, 5)" => x.topk(5, 1);
        "x.rolling(7, axis=1).mean()" => x.rolling(1, 7).mean();
        "x.rolling(101, axis=1).max()" => x.rolling(1, 101).max();
    }
    Ok(())
}
