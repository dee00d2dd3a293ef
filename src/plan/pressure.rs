//! The chunks that must be decoded at once for one element of a node.
//!
//! A fused program takes all its loads together, so a sum over hundreds of files or slices would
//! hold a chunk of each. Counting them lets placement cut such a chain into passes that fit.

use std::rc::Rc;

use crate::optimize::NodeId;
use crate::types::IndexMap;

/// A few large chunks are better exchanged than their result stored.
const FEW: usize = 4;
/// Bounds the cost of counting.
const MOST: usize = 128;

/// Each chunk as a hash of its source and place, and its bytes. A collision only undercounts.
#[derive(Clone, Default)]
pub(super) struct Pressure(Option<Rc<[(u64, usize)]>>);

impl Pressure {
    pub(super) fn of_chunk(source: NodeId, bytes: usize) -> Self {
        Self(Some([(scatter(source as u64), bytes)].into()))
    }

    /// As a view with `map` has it, of an input with chunks of `grain`.
    pub(super) fn shifted(&self, map: &IndexMap, grain: &[usize]) -> Self {
        let places = map.0.iter().zip(grain).zip(1u64..);
        let shift = places.fold(0u64, |shift, ((term, &len), axis)| {
            shift.wrapping_add(scatter(!axis).wrapping_mul((term.offset / len.max(1)) as u64))
        });
        let moved = |chunks: &Rc<[(u64, usize)]>| {
            chunks.iter().map(|&(key, bytes)| (key.wrapping_add(shift), bytes)).collect()
        };
        if shift == 0 { self.clone() } else { Self(self.0.as_ref().map(moved)) }
    }

    pub(super) fn with(&self, other: &Self) -> Self {
        match (&self.0, &other.0) {
            (Some(own), Some(other)) if own != other => {
                let mut chunks = [&own[..], &other[..]].concat();
                chunks.sort_unstable();
                chunks.dedup();
                Self(Some(chunks.into()))
            }
            _ => Self(self.0.clone().or_else(|| other.0.clone())),
        }
    }

    pub(super) fn exceeds(&self, limit: usize) -> bool {
        let chunks = self.0.as_deref().unwrap_or_default();
        chunks.len() > MOST
            || chunks.len() > FEW
                && chunks.iter().fold(0usize, |sum, chunk| sum.saturating_add(chunk.1)) > limit
    }
}

/// Spreads small numbers over all 64 bits, by the golden ratio.
fn scatter(number: u64) -> u64 {
    let spread = number.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (spread ^ spread >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
