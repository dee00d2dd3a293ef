//! Generated values against `rand_philox`, and the moments of the distributions.

use rand_philox::philox4x32_10;

use super::Generator;
use crate::kernel::reducer::Steps;
use crate::kernel::simd::Isa;
use crate::types::{DType, Number, Value};

const SEED: u64 = 0x0123_4567_89ab_cdef;

fn generate(generator: Generator, isa: Isa, first: usize, stride: isize, n: usize) -> Vec<Number> {
    let (dtype, mut words) = (generator.dtype(), vec![0u64; n]);
    let bytes = &mut bytemuck::cast_slice_mut(&mut words)[..n * dtype.size()];
    generator.fill(isa, Steps { first: first as isize, row: 0, col: stride }, bytes.len(), bytes);
    bytes.chunks(dtype.size()).map(|item| Value::from_bytes(dtype, item).number()).collect()
}

fn words(block: usize) -> [u32; 4] {
    philox4x32_10([block as u32, (block >> 32) as u32, 0, 0], [SEED as u32, (SEED >> 32) as u32])
}

/// The 64 bits at `position`, when a block serves two positions.
fn bits(position: usize) -> u64 {
    let pair = &words(position / 2)[position % 2 * 2..];
    u64::from(pair[0]) << 32 | u64::from(pair[1])
}

fn fraction(position: usize) -> f64 {
    (bits(position) >> 11) as f64 / (1u64 << 53) as f64
}

/// Compares runs of many starts, strides and lengths with what each position should hold.
fn check(generator: Generator, tolerance: f64, expected: impl Fn(usize) -> Number) {
    let starts = [5000, 5001, 5002, 5003, (1 << 33) - 7, 1 << 62];
    let runs = starts.into_iter().flat_map(|first| [1, -1, 0, 2, -3].map(|stride| (first, stride)));
    for (first, stride) in runs.chain([(0, 1), (998, -1), (3, 1 << 50), (1 << 62, -(1 << 45) - 1)])
    {
        for (isa, n) in
            Isa::available().into_iter().flat_map(|isa| [0, 1, 2, 7, 999].map(|n| (isa, n)))
        {
            for (index, actual) in
                generate(generator, isa, first, stride, n).into_iter().enumerate()
            {
                let expected = expected(first.wrapping_add_signed(stride * index as isize));
                assert!(
                    actual == expected || (actual.to_f64() - expected.to_f64()).abs() < tolerance,
                    "{generator:?}, {isa:?}, {first} + {stride} * {index}: {actual}, not {expected}"
                );
            }
        }
    }
}

#[test]
fn positions() {
    check(Generator::Position, 0.0, |position| Number::Int(position as i128));
}

#[test]
fn uniforms_are_the_top_bits_of_philox() {
    let uniform = |dtype| Generator::Uniform { seed: SEED, dtype };
    check(uniform(DType::F64), 0.0, |position| Number::Float(fraction(position)));
    check(uniform(DType::F32), 0.0, |position| {
        Number::Float(f64::from(words(position / 4)[position % 4] >> 8) / f64::from(1 << 24))
    });
}

#[test]
fn normals_are_box_muller_pairs() {
    for (dtype, tolerance) in [(DType::F64, 1e-14), (DType::F32, 3e-7)] {
        check(Generator::Normal { seed: SEED, dtype }, tolerance, |position| {
            let radius = (-2.0 * (1.0 - fraction(position & !1)).ln()).sqrt();
            let angle = std::f64::consts::TAU * fraction(position | 1);
            Number::Float(radius * if position % 2 == 0 { angle.cos() } else { angle.sin() })
        });
    }
}

#[test]
fn narrow_ranges_scale_64_bits() {
    use DType::*;
    let ranges =
        [(Bool, 0, 1), (I8, -128, 255), (U16, 7, 0), (I32, -9, 99), (I64, -5, u32::MAX.into())];
    for (dtype, low, last) in ranges {
        let generator =
            Generator::Integers { seed: SEED, low: Value::new(Number::Int(low), dtype), last };
        check(generator, 0.5, |position| {
            Number::Int(low + ((i128::from(bits(position)) * (i128::from(last) + 1)) >> 64))
        });
    }
}

#[test]
fn wide_ranges_scale_128_bits() {
    let full = Generator::Integers { seed: SEED, low: Value::of(i64::MIN), last: u64::MAX };
    check(full, 0.0, |position| Number::Int(i128::from(i64::MIN) + i128::from(bits(2 * position))));
    // For a range of 3 * 2^62, the product with 128 bits is 3 * bits / 2^66.
    let most = Generator::Integers { seed: SEED, low: Value::of(0u64), last: (3 << 62) - 1 };
    check(most, 0.0, |position| {
        let all = u128::from(bits(2 * position)) << 64 | u128::from(bits(2 * position + 1));
        Number::Int((((all >> 2) * 3) >> 64) as i128)
    });
}

#[test]
fn normals_repeat_exactly_at_any_chunking() {
    let normal = Generator::Normal { seed: SEED, dtype: DType::F64 };
    for isa in Isa::available() {
        let whole = generate(normal, isa, 0, 1, 200);
        assert_eq!(generate(normal, isa, 0, 1, 20), whole[..20]);
        let pieces = (0..200).step_by(5).flat_map(|first| generate(normal, isa, first, 1, 5));
        assert_eq!(pieces.collect::<Vec<_>>(), whole);
        assert_eq!(generate(normal, isa, 3, 100, 2), [whole[3], whole[103]]);
    }
}

#[test]
fn moments_are_within_five_standard_errors() {
    const N: usize = 200_000;
    let uniform: [f64; 8] = std::array::from_fn(|power| 1.0 / (power + 2) as f64);
    let normal = [0.0, 1.0, 0.0, 3.0, 0.0, 15.0, 0.0, 105.0];
    let die = std::array::from_fn(|power| {
        (1..=6).map(|face| f64::from(face).powi(power as i32 + 1)).sum::<f64>() / 6.0
    });
    for (generator, moments) in [
        (Generator::Uniform { seed: 1, dtype: DType::F64 }, uniform),
        (Generator::Uniform { seed: 2, dtype: DType::F32 }, uniform),
        (Generator::Normal { seed: 3, dtype: DType::F64 }, normal),
        (Generator::Normal { seed: 4, dtype: DType::F32 }, normal),
        (Generator::Integers { seed: 5, low: Value::of(1u8), last: 5 }, die),
    ] {
        let samples = generate(generator, Isa::best(), 0, 1, N);
        for power in 1..=4 {
            let sum: f64 = samples.iter().map(|sample| sample.to_f64().powi(power as i32)).sum();
            let expected = moments[power - 1];
            let error = ((moments[2 * power - 1] - expected * expected) / N as f64).sqrt();
            assert!((sum / N as f64 - expected).abs() < 5.0 * error, "{generator:?}, {power}");
        }
    }
}
