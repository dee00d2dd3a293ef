//! A task's workspace, handed out by the spans that the plan laid out.

use crate::memory::Span;

#[derive(Clone, Copy)]
pub(super) struct Workspace(*mut u8);

impl Workspace {
    pub(super) fn new(bytes: &mut [u8]) -> Self {
        Self(bytes.as_mut_ptr())
    }

    /// The workspace that `span` of this one is.
    pub(super) fn within(self, span: Span) -> Self {
        Self(self.ptr(span))
    }

    pub(super) fn ptr(self, span: Span) -> *mut u8 {
        self.0.wrapping_add(span.offset)
    }

    /// # Safety
    /// `span` must be of this workspace's layout, and not otherwise in use while the slice lives.
    pub(super) unsafe fn bytes<'a>(self, span: Span) -> &'a mut [u8] {
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts_mut(self.ptr(span), span.len) }
    }
}
