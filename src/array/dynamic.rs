//! The handle that every array is underneath: a node, its grid and its labels, or an error.

use std::fmt;
use std::sync::Arc;

use ndarray::{ArrayRef, Dimension};

use super::DynData;
use super::labels::Labels;
use super::pending::Recipe;
use crate::compute::{self, Compute, Requests, Results, Runtime};
use crate::graph::{Node, NodeRef};
use crate::schedule::Workers;
use crate::types::{
    ByteSize, DType, Element, Error, ErrorKind, Grid, Number, Origin, Result, Tuple, Value, volume,
};

/// A lazy array whose dtype is known at run time. It promotes and divides as NumPy 2 does.
///
/// A plain number is weak, as Python's are: it takes the dtype of the array beside it, whatever its
/// Rust type. `DynArray::from(2)` is such a number, for the left of a method such as
/// [`pow`](Self::pow). On the left of an operator, write an `f64`, an `i64` or a `bool`.
///
/// ```
/// use ndtile::prelude::*;
///
/// let x = DynArray::arange(0, 4, 1, DType::U8);
/// assert_eq!((&x + 1).dtype()?, DType::U8);
/// assert!((&x + 300).dtype().is_err());
/// let halves = (&x / 2).compute()?.into_array::<f64>()?;
/// assert_eq!(halves.as_slice(), Some(&[0.0, 0.5, 1.0, 1.5][..]));
/// # Ok::<(), ndtile::Error>(())
/// ```
#[derive(Clone)]
#[must_use = "arrays are lazy and do nothing until computed"]
pub struct DynArray {
    pub(super) state: State,
}

#[derive(Clone)]
pub(super) enum State {
    Known(Result<Built>),
    Pending(Arc<Recipe>),
}

/// An array whose building met no error.
#[derive(Clone)]
pub(crate) struct Built {
    pub(crate) node: NodeRef,
    pub(crate) grid: Grid,
    /// Present for a plain number, whose `node` then has only the dtype that it defaults to.
    pub(super) weak: Option<Number>,
    pub(super) labels: Option<Arc<Labels>>,
}

impl Built {
    pub(crate) fn new(node: NodeRef, grid: Grid) -> Self {
        Self { node, grid, weak: None, labels: None }
    }

    /// An array that declares no chunks.
    pub(super) fn unchunked(node: NodeRef) -> Self {
        let grid = Grid::open(node.shape.len());
        Self::new(node, grid)
    }

    pub(crate) fn rank(&self) -> usize {
        self.node.shape.len()
    }
}

impl DynArray {
    pub(crate) fn new(built: Result<Built>) -> Self {
        Self { state: State::Known(built) }
    }

    /// An array that declares no chunks.
    pub(crate) fn of_node(node: Result<NodeRef>) -> Self {
        Self::new(node.map(Built::unchunked))
    }

    pub(super) fn built(&self) -> Result<&Built> {
        let outcome = match &self.state {
            State::Known(built) => built,
            State::Pending(recipe) => recipe.outcome(),
        };
        outcome.as_ref().map_err(Error::clone)
    }

    pub(crate) fn into_built(self) -> Result<Built> {
        match self.state {
            State::Known(built) => built,
            State::Pending(recipe) => recipe.outcome().clone(),
        }
    }

    pub(crate) fn node(&self) -> Result<NodeRef> {
        let built = match &self.state {
            State::Known(_) => self.built(),
            State::Pending(recipe) => recipe.follow(),
        };
        Ok(built?.node.clone())
    }

    /// Builds on this array, or passes its error on.
    pub(super) fn then(&self, build: impl FnOnce(&Built) -> Result<Built>) -> Self {
        Self::new(self.built().and_then(build))
    }

    /// Whether the dtype passes `test`. An error passes none, and survives either branch.
    pub(super) fn is(&self, test: impl FnOnce(DType) -> bool) -> bool {
        self.built().is_ok_and(|array| test(array.node.dtype))
    }

    pub(super) fn weak(&self) -> Option<Number> {
        if self.is_pending() { None } else { self.built().ok()?.weak }
    }

    /// One element that, unlike a plain number, keeps its dtype.
    pub(super) fn constant(value: Value, at: Origin) -> Self {
        Self::new(Node::fill(value, &[], at).map(Built::unchunked))
    }

    /// The length of each axis, or the error that building met.
    pub fn shape(&self) -> Result<&[usize]> {
        Ok(&self.built()?.node.shape)
    }

    /// The number of axes, or the error that building met.
    pub fn ndim(&self) -> Result<usize> {
        Ok(self.built()?.rank())
    }

    /// The type of the elements, or the error that building met.
    pub fn dtype(&self) -> Result<DType> {
        Ok(self.built()?.node.dtype)
    }

    /// The shape of the largest chunk, which [`save`](Self::save) writes. Axes that neither a file
    /// nor [`rechunk`](Self::rechunk) has cut get lengths that make a chunk of about 4 MiB.
    pub fn chunks(&self) -> Result<Vec<usize>> {
        let Built { node, grid, .. } = self.built()?;
        Ok(grid.chunk_shape(&node.shape, node.dtype.size()).into_vec())
    }

    /// Evaluates now, and gives an array that reads the stored values instead of computing them.
    pub fn persist(&self) -> Result<Self> {
        self.persist_on(&Runtime::current()?)
    }

    /// [`persist`](Self::persist) on `runtime`.
    pub fn persist_on(&self, runtime: &Runtime) -> Result<Self> {
        // A quarter of the limit is left to work in.
        let most = runtime.budget().keepable(runtime.budget().unpinned() / 4 * 3);
        let node = compute::persist(&runtime.as_current(|| self.node())?, most, runtime)?;
        let array = self.built()?;
        Ok(Self::new(Ok(Built { node, weak: None, ..array.clone() })))
    }

    /// Evaluates into `out`, which must have this shape and dtype and may have any strides. After
    /// an error it may be partly filled.
    #[track_caller]
    pub fn compute_into<T: Element, D: Dimension>(&self, out: &mut ArrayRef<T, D>) -> Result<()> {
        self.compute_into_on(out, &Runtime::current()?)
    }

    /// [`compute_into`](Self::compute_into) on `runtime`.
    #[track_caller]
    pub fn compute_into_on<T: Element, D: Dimension>(
        &self,
        out: &mut ArrayRef<T, D>,
        runtime: &Runtime,
    ) -> Result<()> {
        let (node, at) = (&runtime.as_current(|| self.node())?, Origin::here("compute_into"));
        if node.dtype != T::DTYPE {
            let cause = format!("the result is {} but the output is {}", node.dtype, T::DTYPE);
            return Err(at.error(ErrorKind::DType, cause));
        }
        if node.shape[..] != *out.shape() {
            let (result, output) = (Tuple(&node.shape), Tuple(out.shape()));
            let cause = format!("the result has shape {result} but the output has {output}");
            return Err(at.error(ErrorKind::Shape, cause));
        }
        let first = out.as_mut_ptr().cast();
        // SAFETY: `out` is borrowed exclusively, and has the shape and dtype of `node`.
        unsafe { compute::compute_into(node, first, out.strides(), runtime) }
    }

    pub(super) fn describe(&self, face: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_pending() {
            return write!(f, "{face}(shape unknown until read)");
        }
        match self.built().and_then(|array| Ok((&array.node, self.chunks()?))) {
            Ok((node, chunks)) => write!(
                f,
                "{face}({}shape={}, dtype={}, chunks={}, bytes={})",
                match self.dimensions() {
                    [] => String::new(),
                    names => format!("dimensions={}, ", Tuple(names)),
                },
                Tuple(&node.shape),
                node.dtype,
                Tuple(&chunks),
                ByteSize(volume(&node.shape) * node.dtype.size()),
            ),
            Err(error) => write!(f, "{face}(error: {error})"),
        }
    }
}

impl Compute for DynArray {
    type Output = DynData;

    fn request(&self, requests: &mut Requests) -> Result<()> {
        requests.push(self.node()?);
        Ok(())
    }

    fn take_output(&self, results: &mut Results) -> Result<DynData> {
        DynData::from_dense(results.take()?)
    }
}

impl From<&DynArray> for DynArray {
    fn from(array: &DynArray) -> Self {
        array.clone()
    }
}

impl From<Number> for DynArray {
    #[track_caller]
    fn from(number: Number) -> Self {
        let dtype = match number {
            Number::Bool(_) => DType::Bool,
            Number::Int(value) if i64::try_from(value).is_ok() => DType::I64,
            Number::Int(value) if u64::try_from(value).is_ok() => DType::U64,
            Number::Int(_) | Number::Float(_) => DType::F64,
            Number::Complex(_) => DType::C128,
        };
        let strong = Self::constant(Value::new(number, dtype), Origin::here("number"));
        Self::new(strong.into_built().map(|array| Built { weak: Some(number), ..array }))
    }
}

macro_rules! from_numbers {
    ($([$($generics:tt)*] $type:ty),*) => {$(
        impl<$($generics)*> From<$type> for DynArray {
            #[track_caller]
            fn from(number: $type) -> Self {
                Self::from(Number::from(number))
            }
        }
    )*};
}

from_numbers!([T: Element] T, [] isize, [] usize, [] i128);

impl fmt::Display for DynArray {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.describe("DynArray", f)
    }
}

impl fmt::Debug for DynArray {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
