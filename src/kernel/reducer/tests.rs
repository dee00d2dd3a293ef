//! Every reducer against a scalar reference, through each way of feeding it.

mod reference;
mod routes;

use rand_philox::splitmix64;

use self::reference::reference;
use self::routes::{Route, reduce};
use crate::kernel::reduction::ReduceKind::{self, *};
use crate::kernel::reduction::{Ddof, Reduction};
use crate::kernel::simd::Isa;
use crate::types::{DType, ErrorKind, Number, Value};

const NAN: f64 = f64::NAN;
const INF: f64 = f64::INFINITY;

fn plain(kind: ReduceKind) -> Reduction {
    Reduction { kind, skip_nan: false }
}

fn skipping(kind: ReduceKind) -> Reduction {
    Reduction { kind, skip_nan: true }
}

fn reductions() -> impl Iterator<Item = Reduction> {
    let spreads = [Var(Ddof::new(0.0)), Std(Ddof::new(1.0)), Var(Ddof::new(2.5))];
    let kinds = [Sum, Prod, Mean, Min, Max, ArgMin, ArgMax].into_iter().chain(spreads);
    kinds.flat_map(|kind| [plain(kind), skipping(kind)]).chain([plain(Norm)])
}

fn unit(seed: u64) -> f64 {
    (splitmix64(seed) >> 11) as f64 / (1u64 << 53) as f64
}

/// Reduces each of `lanes` by every route and instruction set. `None` expects an error.
fn check(
    reduction: Reduction,
    dtype: DType,
    lanes: &[Vec<Number>],
    expected: Option<Vec<Number>>,
    tolerance: f64,
) {
    let close = |(actual, expected): (&Number, &Number)| match (*actual, *expected) {
        (Number::Float(actual), Number::Float(expected)) if expected.is_finite() => {
            (actual - expected).abs() <= tolerance * expected.abs()
        }
        (Number::Float(actual), Number::Float(expected)) if expected.is_nan() => actual.is_nan(),
        _ => actual == expected,
    };
    for isa in Isa::available() {
        for route in Route::ALL {
            let actual = reduce(reduction, dtype, isa, route, lanes);
            let agrees = match (&actual, &expected) {
                (Ok(actual), Some(expected)) => actual.iter().zip(expected).all(close),
                (Err(error), None) => error.kind() == ErrorKind::Value,
                _ => false,
            };
            let length = lanes[0].len();
            assert!(
                agrees,
                "{reduction:?} of {length} {dtype}, {isa:?}, {route:?}: {actual:?}, not {expected:?}"
            );
        }
    }
}

/// Checks every reduction that takes `dtype` on lanes of `item(lane, position)`.
fn check_all(dtype: DType, shape: (u64, u64), item: impl Fn(u64, u64) -> Number) {
    let lane = |lane| (0..shape.1).map(|at| Value::new(item(lane, at), dtype).number()).collect();
    let lanes: Vec<Vec<_>> = (0..shape.0).map(lane).collect();
    for reduction in reductions().filter(|reduction| reduction.input(dtype) == dtype) {
        let expected = lanes.iter().map(|lane| reference(reduction, dtype, lane)).collect();
        let tolerance = match reduction.kind {
            Min | Max => 0.0,
            _ if dtype == DType::F32 => 1.2e-7,
            Sum | Mean => 1e-15,
            _ => 1e-13,
        };
        check(reduction, dtype, &lanes, expected, tolerance);
    }
}

fn check_floats(reduction: Reduction, items: &[f64], expected: f64, tolerance: f64) {
    let lane = items.iter().copied().map(Number::Float).collect();
    check(reduction, DType::F64, &[lane], Some(vec![Number::Float(expected)]), tolerance);
}

fn check_integers(kind: ReduceKind, dtype: DType, items: &[i128], expected: Option<i128>) {
    let lane = items.iter().copied().map(Number::Int).collect();
    check(plain(kind), dtype, &[lane], expected.map(|total| vec![Number::Int(total)]), 0.0);
}

/// Lanes by elements: around the vector, band, block and gather sizes.
const SHAPES: [(u64, u64); 9] =
    [(2, 0), (3, 1), (261, 2), (37, 15), (5, 16), (35, 47), (2, 521), (1, 1030), (1, 8311)];

#[test]
fn integers_of_every_range() {
    for dtype in DType::REAL.into_iter().filter(|dtype| !dtype.is_float()) {
        for shape in SHAPES {
            let bits = |lane, at| i128::from(splitmix64(lane << 32 | at) as i64);
            // All bits; sums that fit; then many ties, and products that fit.
            check_all(dtype, shape, |lane, at| Number::Int(bits(lane, at)));
            check_all(dtype, shape, |lane, at| Number::Int(bits(lane, at).abs() >> 14));
            check_all(dtype, shape, |lane, at| match bits(lane, at) & 1 {
                0 if at < 20 => Number::Int(3),
                0 if dtype.is_signed() => Number::Int(-1),
                _ => Number::Int((dtype != DType::Bool || lane % 2 == 0).into()),
            });
        }
    }
}

#[test]
fn floats_with_ties_nans_and_infinities() {
    for dtype in [DType::F32, DType::F64] {
        for shape in SHAPES {
            let draw = |lane, at| unit(lane << 32 | at);
            let ordinary =
                |lane, at| (0.52 + draw(lane, at)) * if lane % 2 == 0 { 1.0 } else { -1.0 };
            check_all(dtype, shape, |lane, at| Number::Float(ordinary(lane, at)));
            for (specials, share) in [
                (&[NAN, -NAN][..], 0.1),
                (&[NAN], 0.97),
                (&[NAN], 1.0),
                (&[0.0, -0.0], 0.5),
                (&[INF], 0.1),
                (&[-INF, NAN], 1.0),
                (&[INF, -INF, NAN, 0.0], 0.03),
            ] {
                check_all(dtype, shape, |lane, at| {
                    let special = specials[splitmix64(at ^ lane) as usize % specials.len()];
                    Number::Float(if draw(lane + 999, at) < share {
                        special
                    } else {
                        ordinary(lane, at)
                    })
                });
            }
        }
    }
}

#[test]
fn blocks_of_the_largest_integers_do_not_wrap() {
    for (dtype, item) in [(DType::U16, 65_535), (DType::I16, 32_767), (DType::I32, -(1 << 31))] {
        check_integers(Sum, dtype, &vec![item; 70_001], Some(item * 70_001));
    }
}

#[test]
fn wide_and_tall_panels_of_bytes() {
    check_all(DType::I8, (2051, 9), |lane, at| {
        Number::Int(i128::from(splitmix64(lane << 32 | at)))
    });
    check_all(DType::U8, (33, 521), |_, _| Number::Int(255));
}

#[test]
fn norms_neither_overflow_nor_vanish() {
    for exponent in [-1070.0, -600.0, -403.0, -401.0, 0.0, 397.0, 399.0, 600.0, 1010.0] {
        let unit = f64::exp2(exponent);
        let items = [[3.0 * unit; 50], [0.0; 50], [-4.0 * unit; 50]].concat().repeat(8);
        check_floats(plain(Norm), &items, 100.0 * unit, 1e-15);
    }
    check_floats(
        plain(Norm),
        &[[1e-300; 600], [1e300; 600], [1.0; 600]].concat(),
        600f64.sqrt() * 1e300,
        1e-15,
    );
}

#[test]
fn narrow_sums_widen() {
    check_integers(Sum, DType::Bool, &[1, 1, 0], Some(2));
    check_integers(Sum, DType::U8, &[200, 200], Some(400));
}

#[test]
fn only_a_final_overflow_is_an_error() {
    let (min, max) = (i128::from(i64::MIN), i128::from(i64::MAX));
    check_integers(Sum, DType::I64, &[[max; 40], [-max; 40]].concat(), Some(0));
    check_integers(Sum, DType::I64, &[min, -1, 1], Some(min));
    check_integers(Sum, DType::I64, &[max, 1], None);
    check_integers(Sum, DType::I64, &[min, -1], None);
    check_integers(Sum, DType::U64, &[max, max, 1], Some(u64::MAX.into()));
    check_integers(Sum, DType::U64, &[max, max, 2], None);
    check_integers(Prod, DType::I64, &[min, -1, -1], Some(min));
    check_integers(Prod, DType::I64, &[min, -1], None);
    check_integers(Prod, DType::I64, &[max, max, max, 0, max, max], Some(0));
    check_integers(Prod, DType::U64, &[1 << 32, 1 << 31], Some(1 << 63));
    check_integers(Prod, DType::U64, &[1 << 32, 1 << 32, 1], None);
}

#[test]
fn long_sums_lose_nothing() {
    // A running sum is off by 2e-12 here.
    check_floats(plain(Sum), &vec![0.1; 100_000], 10_000.0, 1e-15);
}

#[test]
fn the_mean_of_twenty_million_f32_ones_is_one() {
    for isa in Isa::available() {
        assert_eq!(routes::mean_of_ones(isa, 20_000_000), [1.0; 2]);
    }
}

#[test]
fn products_survive_partial_overflow() {
    let naturals: Vec<_> = (0..1000).map(f64::from).collect();
    check_floats(plain(Prod), &naturals, 0.0, 0.0);
    check_floats(plain(Prod), &naturals[1..], INF, 0.0);
    check_floats(plain(Prod), &[2f64.powi(900), 2f64.powi(-900)].repeat(300), 1.0, 0.0);
    let least = f64::from_bits(1);
    check_floats(plain(Prod), &[least, 2f64.powi(1000), -3.0], -3.0 * 2f64.powi(-74), 0.0);
    check_floats(plain(Prod), &[f64::MIN_POSITIVE, f64::EPSILON], least, 0.0);
    check_floats(plain(Prod), &[least; 40], 0.0, 0.0);
}

#[test]
fn variances_do_not_cancel() {
    let (population, sample) = (Ddof::new(0.0), Ddof::new(1.0));
    check_floats(plain(Var(sample)), &[1e9 + 1.0, 1e9 + 2.0, 1e9 + 3.0], 1.0, 0.0);
    check_floats(skipping(Var(population)), &[NAN, NAN, 3.0, 2.0], 0.25, 0.0);
    for constant in [0.1, -1e9 / 3.0, 1e300] {
        check_floats(plain(Var(population)), &[constant; 3001], 0.0, 0.0);
        check_floats(skipping(Std(sample)), &[NAN, constant, constant].repeat(777), 0.0, 0.0);
    }

    let items: Vec<_> = (0..20_000).map(|at| 1e6 + 0.01 * unit(at)).collect();
    let offsets: Vec<_> = items.iter().map(|item| Number::Float(item - 1e6)).collect();
    let expected = reference(plain(Std(population)), DType::F64, &offsets).unwrap().to_f64();
    assert!((expected - 0.00289).abs() < 5e-5);
    check_floats(plain(Std(population)), &items, expected, 1e-7);
}

#[test]
fn variances_without_freedom_are_numpys() {
    let two = Var(Ddof::new(2.0));
    check_floats(plain(two), &[1.0, 2.0], INF, 0.0);
    check_floats(plain(two), &[1.0], NAN, 0.0);
    check_floats(skipping(two), &[1.0, 2.0], NAN, 0.0);
}
