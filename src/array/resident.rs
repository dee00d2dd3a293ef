//! Arrays that the caller has in memory: given, shared or lent, and never copied.

use std::any::Any;
use std::marker::PhantomData;
use std::sync::Arc;

use ndarray::{ArrayBase, ArrayRef, AsArray, DataOwned, Dimension};

use super::dynamic::Built;
use super::typed::sealed::Face;
use super::{DynArray, LazyArray};
use crate::graph::{Lease, Node, Resident};
use crate::types::{Element, Origin};

impl<T: Element> LazyArray<T> {
    /// Takes an [`Array`](ndarray::Array), or shares an [`ArcArray`](ndarray::ArcArray), of any
    /// strides and without copying it. For a view, see [`scope`].
    #[track_caller]
    pub fn from_ndarray<S: DataOwned<Elem = T>, D: Dimension>(array: ArrayBase<S, D>) -> Self {
        let array = Arc::new(array.into_shared().into_dyn());
        // SAFETY: the keeper owns a share of the elements, and other sharers copy before writing.
        unsafe { resident(&array, array.clone(), Origin::here("from_ndarray")) }
    }
}

impl DynArray {
    /// [`LazyArray::from_ndarray`], with the dtype of the elements.
    #[track_caller]
    pub fn from_ndarray<S: DataOwned<Elem: Element>, D: Dimension>(array: ArrayBase<S, D>) -> Self {
        LazyArray::from_ndarray(array).0
    }
}

/// # Safety
/// `keeper` must keep the elements of `array` as [`Resident::new`] requires.
unsafe fn resident<T: Element, D: Dimension>(
    array: &ArrayRef<T, D>,
    keeper: Arc<dyn Any + Send + Sync>,
    at: Origin,
) -> LazyArray<T> {
    let first = array.as_ptr().cast();
    // SAFETY: the caller's promise.
    let array = unsafe { Resident::new(first, T::DTYPE, array.shape(), array.strides(), keeper) };
    LazyArray::wrap(DynArray::new(Node::resident(array, at).map(Built::unchunked)))
}

/// Lends borrowed arrays to lazy ones. See [`scope`].
pub struct Scope<'env> {
    lease: Arc<Lease>,
    /// Invariant, so that `'env` cannot shrink to a borrow that ends inside the scope.
    borrows: PhantomData<&'env mut &'env ()>,
}

/// Runs `body`, in which views can be used as lazy arrays without a copy.
///
/// Leaving the scope, by a panic too, waits for the computations that are reading the views. A lazy
/// array may outlive the scope, but computing it then is an error.
///
/// ```
/// use ndtile::prelude::*;
///
/// let data = ndarray::array![[1i32, 2], [3, 4]];
/// let total = ndtile::scope(|scope| scope.lend(data.column(1)).sum().compute())?;
/// assert_eq!(total, 6);
/// # Ok::<(), ndtile::Error>(())
/// ```
pub fn scope<'env, R>(body: impl FnOnce(&Scope<'env>) -> R) -> R {
    body(&Scope { lease: Arc::default(), borrows: PhantomData })
}

impl<'env> Scope<'env> {
    /// A lazy array that reads a view, a borrowed array or a slice in place until the scope ends.
    #[track_caller]
    pub fn lend<T: Element, D: Dimension>(&self, view: impl AsArray<'env, T, D>) -> LazyArray<T> {
        // SAFETY: the borrow outlives the call to `scope`, which revokes the lease as it ends.
        unsafe { resident(&view.into(), self.lease.clone(), Origin::here("lend")) }
    }
}

impl Drop for Scope<'_> {
    fn drop(&mut self) {
        self.lease.revoke();
    }
}
