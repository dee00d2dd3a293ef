//! The numbers of a one-dimensional coordinate, of which one block at a time is in memory.

use std::cell::RefCell;

use super::coordinate::{compute_now, label_runtime};
use super::{DynArray, DynData, Index};
use crate::types::{Error, Number, Result};

/// Long enough that a stored chunk is seldom decoded twice.
const MAX_BLOCK_BYTES: usize = 16 << 20;

pub(super) struct Line {
    array: DynArray,
    pub(super) len: usize,
    block_len: usize,
    /// The number of the block that is held and its values, or the first failure to read one.
    held: RefCell<Result<Option<(usize, DynData)>, Error>>,
}

impl Line {
    pub(super) fn new(array: &DynArray) -> Result<Self> {
        // The rest of the limit is for reading the block.
        let bytes = (label_runtime()?.memory_limit() / 4).min(MAX_BLOCK_BYTES);
        let (len, block_len) = (array.shape()?[0], (bytes / array.dtype()?.size()).max(1));
        Ok(Self { array: array.drop_labels(), len, block_len, held: Ok(None).into() })
    }

    /// NaN once a read has failed, which [`check`](Self::check) then reports.
    pub(super) fn get(&self, position: usize) -> Number {
        let (block, mut held) = (position / self.block_len, self.held.borrow_mut());
        if held.as_ref().is_ok_and(|held| held.as_ref().is_none_or(|it| it.0 != block)) {
            *held = Ok(None);
            let start = block * self.block_len;
            let range = start as isize..self.len.min(start + self.block_len) as isize;
            let values = compute_now(&self.array.index(vec![Index::from(range)]));
            *held = values.map(|values| Some((block, values)));
        }
        let values = held.as_ref().ok().and_then(Option::as_ref);
        values.and_then(|it| it.1.get(&[position % self.block_len])).unwrap_or(f64::NAN.into())
    }

    pub(super) fn check(&self) -> Result<()> {
        self.held.borrow().as_ref().map(drop).map_err(Clone::clone)
    }
}
