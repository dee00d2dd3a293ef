//! Transcendentals against pxfm's correctly rounded functions.

use std::f64::consts::FRAC_PI_2;

use super::*;
use crate::kernel::map_op::{Binary, MAX_POWI, Unary};

/// Random arguments of each kind.
const SAMPLES: usize = 1000;

/// Edges, thresholds of overflow and underflow, near multiples of π/2, and all magnitudes.
fn arguments(dtype: DType, random: &mut Random) -> Vec<Value> {
    let single = [87.3, 88.72, 88.73, 89.41, 89.42, 103.9, 127.99, 128.0, 149.5, 1e19, 2e38];
    let double = [708.4, 709.7827128, 709.79, 710.47, 710.48, 745.1, 1023.99, 1074.5, 1e155];
    let mut all: Vec<_> = single.into_iter().chain(double).flat_map(|x| [x, -x]).collect();
    for _ in 0..SAMPLES {
        all.extend([1.0, 4.0, 100.0, 1100.0, 2e8].map(|limit| random.float(limit)));
        all.extend([f64::from_bits(random.bits()), f32::from_bits(random.bits() as u32).into()]);
        let scaled = random.float(1.0) * random.float(60.0).exp2();
        all.extend([scaled, 1.0 + scaled, scaled - 1.0, scaled.round() * FRAC_PI_2]);
        all.push(random.float(6e7).round() * FRAC_PI_2);
    }
    edges(dtype).into_iter().chain(all.into_iter().map(|x| float(x, dtype))).collect()
}

/// Whether `actual` is within 1 ULP of `exact`, and equal to it if that is a special value.
fn is_close(actual: Value, exact: f64) -> bool {
    let (rounded, value) = (float(exact, actual.dtype()), actual.number().to_f64());
    if exact == 0.0 && value == 0.0 || !rounded.number().to_f64().is_finite() {
        return same(actual, rounded);
    }
    let (below, above) = match actual.dtype() {
        DType::F32 => ((value as f32).next_down().into(), (value as f32).next_up().into()),
        _ => (value.next_down(), value.next_up()),
    };
    value.is_finite() && (below..=above).contains(&exact)
}

/// Checks the accuracy of `op`, and that other neighbours and positions give the same bits.
fn check(op: MapOp, columns: &[&[Value]], exact: impl Fn(&[f64]) -> f64) {
    let args =
        |index: usize| columns.iter().map(|c| c[index].number().to_f64()).collect::<Vec<_>>();
    let wanted: Vec<_> = (0..columns[0].len()).map(|index| exact(&args(index))).collect();
    let mut random = Random::new();
    for isa in Isa::available() {
        let results = evaluate(&op, columns, isa).unwrap();
        for (index, (&actual, &wanted)) in results.iter().zip(&wanted).enumerate() {
            let (got, dtype, name) = (actual.number(), actual.dtype(), isa.name());
            let is_close = is_close(actual, wanted);
            assert!(
                is_close,
                "{op:?} of {dtype} {:?} on {name}: {got}, not {wanted:?}",
                args(index)
            );
        }
        for len in [1, 2, 7, 9, 17, 1001] {
            let picks: Vec<_> = (0..len).map(|_| random.bits() as usize % results.len()).collect();
            let picked = |column: &&[Value]| picks.iter().map(|&index| column[index]).collect();
            let shuffled: Vec<Vec<_>> = columns.iter().map(picked).collect();
            let shuffled: Vec<_> = shuffled.iter().map(Vec::as_slice).collect();
            let again = evaluate(&op, &shuffled, isa).unwrap();
            assert!(picks.iter().zip(again).all(|(&index, x)| same(results[index], x)), "{op:?}");
        }
    }
}

#[test]
fn functions_of_one_argument() {
    use Unary::*;
    use pxfm::*;
    let functions = [
        (Cbrt, f_cbrt as fn(f64) -> f64),
        (Exp, f_exp),
        (Exp2, f_exp2),
        (Expm1, f_expm1),
        (Log, f_log),
        (Log2, f_log2),
        (Log10, f_log10),
        (Log1p, f_log1p),
        (Sin, f_sin),
        (Cos, f_cos),
        (Tan, f_tan),
        (Asin, f_asin),
        (Acos, f_acos),
        (Atan, f_atan),
        (Sinh, f_sinh),
        (Cosh, f_cosh),
        (Tanh, f_tanh),
        (Asinh, f_asinh),
        (Acosh, f_acosh),
        (Atanh, f_atanh),
    ];
    for dtype in [DType::F32, DType::F64] {
        let column = arguments(dtype, &mut Random::new());
        for (op, exact) in functions {
            check(MapOp::Unary(op), &[&column], |args| exact(args[0]));
        }
    }
}

#[test]
fn functions_of_two_arguments() {
    let functions = [
        (Binary::Atan2, pxfm::f_atan2 as fn(f64, f64) -> f64),
        (Binary::Hypot, pxfm::f_hypot),
        (Binary::Pow, pxfm::f_pow),
    ];
    for dtype in [DType::F32, DType::F64] {
        let mut random = Random::new();
        let (mut left, mut right) = pairs(&edges(dtype), &edges(dtype));
        let column = arguments(dtype, &mut random);
        right.extend(column.iter().map(|_| random.pick(&column)));
        left.extend(column);
        for limit in [3.0, 300.0].repeat(SAMPLES) {
            left.push(float(random.float(600.0 / limit).exp(), dtype));
            right.push(float(random.float(limit), dtype));
        }
        for (op, exact) in functions {
            check(MapOp::Binary(op), &[&left, &right], |args| exact(args[0], args[1]));
        }
    }
}

#[test]
fn whole_powers() {
    for dtype in [DType::F32, DType::F64] {
        let column = arguments(dtype, &mut Random::new());
        for exponent in -MAX_POWI..=MAX_POWI {
            check(MapOp::Powi(exponent), &[&column], |args| pxfm::f_pow(args[0], exponent.into()));
        }
    }
}
