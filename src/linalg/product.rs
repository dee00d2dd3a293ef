//! NumPy's products. Each checks the shapes, and says where the axes of its operands go.

use crate::array::product::Contraction;
use crate::array::table::methods;
use crate::array::{Axes, DynArray};
use crate::types::{Dims, Element, Error, ErrorKind, Origin, Result, Tuple, volume};

methods! { |x, at| for LazyArray -> LazyArray: {
    /// The matrix product along the last two axes; the others broadcast. A vector is a row on the
    /// left and a column on the right, and that axis goes away. Integers wrap.
    ///
    /// `x.t().matmul(&x)` and its kin read `x` once, and do half the work.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let x = LazyArray::from_ndarray(ndarray::array![[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]);
    /// let gram = x.t().matmul(&x).compute()?;
    /// assert_eq!(gram.as_slice(), Some(&[35.0, 44.0, 44.0, 56.0][..]));
    /// assert!(x.matmul(&x).shape().is_err());
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    fn matmul<Element>[other]() -> T { contract(x, &other, at, Pair::matmul) }
    /// NumPy's `dot`: sums along the last axis of this array, and the second to last of `other` or
    /// its only one. For vectors and matrices it is [`matmul`](Self::matmul), and for a scalar `*`.
    fn dot<Element>[other]() -> T {
        contract(x, &other, at, |pair| match pair.ranks() {
            [0, _] | [_, 0] => pair.summed(&[], &[]),
            [left, right] => pair.summed(&[left - 1], &[right.saturating_sub(2)]),
        })
    }
    /// Sums along the last axis of both. Nothing is conjugated.
    fn inner<Element>[other]() -> T {
        contract(x, &other, at, |pair| match pair.ranks() {
            [0, _] | [_, 0] => pair.summed(&[], &[]),
            [left, right] => pair.summed(&[left - 1], &[right - 1]),
        })
    }
    /// The matrix of the products of each element with each of `other`, in row-major order.
    fn outer<Element>[other]() -> T {
        contract(&x.ravel(), &other.promoted_for(x, at).ravel(), at, |pair| pair.summed(&[], &[]))
    }
    /// Sums along `axes` of this array, each with its partner in `other_axes`. The result has the
    /// remaining axes of this array, and then those of `other`.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let maps = LazyArray::<f32>::full([5, 3, 4], 2.0).with_dimensions(["time", "y", "x"]);
    /// let weights = LazyArray::<f32>::full([3, 4], 0.5).with_dimensions(["y", "x"]);
    /// let series = maps.tensordot(&weights, ["y", "x"], ["y", "x"]);
    /// assert_eq!(series.dimensions(), ["time"]);
    /// assert_eq!(series.compute()?.as_slice(), Some(&[12.0; 5][..]));
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    fn tensordot<Element>[other](axes: impl Into<Axes>, other_axes: impl Into<Axes>) -> T {
        let axes: [Axes; 2] = [axes.into(), other_axes.into()];
        contract(x, &other, at, move |pair| {
            let list = |side: usize| {
                axes[side].list(pair.ranks()[side], pair.arrays[side].dimensions(), at)
            };
            pair.summed(&list(0)?, &list(1)?)
        })
    }
}}

methods! { |x, at| for LazyArray -> Scalar: {
    /// The sum of the conjugate of each element times that of `other` in the same row-major position.
    fn vdot<Element>[other]() -> T {
        Self::lazily([&x.conj(), &other.promoted_for(x, at)], move |both| {
            let [left, right] = both.map(|it| it.shape().unwrap_or_default());
            let is_reshaped = left != right && volume(left) == volume(right);
            let [left, right] = both.map(|it| if is_reshaped { it.ravel() } else { it.clone() });
            contract(&left, &right, at, |pair| {
                if pair.shapes[0] != pair.shapes[1] {
                    return Err(pair.mismatch("they hold different numbers of elements"));
                }
                let all: Dims = (0..pair.ranks()[0]).collect();
                pair.summed(&all, &all)
            })
        })
    }
}}

struct Pair<'a> {
    arrays: [&'a DynArray; 2],
    shapes: [&'a [usize]; 2],
    at: Origin,
}

fn contract(
    left: &DynArray,
    right: &DynArray,
    at: Origin,
    rule: impl Fn(&Pair) -> Result<Contraction> + Send + Sync + 'static,
) -> DynArray {
    DynArray::lazily([left, right], move |arrays @ [left, right]| {
        let contraction = || rule(&Pair { arrays, shapes: [left.shape()?, right.shape()?], at });
        match contraction() {
            Ok(contraction) => contraction.of(left, right, at),
            Err(error) => DynArray::of_node(Err(error)),
        }
    })
}

impl Pair<'_> {
    fn ranks(&self) -> [usize; 2] {
        self.shapes.map(<[usize]>::len)
    }

    fn mismatch(&self, reason: impl std::fmt::Display) -> Error {
        let [left, right] = self.shapes.map(Tuple);
        let cause = format!("shapes {left} and {right} do not match: {reason}");
        self.at.error(ErrorKind::Shape, cause)
    }

    fn check_lens(&self, left: usize, right: usize) -> Result<()> {
        match (self.shapes[0][left], self.shapes[1][right]) {
            (a, b) if a == b => Ok(()),
            (a, b) => Err(self.mismatch(format_args!(
                "axis {left} of the first has length {a}, and axis {right} of the second has {b}"
            ))),
        }
    }

    /// Sums along these axes of each, and keeps the others in order.
    fn summed(&self, left: &[usize], right: &[usize]) -> Result<Contraction> {
        if left.len() != right.len() {
            let [left, right] = [left, right].map(Tuple);
            return Err(self.mismatch(format_args!("axes {left} cannot be paired with {right}")));
        }
        let mut pairs = Vec::from_iter(left.iter().zip(right).map(|(&a, &b)| [a, b]));
        pairs.iter().try_for_each(|&[a, b]| self.check_lens(a, b))?;
        // The larger operand is read in its own order.
        let larger = usize::from(volume(self.shapes[1]) > volume(self.shapes[0]));
        pairs.sort_unstable_by_key(|pair| pair[larger]);
        let kept = self.ranks().iter().sum::<usize>() - 2 * pairs.len();
        let mut free = 0..kept;
        let places = [0, 1].map(|side| {
            let place = |axis| match pairs.iter().position(|pair| pair[side] == axis) {
                Some(pair) => Some(kept + pair),
                None => free.next(),
            };
            (0..self.ranks()[side]).filter_map(place).collect()
        });
        Ok(Contraction { places, kept })
    }

    fn matmul(pair: &Pair) -> Result<Contraction> {
        let [left, right] = pair.ranks();
        if left == 0 || right == 0 {
            return Err(pair.mismatch("a scalar is no matrix; use `*`"));
        }
        if left == 1 || right == 1 {
            return pair.summed(&[left - 1], &[right.saturating_sub(2)]);
        }
        pair.check_lens(left - 1, right - 2)?;
        let [first, second] = pair.shapes.map(|shape| shape.iter().rev().skip(2));
        if first.zip(second).any(|(&a, &b)| a != b && a != 1 && b != 1) {
            return Err(pair.mismatch("the axes before the last two do not broadcast"));
        }
        let kept = left.max(right);
        let places = |rank: usize, last: [usize; 2]| (kept - rank..kept - 2).chain(last).collect();
        let places = [places(left, [kept - 2, kept]), places(right, [kept, kept - 1])];
        Ok(Contraction { places, kept })
    }
}
