//! Fourier transforms against their defining sums, at any chunking, limit and thread count.

use std::f64::consts::TAU;

use ndarray::ArrayD;
use ndtile::prelude::*;
use ndtile::{ErrorKind, Fft, FftNorm};

use crate::fixtures::runtime;
#[cfg(feature = "zarr")]
use crate::fixtures::stored;
use crate::oracle::draw::Draw;

type Z = Complex<f64>;

fn noise(shape: &[usize], seed: u64) -> LazyArray<Z> {
    LazyArray::<f64>::normal(shape, seed).with_imag(LazyArray::normal(shape, !seed))
}

/// Element `k` of the transform of `lane`, cut or padded to `n`.
fn term(lane: impl IntoIterator<Item = Z>, k: usize, n: usize, sign: f64) -> Z {
    let turn = |j: usize| Z::cis(sign * TAU * (j * k % n) as f64 / n as f64);
    lane.into_iter().take(n).enumerate().map(|(j, z)| z * turn(j)).sum()
}

/// The same of the spectrum that starts with `half` and is that of a real signal.
fn real_term(half: impl IntoIterator<Item = Z>, k: usize, n: usize) -> Z {
    let weighted = half.into_iter().take(n / 2 + 1).enumerate();
    let weighted = weighted.map(|(j, z)| if j == 0 || 2 * j == n { z.re.into() } else { 2.0 * z });
    term(weighted, k, n, 1.0).re.into()
}

/// Checks each kind of transform of `x` at some frequencies, among them both ends and the middle.
fn check(x: &LazyArray<Z>, axis: usize, n: usize, runtime: &Runtime, draw: &mut Draw) {
    let over = || Fft::along(axis).lengths([n as isize]).norm(FftNorm::Ortho);
    let lazy = [x.fft(over()), x.ifft(over()), x.real().rfft(over()), x.irfft(over()).cast()];
    let values: ArrayD<Z> = x.compute().unwrap();
    for (kind, lazy) in lazy.into_iter().enumerate() {
        let (result, len) =
            (lazy.compute_on(runtime).unwrap(), if kind == 2 { n / 2 + 1 } else { n });
        assert_eq!(result.shape()[axis], len);
        for (result, lane) in result.lanes(Axis(axis)).into_iter().zip(values.lanes(Axis(axis))) {
            for k in [0, len / 2, len - 1, draw.below(len), draw.below(len), draw.below(len)] {
                let lane = lane.iter().copied();
                let sum = match kind {
                    0 => term(lane, k, n, -1.0),
                    1 => term(lane, k, n, 1.0),
                    2 => term(lane.map(|z| z.re.into()), k, n, -1.0),
                    _ => real_term(lane, k, n),
                };
                let error = (result[k] - sum / (n as f64).sqrt()).norm();
                assert!(error < 1e-12, "kind {kind}, {k} of {n}, axis {axis} of {x}: {error}");
            }
        }
    }
}

#[test]
fn short_lanes_agree_with_the_sums() {
    for seed in 0..24 {
        let draw = &mut Draw(seed);
        let shape = [draw.tiny_shape(), vec![1 + draw.below(70)]].concat();
        let axis = draw.below(shape.len());
        let n = if draw.one_in(2) { shape[axis].max(1) } else { 1 + draw.below(90) };
        let x = LazyArray::from_ndarray(draw.layout(noise(&shape, seed).compute().unwrap()));
        check(&x, axis, n, &runtime(1 + draw.below(3), "64MiB"), draw);
    }
}

#[cfg(feature = "zarr")]
#[test]
fn long_lanes_agree_with_the_sums() {
    // Even, odd, a square, a prime, twice a prime, and small factors times a prime.
    for (seed, n) in (0..).zip([4096, 3003, 47 * 47, 2003, 2 * 1009, 2 * 307, 6 * 211]) {
        let (draw, folder) = (&mut Draw(seed), tempfile::tempdir().unwrap());
        let (mut shape, axis) = (vec![1 + draw.below(3); 2], draw.below(2));
        shape[axis] = draw.pick(&[n, n, n / 3, n + 5]);
        let x = stored(noise(&shape, seed), &draw.chunk(&shape, 700), &folder);
        check(&x, axis, n, &runtime(1 + draw.below(3), "1MiB"), draw);
    }
}

#[test]
fn a_lane_larger_than_the_limit_has_its_tone() {
    // No two factors of this length both fit, so the rows are split again.
    let (n, tone) = (41 * 43 * 47, 12_345);
    let x = LazyArray::from_fn([n], move |j| Z::cis(TAU * (j[0] * tone % n) as f64 / n as f64));
    let peak = LazyArray::<i64>::arange(0, n as i64, 1).equal(tone as i64).cast::<Z>();
    let error = (x.fft(Fft::along(0).norm(FftNorm::Forward)) - peak).abs().max();
    let runtime = runtime(2, "1MiB");
    assert!(error.compute_on(&runtime).unwrap() < 1e-14);
    assert!(runtime.take_stats().peak_bytes <= 1 << 20);
}

#[test]
fn threads_do_not_change_the_bits() {
    let spectrum = LazyArray::<f32>::normal([3, 6000], 1).rfft([0, 1]);
    let [one, three] =
        [1, 3].map(|threads| spectrum.compute_on(&runtime(threads, "2MiB")).unwrap());
    assert_eq!(one, three);
}

#[cfg(feature = "zarr")]
#[test]
fn each_chunk_is_read_once() {
    let (folder, runtime) = (tempfile::tempdir().unwrap(), runtime(2, "4MiB"));
    let x = stored(noise(&[256, 512], 1), &[4, 512], &folder);
    for lazy in [x.fft(0), x.fft(1), x.fft([0, 1]), x.ravel().fft(0)] {
        runtime.take_stats();
        lazy.abs().max().compute_on(&runtime).unwrap();
        assert_eq!(runtime.take_stats().chunks_read, 64);
    }
}

#[test]
fn names_stay_and_coordinates_follow_a_shift() {
    let x = DynArray::ones([4, 2], DType::F64).with_dimensions(["time", "site"]);
    let x = x.with_coordinate("time", DynArray::arange(0, 4, 1, DType::I64));
    let spectrum = x.with_coordinate("site", DynArray::arange(0, 2, 1, DType::I64)).fft("time");
    assert_eq!(spectrum.dimensions(), ["time", "site"]);
    assert_eq!(spectrum.coordinate_names(), ["site"]);
    let centred = spectrum.with_coordinate("time", DynArray::fftfreq(4, 0.5)).fftshift("time");
    let frequencies = centred.coordinate("time").cast::<f64>().compute().unwrap();
    assert_eq!(Vec::from_iter(frequencies), [-1.0, -0.5, 0.0, 0.5]);
    assert_eq!(centred.cast::<Z>().compute().unwrap()[[2, 0]], Z::from(4.0));
}

#[test]
fn a_pending_length_is_taken_once_it_is_known() {
    let x = LazyArray::<i32>::arange(0, 9, 1);
    let spectrum = x.extract(x.less(2)).fft(0).compute().unwrap();
    assert_eq!(Vec::from_iter(spectrum), [Z::from(1.0), Z::from(-1.0)]);
}

#[test]
fn bad_arguments_are_errors() {
    let x = DynArray::ones([1, 4], DType::F64);
    let kind = |array: DynArray| array.sum().compute().unwrap_err().kind();
    let with = |lengths: &[isize]| Fft::along(1).lengths(lengths);
    for lengths in [&[0][..], &[-2], &[2, 2], &[isize::MAX]] {
        assert_eq!(kind(x.fft(with(lengths))), ErrorKind::Shape);
    }
    assert_eq!(kind(x.irfft(0)), ErrorKind::Shape);
    assert_eq!(kind(x.fft([1, 1])), ErrorKind::Shape);
    assert_eq!(kind(x.sum().rfft(..)), ErrorKind::Shape);
    assert_eq!(kind(x.fft(1).rfft(1)), ErrorKind::DType);
    assert_eq!(kind(DynArray::fftfreq(0, 1.0)), ErrorKind::Value);
    assert_eq!(kind(DynArray::rfftfreq(4, 0.0)), ErrorKind::Value);
}
