//! A result in memory, which becomes the caller's ndarray without a copy.

use std::alloc::{self, Layout};
use std::ptr::NonNull;

use ndarray::ArrayD;

use crate::types::{DType, Dims, Element, Error, ErrorKind, Result, volume, with_element};

/// A row-major array of a run-time dtype, allocated as a `Vec` of that type would be.
pub(crate) struct Dense {
    ptr: NonNull<u8>,
    /// Empty if nothing is allocated.
    layout: Layout,
    dtype: DType,
    shape: Dims,
}

// SAFETY: it owns plain numbers, and the tasks that fill it write disjoint parts.
unsafe impl Send for Dense {}
// SAFETY: as above.
unsafe impl Sync for Dense {}

impl Dense {
    pub(crate) fn zeroed(dtype: DType, shape: &[usize]) -> Result<Self> {
        let refused = || super::buffer::refused(volume(shape) * dtype.size());
        let layout = with_element!(any dtype, T => Layout::array::<T>(volume(shape)));
        let layout = layout.map_err(|_| refused())?;
        let ptr = match layout.size() {
            0 => NonNull::<u64>::dangling().cast(),
            // SAFETY: the layout is not empty.
            _ => NonNull::new(unsafe { alloc::alloc_zeroed(layout) }).ok_or_else(refused)?,
        };
        #[cfg(target_os = "linux")]
        super::pages::advise_huge(ptr.as_ptr(), layout.size());
        Ok(Self { ptr, layout, dtype, shape: shape.into() })
    }

    pub(crate) fn copy(&self) -> Result<Self> {
        let copy = Self::zeroed(self.dtype, &self.shape)?;
        // SAFETY: both allocations have this layout, and nothing writes to a finished result.
        unsafe { copy.ptr().copy_from_nonoverlapping(self.ptr(), self.layout.size()) };
        Ok(copy)
    }

    pub(crate) fn ptr(&self) -> *mut u8 {
        self.ptr.as_ptr()
    }

    pub(crate) fn dtype(&self) -> DType {
        self.dtype
    }

    pub(crate) fn into_array<T: Element>(mut self) -> Result<ArrayD<T>> {
        if T::DTYPE != self.dtype {
            let cause = format!("the result is {}, not {}", self.dtype, T::DTYPE);
            return Err(Error::new(ErrorKind::DType, cause));
        }
        let len = volume(&self.shape);
        self.layout = Layout::new::<()>();
        // SAFETY: the allocation is that of `len` valid `T`, and `drop` now leaves it alone.
        let elements = unsafe { Vec::from_raw_parts(self.ptr().cast::<T>(), len, len) };
        ArrayD::from_shape_vec(&self.shape[..], elements)
            .map_err(|e| Error::new(ErrorKind::Shape, e))
    }
}

impl Drop for Dense {
    fn drop(&mut self) {
        if self.layout.size() > 0 {
            // SAFETY: `zeroed` allocated with this layout.
            unsafe { alloc::dealloc(self.ptr(), self.layout) };
        }
    }
}
