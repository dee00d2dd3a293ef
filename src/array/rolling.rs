//! Reductions of a window that moves along an axis.

use std::marker::PhantomData;

use super::dynamic::Built;
use super::statistic::{Rank, Statistic, statistics};
use super::{AxisId, DynArray, LazyArray};
use crate::kernel::block::{Apply, Need};
use crate::kernel::reduction::{ReduceKind, Reduction};
use crate::kernel::rolling::Rolling;
use crate::types::{AxisSet, Boundary, Element, ErrorKind, Origin, Result};

/// The windows of an array, from [`rolling`](DynArray::rolling). A reduction gives floats in the
/// array's shape, with NaN where a window has too few numbers.
#[derive(Clone, Debug)]
#[must_use]
pub struct RollingArray<A = DynArray> {
    x: DynArray,
    window: Window,
    face: PhantomData<A>,
}

#[derive(Clone, Debug)]
struct Window {
    axis: AxisId,
    len: usize,
    is_centred: bool,
    min_periods: usize,
}

impl DynArray {
    /// The `window` elements along `axis` that end at each one.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let x = LazyArray::<f64>::arange(0.0, 4.0, 1.0);
    /// let smooth = x.rolling(0, 3).center(true).min_periods(1).mean();
    /// assert_eq!(smooth.compute()?.as_slice(), Some(&[0.5, 1.0, 2.0, 2.5][..]));
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    pub fn rolling(&self, axis: impl Into<AxisId>, window: usize) -> RollingArray {
        RollingArray::new(self, axis.into(), window)
    }
}

impl<T: Element> LazyArray<T> {
    /// The `window` elements along `axis` that end at each one. See [`DynArray::rolling`].
    pub fn rolling(&self, axis: impl Into<AxisId>, window: usize) -> RollingArray<Self> {
        RollingArray::new(&self.0, axis.into(), window)
    }
}

statistics!(RollingArray: T::Float, T::Float, f64);

impl<A> RollingArray<A> {
    fn new(x: &DynArray, axis: AxisId, len: usize) -> Self {
        let window = Window { axis, len, is_centred: false, min_periods: len };
        Self { x: x.clone(), window, face: PhantomData }
    }

    /// Whether each element is in the middle of its window. An even one has more before it.
    pub fn center(mut self, center: bool) -> Self {
        self.window.is_centred = center;
        self
    }

    /// The fewest elements, not counting NaN, that give a result. By default it is the whole window.
    pub fn min_periods(mut self, min_periods: usize) -> Self {
        self.window.min_periods = min_periods;
        self
    }

    pub(crate) fn statistic(&self, statistic: Statistic, at: Origin) -> DynArray {
        let window = self.window.clone();
        self.x.later(move |x| {
            let axis = x.axis(&window.axis, at)?;
            let (values, reduction) = match statistic {
                Statistic::Reduce(reduction) if reduction.kind != ReduceKind::Prod => {
                    (x.bare().as_real_floats(at), reduction)
                }
                Statistic::Count => {
                    let ones = x.bare().is_nan().if_else(f64::NAN, 1.0);
                    (ones, Reduction { kind: ReduceKind::Sum, skip_nan: true })
                }
                Statistic::Rank(rank) => (
                    x.bare().as_real_floats(at),
                    Reduction { kind: ReduceKind::Max, skip_nan: rank.skip_nan },
                ),
                _ => {
                    return Err(at.error(ErrorKind::Value, "a moving window has no such reduction"));
                }
            };
            let mut result = window.reduce(&values, axis, reduction, at)?;
            if let Statistic::Rank(rank) = statistic {
                // A rank is NaN where the maximum is.
                result = result.is_nan().if_else(f64::NAN, window.ranked(&values, axis, rank, at)?);
            }
            Ok(Built::new(result.node()?, x.grid.clone())
                .labelled(x.own_labels().map(|it| statistic.relabel(it))))
        })
    }
}

impl Window {
    /// How many elements it takes before and after each one, along an axis of `len`.
    fn reaches(&self, len: usize) -> [usize; 2] {
        let after = if self.is_centred { (self.len - 1) / 2 } else { 0 };
        [self.len - 1 - after, after].map(|reach| reach.min(len.saturating_sub(1)))
    }

    /// The rank among the numbers of each window that has enough.
    fn ranked(&self, x: &DynArray, axis: usize, rank: Rank, at: Origin) -> Result<DynArray> {
        let len = x.shape()?[axis];
        let [before, after] = self.reaches(len);
        // The filter is far faster, and agrees on whole windows with a middle element.
        let is_plain = self.len % 2 == 1 && self.min_periods == self.len && self.len <= len;
        if is_plain && rank.quantile.is_none() {
            let mut size = vec![1; x.ndim()?];
            size[axis] = self.len;
            let lag = (self.len / 2 - after) as isize;
            return Ok(x.median_filter(size, Boundary::Edge).shift(lag, axis, f64::NAN));
        }
        x.ranked_in_windows(axis, [before, after], rank, at)
    }

    fn reduce(
        &self,
        x: &DynArray,
        axis: usize,
        reduction: Reduction,
        at: Origin,
    ) -> Result<DynArray> {
        let Self { len: window, min_periods, .. } = *self;
        if !(1..=window).contains(&min_periods) {
            let cause = format!(
                "min_periods is {min_periods}, and must be from 1 to the window of {window}"
            );
            return Err(at.error(
                ErrorKind::Value,
                if window == 0 { "the window is empty".into() } else { cause },
            ));
        }
        let (shape, dtype) = (x.shape()?, x.dtype()?);
        let (len, [before, after]) = (shape[axis], self.reaches(shape[axis]));
        let mut needs = Vec::from_iter((0..shape.len()).map(Need::same));
        needs[axis] = Need::Near { axis, step: 1, before, after };
        let kernel = Box::new(Rolling { reduction, dtype, axis, len, before, after, min_periods });
        let apply = Apply { kernel, inputs: vec![needs], whole: AxisSet::default() };
        Ok(DynArray::from_apply(apply, &[x], dtype, shape, at))
    }
}
