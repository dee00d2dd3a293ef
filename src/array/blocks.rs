//! A user's functions on ndarray views. Only the making of views and the taking of results are
//! instantiated with a function; the nodes are built in `nodes`.

mod inputs;
mod nodes;

use std::marker::PhantomData;

use ndarray::{Array, ArrayView2, ArrayViewD, Dimension, IntoDimension, Ix2, arr0};

pub use self::inputs::BlockInputs;
use self::inputs::{Unviewed, Views};
use self::nodes::{Call, Settings};
use super::typed::sealed::Face;
use super::view::dims;
use super::{Axes, DynArray, LazyArray, ReduceAxes};
use crate::kernel::user::Place;
use crate::types::{Boundary, CallResult, Element, Error, Origin};

/// The inputs and settings of a function on ndarray views. The inputs broadcast together.
///
/// The function may run on any thread, in any order and more than once a block. An error or a panic
/// in it fails the computation, with the index of the block.
///
/// ```
/// use ndtile::prelude::*;
///
/// let x = LazyArray::<f64>::ones([6, 4]).rechunk([2, 4]);
/// let keep = LazyArray::<i64>::arange(0, 4, 1).less(3);
/// let totals = Blocks::of((&x, &keep)).giving([Some(1), Some(1)]).map(|(x, keep), place| {
///     let kept = x.iter().zip(&keep).filter(|(_, keep)| **keep);
///     Ok(ndarray::arr2(&[[kept.count() as u32 + place.start()[0] as u32]]))
/// });
/// assert_eq!(totals.compute()?.as_slice(), Some(&[6, 8, 10][..]));
/// # Ok::<(), ndtile::Error>(())
/// ```
#[must_use = "it does nothing until it is given a function"]
pub struct Blocks<V> {
    arrays: Vec<DynArray>,
    settings: Settings,
    views: PhantomData<V>,
}

impl<V: for<'a> Views<'a>> Blocks<V> {
    /// Starts from one array or several.
    pub fn of(inputs: impl BlockInputs<Views = V>) -> Self {
        let mut arrays = Vec::new();
        inputs.list(&mut arrays);
        Self { arrays, settings: Settings::default(), views: PhantomData }
    }

    /// Widens each block by `depth` on both sides of each axis, however thin the chunks are. Past
    /// the array's ends lies `boundary`; with `None`, blocks stop there.
    pub fn overlap(
        mut self,
        depth: impl IntoDimension,
        boundary: impl Into<Option<Boundary>>,
    ) -> Self {
        self.settings.overlap = Some((dims(depth), boundary.into()));
        self
    }

    /// Declares the shape of each result of [`map`](Self::map): `None` keeps the chunk's length,
    /// and lengths past the inputs' rank are new axes.
    pub fn giving(mut self, shape: impl AsRef<[Option<usize>]>) -> Self {
        self.settings.giving = Some(shape.as_ref().into());
        self
    }

    /// Sets aside bytes of the memory limit for what one call allocates besides its result.
    pub fn scratch(mut self, bytes: usize) -> Self {
        self.settings.scratch_bytes = bytes;
        self
    }

    /// Calls `function` on each whole chunk that the inputs declare, whatever the memory limit or a
    /// later slice. It returns the chunk's shape, or the block's, from which the overlap is
    /// trimmed, or that of [`giving`](Self::giving).
    #[track_caller]
    pub fn map<U: Element, D: Dimension>(
        self,
        function: impl for<'a> Fn(<V as Views<'a>>::Of, &Place) -> CallResult<Array<U, D>>
        + Send
        + Sync
        + 'static,
    ) -> LazyArray<U> {
        let call = erased::<V, U, D>(function, Origin::here("map_blocks"));
        LazyArray::wrap(nodes::on_chunks(self.arrays, self.settings, call))
    }

    /// Calls `function` on views that have only `axes`, whole and in that order, at each index of
    /// the other axes. Chunks play no part. It returns an array of `shape`, whose axes take the
    /// place of `axes` if there are as many, and go last otherwise.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let x = LazyArray::<f64>::from_fn([100, 3], |index| (index[0] * index[1]) as f64);
    /// let slopes = Blocks::of(&x).map_along(0, [], |series, _| {
    ///     Ok(ndarray::arr0((series[99] - series[0]) / 99.0))
    /// });
    /// assert_eq!(slopes.compute()?.as_slice(), Some(&[0.0, 1.0, 2.0][..]));
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "apply_along_axis", alias = "apply_gufunc", alias = "apply_ufunc")]
    pub fn map_along<U: Element, D: Dimension>(
        self,
        axes: impl Into<Axes>,
        shape: impl IntoDimension,
        function: impl for<'a> Fn(<V as Views<'a>>::Of, &Place) -> CallResult<Array<U, D>>
        + Send
        + Sync
        + 'static,
    ) -> LazyArray<U> {
        let call = erased::<V, U, D>(function, Origin::here("map_along"));
        LazyArray::wrap(nodes::on_lanes(self.arrays, self.settings, axes.into(), dims(shape), call))
    }

    /// A reduction of your own along `axes`. `partial` turns each chunk into states of `state_len`
    /// elements: an array with the axes that are kept, and then one of that length. `combine` turns
    /// the states of one result, a row for each chunk in row-major order, into that result.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let x = LazyArray::<f64>::arange(3.0, 10.0, 1.0).rechunk([2]);
    /// let least = |values: &mut dyn Iterator<Item = f64>| values.fold(f64::MAX, f64::min);
    /// let range = Blocks::of(&x).reduce(
    ///     0,
    ///     2,
    ///     move |x, _| Ok(ndarray::arr1(&[1.0, -1.0].map(|s| least(&mut x.iter().map(|x| s * x))))),
    ///     move |states| Ok(-states.columns().into_iter().map(|it| least(&mut it.iter().copied())).sum::<f64>()),
    /// );
    /// assert_eq!(range.compute()?.sum(), 6.0);
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    #[track_caller]
    pub fn reduce<S: Element, U: Element, D: Dimension>(
        self,
        axes: impl Into<ReduceAxes>,
        state_len: usize,
        partial: impl for<'a> Fn(<V as Views<'a>>::Of, &Place) -> CallResult<Array<S, D>>
        + Send
        + Sync
        + 'static,
        combine: impl Fn(ArrayView2<S>) -> CallResult<U> + Send + Sync + 'static,
    ) -> LazyArray<U> {
        let at = Origin::here("reduce");
        let combine = erased::<LazyArray<S>, U, _>(
            move |states: ArrayViewD<S>, _| {
                let rows = states.len() / state_len;
                let states = states.into_shape_with_order(Ix2(rows, state_len))?;
                combine(states).map(arr0)
            },
            at,
        );
        let calls = [erased::<V, S, D>(partial, at), combine];
        LazyArray::wrap(nodes::reduction(self.arrays, self.settings, axes.into(), state_len, calls))
    }
}

fn erased<V: for<'a> Views<'a>, U: Element, D: Dimension>(
    function: impl for<'a> Fn(<V as Views<'a>>::Of, &Place) -> CallResult<Array<U, D>>
    + Send
    + Sync
    + 'static,
    at: Origin,
) -> Call {
    Call::new(U::DTYPE, at, move |blocks, place, receive| {
        let result = function(V::take(&mut Unviewed(blocks)), place).map_err(Error::of_user)?;
        let result = result.as_standard_layout();
        receive(result.shape(), bytemuck::cast_slice(result.as_slice().unwrap_or_default()))
    })
}

impl<T: Element> LazyArray<T> {
    /// Calls `function` on each declared chunk. [`Blocks`] has the details and more settings.
    #[track_caller]
    pub fn map_blocks<U: Element, D: Dimension>(
        &self,
        function: impl Fn(ArrayViewD<T>, &Place) -> CallResult<Array<U, D>> + Send + Sync + 'static,
    ) -> LazyArray<U> {
        Blocks::of(self).map(move |block, place| function(block, place))
    }

    /// [`map_blocks`](Self::map_blocks) with an [`overlap`](Blocks::overlap), which is trimmed from
    /// what `function` returns.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let x = LazyArray::<i32>::arange(0, 5, 1).rechunk([2]);
    /// let sums = x.map_overlap([1], Boundary::Wrap, |x, _| Ok(&x.slice(s![2..]) + &x.slice(s![..-2])));
    /// assert_eq!(sums.compute()?.as_slice(), Some(&[5, 2, 4, 6, 3][..]));
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    #[track_caller]
    pub fn map_overlap<U: Element, D: Dimension>(
        &self,
        depth: impl IntoDimension,
        boundary: impl Into<Option<Boundary>>,
        function: impl Fn(ArrayViewD<T>, &Place) -> CallResult<Array<U, D>> + Send + Sync + 'static,
    ) -> LazyArray<U> {
        Blocks::of(self).overlap(depth, boundary).map(move |block, place| function(block, place))
    }
}
