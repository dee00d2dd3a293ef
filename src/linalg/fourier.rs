//! Discrete Fourier transforms along any axes, with NumPy's conventions.
//!
//! A transform over several axes is one along each in turn, and each picks its method when a
//! computation starts.

mod method;

use self::method::Planner;
use crate::array::dynamic::Built;
use crate::array::table::methods;
use crate::array::{Axes, DynArray, LazyArray};
use crate::kernel::linalg::fourier::{Kind, Transform};
use crate::types::{
    Complex, DType, Dims, Element, ErrorKind, IndexMap, Origin, Result, Strides, Tuple,
};

/// The axes of a Fourier transform, with its lengths and scaling. Any [`Axes`] convert to it.
///
/// ```
/// use ndtile::prelude::*;
/// use ndtile::{Fft, FftNorm};
///
/// let x = LazyArray::<f32>::ones([3, 5]);
/// let padded = x.rfft(Fft::along([0, 1]).lengths([4, 16]).norm(FftNorm::Ortho));
/// assert_eq!(padded.shape()?, [4, 9]);
/// assert_eq!(padded.compute()?[[0, 0]], Complex::new(15.0 / 8.0, 0.0));
/// # Ok::<(), ndtile::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Fft {
    axes: Axes,
    lengths: Option<Strides>,
    norm: FftNorm,
}

/// Which of a transform of `n` points and its inverse is scaled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FftNorm {
    /// The inverse is divided by `n`.
    #[default]
    Backward,
    /// Both are divided by the square root of `n`.
    Ortho,
    /// The forward transform is divided by `n`.
    Forward,
}

impl Fft {
    /// A transform over the whole of `axes`.
    pub fn along(axes: impl Into<Axes>) -> Self {
        Self { axes: axes.into(), lengths: None, norm: FftNorm::default() }
    }

    /// The number of points along each of the axes, or -1 for as many as the input has. The input
    /// is cut, or padded with zeros, to suit.
    pub fn lengths(self, lengths: impl AsRef<[isize]>) -> Self {
        Self { lengths: Some(lengths.as_ref().into()), ..self }
    }

    /// Sets the scaling.
    pub fn norm(self, norm: FftNorm) -> Self {
        Self { norm, ..self }
    }

    /// The transform along each axis, in the order in which they run.
    fn steps(&self, kind: Kind, x: &Built, at: Origin) -> Result<Vec<(usize, Transform)>> {
        let axes = self.axes.list(x.rank(), x.dimensions(), at)?;
        if let Some(lengths) = self.lengths.as_ref().filter(|it| it.len() != axes.len()) {
            let cause = format!("lengths {} do not suit axes {}", Tuple(lengths), Tuple(&axes));
            return Err(at.error(ErrorKind::Shape, cause));
        }
        if axes.is_empty() && kind != kind.complex() {
            return Err(at.error(ErrorKind::Shape, "needs at least one axis"));
        }
        let step = |(number, &axis): (usize, &usize)| {
            let kind = if number + 1 == axes.len() { kind } else { kind.complex() };
            let own = x.node.shape[axis] as isize;
            let len = match self.lengths.as_ref().map(|lengths| lengths[number]) {
                None if kind == Kind::RealInverse => 2 * (own - 1),
                None | Some(-1) => own,
                Some(len) => len,
            };
            if len < 1 {
                let cause = format!("needs at least 1 point along axis {axis}, not {len}");
                return Err(at.error(ErrorKind::Shape, cause));
            }
            let scale = match (self.norm, kind.is_inverse()) {
                (FftNorm::Ortho, _) => 1.0 / (len as f64).sqrt(),
                (FftNorm::Backward, true) | (FftNorm::Forward, false) => 1.0 / len as f64,
                _ => 1.0,
            };
            Ok((axis, Transform { kind, len: len as usize, scale }))
        };
        let mut steps: Vec<_> = axes.iter().enumerate().map(step).collect::<Result<_>>()?;
        if kind != Kind::RealInverse {
            steps.reverse();
        }
        Ok(steps)
    }
}

impl<A: Into<Axes>> From<A> for Fft {
    fn from(axes: A) -> Self {
        Self::along(axes)
    }
}

/// The float in which a `T` is transformed: `f32` for single precision, and otherwise `f64`.
type Part<T> = <<T as Element>::Float as Element>::Real;

methods! { |x, at| for LazyArray -> LazyArray: {
    /// The discrete Fourier transform over one or more axes, of any length and chunking. A lane may
    /// be larger than memory. The axes keep their names and lose their coordinates.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let x = LazyArray::<f64>::random([6, 7], 1);
    /// let spectrum = x.fft([0, 1]);
    /// assert!((spectrum.compute()?[[0, 0]].re - x.sum().compute()?).abs() < 1e-12);
    /// assert!((spectrum.ifft([0, 1]).real() - &x).abs().max().compute()? < 1e-12);
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    #[doc(alias = "fft2", alias = "fftn")]
    fn fft<Element>(over: impl Into<Fft>) -> Complex<Part<T>> {
        x.fourier(Kind::Forward, over.into(), at)
    }
    /// The inverse of [`fft`](Self::fft).
    #[doc(alias = "ifft2", alias = "ifftn")]
    fn ifft<Element>(over: impl Into<Fft>) -> Complex<Part<T>> {
        x.fourier(Kind::Inverse, over.into(), at)
    }
    /// The [`fft`](Self::fft) of a real array, with only the first `n / 2 + 1` frequencies along
    /// the last of the axes. The others are their conjugates.
    #[doc(alias = "rfft2", alias = "rfftn")]
    fn rfft<Element>(over: impl Into<Fft>) -> Complex<Part<T>> {
        x.fourier(Kind::RealForward, over.into(), at)
    }
    /// The inverse of [`rfft`](Self::rfft). From `m` frequencies along the last of the axes it gives
    /// `2 * (m - 1)` points, so an odd number needs [`Fft::lengths`]. Imaginary parts that the
    /// transform of a real array cannot have are ignored.
    #[doc(alias = "irfft2", alias = "irfftn")]
    fn irfft<Element>(over: impl Into<Fft>) -> Part<T> {
        x.fourier(Kind::RealInverse, over.into(), at)
    }
    /// Moves frequency zero to the middle of `axes`. Their coordinates move with it.
    fn fftshift<Element>(axes: impl Into<Axes>) -> T { x.rolled_by_half(1, axes.into(), at) }
    /// The inverse of [`fftshift`](Self::fftshift).
    fn ifftshift<Element>(axes: impl Into<Axes>) -> T { x.rolled_by_half(-1, axes.into(), at) }
}}

impl DynArray {
    /// The frequency of each element of an [`fft`](Self::fft) of `n` samples that are `spacing`
    /// apart, in cycles for each unit of that: zero, the positive ones, then the negative ones.
    #[track_caller]
    pub fn fftfreq(n: usize, spacing: f64) -> Self {
        let index = Self::arange(0, n, 1, DType::I64);
        let cycles = index.less(n.div_ceil(2)).if_else(&index, &index - n);
        cycles.frequencies(n, spacing, Origin::here("fftfreq"))
    }

    /// [`fftfreq`](Self::fftfreq) for an [`rfft`](Self::rfft), which has no negative ones.
    #[track_caller]
    pub fn rfftfreq(n: usize, spacing: f64) -> Self {
        Self::arange(0, n / 2 + 1, 1, DType::I64).frequencies(n, spacing, Origin::here("rfftfreq"))
    }

    fn frequencies(&self, n: usize, spacing: f64, at: Origin) -> Self {
        let span = n as f64 * spacing;
        if n == 0 || span == 0.0 {
            let cause = format!("{n} samples that are {spacing} apart have no frequencies");
            return Self::of_node(Err(at.error(ErrorKind::Value, cause)));
        }
        self * (1.0 / span)
    }

    fn rolled_by_half(&self, sign: isize, axes: Axes, at: Origin) -> Self {
        self.later(move |x| {
            let roll = |rolled: Self, axis: usize| {
                rolled.roll_with_coordinates(sign * (x.node.shape[axis] / 2) as isize, axis)
            };
            x.axes(&axes, at)?.iter().fold(Self::new(Ok(x.clone())), roll).into_built()
        })
    }

    fn fourier(&self, kind: Kind, over: Fft, at: Origin) -> Self {
        self.later(move |x| {
            if kind == Kind::RealForward {
                x.node.dtype.real_only(at)?;
            }
            let steps = over.steps(kind, x, at)?;
            let mut values = Self::of_node(Ok(x.node.clone()));
            for &(axis, transform) in &steps {
                values = values.transformed(axis, transform, at)?;
            }
            let dtype = kind.output_dtype(x.node.dtype);
            let node = values.astype(dtype).node()?;
            let axes = steps.iter().map(|&(axis, _)| axis).collect();
            let labels = x.own_labels().map(|it| it.without_coordinates(axes).after_arithmetic());
            let grid = x.grid.view(&IndexMap::identity(&node.shape), &node.shape);
            Ok(Built::new(node, grid).labelled(labels))
        })
    }

    fn transformed(&self, axis: usize, transform: Transform, at: Origin) -> Result<Self> {
        let (mut shape, dtype) =
            (Dims::from(self.shape()?), transform.kind.output_dtype(self.dtype()?));
        let given = std::mem::replace(&mut shape[axis], transform.output_len());
        Ok(Self::deferred(&[self], dtype, &shape.clone(), at, move |inputs, room| {
            if given == 0 {
                return Ok(Self::zeros(&shape[..], dtype));
            }
            let last = shape.len() - 1;
            let order = Vec::from_iter((0..=last).filter(|&other| other != axis).chain([axis]));
            let lanes =
                Planner::new(room, at).transform(&inputs[0].permuted_axes(order), transform)?;
            Ok(lanes.permuted_axes(Vec::from_iter((0..axis).chain([last]).chain(axis..last))))
        }))
    }
}

impl LazyArray<f64> {
    /// See [`DynArray::fftfreq`].
    #[track_caller]
    pub fn fftfreq(n: usize, spacing: f64) -> Self {
        DynArray::fftfreq(n, spacing).cast()
    }

    /// See [`DynArray::rfftfreq`].
    #[track_caller]
    pub fn rfftfreq(n: usize, spacing: f64) -> Self {
        DynArray::rfftfreq(n, spacing).cast()
    }
}
