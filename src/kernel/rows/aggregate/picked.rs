//! States that are one of a group's own values, of any type: the first, last, least or greatest.

use std::ops::Range;

use arrow_array::{Array, ArrayRef, UInt32Array, new_null_array};
use arrow_schema::DataType;

use super::operand::present;
use crate::kernel::rows::keys::Spelling;
use crate::types::pile::{ARRAY_BYTES, column_bytes};
use crate::types::{Result, plain};

/// What an allocator adds to a small block.
const BLOCK_OVERHEAD_BYTES: usize = 24;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pick {
    First,
    Last,
    /// The only value that is not null, which may be NaN.
    Fed,
}

/// Values picked by their place in the order of the rows.
pub(super) struct Picked {
    pick: Pick,
    /// What was picked from each batch. The first piece is one null.
    pieces: Vec<ArrayRef>,
    /// For each group, a piece and a row of it.
    places: Vec<(u32, u32)>,
    /// The groups before this one have their first value, so their rows need not be looked at.
    first_open: usize,
    piece_bytes: usize,
    /// What `piece_bytes` was when the pieces were last joined.
    joined_bytes: usize,
}

impl Picked {
    pub(super) fn new(pick: Pick, data_type: &DataType) -> Self {
        let pieces = vec![new_null_array(data_type, 1)];
        Self { pick, pieces, places: Vec::new(), first_open: 0, piece_bytes: 0, joined_bytes: 0 }
    }

    pub(super) fn bytes(&self) -> usize {
        self.piece_bytes + 8 * self.places.capacity()
    }

    pub(super) fn grow(&mut self, groups: usize) {
        self.places.resize(groups, (0, 0));
    }

    pub(super) fn update(&mut self, ids: &[u32], column: &ArrayRef) -> Result<()> {
        let present = match self.pick {
            Pick::First | Pick::Last => present(column),
            Pick::Fed => column.logical_nulls(),
        };
        let (piece, is_last, mut rows) =
            (self.pieces.len() as u32, self.pick == Pick::Last, vec![]);
        for step in 0..ids.len() {
            let row = if is_last { ids.len() - 1 - step } else { step };
            if (ids[row] as usize) < self.first_open {
                continue;
            }
            let place = &mut self.places[ids[row] as usize];
            let is_open = if is_last { place.0 != piece } else { place.0 == 0 };
            if is_open && present.as_ref().is_none_or(|present| present.is_valid(row)) {
                *place = (piece, rows.len() as u32);
                rows.push(row as u32);
            }
        }
        if !is_last {
            self.first_open +=
                self.places[self.first_open..].iter().take_while(|it| it.0 != 0).count();
        }
        if !rows.is_empty() {
            self.push(plain(&arrow_select::take::take(column, &UInt32Array::from(rows), None)?)?);
        }
        // Joining drops the values that were replaced. Waiting for a doubling keeps it linear.
        if self.piece_bytes > 2 * self.joined_bytes + 8 * self.places.len() + 8 * ARRAY_BYTES {
            let joined = self.values(0..self.places.len())?;
            self.pieces.truncate(1);
            self.piece_bytes = 0;
            self.push(joined);
            self.joined_bytes = self.piece_bytes;
            for (row, place) in (0..).zip(&mut self.places).filter(|(_, place)| place.0 != 0) {
                *place = (1, row);
            }
        }
        Ok(())
    }

    fn push(&mut self, piece: ArrayRef) {
        self.piece_bytes += column_bytes(&piece) + ARRAY_BYTES;
        self.pieces.push(piece);
    }

    pub(super) fn values(&self, groups: Range<usize>) -> Result<ArrayRef> {
        let places = self.places[groups].iter().map(|&(piece, row)| (piece as usize, row as usize));
        let pieces = Vec::from_iter(self.pieces.iter().map(|piece| piece.as_ref()));
        Ok(arrow_select::interleave::interleave(&pieces, &Vec::from_iter(places))?)
    }
}

/// The least or the greatest values, compared as bytes.
pub(super) struct Spelt {
    is_min: bool,
    spelling: Spelling,
    best: Vec<Option<Box<[u8]>>>,
    best_bytes: usize,
}

impl Spelt {
    pub(super) fn new(is_min: bool, data_type: &DataType) -> Result<Self> {
        Ok(Self { is_min, spelling: Spelling::new(data_type)?, best: Vec::new(), best_bytes: 0 })
    }

    pub(super) fn bytes(&self) -> usize {
        self.best_bytes + size_of::<Option<Box<[u8]>>>() * self.best.capacity()
    }

    pub(super) fn grow(&mut self, groups: usize) {
        self.best.resize(groups, None);
    }

    pub(super) fn update(&mut self, ids: &[u32], column: &ArrayRef) -> Result<()> {
        for (&id, value) in ids.iter().zip(&self.spelling.spell(&plain(column)?)?) {
            let (best, Some(value)) = (&mut self.best[id as usize], value) else { continue };
            let beats = |best| if self.is_min { value < best } else { value > best };
            if best.as_deref().is_none_or(beats) {
                self.best_bytes += value.len() + BLOCK_OVERHEAD_BYTES;
                let old = best.replace(value.into());
                self.best_bytes -= old.map_or(0, |old| old.len() + BLOCK_OVERHEAD_BYTES);
            }
        }
        Ok(())
    }

    pub(super) fn values(&self, groups: Range<usize>) -> Result<ArrayRef> {
        self.spelling.read(&mut self.best[groups].iter().map(Option::as_deref))
    }
}
