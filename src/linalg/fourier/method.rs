//! The three methods for a transform along the last axis.
//!
//! Lanes that fit are one kernel. A longer one is folded into a matrix, and transformed down its
//! columns and then along its rows: the four-step method. A length with a prime factor that does not
//! fit becomes a convolution of a length that has none: Bluestein's method.

use std::ops::Range;

use crate::array::primitive::Room;
use crate::array::{DynArray, LazyArray};
use crate::kernel::block::{Apply, Need};
use crate::kernel::linalg::fourier::roots::root;
use crate::kernel::linalg::fourier::{Kind, Lanes, Transform};
use crate::types::{Boundary, Complex, DType, Dims, Origin, Result, check_shape};

/// Under a limit that leaves less, the planner decides whether the work fits.
const LEAST_LANE_BYTES: usize = 64 << 10;
/// No lane that fits is longer, at any limit. It bounds the searches for factors.
const MOST_LANE_LEN: usize = 1 << 21;
/// Shorter real lanes are faster as complex ones, which rustfft takes many at a time.
const LEAST_REAL_LEN: usize = 64;

pub(super) struct Planner {
    /// The most that a lane may take with its result, scratch and plan.
    lane_bytes: usize,
    at: Origin,
}

impl Planner {
    pub(super) fn new(room: Room, at: Origin) -> Self {
        Self { lane_bytes: room.block_bytes().max(LEAST_LANE_BYTES), at }
    }

    /// `x` is not empty.
    pub(super) fn transform(&self, x: &DynArray, transform: Transform) -> Result<DynArray> {
        let Transform { kind, len, .. } = transform;
        let x = &cut(x, 0..lane_len(x)?.min(transform.input_len()))?;
        let lanes = kernel(x.dtype()?, transform);
        if lanes.fits(self.lane_bytes) {
            return self.apply(x, lanes);
        }
        check_shape(&[len])?;
        let x = &x.astype(lanes.dtype);
        match (self.column_len(len, lanes.dtype), kind) {
            (Some(height), Kind::RealInverse) => {
                self.four_steps(&whole_spectrum(x, len)?, transform, height)
            }
            (Some(height), _) => self.four_steps(&padded(x, len)?, transform, height),
            (None, Kind::RealInverse) => {
                Ok(self.bluestein(&whole_spectrum(x, len)?, transform)?.real())
            }
            (None, _) => self.bluestein(x, transform),
        }
    }

    fn apply(&self, x: &DynArray, lanes: Lanes) -> Result<DynArray> {
        let (mut shape, last) = (x.shape()?.to_vec(), x.ndim()? - 1);
        shape[last] = lanes.transform.output_len();
        let apply = Apply {
            kernel: Box::new(lanes),
            inputs: vec![(0..last).map(Need::same).chain([Need::Whole]).collect()],
            whole: [last].into_iter().collect(),
        };
        let dtype = lanes.transform.kind.output_dtype(lanes.dtype);
        Ok(DynArray::from_apply(apply, &[&x.astype(lanes.dtype)], dtype, &shape, self.at))
    }

    /// The largest factor of `len` up to its square root that fits, if all its prime factors do.
    fn column_len(&self, len: usize, dtype: DType) -> Option<usize> {
        let fits = |len: usize| {
            let lanes = kernel(dtype, Transform { kind: Kind::Forward, len, scale: 1.0 });
            Lanes { part_of: Some(len), ..lanes }.fits(self.lane_bytes)
        };
        let (mut rest, mut factor) = (len, 2);
        while factor <= MOST_LANE_LEN && factor * factor <= rest {
            match rest.is_multiple_of(factor) {
                true => rest /= factor,
                false => factor += 1,
            }
        }
        let factors = (2..=len.isqrt().min(MOST_LANE_LEN)).filter(|&it| len.is_multiple_of(it));
        fits(rest).then(|| factors.rev().find(|&it| fits(it))).flatten()
    }

    /// The lanes of `x` have all the points of the transform, and `height` divides their number.
    fn four_steps(&self, x: &DynArray, transform: Transform, height: usize) -> Result<DynArray> {
        let Transform { kind, len, scale } = transform;
        let width = len / height;
        let outer = &x.shape()?[..x.ndim()? - 1];
        let shaped = |last: &[usize]| Dims::from([outer, last].concat());
        // Real numbers need only half of the matrix between the steps. The rest is its conjugate.
        let mut matrix = x.reshaped_in_parts(shaped(&[height, width]), self.at)?;
        let (down, along) = match kind {
            Kind::RealInverse => {
                matrix = cut(&matrix, 0..width / 2 + 1)?;
                (Kind::Inverse, kind)
            }
            _ => (kind, kind.complex()),
        };
        let first = kernel(x.dtype()?, Transform { kind: down, len: height, scale });
        let columns = self.apply(&turned(&matrix), Lanes { part_of: Some(len), ..first })?;
        let second = Transform { kind: along, len: width, scale: 1.0 };
        let mut rows = self.transform(&turned(&columns), second)?;
        if kind == Kind::RealForward && height > 2 {
            let mirrored = cut(&turned(&rows), 1..height.div_ceil(2))?.flip([-2, -1]).conj();
            rows = DynArray::concatenate([rows, turned(&mirrored)], -2);
        }
        let kept = transform.output_len().div_ceil(height);
        let lanes = turned(&cut(&rows, 0..kept)?);
        cut(&lanes.reshaped_in_parts(shaped(&[kept * height]), self.at)?, 0..transform.output_len())
    }

    /// Since `2jk = j² + k² - (k - j)²`, the transform is a convolution between two products with a
    /// chirp. The result is complex.
    fn bluestein(&self, x: &DynArray, transform: Transform) -> Result<DynArray> {
        let Transform { kind, len, scale } = transform;
        let (given, wanted) = (lane_len(x)?, transform.output_len());
        let dtype = kind.complex().output_dtype(x.dtype()?);
        let span = smooth_len(given + wanted - 1);
        check_shape(&[span])?;
        let chirp = move |index: usize| {
            let power = (index as u128).pow(2) % (2 * len as u128);
            root(power as usize, 2 * len, kind.is_inverse())
        };
        let table = |len: usize, element: Box<dyn Fn(usize) -> Complex<f64> + Send + Sync>| {
            DynArray::from(LazyArray::from_fn([len], move |index| element(index[0]))).astype(dtype)
        };
        let filter = move |index: usize| match index {
            _ if index < wanted => chirp(index).conj(),
            _ if span - index < given => chirp(span - index).conj(),
            _ => Complex::ZERO,
        };
        let forward = Transform { kind: Kind::Forward, len: span, scale: 1.0 };
        let signal = self.transform(&(x * table(given, Box::new(chirp))), forward)?;
        let response = Transform { scale: 1.0 / span as f64, ..forward };
        let response = self.transform(&table(span, Box::new(filter)), response)?;
        let inverse = Transform { kind: Kind::Inverse, len: span, scale };
        let convolved = self.transform(&(signal * response), inverse)?;
        Ok(cut(&convolved, 0..wanted)? * table(wanted, Box::new(chirp)))
    }
}

/// The kernel for an input of `dtype`, which may first have to be converted to the kernel's own.
fn kernel(dtype: DType, transform: Transform) -> Lanes {
    let Transform { kind, len, .. } = transform;
    let complex = kind.complex().output_dtype(dtype);
    let stays_real = match kind {
        Kind::RealForward => true,
        Kind::RealInverse => false,
        _ => !dtype.is_complex() && len >= LEAST_REAL_LEN && len.is_multiple_of(2),
    };
    Lanes { transform, dtype: if stays_real { complex.part() } else { complex }, part_of: None }
}

/// A length from `least` to a quarter more, with no prime factor over 7.
fn smooth_len(least: usize) -> usize {
    least.next_multiple_of(1 << least.ilog2().saturating_sub(2))
}

fn lane_len(x: &DynArray) -> Result<usize> {
    Ok(x.shape()?[x.ndim()? - 1])
}

fn cut(x: &DynArray, range: Range<usize>) -> Result<DynArray> {
    x.ending_with(&[range.into()])
}

fn turned(x: &DynArray) -> DynArray {
    x.swap_axes(-2, -1)
}

fn padded(x: &DynArray, len: usize) -> Result<DynArray> {
    let mut widths = vec![(0, 0); x.ndim()? - 1];
    widths.push((0, len - lane_len(x)?));
    Ok(x.pad(widths, Boundary::constant(0)))
}

/// All `len` frequencies of a real signal, from up to the first `len / 2 + 1`.
fn whole_spectrum(x: &DynArray, len: usize) -> Result<DynArray> {
    let (x, dtype, middle) = (padded(x, len / 2 + 1)?, x.dtype()?, len.div_ceil(2));
    let real = |range| cut(&x, range).map(|it| it.real().astype(dtype));
    let positive = cut(&x, 1..middle)?;
    let negative = positive.flip(-1).conj();
    Ok(DynArray::concatenate([real(0..1)?, positive, real(middle..len / 2 + 1)?, negative], -1))
}
