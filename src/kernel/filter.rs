//! Filters, whose every result depends on a window of the input around it.
//!
//! A kernel copies its box into scratch and continues it past the array's ends, so that its loops
//! see only slices and offsets. The arithmetic for an element never depends on its place in a box,
//! so results have the same bits at any chunking.

mod histogram;
mod lanes;
mod median;
mod network;
mod rank;
mod sliding;
mod weighted;
mod window;

use std::ops::Range;

pub(crate) use lanes::{LaneFilter, LaneOp};
pub(crate) use median::Median;
pub(crate) use sliding::Sliding;
pub(crate) use weighted::{Taps, gaussian};
pub(crate) use window::{WindowFilter, WindowOp};

use super::block::Need;
use crate::types::{Boundary, DType, Value};

/// How far a window reaches along one axis.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Reach {
    pub(crate) before: usize,
    pub(crate) after: usize,
}

impl Reach {
    /// That of a window of `len`, which is not 0. An even one has more before its centre.
    pub(crate) fn centred(len: usize) -> Self {
        Self { before: len / 2, after: (len - 1) / 2 }
    }

    pub(crate) fn reversed(self) -> Self {
        Self { before: self.after, after: self.before }
    }

    pub(crate) fn farthest(self) -> usize {
        self.before.max(self.after)
    }

    pub(crate) fn halo(self) -> usize {
        self.before + self.after
    }
}

/// A window along one axis of an array.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Extent {
    pub(crate) reach: Reach,
    /// The length of the axis.
    pub(crate) len: usize,
    /// [`Boundary::Wrap`] only if the window reaches over the whole axis, or nowhere.
    pub(crate) boundary: Boundary,
}

impl Extent {
    /// The same both ways, since a reflection turns one side of the window into the other.
    pub(crate) fn need(&self, axis: usize) -> Need {
        let farthest = self.reach.farthest().min(self.len);
        Need::Near { axis, step: 1, before: farthest, after: farthest }
    }

    /// The indices under the windows of `outputs`, past the ends too.
    fn under(&self, outputs: Range<usize>) -> Range<isize> {
        outputs.start as isize - self.reach.before as isize
            ..(outputs.end + self.reach.after) as isize
    }

    /// Fills `panel` with one row of `width` bytes for each index under the windows of `outputs`.
    fn continue_rows(&self, rows: Rows, outputs: Range<usize>, width: usize, panel: &mut [u8]) {
        let Range { start: mut index, end } = self.under(outputs);
        let mut rest = panel;
        while index < end {
            let is_dense = width == rows.stride && (0..self.len as isize).contains(&index);
            let count = if is_dense { end.min(self.len as isize) - index } else { 1 };
            let (part, after) = rest.split_at_mut(count as usize * width);
            match self.boundary.source(index, self.len) {
                Some(source) => part.copy_from_slice(
                    &rows.bytes[(source - rows.first) * rows.stride..][..part.len()],
                ),
                None => self.fill(rows.dtype, part),
            }
            (index, rest) = (index + count, after);
        }
    }

    /// Fills `part` with the constant that lies past the ends.
    fn fill(&self, dtype: DType, part: &mut [u8]) {
        let Boundary::Constant(number) = self.boundary else { return };
        let mut filled = dtype.size();
        part[..filled].copy_from_slice(Value::new(number, dtype).bytes());
        while filled < part.len() {
            part.copy_within(..filled.min(part.len() - filled), filled);
            filled *= 2;
        }
    }
}

/// Part of a box, with one row for each index along an axis from `first` on.
#[derive(Clone, Copy)]
struct Rows<'a> {
    bytes: &'a [u8],
    dtype: DType,
    first: usize,
    /// In bytes.
    stride: usize,
}
