//! A stretch of one column, addressed by row of the whole table. Clones share their values.

use std::ops::Range;

use arrow_array::{Array, ArrayRef, new_null_array};
use arrow_schema::DataType;
use arrow_select::concat::concat;

use crate::types::{Result, plain};

/// Neighbours under this many rows are merged when kept, so that bookkeeping stays small beside them.
const SMALL_PIECE_ROWS: usize = 256;

#[derive(Clone)]
pub(crate) struct Tape {
    data_type: DataType,
    /// Adjoining pieces, each with its first row.
    pieces: Vec<(usize, ArrayRef)>,
    end: usize,
}

/// The bytes of the rows of `column`, without the rest of any buffer that it is a slice of.
pub(crate) fn slice_bytes(column: &dyn Array) -> usize {
    column.to_data().get_slice_memory_size().unwrap_or_else(|_| column.get_array_memory_size())
}

impl Tape {
    pub(crate) fn new(data_type: DataType) -> Self {
        Self { data_type, pieces: Vec::new(), end: 0 }
    }

    pub(crate) fn push(&mut self, column: ArrayRef) {
        let start = self.end;
        self.end += column.len();
        self.pieces.push((start, column));
    }

    pub(crate) fn bytes(&self) -> usize {
        self.pieces.iter().map(|(_, piece)| slice_bytes(piece)).sum()
    }

    /// Forgets the rows before `start`, and the dictionaries of the rest.
    pub(crate) fn keep_from(&mut self, start: usize) -> Result<()> {
        let mut kept: Vec<(usize, ArrayRef)> = Vec::new();
        for (at, piece) in self.pieces_of(start..self.end) {
            let piece = plain(&piece)?;
            match kept.last_mut() {
                Some((_, last)) if last.len().max(piece.len()) < SMALL_PIECE_ROWS => {
                    *last = concat(&[&**last, &*piece])?;
                }
                _ => kept.push((at, piece)),
            }
        }
        self.pieces = kept;
        Ok(())
    }

    /// The values `shift` rows before `rows`, which are not empty. Beyond the table they are null.
    pub(crate) fn read(&self, rows: &Range<usize>, shift: i64) -> Result<ArrayRef> {
        let [start, end] = [rows.start, rows.end].map(|row| row as i128 - i128::from(shift));
        let within = |row: i128| row.clamp(0, self.end as i128) as usize;
        let (inside, len) = (within(start)..within(end), rows.len());
        let before = (-start).clamp(0, len as i128) as usize;
        let nulls = |count| (count > 0).then(|| new_null_array(&self.data_type, count));
        let after = nulls(len - before - inside.len());
        let pieces = nulls(before).into_iter().chain(self.pieces_of(inside).map(|it| it.1));
        match &Vec::from_iter(pieces.chain(after))[..] {
            [piece] => Ok(piece.clone()),
            pieces => {
                let pieces: Vec<_> = pieces.iter().map(plain).collect::<Result<_>>()?;
                Ok(concat(&Vec::from_iter(pieces.iter().map(AsRef::as_ref)))?)
            }
        }
    }

    fn pieces_of(&self, rows: Range<usize>) -> impl Iterator<Item = (usize, ArrayRef)> {
        let first = self.pieces.partition_point(|(at, piece)| at + piece.len() <= rows.start);
        self.pieces[first..].iter().map_while(move |(at, piece)| {
            let (start, end) = (rows.start.max(*at), rows.end.min(at + piece.len()));
            (start < end).then(|| (start, piece.slice(start - at, end - start)))
        })
    }
}
