//! How a kernel is called, and how it finds its operands and results.

use crate::kernel::simd::Isa;

/// The most operands and results, together, that a kernel has.
pub(crate) const MAX_PORTS: usize = 5;

/// Computes `len` elements of its results.
///
/// # Safety
///
/// Each port is aligned to its dtype. A strip holds `len` elements, and a splat a whole block. A
/// result is writable, and either overlaps no operand or starts where one no narrower does.
pub(crate) type Kernel = unsafe fn(Isa, Ports<'_>, len: usize);

/// Where the elements of an operand are.
#[derive(Clone, Copy)]
pub(crate) struct Operand {
    start: *const u8,
    /// In elements: 1 or 0, so that one loop serves strips and splats.
    stride: usize,
}

impl Operand {
    /// Contiguous elements.
    pub(crate) fn strip(start: *const u8) -> Self {
        Self { start, stride: 1 }
    }

    /// One element at every position. `start` holds [`SPLAT_LEN`](super::SPLAT_LEN) copies of it.
    pub(crate) fn splat(start: *const u8) -> Self {
        Self { start, stride: 0 }
    }

    pub(in crate::kernel) fn is_splat(self) -> bool {
        self.stride == 0
    }

    /// The address of the element at `index`.
    #[inline(always)]
    pub(in crate::kernel) fn at<T>(self, index: usize) -> *mut T {
        self.start.cast::<T>().cast_mut().wrapping_add(index * self.stride)
    }

    /// What remains after the first `bytes`.
    #[inline(always)]
    pub(in crate::kernel) fn skip(self, bytes: usize) -> Self {
        Self { start: self.at::<u8>(bytes), ..self }
    }
}

/// An entry in a table of operands, and a distance in bytes from its start.
#[derive(Clone, Copy, Default)]
pub(crate) struct Place {
    pub(crate) entry: usize,
    pub(crate) offset: usize,
}

impl Place {
    /// # Safety
    ///
    /// `table` has this entry.
    #[inline(always)]
    pub(crate) unsafe fn resolve(self, table: *const Operand) -> Operand {
        // SAFETY: the caller's promise.
        let base = unsafe { *table.add(self.entry) };
        Operand { start: base.start.wrapping_add(self.offset), ..base }
    }
}

/// The operands of one call, followed by its results.
#[derive(Clone, Copy)]
pub(crate) struct Ports<'a> {
    pub(crate) table: *const Operand,
    pub(crate) places: &'a [Place; MAX_PORTS],
}

impl Ports<'_> {
    /// # Safety
    ///
    /// The table has the entry of this port.
    #[inline(always)]
    pub(super) unsafe fn get(self, port: usize) -> Operand {
        // SAFETY: the caller's promise.
        unsafe { self.places[port].resolve(self.table) }
    }
}
